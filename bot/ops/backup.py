"""Copies team.db to a backup file, even while the bot writes to it."""

import os
import sqlite3
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from data.errors import AskwellError, SetupError
from kg.store.damage import (
    BUSY_TIMEOUT_SECONDS,
    IN_USE_MARKER,
    RESTORE_ADVICE,
    StoreConnection,
    StoreDamaged,
    require_intact,
    require_not_lost,
)

_OWN_FILE_PATTERNS = (
    "team.db",
    "team.db-*",
    "graph.*",
    "graph-*",
    "*.lock",
    "sample.*",
    "policies-in-force",
    IN_USE_MARKER,
)
_CONTENT_TABLES = ("sources", "definitions", "verified", "turns")
_BACKUP_MARK = b"askw"
"""A backup's `application_id`, by which it is told from other SQLite files."""
_APPLICATION_ID = slice(68, 72)
_WRITE_VERSION = 18
"""Like `_APPLICATION_ID`, a position in SQLite's file header."""
_WAL_VERSION = 2
_OWNER_ONLY = 0o600


class _Contents(NamedTuple):
    """What tells whether one copy of a store carries on from another."""

    created: str | None
    """When the store was first made. Upgrades and restores keep it."""
    definitions: int
    """How many were ever made. Removing a definition adds a row too."""
    is_empty: bool


def write_backup(store: Path, destination: Path) -> None:
    """Copy the store as of one moment. `destination` changes only once the copy is whole and has been checked.

    The store is not upgraded first, so the version of askwell that wrote it can open the backup.
    """
    try:
        require_not_lost(store)
        if not store.is_file() or not store.stat().st_size:
            raise SetupError(f"There is nothing to back up: {store} is missing or empty. Check ASKWELL_HOME.")
        target = destination.resolve()
        _require_replaceable(target, store.resolve().parent)
        with TemporaryDirectory(prefix=".askwell-backup-", dir=target.parent) as folder:
            draft = Path(folder, "team.db")
            _copy_store(store, draft)
            _require_nothing_lost(target, draft, store)
            with draft.open("rb+") as file:
                os.fsync(file.fileno())
            draft.replace(target)
    except StoreDamaged as error:
        raise StoreDamaged(store, f"No backup was written. {RESTORE_ADVICE}", error.state) from error
    except (OSError, sqlite3.Error) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise AskwellError(
            f"The backup was not written to {destination}: {cause}. Check that its folder is writable and has space."
        ) from error


def _require_replaceable(target: Path, home: Path) -> None:
    """Raise `SetupError` unless `target` is a new file, an empty one or an earlier backup."""
    if not target.parent.is_dir():
        raise SetupError(f"The folder {target.parent} does not exist. Create it, or choose another.")
    if target.parent.samefile(home) and any(map(target.match, _OWN_FILE_PATTERNS)):
        raise SetupError(f"askwell uses {target} itself. Choose a file outside ASKWELL_HOME.")
    if target.exists() and not (target.is_file() and _is_empty_or_backup(target)):
        raise SetupError(f"{target} exists and is not a backup, so it was left as it is. Give the name of a new file.")


def _is_empty_or_backup(path: Path) -> bool:
    """A restored backup keeps its mark, but does not count once askwell has opened it and turned on its WAL."""
    with path.open("rb") as file:  # Opening it as a database could change it.
        header = file.read(_APPLICATION_ID.stop)
    return not header or (header[_APPLICATION_ID] == _BACKUP_MARK and header[_WRITE_VERSION] != _WAL_VERSION)


def _require_nothing_lost(target: Path, draft: Path, store: Path) -> None:
    """Raise `SetupError` if the earlier backup at `target` holds what the new copy does not carry on."""
    earlier = _read_contents(target)
    if not earlier or earlier.is_empty:
        return
    new = _read_contents(draft)
    if not new or new.is_empty or new.created != earlier.created or new.definitions < earlier.definitions:
        raise SetupError(
            f"{target} was left as it is, because {store} has lost what that backup holds, or is another store. "
            "Restore the backup, or give the name of a new file."
        )


def _read_contents(backup: Path) -> _Contents | None:
    """Return what a backup holds, or None if it is missing or holds no readable store."""
    try:
        with closing(StoreConnection(backup, RESTORE_ADVICE, "immutable=1&mode=ro")) as db:
            [(created,)] = db.execute("SELECT min(applied_at) FROM _sqlite_migrations")
            rows = {table: db.execute(f"SELECT count(*) FROM {table}").fetchone()[0] for table in _CONTENT_TABLES}
    except sqlite3.DatabaseError:
        return None
    return _Contents(created, rows["definitions"], is_empty=not any(rows.values()))


def _copy_store(store: Path, draft: Path) -> None:
    draft.touch(_OWNER_ONLY)
    with (
        closing(StoreConnection(store, RESTORE_ADVICE, "mode=rw", timeout=BUSY_TIMEOUT_SECONDS)) as source,
        closing(StoreConnection(draft, RESTORE_ADVICE)) as copy,
    ):
        source.execute("SELECT 1 FROM sqlite_master").fetchall()  # `backup` would not name a damaged file.
        source.backup(copy)
        copy.execute("PRAGMA journal_mode = DELETE").fetchall()  # One file, which opens on a read-only disk too.
        copy.execute(f"PRAGMA application_id = {int.from_bytes(_BACKUP_MARK)}")
    require_intact(draft, RESTORE_ADVICE)
