"""What stewards have dismissed from their lists. An item comes back if it happens again later."""

from kg.store.team_db import TeamStore, timestamp_now


class Dismissals:
    """Reads and writes the `dismissals` table."""

    def __init__(self, store: TeamStore) -> None:
        self._store = store

    def add(self, subject: str, user: str) -> None:
        self._store.write("INSERT OR REPLACE INTO dismissals VALUES (?, ?, ?)", [subject, user, timestamp_now()])

    def find_time(self, subject: str) -> str:
        """Return when a subject was last dismissed, or "", which sorts before every timestamp."""
        row = self._store.db.execute("SELECT time FROM dismissals WHERE subject = ?", [subject]).fetchone()
        return str(row[0]) if row else ""
