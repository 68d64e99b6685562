"""Open team.db, migrate it, and write to it from many threads."""

import copy
import sqlite3
import threading
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Any

from filelock import FileLock
from sqlite_utils import Database
from sqlite_utils.db import quote_identifier

from data.errors import SetupError
from kg.store.migrations import migrations

BUSY_TIMEOUT_SECONDS = 30
CACHE_KB_PER_CONNECTION = 256
"""Kept small, because each of many threads has its own connection."""


class TeamStore:
    """Access to team.db that gives each thread its own connection."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._thread_local = threading.local()
        self._write_lock = threading.Lock()
        self._sync_mode = "FULL"
        try:
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with FileLock(path.with_suffix(".lock")):
                self._migrate()
        except (OSError, sqlite3.Error) as error:
            raise SetupError(
                f"{path} cannot be opened: {error}. Restore it, or set ASKWELL_HOME to a writable folder."
            ) from error

    @property
    def db(self) -> Database:
        """The calling thread's connection, opened on first use."""
        if not hasattr(self._thread_local, "db"):
            self._thread_local.db = self._connect()
        db: Database = self._thread_local.db
        return db

    def write(self, statement: str, values: Sequence[object] = ()) -> list[Any]:
        """Run one statement, commit it at once, and return its rows.

        Threads queue on a lock, because SQLite on its own would make them sleep and retry.
        """
        connection = self.db.conn
        with self._write_lock:
            return connection.execute(statement, values).fetchall()

    def insert(self, table: str, row: Mapping[str, object], ignore: bool = False) -> int:
        """Insert a row and return its rowid. With `ignore`, a conflicting row is skipped and 0 is returned."""
        verb = "INSERT OR IGNORE" if ignore else "INSERT"
        columns = ", ".join(quote_identifier(column) for column in row)
        placeholders = ", ".join("?" for _ in row)
        statement = f"{verb} INTO {quote_identifier(table)} ({columns}) VALUES ({placeholders}) RETURNING rowid"
        inserted = self.write(statement, list(row.values()))
        return int(inserted[0][0]) if inserted else 0

    @cached_property
    def with_relaxed_sync(self) -> "TeamStore":
        """The same store, with writes that survive a crash of the process but do not wait for the disk."""
        relaxed = copy.copy(self)  # The copy shares the write lock.
        relaxed._thread_local = threading.local()
        relaxed._sync_mode = "NORMAL"
        return relaxed

    def _connect(self) -> Database:
        db = Database(sqlite3.connect(self._path, timeout=BUSY_TIMEOUT_SECONDS, isolation_level=None))
        db.execute("PRAGMA foreign_keys = ON")
        db.execute(f"PRAGMA cache_size = -{CACHE_KB_PER_CONNECTION}")
        db.execute(f"PRAGMA synchronous = {self._sync_mode}")
        return db

    def _migrate(self) -> None:
        with Database(memory=True) as empty_db:
            known_steps = {step.name for step in migrations.pending(empty_db)}
        if any(step.name not in known_steps for step in migrations.applied(self.db)):
            raise SetupError(f"{self._path} was written by a newer askwell. Upgrade askwell to open it.")
        if migrations.pending(self.db):
            self.db.enable_wal()
            migrations.apply(self.db)


def timestamp_now() -> str:
    return format_timestamp(datetime.now(UTC))


def format_timestamp(moment: datetime) -> str:
    """Format a time as team.db stores it, so that text order is time order."""
    return moment.astimezone(UTC).isoformat(timespec="microseconds")
