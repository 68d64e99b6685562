"""Work out which tables and columns of a graph a policy hides, and remove them from what is read."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache

import numpy as np

from data.policy import Policy
from kg.schema.tables import KnownTable, announces_deprecation
from kg.store.hidden_names import HiddenNames
from kg.text.tokens import extract_terms, make_bigrams

_SENTENCE_END = re.compile(r"(?<=[.!?])\s+")
_CACHED_TABLES = 4096


class PolicyMask:
    """The effect of one policy on one graph."""

    def __init__(
        self, policy: Policy, names: list[tuple[str, str]], load_unmasked: Callable[[int], KnownTable]
    ) -> None:
        """`names` holds the schema and name of each table, indexed by table id."""
        self._names = names
        self._load_unmasked = load_unmasked
        self.visible_tables = np.zeros(len(names), dtype=bool)
        """One flag for each table id. A table whose columns are all hidden is hidden too."""
        self.hidden_columns: dict[int, set[str]] = {}
        """The lower-case names of hidden columns, present or former, for each allowed table that has any."""
        self.readable_definitions: dict[int, bool] = {}
        """Whether a view's SQL may be read, for the views that have been checked."""
        allowed_ids = [table_id for table_id, (schema, name) in enumerate(names) if policy.allows(schema, name)]
        self.visible_tables[allowed_ids] = True
        for table_id in allowed_ids:
            if policy.hides_columns or names[table_id][1].endswith("*"):  # A wildcard may read a hidden table.
                self._hide_columns(table_id, policy)
        if former_columns := policy.former_columns:
            ids_by_name = {".".join(names[table_id]).lower(): table_id for table_id in allowed_ids}
            for table, column in former_columns:
                if table in ids_by_name:
                    self.hidden_columns.setdefault(ids_by_name[table], set()).add(column)

        spellings = [{name.lower(), f"{schema}.{name}".lower()} for schema, name in names]
        visible_ids = np.flatnonzero(self.visible_tables).tolist()
        visible_names = {name for table_id in visible_ids for name in spellings[table_id]}
        self._hidden_table_names = set().union(*spellings) - visible_names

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

    def mentions_hidden_name(self, text: str, about: Iterable[int] = ()) -> bool:
        """Return whether a text names a hidden table or column. `about` has the ids of the tables that it describes."""
        return bool(text) and self._hidden_names.occur_in(text, about)

    def redact(self, description: str, about: Sequence[int] = ()) -> str:
        """Drop the sentences that mention a hidden name, but still tell the reader of a deprecation."""
        if not self.mentions_hidden_name(description, about):
            return description
        sentences = _SENTENCE_END.split(description)
        redacted = " ".join(sentence for sentence in sentences if not self.mentions_hidden_name(sentence, about))
        if self.mentions_hidden_name(redacted, about):  # A name such as "No. of loans" spans two sentences.
            redacted = ""
        if announces_deprecation(description) and not announces_deprecation(redacted):
            redacted = f"Deprecated. {redacted}"
        return redacted.strip()

    def _hide_columns(self, table_id: int, policy: Policy) -> None:
        table = self._load_unmasked(table_id)
        allowed = set(policy.list_allowed_columns(table))
        hidden = {column.name.lower() for column in table.columns if column.name not in allowed}
        if hidden:
            self.hidden_columns[table_id] = hidden
            self.visible_tables[table_id] = len(hidden) < len(table.columns)

    @cached_property
    def _hidden_names(self) -> HiddenNames:
        return HiddenNames(self._names, self.visible_tables.tolist(), self.hidden_columns, self._list_column_names)

    def _list_column_names(self, table_id: int) -> list[str]:
        return [column.name for column in self._load_unmasked(table_id).columns]

    def _load_table(self, table_id: int) -> KnownTable:
        """Load a table without its hidden columns, any text that mentions a hidden name, or the SQL that defines it."""
        table = self._load_unmasked(table_id)
        hidden = self.hidden_columns.get(table_id, set())

        def is_visible(column_name: str) -> bool:
            return column_name.lower() not in hidden

        return replace(
            table,
            description=self.redact(table.description, [table_id]),
            definition="",
            model_sql="",
            generated="" if hidden else self.redact(table.generated, [table_id]),
            columns=[
                replace(column, description=self.redact(column.description, [table_id]))
                for column in table.columns
                if is_visible(column.name)
            ],
            primary_key=table.primary_key if all(is_visible(name) for name in table.primary_key) else [],
            partition_column=table.partition_column if is_visible(table.partition_column) else "",
            requires_partition_filter=table.requires_partition_filter and is_visible(table.partition_column),
            profiles={name: profile for name, profile in table.profiles.items() if is_visible(name)},
            column_uses={name: uses for name, uses in table.column_uses.items() if is_visible(name)},
            built_from=[label for label in table.built_from if not self.hides_table(label)],
            marts=[label for label in table.marts if not self.hides_table(label)],
            observed_key=table.observed_key if all(is_visible(name) for name in table.observed_key) else [],
            shards=[shard for shard in table.shards if not self.hides_table(shard)],
        )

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
