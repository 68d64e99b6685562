"""Find the names of hidden tables and columns in text that people wrote.

Names are compared without case, accents, separators or plural endings, so `"Credit Score"`, `credit_score`,
`creditScore` and "credit scores" are one name.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property, lru_cache
from typing import NamedTuple

from kg.text.tokens import normalize_phrase, split_words

_WRITTEN_AS_CODE = re.compile(
    r"""(?=
        `([^`]+)` | "([^"]+)" | “([^”]+)” | \[([^]]+)]
      | \b((?:\w+\.)+\w+ | \w+_\w+ | [A-Za-z][a-z]*[a-z][A-Z]\w*)
      | \b(?:FROM|JOIN)\s+(\w+)
      | \w\(\s*(?i:distinct\s+)?(\w+)
      | \b(\w+)\s*(?:[<>=]|!=)
    )""",
    re.VERBOSE,
)
"""A name that is quoted, dotted, in snake_case or camelCase, after FROM or JOIN, in a call, or in a comparison."""
_QUERY = re.compile(r"\bselect\b.+\bfrom\b", re.IGNORECASE | re.DOTALL)
_QUERY_SOURCE = re.compile(r"\b(?:from|join)\s+(\w+)", re.IGNORECASE)
_MAX_VISIBLE_NAME_LENGTH = 64
_CACHED_TEXTS = 20_000


class _Span(NamedTuple):
    """Consecutive words of a text, with their key."""

    start: int
    end: int
    key: str


class HiddenNames:
    """The names that a policy hides in one graph.

    A hidden column of a visible table counts however it is written. A hidden table, or one of its columns, counts only
    where it is written as code: a policy may hide thousands, and between them they use most ordinary words.
    """

    def __init__(
        self,
        tables: Sequence[tuple[str, str]],
        is_visible: Sequence[bool],
        hidden_columns: Mapping[int, set[str]],
        list_columns: Callable[[int], list[str]],
    ) -> None:
        """`tables` has the schema and name of each table. All the arguments are indexed by table id."""
        self._list_columns = list_columns
        self._hidden_columns = hidden_columns
        self._hidden_keys = {table_id: _make_keys(names) for table_id, names in hidden_columns.items()}
        self._all_hidden_keys = {key for keys in self._hidden_keys.values() for key in keys}
        self._longest_key = max(map(len, self._all_hidden_keys), default=0)
        self._visible_ids: dict[str, list[int]] = {}
        self._hidden_ids: list[int] = []
        for table_id, (_, name) in enumerate(tables):
            if is_visible[table_id]:
                for key in _make_keys([name]):
                    self._visible_ids.setdefault(key, []).append(table_id)
            else:
                self._hidden_ids.append(table_id)
        self._hidden_tables = _spell_tables(tables[table_id] for table_id in self._hidden_ids)
        self._hidden_tables -= _spell_tables(table for table, shown in zip(tables, is_visible, strict=True) if shown)
        self._occur_in = lru_cache(_CACHED_TEXTS)(self._search)

    def occur_in(self, text: str, about: Iterable[int] = ()) -> bool:
        """Return whether a text names something hidden. `about` has the ids of the tables that it describes."""
        return self._occur_in(text, tuple(about))

    def _search(self, text: str, about: tuple[int, ...]) -> bool:
        return self._names_hidden_column(text, about) or self._names_hidden_table(text)

    def _names_hidden_column(self, text: str, about: tuple[int, ...]) -> bool:
        names = [span for span in _iter_spans(text, self._longest_key) if span.key in self._all_hidden_keys]
        if not names:
            return False
        spans = _iter_spans(text, _MAX_VISIBLE_NAME_LENGTH)
        visible_spans = [span for span in spans if span.key in self._visible_keys]
        return not all(self._is_visible_name(name, visible_spans, about) for name in names)

    def _is_visible_name(self, name: _Span, visible_spans: list[_Span], about: tuple[int, ...]) -> bool:
        """Return whether words that spell a hidden column mean something visible where they stand.

        They do within a longer visible name, such as `email_opt_in`, and as a column of a table that shows it. That
        table is the one named just before them, or else one that the text describes.
        """
        around = [span.key for span in visible_spans if span.start <= name.start and name.end <= span.end]
        if any(key not in self._all_hidden_keys for key in around):
            return True
        qualifiers = [span.key for span in visible_spans if span.end == name.start]
        tables = [table_id for key in qualifiers for table_id in self._visible_ids.get(key, [])] or about
        if any(name.key in self._hidden_keys.get(table_id, ()) for table_id in tables):
            return False
        return any(name.key in self._list_visible_keys(table_id) for table_id in tables)

    def _names_hidden_table(self, text: str) -> bool:
        """Return whether a hidden table, or a column that only hidden tables have, is written as code."""
        if not self._hidden_ids:
            return False
        names = ["".join(groups) for groups in _WRITTEN_AS_CODE.findall(text)]
        if _QUERY.search(text):
            names += _QUERY_SOURCE.findall(text)
        for name in names:
            parts = name.lower().split(".")
            spellings = {name.lower(), parts[0], ".".join(parts[:2]), ".".join(parts[1:3])}
            if not self._hidden_tables.isdisjoint(spellings):
                return True
            if not self._keys_of_hidden_tables.isdisjoint(_make_keys([name, parts[-1]])):
                return True
        return False

    def _list_visible_keys(self, table_id: int) -> set[str]:
        hidden = self._hidden_columns.get(table_id, ())
        return _make_keys(name for name in self._list_columns(table_id) if name.lower() not in hidden)

    @cached_property
    def _visible_keys(self) -> set[str]:
        """The keys of every visible table and column."""
        table_ids = {table_id for ids in self._visible_ids.values() for table_id in ids}
        return set(self._visible_ids).union(*map(self._list_visible_keys, table_ids))

    @cached_property
    def _keys_of_hidden_tables(self) -> set[str]:
        """The keys of the columns that only hidden tables have."""
        names = {name for table_id in self._hidden_ids for name in self._list_columns(table_id)}
        return _make_keys(names) - self._visible_keys


def _spell_tables(tables: Iterable[tuple[str, str]]) -> set[str]:
    return {spelling.lower() for schema, name in tables for spelling in (name, f"{schema}.{name}")}


def _make_keys(names: Iterable[str]) -> set[str]:
    return {key for name in names for key in _make_keys_of_name(name)}


@lru_cache(maxsize=200_000)
def _make_keys_of_name(name: str) -> tuple[str, ...]:
    """Return a name's words as one, as they are and with the last in a form that it shares with its plural."""
    words = split_words(name)
    if not words:
        return ()
    return "".join(words), "".join([*words[:-1], *normalize_phrase(words[-1])])


def _iter_spans(text: str, max_length: int) -> Iterator[_Span]:
    """Yield each run of words whose key may have up to `max_length` characters."""
    words = split_words(text)
    singulars = ["".join(normalize_phrase(word)) for word in words]
    for start in range(len(words)):
        prefix = ""
        for last in range(start, len(words)):
            if len(prefix) >= max_length:
                break
            for ending in {words[last], singulars[last]}:
                yield _Span(start, last + 1, prefix + ending)
            prefix += words[last]
