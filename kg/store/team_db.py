"""Opening team.db."""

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

BUSY_SECONDS = 30


class TeamStore:
    """Hands each thread a connection of its own."""

    def __init__(self, path: Path) -> None:
        self._path, self._local, self._writing, self._sync = path, threading.local(), threading.Lock(), "FULL"
        try:
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with FileLock(path.with_suffix(".lock")):
                self._upgrade()
        except (OSError, sqlite3.Error) as error:
            raise SetupError(
                f"{path} cannot be opened: {error}. Restore it, or set ASKWELL_HOME to a writable folder."
            ) from error

    @property
    def db(self) -> Database:
        if not hasattr(self._local, "db"):
            self._local.db = Database(sqlite3.connect(self._path, timeout=BUSY_SECONDS, isolation_level=None))
            self._local.db.execute("PRAGMA foreign_keys = ON")
            self._local.db.execute("PRAGMA cache_size = -256")  # In KB, for each of many threads.
            self._local.db.execute(f"PRAGMA synchronous = {self._sync}")
        db: Database = self._local.db
        return db

    def write(self, statement: str, values: Sequence[object] = ()) -> list[Any]:
        """One statement, committed at once. Threads queue here, as SQLite would have them sleep and retry."""
        connection = self.db.conn
        with self._writing:
            return connection.execute(statement, values).fetchall()

    def insert(self, table: str, row: Mapping[str, object], ignore: bool = False) -> int:
        """The new row's number, or 0 if it was ignored."""
        names, marks = ", ".join(map(quote_identifier, row)), ", ".join("?" * len(row))
        into = f"INSERT {'OR IGNORE ' * ignore}INTO {quote_identifier(table)}"
        added = self.write(f"{into} ({names}) VALUES ({marks}) RETURNING rowid", list(row.values()))
        return int(added[0][0]) if added else 0

    @cached_property
    def with_relaxed_sync(self) -> "TeamStore":
        """The same store, with writes that survive a crash but do not wait for the disk."""
        twin = copy.copy(self)
        twin._local, twin._sync = threading.local(), "NORMAL"
        return twin

    def _upgrade(self) -> None:
        with Database(memory=True) as blank:
            known = {step.name for step in migrations.pending(blank)}
        if any(step.name not in known for step in migrations.applied(self.db)):
            raise SetupError(f"{self._path} was written by a newer askwell. Upgrade askwell to open it.")
        if migrations.pending(self.db):
            self.db.enable_wal()
            migrations.apply(self.db)


def timestamp_now() -> str:
    return format_timestamp(datetime.now(UTC))


def format_timestamp(moment: datetime) -> str:
    """A time as team.db holds it, which sorts as text."""
    return moment.astimezone(UTC).isoformat(timespec="microseconds")
