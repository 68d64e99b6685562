"""The one door to the warehouse: guard, policy, scan limit, time limit and row cap."""

import math
import threading
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property, lru_cache

from sqlglot import exp

from data.catalog import LoggedQuery, SchemaFilter, Table
from data.engines import Engine
from data.errors import AskwellError, QueryError, TooExpensive
from data.policy import Policy
from data.results import Result
from data.sql import guard
from data.sql.parsing import find_table_references, parse
from data.sql.policy_rewrite import TableLookup, apply_policy, unknown_table_error


@dataclass
class ExecutedStatement:
    """One that was sent to the engine, and what it cost."""

    sql: str
    estimated_bytes: int | None
    seconds: float = 0
    rows: int | None = None
    error: str = ""


@dataclass(frozen=True)
class QueryContext:
    """What goes through the door with one asker's statements."""

    find_table: TableLookup = lambda schema, name: None
    """The tables to which a policy applies. Under one, no other can be read."""
    record_statement: Callable[[ExecutedStatement], None] = lambda _: None
    cancel_event: threading.Event | None = None


@dataclass(frozen=True)
class WarehouseLimits:
    seconds: float = 30
    rows: int = 1000
    scan_bytes: float = math.inf
    schemas: SchemaFilter = field(default_factory=SchemaFilter)
    lists_unreadable: bool = True
    """Whether the catalog has the tables that the login may not read."""


class Warehouse:
    def __init__(self, engine: Engine, limits: WarehouseLimits | None = None, functions: Iterable[str] = ()) -> None:
        self._engine, self._limits, self._extra_functions = engine, limits or WarehouseLimits(), functions
        self.dialect, self.row_cap = engine.dialect, self._limits.rows
        self.parse = lru_cache(64)(self._parse)

    @property
    def default_schema(self) -> str:
        return self._engine.default_schema

    def list_tables(self) -> list[Table]:
        return [it for it in self._engine.tables(self._limits.schemas) if it.columns or self._limits.lists_unreadable]

    def read_data_version(self) -> str:
        return self._engine.version()

    def read_query_log(self, since: datetime, limit: int) -> list[LoggedQuery]:
        return self._engine.history(since, limit)

    def list_write_rights(self) -> list[str]:
        return self._engine.write_rights()

    def _parse(self, sql: str) -> exp.Expr:
        """The tree of `sql`, provided that it is one statement that only selects. It is shared: copy it to edit it."""
        tree = parse(sql, self.dialect)
        guard.require_read_only(tree)
        return tree

    def find_violations(self, tree: exp.Expr, sql: str) -> list[QueryError]:
        """Every reason for which the guard would stop a parsed SELECT."""
        return list(guard.find_violations(tree, sql, self.allowed_functions))

    def validate(self, sql: str, policy: Policy, visit: QueryContext | None = None) -> None:
        self._engine.explain(self._admitted(sql, policy, visit or QueryContext()), self._limits.seconds)

    def run(
        self,
        sql: str,
        policy: Policy,
        row_cap: int | None = None,
        seconds: float = math.inf,
        visit: QueryContext | None = None,
        may_scan: bool = False,
    ) -> Result:
        """Raises `TooExpensive` for a query beyond the scan limit, unless someone has said that it `may_scan`."""
        visit, limits = visit or QueryContext(), self._limits
        sql, seconds = self._admitted(sql, policy, visit), min(seconds, limits.seconds)
        statement = ExecutedStatement(
            sql, self._engine.estimate(sql, seconds) if limits.scan_bytes < math.inf else None
        )
        if (statement.estimated_bytes or 0) > limits.scan_bytes and not may_scan:
            raise TooExpensive(statement.estimated_bytes or 0, limits.scan_bytes)
        started = time.monotonic()
        try:
            result = self._engine.run(sql, seconds, row_cap or self.row_cap, visit.cancel_event)
            statement.rows = len(result.rows)
            return result
        except AskwellError as error:
            statement.error = type(error).__name__
            if isinstance(error, QueryError):
                error.may_quote_rows = True
            raise
        finally:
            statement.seconds = round(time.monotonic() - started, 4)
            visit.record_statement(statement)

    def _admitted(self, sql: str, policy: Policy, visit: QueryContext) -> str:
        """The text that goes to the engine."""
        tree = self.parse(sql)
        if faults := self.find_violations(tree, sql):
            raise faults[0]
        for table in find_table_references(tree):
            is_elsewhere = table.catalog and table.catalog.lower() != self._engine.database.lower()
            if is_elsewhere or (table.parent and (table.db or self.default_schema) not in self._limits.schemas):
                raise unknown_table_error(table)
        return apply_policy(sql, tree, self.dialect, policy, visit.find_table) if policy.clauses else sql

    @cached_property
    def allowed_functions(self) -> frozenset[str]:
        return self._engine.pure_functions() | guard.SYNTAX_FUNCTIONS | {name.lower() for name in self._extra_functions}
