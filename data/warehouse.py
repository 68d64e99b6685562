"""The one door to the warehouse: guard, policy, time limit and row cap."""

import math
from collections.abc import Iterable
from functools import cached_property, lru_cache

from sqlglot import exp

from data import guard
from data.catalog import Schemas, Table, label_of
from data.engines import Engine
from data.errors import QueryError
from data.parsing import parse, table_references
from data.policy import Policy
from data.results import Result


class Warehouse:
    def __init__(self, engine: Engine, seconds: float = 30, row_cap: int = 1000, functions: Iterable[str] = ()) -> None:
        self._engine, self._seconds, self._extra_functions = engine, seconds, functions
        self.row_cap = row_cap
        self.parse = lru_cache(64)(self._parse)
        self.dialect, self.default_schema = engine.dialect, engine.default_schema

    def tables(self) -> list[Table]:
        return self._engine.tables(Schemas())

    def version(self) -> str:
        return self._engine.version()

    def _parse(self, sql: str) -> exp.Expr:
        """The tree of `sql`, provided that it is one statement that only selects. It is shared: copy it to edit it."""
        tree = parse(sql, self.dialect)
        guard.require_read(tree)
        return tree

    def faults(self, tree: exp.Expr, sql: str) -> list[QueryError]:
        """Every reason for which the guard would stop a parsed SELECT."""
        return list(guard.faults(tree, sql, self.functions))

    def validate(self, sql: str, policy: Policy) -> None:
        self._admit(sql, policy)
        self._engine.explain(sql, self._seconds)

    def run(self, sql: str, policy: Policy, row_cap: int | None = None, seconds: float = math.inf) -> Result:
        self._admit(sql, policy)
        return self._engine.run(sql, min(seconds, self._seconds), row_cap or self.row_cap)

    def _admit(self, sql: str, policy: Policy) -> None:
        tree = self.parse(sql)
        if faults := self.faults(tree, sql):
            raise faults[0]
        for table in table_references(tree):
            if not policy.allows(table.db or self.default_schema, table.name):
                label = label_of(table.db, table.name, self.default_schema)
                raise QueryError(f"There is no table `{label}`.", "unknown_table")

    @cached_property
    def functions(self) -> frozenset[str]:
        return self._engine.pure_functions() | guard.SYNTAX | {name.lower() for name in self._extra_functions}
