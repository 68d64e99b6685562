"""Jargon and notes on tables, with their history."""

from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path

from kg.store.team_db import TeamStore, timestamp_now
from kg.text.tokens import normalize_phrase


@dataclass(frozen=True)
class Definition:
    term: str
    meaning: str
    """Empty in the entry that records a removal."""
    author: str
    time: str = field(default_factory=timestamp_now)
    table: str = ""
    """For a note, the table whose use brings it along; `term` is then that table or one of its columns."""
    author_id: str = ""
    imported: bool = False
    locked: bool = False
    """Only a steward may change it."""
    channel: str = ""
    """Where it was defined. Two channels may each have their own meaning of a term."""

    @cached_property
    def key(self) -> tuple[str, ...]:
        return make_term_key(self.term, self.table)


def make_term_key(term: str, table: str = "") -> tuple[str, ...]:
    """What makes two entries the same term. Signs count, so that "margin" and "margin %" are two."""
    if table:
        return ("", term.lower())
    return (*normalize_phrase(term), *(sign for sign in term if sign in "%$€£#+<>"))


class Glossary:
    def __init__(self, store: TeamStore) -> None:
        self._store = store
        self._known: tuple[int, dict[tuple[str, ...], list[Definition]]] = (-1, {})

    def record(self, definition: Definition) -> None:
        row = asdict(definition)
        del row["imported"]
        self._store.db.table("definitions").insert(row)

    def list_current(self, channel: str = "") -> list[Definition]:
        """What is in force as seen from a channel."""
        return [entry for history in self._histories().values() for entry in select_current_entries(history, channel)]

    def get_history(self, key: tuple[str, ...]) -> list[Definition]:
        """A term's entries, weakest first: what a person defined or removed outranks any file."""
        return self._histories().get(key, [])

    def list_entries(self) -> list[Definition]:
        return [entry for history in self._histories().values() for entry in history]

    def _histories(self) -> dict[tuple[str, ...], list[Definition]]:
        """Read again whenever any process has changed a definition."""
        [(version,)] = self._store.db.execute("SELECT number FROM glossary_version").fetchall()
        if self._known[0] != version:
            histories: dict[tuple[str, ...], list[Definition]] = {}
            for entry in self._read():
                histories.setdefault(entry.key, []).append(entry)
            self._known = version, histories
        return self._known[1]

    def _read(self) -> list[Definition]:
        db = self._store.db
        imported = db.execute(
            "SELECT term, meaning, path, time, channel FROM jargon j JOIN sources ON id = source ORDER BY id, j.rowid"
        )
        taught = db.query(
            'SELECT term, meaning, author, time, "table", author_id, locked, channel FROM definitions ORDER BY id'
        )
        return [
            *(Definition(row[0], row[1], Path(row[2]).name, row[3], imported=True, channel=row[4]) for row in imported),
            *(Definition(**row) for row in taught),
        ]


def select_current_entries(history: list[Definition], channel: str) -> list[Definition]:
    """The channel's own meaning of a term, or else every other channel's."""
    if len(history) == 1 and history[0].meaning:
        return history
    standing: list[Definition] = []
    for entry in history:
        standing = [other for other in standing if _coexist(other, entry)] + ([entry] if entry.meaning else [])
    return [it for it in standing if it.channel == channel] or list({it.meaning: it for it in standing}.values())


def _coexist(earlier: Definition, later: Definition) -> bool:
    """Whether the later entry is another team's word, and not a correction of the earlier one."""
    if earlier.channel == later.channel:
        return False
    if later.imported or not later.meaning:
        return True
    return bool(earlier.channel and later.channel) and (earlier.imported or earlier.author != later.author)
