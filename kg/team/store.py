"""Opening team.db."""

import sqlite3
import threading
from datetime import UTC, datetime
from pathlib import Path

from filelock import FileLock
from sqlite_utils import Database

from data.errors import SetupError
from kg.team.migrations import migrations

BUSY_SECONDS = 30


class TeamStore:
    """Hands each thread a connection of its own."""

    def __init__(self, path: Path) -> None:
        self._path, self._local = path, threading.local()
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
            self._local.db = Database(sqlite3.connect(self._path, timeout=BUSY_SECONDS))
            self._local.db.execute("PRAGMA foreign_keys = ON")
        db: Database = self._local.db
        return db

    def _upgrade(self) -> None:
        with Database(memory=True) as blank:
            known = {step.name for step in migrations.pending(blank)}
        if any(step.name not in known for step in migrations.applied(self.db)):
            raise SetupError(f"{self._path} was written by a newer askwell. Upgrade askwell to open it.")
        if migrations.pending(self.db):
            self.db.enable_wal()
            migrations.apply(self.db)


def now() -> str:
    """The time as team.db holds it, which sorts as text."""
    return datetime.now(UTC).isoformat(timespec="microseconds")
