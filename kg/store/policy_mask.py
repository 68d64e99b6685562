"""One graph as one policy leaves it."""

import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cached_property, lru_cache

import numpy as np

from data.policy import Policy
from kg.schema.tables import KnownTable
from kg.text.tokens import extract_terms, make_bigrams

_NAME_IN_PROSE = re.compile(r"`([^`]+)`|((?:\w+\.)+\w+|\w+_\w+|\b[A-Za-z][a-z]*[a-z][A-Z]\w*)")
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+")


class PolicyMask:
    def __init__(self, policy: Policy, names: list[tuple[str, str]], load: Callable[[int], KnownTable]) -> None:
        """`names` are each table's schema and name, by its number."""
        self._policy, self._load = policy, load
        allowed = [number for number, name in enumerate(names) if policy.allows(*name)]
        partly = allowed if policy.hides_columns else []
        self.hidden_columns = {number: hidden for number in partly if (hidden := self._hidden_in(load(number)))}
        """Lower-case names, by table."""
        self.visible = np.zeros(len(names), dtype=bool)
        self.visible[allowed] = True
        self.visible[[it for it, hidden in self.hidden_columns.items() if len(hidden) == len(load(it).columns)]] = False
        spellings = [{name.lower(), f"{schema}.{name}".lower()} for schema, name in names]
        self._seen_tables = {it: number for number in np.flatnonzero(self.visible).tolist() for it in spellings[number]}
        self._hidden_tables = set().union(*spellings) - self._seen_tables.keys()
        self.table = lru_cache(4096)(self._table)
        self.terms_of = lru_cache(4096)(self._terms_of)

    def covers(self, other: "PolicyMask") -> bool:
        """Whether this shows all that the other does."""
        partly = (it for it in self.hidden_columns if other.visible[it])
        return bool((self.visible >= other.visible).all()) and all(
            self.hidden_columns[it] <= other.hidden_columns.get(it, set()) for it in partly
        )

    def hides_table(self, name: str) -> bool:
        return name.lower() in self._hidden_tables

    def conceals(self, text: str) -> bool:
        """Whether prose spells out a hidden name as code. A plain word is no name, even if a table is called so."""
        return any(
            self._is_hidden((quoted or bare).lower().split(".")) for quoted, bare in _NAME_IN_PROSE.findall(text)
        )

    def _is_hidden(self, parts: list[str]) -> bool:
        if ".".join(parts[:2]) in self._hidden_tables or parts[0] in self._hidden_tables:
            return True
        owner = self._seen_tables.get(".".join(parts[:-1]))
        return parts[-1] in (self._all_hidden_columns if owner is None else self.hidden_columns.get(owner, ()))

    @cached_property
    def _all_hidden_columns(self) -> set[str]:
        return set().union(*self.hidden_columns.values())

    def _hidden_in(self, table: KnownTable) -> set[str]:
        return {it.name.lower() for it in table.columns if not self._policy.allows(table.schema, table.name, it.name)}

    def _table(self, number: int) -> KnownTable:
        table, hidden = self._load(number), self.hidden_columns.get(number, set())

        def shown(names: Iterable[str]) -> list[str]:
            return [name for name in names if name.lower() not in hidden]

        return replace(
            table,
            description=self._prose(table.description),
            generated="" if hidden else self._prose(table.generated),
            columns=[replace(it, description=self._prose(it.description)) for it in table.columns if shown([it.name])],
            primary_key=table.primary_key if shown(table.primary_key) == table.primary_key else [],
            profiles={name: table.profiles[name] for name in shown(table.profiles)},
            column_uses={name: table.column_uses[name] for name in shown(table.column_uses)},
            shards=[label for label in table.shards if not self.hides_table(label)],
        )

    def _prose(self, text: str) -> str:
        if not self.conceals(text):
            return text
        lead = "Deprecated." if KnownTable("", "", "", description=text).deprecated else ""
        kept = " ".join(it for it in _SENTENCE_END.split(text) if not self.conceals(it))
        return kept if kept.lower().startswith("deprecated") else f"{lead} {kept}".strip()

    def _terms_of(self, number: int) -> set[str]:
        """What search may match in a table that has hidden columns."""
        table = self.table(number)
        texts = [table.label, table.description, *(text for it in table.columns for text in (it.name, it.description))]
        return {term for stems in map(extract_terms, texts) for term in (*stems, *make_bigrams(stems))}
