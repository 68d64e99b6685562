"""The one door to the warehouse: guard, policy, scan limit, time limit and row cap."""

import math
import threading
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property, lru_cache

from sqlglot import exp

from data.catalog import LoggedQuery, Schemas, Table
from data.engines import Engine
from data.errors import AskwellError, QueryError, TooExpensive
from data.policy import Policy
from data.results import Result
from data.sql import guard
from data.sql.parsing import parse, table_references
from data.sql.policy_rewrite import Lookup, no_table, screened


@dataclass
class Statement:
    """One that was sent to the engine, and what it cost."""

    sql: str
    estimated_bytes: int | None
    seconds: float = 0
    rows: int | None = None
    error: str = ""


@dataclass(frozen=True)
class Visit:
    """What goes through the door with one asker's statements."""

    catalog: Lookup = lambda schema, name: None
    """The tables to which a policy applies. Under one, no other can be read."""
    record: Callable[[Statement], None] = lambda _: None
    stop: threading.Event | None = None


@dataclass(frozen=True)
class Limits:
    seconds: float = 30
    rows: int = 1000
    scan_bytes: float = math.inf
    schemas: Schemas = field(default_factory=Schemas)
    lists_unreadable: bool = True
    """Whether the catalog has the tables that the login may not read."""


class Warehouse:
    def __init__(self, engine: Engine, limits: Limits | None = None, functions: Iterable[str] = ()) -> None:
        self._engine, self._limits, self._extra_functions = engine, limits or Limits(), functions
        self.dialect, self.row_cap = engine.dialect, self._limits.rows
        self.parse = lru_cache(64)(self._parse)

    @property
    def default_schema(self) -> str:
        return self._engine.default_schema

    def tables(self) -> list[Table]:
        return [it for it in self._engine.tables(self._limits.schemas) if it.columns or self._limits.lists_unreadable]

    def version(self) -> str:
        return self._engine.version()

    def history(self, since: datetime, limit: int) -> list[LoggedQuery]:
        return self._engine.history(since, limit)

    def write_rights(self) -> list[str]:
        return self._engine.write_rights()

    def _parse(self, sql: str) -> exp.Expr:
        """The tree of `sql`, provided that it is one statement that only selects. It is shared: copy it to edit it."""
        tree = parse(sql, self.dialect)
        guard.require_read(tree)
        return tree

    def faults(self, tree: exp.Expr, sql: str) -> list[QueryError]:
        """Every reason for which the guard would stop a parsed SELECT."""
        return list(guard.faults(tree, sql, self.functions))

    def validate(self, sql: str, policy: Policy, visit: Visit | None = None) -> None:
        self._engine.explain(self._admitted(sql, policy, visit or Visit()), self._limits.seconds)

    def run(
        self,
        sql: str,
        policy: Policy,
        row_cap: int | None = None,
        seconds: float = math.inf,
        visit: Visit | None = None,
        may_scan: bool = False,
    ) -> Result:
        """Raises `TooExpensive` for a query beyond the scan limit, unless someone has said that it `may_scan`."""
        visit, limits = visit or Visit(), self._limits
        sql, seconds = self._admitted(sql, policy, visit), min(seconds, limits.seconds)
        statement = Statement(sql, self._engine.estimate(sql, seconds) if limits.scan_bytes < math.inf else None)
        if (statement.estimated_bytes or 0) > limits.scan_bytes and not may_scan:
            raise TooExpensive(statement.estimated_bytes or 0, limits.scan_bytes)
        started = time.monotonic()
        try:
            result = self._engine.run(sql, seconds, row_cap or self.row_cap, visit.stop)
            statement.rows = len(result.rows)
            return result
        except AskwellError as error:
            statement.error = type(error).__name__
            if isinstance(error, QueryError):
                error.may_quote_rows = True
            raise
        finally:
            statement.seconds = round(time.monotonic() - started, 4)
            visit.record(statement)

    def _admitted(self, sql: str, policy: Policy, visit: Visit) -> str:
        """The text that goes to the engine."""
        tree = self.parse(sql)
        if faults := self.faults(tree, sql):
            raise faults[0]
        for table in table_references(tree):
            is_elsewhere = table.catalog and table.catalog.lower() != self._engine.database.lower()
            if is_elsewhere or (table.parent and (table.db or self.default_schema) not in self._limits.schemas):
                raise no_table(table)
        return screened(sql, tree, self.dialect, policy, visit.catalog) if policy.clauses else sql

    @cached_property
    def functions(self) -> frozenset[str]:
        return self._engine.pure_functions() | guard.SYNTAX | {name.lower() for name in self._extra_functions}
