"""Store the team's definitions of terms and its notes on tables, with their history."""

from dataclasses import asdict, dataclass, field
from functools import cached_property

from kg.store.team_db import TeamStore, timestamp_now
from kg.text.tokens import normalize_phrase

TermKey = tuple[str, ...]

MAX_TERM_LENGTH = 100
MAX_MEANING_LENGTH = 2000
"""These hold for new definitions. Stored ones may be longer."""

_SIGNIFICANT_SYMBOLS = "%$€£#+<>"


@dataclass(frozen=True)
class Definition:
    """One entry in the history of a term or a note."""

    term: str
    meaning: str
    """Empty in an entry that records a removal."""
    author: str
    """A person's name or, for an imported entry, the name of its file."""
    time: str = field(default_factory=timestamp_now)
    table: str = ""
    """For a note, the table it applies to. `term` is then that table or one of its columns."""
    author_id: str = ""
    imported: bool = False
    locked: bool = False
    """Whether only a steward may change it."""
    channel: str = ""
    """Where it was defined. Two channels may each have their own meaning of a term."""
    is_added: bool = False
    """Whether this note stands beside the earlier ones, and does not replace them."""

    @cached_property
    def key(self) -> TermKey:
        return make_term_key(self.term, self.table)

    @property
    def is_removal(self) -> bool:
        return not self.meaning

    def is_newer_than(self, time: str) -> bool:
        """Return whether a person wrote it after a time. What is imported is taken to agree with the other files."""
        return not self.imported and self.time > time


def make_term_key(term: str, table: str = "") -> TermKey:
    """Return the key that all entries for one term share. Symbols count, so "margin" and "margin %" differ."""
    if table:
        return ("", term.lower())  # No word is empty, so a note's key never equals a term's.
    symbols = [character for character in term if character in _SIGNIFICANT_SYMBOLS]
    return (*normalize_phrase(term), *symbols)


class Glossary:
    """The definitions in team.db, both imported and set by people, cached in memory."""

    def __init__(self, store: TeamStore) -> None:
        self._store = store
        # The version and the histories are one value, so that no thread sees one without the other.
        self._cache: tuple[int | None, dict[TermKey, list[Definition]]] = (None, {})

    def record(self, definition: Definition) -> None:
        row = asdict(definition)
        del row["imported"]
        self._store.db.table("definitions").insert(row)

    def list_current(self, channel: str = "") -> list[Definition]:
        """Return the definitions that apply in a channel."""
        histories = self._load_histories().values()
        return [entry for history in histories for entry in select_current_entries(history, channel)]

    def get_history(self, key: TermKey) -> list[Definition]:
        """Return a term's entries, lowest priority first. What a person defined or removed outranks any file."""
        return self._load_histories().get(key, [])

    def list_entries(self) -> list[Definition]:
        """Return every entry, including those that were replaced or removed."""
        return [entry for history in self._load_histories().values() for entry in history]

    def read_version(self) -> int:
        """Return a number that changes with every definition."""
        [(version,)] = self._store.db.execute("SELECT number FROM glossary_version").fetchall()
        return int(version)

    def _load_histories(self) -> dict[TermKey, list[Definition]]:
        """Return each term's entries, reading them again if any process has changed a definition."""
        version = self.read_version()
        cached_version, histories = self._cache
        if cached_version != version:
            histories = {}
            for entry in [*self._read_imported(), *self._read_defined()]:
                histories.setdefault(entry.key, []).append(entry)
            self._cache = (version, histories)
        return histories

    def _read_imported(self) -> list[Definition]:
        rows = self._store.db.execute(
            "SELECT term, meaning, name, time, channel FROM jargon j JOIN sources ON id = source ORDER BY id, j.rowid"
        )
        return [
            Definition(term, meaning, author=name, time=time, imported=True, channel=channel)
            for term, meaning, name, time, channel in rows
        ]

    def _read_defined(self) -> list[Definition]:
        columns = 'term, meaning, author, time, "table", author_id, locked, channel, is_added'
        rows = self._store.db.query(f"SELECT {columns} FROM definitions ORDER BY id")
        return [Definition(**row) for row in rows]


def select_current_entries(history: list[Definition], channel: str) -> list[Definition]:
    """Return the channel's own meaning of a term or, if it has none, each distinct meaning from other channels."""
    if len(history) == 1 and not history[0].is_removal:
        return history
    current: list[Definition] = []
    for entry in history:
        current = [earlier for earlier in current if _can_coexist(earlier, entry)]
        if not entry.is_removal:
            current.append(entry)
    if in_this_channel := [entry for entry in current if entry.channel == channel]:
        return in_this_channel
    latest_by_meaning = {entry.meaning: entry for entry in current}
    return list(latest_by_meaning.values())


def _can_coexist(earlier: Definition, later: Definition) -> bool:
    """Return whether the later entry is a further note or another team's use of the term, and not a correction."""
    if later.is_added:
        return earlier.meaning != later.meaning
    if earlier.channel == later.channel:
        return False
    if later.imported or later.is_removal:
        return True
    if not earlier.channel or not later.channel:
        return False
    return earlier.imported or earlier.author != later.author
