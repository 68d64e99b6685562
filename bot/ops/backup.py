"""Copies team.db to a backup file, even while the bot writes to it."""

import os
import sqlite3
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from data.errors import AskwellError, SetupError
from kg.store.damage import RESTORE_ADVICE, StoreConnection, StoreDamaged, require_intact
from kg.store.team_db import BUSY_TIMEOUT_SECONDS

_OWN_FILE_PATTERNS = (
    "team.db",
    "team.db-*",
    "graph.*",
    "graph-*",
    "*.lock",
    "sample.duckdb*",
    "sample.day",
    "policies-in-force",
)
_BACKUP_MARK = b"askw"
"""A backup's `application_id`, by which it is told from other SQLite files."""
_APPLICATION_ID = slice(68, 72)
_WRITE_VERSION = 18
"""Like `_APPLICATION_ID`, a position in SQLite's file header."""
_WAL_VERSION = 2
_OWNER_ONLY = 0o600


def write_backup(store: Path, destination: Path) -> None:
    """Copy the store as of one moment. `destination` changes only once the copy is whole and has been checked.

    The store is not upgraded first, so the version of askwell that wrote it can open the backup.
    """
    if not store.is_file():
        raise SetupError(f"There is nothing to back up: {store} does not exist. Check ASKWELL_HOME.")
    try:
        target = destination.resolve()
        _require_replaceable(target, store.resolve().parent)
        with TemporaryDirectory(prefix=".askwell-backup-", dir=target.parent) as folder:
            draft = Path(folder, "team.db")
            _copy_store(store, draft)
            with draft.open("rb+") as file:
                os.fsync(file.fileno())
            draft.replace(target)
    except StoreDamaged as error:
        raise StoreDamaged(store, f"No backup was written. {RESTORE_ADVICE}") from error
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
