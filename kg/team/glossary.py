"""Jargon and notes on tables, with their history."""

from dataclasses import asdict, dataclass, field
from pathlib import Path

from kg.team.store import TeamStore, now
from kg.words import phrase


@dataclass(frozen=True)
class Definition:
    term: str
    meaning: str
    """Empty in the entry that records a removal."""
    author: str
    time: str = field(default_factory=now)
    table: str = ""
    """For a note, the table whose use brings it along; `term` is then that table or one of its columns."""
    author_id: str = ""
    imported: bool = False

    @property
    def key(self) -> tuple[str, ...]:
        return key_of(self.term, self.table)


def key_of(term: str, table: str = "") -> tuple[str, ...]:
    """What makes two entries the same term. Signs count, so that "margin" and "margin %" are two."""
    if table:
        return ("", term.lower())
    return (*phrase(term), *(sign for sign in term if sign in "%$€£#+<>"))


class Glossary:
    def __init__(self, store: TeamStore) -> None:
        self._store = store

    def record(self, definition: Definition) -> None:
        row = asdict(definition)
        del row["imported"]
        self._store.db.table("definitions").insert(row)

    def current(self) -> list[Definition]:
        latest = {entry.key: entry for entry in self.entries()}
        return [entry for entry in latest.values() if entry.meaning]

    def entries(self) -> list[Definition]:
        """Every entry, weakest first: what a person defined or removed outranks any file."""
        db = self._store.db
        imported = db.execute(
            "SELECT term, meaning, path, time FROM jargon j JOIN sources ON id = source ORDER BY id, j.rowid"
        )
        taught = db.query('SELECT term, meaning, author, time, "table", author_id FROM definitions ORDER BY id')
        return [
            *(Definition(term, text, Path(path).name, time, imported=True) for term, text, path, time in imported),
            *(Definition(**row) for row in taught),
        ]
