"""Work out which tables and columns of a graph a policy hides, and remove them from what is read."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, lru_cache

import numpy as np

from data.policy import Policy
from kg.schema.tables import KnownTable, announces_deprecation
from kg.text.tokens import extract_terms, make_bigrams

_IDENTIFIER_IN_PROSE = re.compile(r"`([^`]+)`|((?:\w+\.)+\w+|\w+_\w+|\b[A-Za-z][a-z]*[a-z][A-Z]\w*)")
"""A name in backticks, or a bare one that is dotted, in snake_case or in camelCase."""
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+")
_CACHED_TABLES = 4096


class PolicyMask:
    """The effect of one policy on one graph."""

    def __init__(
        self, policy: Policy, names: list[tuple[str, str]], load_unmasked: Callable[[int], KnownTable]
    ) -> None:
        """`names` holds the schema and name of each table, indexed by table id."""
        self._load_unmasked = load_unmasked
        self.visible_tables = np.zeros(len(names), dtype=bool)
        """One flag for each table id. A table whose columns are all hidden is hidden too."""
        self.hidden_columns: dict[int, set[str]] = {}
        """The lower-case names of hidden columns, for each allowed table that has any."""
        allowed_ids = [table_id for table_id, (schema, name) in enumerate(names) if policy.allows(schema, name)]
        self.visible_tables[allowed_ids] = True
        if policy.hides_columns:
            for table_id in allowed_ids:
                self._hide_columns(table_id, policy)

        spellings = [{name.lower(), f"{schema}.{name}".lower()} for schema, name in names]
        visible_ids = np.flatnonzero(self.visible_tables).tolist()
        self._visible_ids_by_name = {name: table_id for table_id in visible_ids for name in spellings[table_id]}
        self._hidden_table_names = set().union(*spellings) - self._visible_ids_by_name.keys()

        self.load_table = lru_cache(_CACHED_TABLES)(self._load_table)
        self.extract_visible_terms = lru_cache(_CACHED_TABLES)(self._extract_visible_terms)

    def shows_at_least(self, other: "PolicyMask") -> bool:
        """Return whether every table and column that `other` shows is visible here too."""
        if not (self.visible_tables >= other.visible_tables).all():
            return False
        return all(
            hidden <= other.hidden_columns.get(table_id, set())
            for table_id, hidden in self.hidden_columns.items()
            if other.visible_tables[table_id]
        )

    def hides_table(self, name: str) -> bool:
        return name.lower() in self._hidden_table_names

    def mentions_hidden_name(self, text: str) -> bool:
        """Return whether prose contains a hidden table or column written as an identifier.

        A plain word does not count, even if a hidden table has that name.
        """
        identifiers = (quoted or bare for quoted, bare in _IDENTIFIER_IN_PROSE.findall(text))
        return any(self._is_hidden(identifier) for identifier in identifiers)

    def _hide_columns(self, table_id: int, policy: Policy) -> None:
        table = self._load_unmasked(table_id)
        hidden = {
            column.name.lower() for column in table.columns if not policy.allows(table.schema, table.name, column.name)
        }
        if hidden:
            self.hidden_columns[table_id] = hidden
            self.visible_tables[table_id] = len(hidden) < len(table.columns)

    def _is_hidden(self, identifier: str) -> bool:
        parts = identifier.lower().split(".")
        if ".".join(parts[:2]) in self._hidden_table_names or parts[0] in self._hidden_table_names:
            return True
        *qualifiers, column = parts
        table_id = self._visible_ids_by_name.get(".".join(qualifiers))
        if table_id is None:
            return column in self._all_hidden_columns
        return column in self.hidden_columns.get(table_id, ())

    @cached_property
    def _all_hidden_columns(self) -> set[str]:
        return set().union(*self.hidden_columns.values())

    def _load_table(self, table_id: int) -> KnownTable:
        """Load a table without its hidden columns, and without any text that mentions a hidden name."""
        table = self._load_unmasked(table_id)
        hidden = self.hidden_columns.get(table_id, set())

        def is_visible(column_name: str) -> bool:
            return column_name.lower() not in hidden

        return replace(
            table,
            description=self._redact(table.description),
            generated="" if hidden else self._redact(table.generated),
            columns=[
                replace(column, description=self._redact(column.description))
                for column in table.columns
                if is_visible(column.name)
            ],
            primary_key=table.primary_key if all(is_visible(name) for name in table.primary_key) else [],
            profiles={name: profile for name, profile in table.profiles.items() if is_visible(name)},
            column_uses={name: uses for name, uses in table.column_uses.items() if is_visible(name)},
            shards=[shard for shard in table.shards if not self.hides_table(shard)],
        )

    def _redact(self, description: str) -> str:
        """Drop the sentences that mention a hidden name, but still tell the reader of a deprecation."""
        if not self.mentions_hidden_name(description):
            return description
        sentences = _SENTENCE_END.split(description)
        redacted = " ".join(sentence for sentence in sentences if not self.mentions_hidden_name(sentence))
        if announces_deprecation(description) and not announces_deprecation(redacted):
            redacted = f"Deprecated. {redacted}"
        return redacted.strip()

    def _extract_visible_terms(self, table_id: int) -> set[str]:
        """Return the search terms that may match a table with hidden columns."""
        table = self.load_table(table_id)
        texts = [table.label, table.description]
        for column in table.columns:
            texts += [column.name, column.description]
        terms: set[str] = set()
        for text in texts:
            stems = extract_terms(text)
            terms.update(stems, make_bigrams(stems))
        return terms
