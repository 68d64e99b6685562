"""Open team.db, migrate it, and write to it from many threads."""

import copy
import sqlite3
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing, suppress
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Any

from filelock import FileLock
from sqlite_utils import Database
from sqlite_utils.db import quote_identifier

from data.errors import SetupError
from kg.store.damage import (
    BUSY_TIMEOUT_SECONDS,
    IN_USE_MARKER,
    RESTORE_ADVICE,
    StoreConnection,
    StoreDamaged,
    require_not_lost,
)
from kg.store.migrations import migrations

CHECKPOINT_WAIT_SECONDS = 0.5
"""Kept short, because a checkpoint that waits for another process's reader holds up that process's writers."""
IDLE_WAL_BYTES = 8_000_000
CACHE_KB_PER_CONNECTION = 256
"""Kept small, because each of many threads has its own connection."""


class TeamStore:
    """Access to team.db that gives each thread its own connection."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._connections: dict[tuple[threading.Thread, str], Database] = {}
        """By thread and sync mode."""
        self._connections_lock = threading.Lock()
        self._write_lock = threading.Lock()
        self._sync_mode = "FULL"
        try:
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with FileLock(path.with_suffix(".lock")), closing(self._connect()) as db:
                self._migrate(db)
                if not path.with_name(IN_USE_MARKER).exists():
                    path.with_name(IN_USE_MARKER).touch()
        except StoreDamaged:
            raise
        except (OSError, sqlite3.Error) as error:
            raise SetupError(
                f"{path} cannot be opened: {error}. Restore it, or set ASKWELL_HOME to a writable folder."
            ) from error

    @property
    def db(self) -> Database:
        """The calling thread's connection, opened on first use."""
        key = (threading.current_thread(), self._sync_mode)
        if key not in self._connections:
            db = self._connect()
            with self._connections_lock:
                self._connections[key] = db
            self._close_connections(lambda thread: not thread.is_alive())
        return self._connections[key]

    def close(self) -> None:
        """Close the connections, and move everything from the write-ahead log into team.db itself.

        Another thread that is still running keeps its connection, because it may be in the middle of a statement.
        """
        self._close_connections(lambda thread: thread is threading.current_thread() or not thread.is_alive())
        # If this fails, as on a full disk, the log keeps the changes for the next start.
        with suppress(sqlite3.Error):
            connection = StoreConnection(self.path, RESTORE_ADVICE, "mode=rw", timeout=CHECKPOINT_WAIT_SECONDS)
            with closing(connection):
                connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()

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
        relaxed = copy.copy(self)  # The copy shares the locks, and is closed with the original.
        relaxed._sync_mode = "NORMAL"
        return relaxed

    def _connect(self) -> Database:
        require_not_lost(self.path)
        connection = StoreConnection(
            self.path, RESTORE_ADVICE, timeout=BUSY_TIMEOUT_SECONDS, isolation_level=None, check_same_thread=False
        )
        db = Database(connection)
        db.execute("PRAGMA foreign_keys = ON")
        db.execute(f"PRAGMA cache_size = -{CACHE_KB_PER_CONNECTION}")
        db.execute(f"PRAGMA synchronous = {self._sync_mode}")
        db.execute(f"PRAGMA journal_size_limit = {IDLE_WAL_BYTES}")
        return db

    def _close_connections(self, is_done: Callable[[threading.Thread], bool]) -> None:
        with self._connections_lock:
            for thread, sync_mode in list(self._connections):
                if is_done(thread):
                    self._connections.pop((thread, sync_mode)).close()

    def _migrate(self, db: Database) -> None:
        with Database(memory=True) as empty_db:
            known_steps = {step.name for step in migrations.pending(empty_db)}
        if any(step.name not in known_steps for step in migrations.applied(db)):
            raise SetupError(f"{self.path} was written by a newer askwell. Upgrade askwell to open it.")
        db.enable_wal()  # A restored backup comes without it.
        if migrations.pending(db):
            migrations.apply(db)
            _enable_auto_vacuum(db)


def _enable_auto_vacuum(db: Database) -> None:
    """Make the file shrink when rows are erased, such as a large reply once it has been posted."""
    if not db.execute("PRAGMA auto_vacuum").fetchone()[0]:
        with suppress(sqlite3.OperationalError):  # Rewriting the file takes space, and the store works without it.
            db.execute("PRAGMA auto_vacuum = FULL")
            db.execute("VACUUM")


def timestamp_now() -> str:
    return format_timestamp(datetime.now(UTC))


def format_timestamp(moment: datetime) -> str:
    """Format a time as team.db stores it, so that text order is time order."""
    return moment.astimezone(UTC).isoformat(timespec="microseconds")
