"""Find damage in a store, and report it with the file's name and the cure."""

import sqlite3
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any, TypeVar

from data.errors import SetupError

T = TypeVar("T")

BUSY_TIMEOUT_SECONDS = 30
RESTORE_ADVICE = (
    "Stop askwell, move that file aside with any -wal and -shm file beside it, and copy your latest backup to its "
    "place. Without a backup, move everything out of that folder: askwell then starts with an empty store, into "
    "which you can import an export."
)
IN_USE_MARKER = "store-in-use"
"""A file beside team.db, by which a lost store is told from one that was never made."""
REBUILD_ADVICE = "Run `askwell build`, which makes it anew from the warehouse and from what your team taught."
_DAMAGE_CODES = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
_PRIMARY_CODE_MASK = 0xFF
_SMALLEST_DATABASE_BYTES = 512


class StoreDamaged(SetupError, sqlite3.OperationalError):
    """A store's file is damaged. It is an `OperationalError` too, so work that waits for a full disk waits for this."""

    def __init__(self, path: Path, advice: str, state: str = "damaged") -> None:
        super().__init__(f"{path} is {state}. {advice}")
        self.state = state


class StoreConnection(sqlite3.Connection):
    """A connection that raises `StoreDamaged`, because SQLite's own error does not say which file is damaged."""

    def __init__(self, path: Path, advice: str, uri_options: str = "mode=rwc", **options: Any) -> None:
        super().__init__(f"{path.resolve().as_uri()}?{uri_options}", uri=True, **options)
        self._path = path
        self._advice = advice

    def execute(self, sql: str, parameters: Any = (), /) -> sqlite3.Cursor:
        cursor: sqlite3.Cursor = self.cursor(_StoreCursor)
        return cursor.execute(sql, parameters)

    def executemany(self, sql: str, parameters: Any, /) -> sqlite3.Cursor:
        cursor: sqlite3.Cursor = self.cursor(_StoreCursor)
        return cursor.executemany(sql, parameters)

    def raise_if_damage(self, error: sqlite3.DatabaseError) -> None:
        if getattr(error, "sqlite_errorcode", 0) & _PRIMARY_CODE_MASK in _DAMAGE_CODES:
            raise StoreDamaged(self._path, self._advice) from error


def require_intact(path: Path, advice: str) -> None:
    """Read the whole of a store, and raise `StoreDamaged` if SQLite finds any fault in it."""
    with closing(StoreConnection(path, advice, "mode=rw")) as connection:
        if connection.execute("PRAGMA integrity_check(1)").fetchall() != [("ok",)]:
            raise StoreDamaged(path, advice)


def require_not_lost(store: Path) -> None:
    """Raise `StoreDamaged` if team.db is missing or empty in a home that has had one.

    SQLite would take either for a new database. A home from before the marker is known by its graph.
    """
    if not store.with_name(IN_USE_MARKER).exists() and not store.with_name("graph.db").exists():
        return
    if not store.exists():
        raise StoreDamaged(store, RESTORE_ADVICE, "missing, although this home has been in use")
    if store.stat().st_size < _SMALLEST_DATABASE_BYTES or not _has_tables(
        store
    ):  # Opening an empty file drops its log.
        raise StoreDamaged(store, RESTORE_ADVICE, "empty, although this home has been in use")


def _has_tables(store: Path) -> bool:
    with closing(StoreConnection(store, RESTORE_ADVICE, "mode=rw", timeout=BUSY_TIMEOUT_SECONDS)) as connection:
        return bool(connection.execute("SELECT 1 FROM sqlite_master LIMIT 1").fetchall())


def _report_damage(method: Callable[..., T]) -> Callable[..., T]:
    """Wrap a cursor's method, so that its connection explains an error that is due to damage."""

    def call(cursor: Any, *arguments: Any, **options: Any) -> T:
        try:
            return method(cursor, *arguments, **options)
        except sqlite3.DatabaseError as error:
            cursor.connection.raise_if_damage(error)
            raise

    return call


class _StoreCursor(sqlite3.Cursor):
    """SQLite reads a page only when a row needs it, so each of these methods may meet the damage."""

    execute = _report_damage(sqlite3.Cursor.execute)
    executemany = _report_damage(sqlite3.Cursor.executemany)
    fetchone = _report_damage(sqlite3.Cursor.fetchone)
    fetchmany = _report_damage(sqlite3.Cursor.fetchmany)
    fetchall = _report_damage(sqlite3.Cursor.fetchall)
    __next__ = _report_damage(sqlite3.Cursor.__next__)
