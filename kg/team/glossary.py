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
    channel: str = ""
    """Where it was defined. Two channels may each have their own meaning of a term."""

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

    def current(self, channel: str = "") -> list[Definition]:
        """What is in force as seen from a channel: its own meaning of a term, or else every other channel's."""
        standing: dict[tuple[str, ...], list[Definition]] = {}
        for entry in self.entries():
            rivals = [other for other in standing.get(entry.key, []) if _coexist(other, entry)]
            standing[entry.key] = [*rivals, entry] if entry.meaning else rivals
        return [
            entry
            for entries in standing.values()
            for entry in [it for it in entries if it.channel == channel] or {it.meaning: it for it in entries}.values()
        ]

    def entries(self) -> list[Definition]:
        """Every entry, weakest first: what a person defined or removed outranks any file."""
        db = self._store.db
        imported = db.execute(
            "SELECT term, meaning, path, time, channel FROM jargon j JOIN sources ON id = source ORDER BY id, j.rowid"
        )
        taught = db.query(
            'SELECT term, meaning, author, time, "table", author_id, channel FROM definitions ORDER BY id'
        )
        return [
            *(Definition(row[0], row[1], Path(row[2]).name, row[3], imported=True, channel=row[4]) for row in imported),
            *(Definition(**row) for row in taught),
        ]


def _coexist(earlier: Definition, later: Definition) -> bool:
    """Whether the later entry is another team's word, and not a correction of the earlier one."""
    if earlier.channel == later.channel:
        return False
    if later.imported or not later.meaning:
        return True
    return bool(earlier.channel and later.channel) and (earlier.imported or earlier.author != later.author)
