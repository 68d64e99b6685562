"""The single entry point for running SQL. It applies the guard, the policy and the limits on bytes, time and rows."""

import math
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property, lru_cache, partial

from sqlglot import exp

from data.answer_bill import AnswerBill
from data.catalog import LoggedQuery, SchemaFilter, Table
from data.engines import Engine
from data.errors import AskwellError, QueryError, TooExpensive
from data.policy import Policy
from data.results import Bill, Result
from data.sql import guard
from data.sql.own_queries import TableLookup
from data.sql.parsing import find_table_references, parse
from data.sql.policy_rewrite import apply_policy, unknown_table_error

PARSE_CACHE_SIZE = 64


@dataclass
class ExecutedStatement:
    """A statement that was sent to the engine, and what it cost."""

    sql: str
    estimated_bytes: int | None
    seconds: float = 0
    rows: int | None = None
    error: str = ""
    """The class name of the exception, if the statement failed."""


@dataclass(frozen=True)
class QueryContext:
    """The catalog lookup, audit callback, cancel event and bill of one request."""

    find_table: TableLookup = lambda schema, name: None
    """Under a policy, only the tables that this finds can be read."""
    record_statement: Callable[[ExecutedStatement], None] = lambda _: None
    cancel_event: threading.Event | None = None
    answer_bill: AnswerBill | None = None


@dataclass(frozen=True)
class WarehouseLimits:
    """What each query may use, and which part of the warehouse is in scope."""

    seconds: float = 30
    rows: int = 1000
    scan_bytes: float = math.inf
    schemas: SchemaFilter = field(default_factory=SchemaFilter)
    lists_unreadable: bool = True
    """Whether the catalog includes tables that the login may not read."""


class Warehouse:
    """An engine behind the read-only guard. Every statement passes through here, whoever wrote it."""

    def __init__(self, engine: Engine, limits: WarehouseLimits | None = None, functions: Iterable[str] = ()) -> None:
        """`functions` names those that the operator allows, beyond the ones that the engine knows to be pure."""
        self._engine = engine
        self._limits = limits or WarehouseLimits()
        self._extra_functions = functions
        self._parse_cached = lru_cache(PARSE_CACHE_SIZE)(self._parse_read_only)
        self.dialect = engine.dialect
        self.row_cap = self._limits.rows
        self.scan_limit = self._limits.scan_bytes

    @property
    def default_schema(self) -> str:
        return self._engine.default_schema

    @property
    def database(self) -> str:
        return self._engine.database

    @cached_property
    def allowed_functions(self) -> frozenset[str]:
        """The lower-case names of the functions that a query may call."""
        extra = {name.lower() for name in self._extra_functions}
        return self._engine.list_pure_functions() | guard.SYNTAX_FUNCTIONS | extra

    def list_tables(self) -> list[Table]:
        tables = self._engine.list_tables(self._limits.schemas)
        return [table for table in tables if table.columns or self._limits.lists_unreadable]

    def read_data_version(self) -> str:
        return self._engine.read_data_version()

    def read_query_log(self, since: datetime, limit: int, bill: Bill | None = None) -> list[LoggedQuery]:
        return self._engine.read_query_log(since, limit, bill)

    def list_write_rights(self) -> list[str]:
        return self._engine.list_write_rights()

    def close(self) -> None:
        self._engine.close()

    def parse(self, sql: str) -> exp.Expr:
        """Parse `sql`, which must be one read-only statement. The tree is cached and shared: copy it to edit it."""
        return self._parse_cached(sql)

    def find_violations(self, tree: exp.Expr, sql: str) -> list[QueryError]:
        """Return every reason why the guard would stop a parsed SELECT."""
        return list(guard.find_violations(tree, sql, self.allowed_functions))

    def validate(self, sql: str, policy: Policy, context: QueryContext | None = None) -> None:
        """Authorize a query and have the engine plan it, without running it. Raises `QueryError`."""
        authorized_sql = self._authorize(sql, policy, context or QueryContext())
        self._engine.explain(authorized_sql, self._limits.seconds)

    def list_output_types(self, sql: str) -> list[str]:
        """Return the types of a query's columns, or nothing if the engine cannot tell without running it."""
        return self._engine.list_output_types(self._authorize(sql, Policy(), QueryContext()), self._limits.seconds)

    def run(
        self,
        sql: str,
        policy: Policy,
        row_cap: int | None = None,
        seconds: float = math.inf,
        context: QueryContext | None = None,
        may_scan: bool = False,
        bill: Bill | None = None,
    ) -> Result:
        """Authorize a query, run it and record it. `seconds` can only shorten the time limit.

        Raises `TooExpensive` for a query over the scan limit, unless someone has confirmed that it `may_scan`. On an
        engine that bills scans, `bill` can lower that limit, and is filled in with what the query cost.
        """
        context = context or QueryContext()
        seconds = min(seconds, self._limits.seconds)
        authorized_sql = self._authorize(sql, policy, context)

        is_needed = bill is None  # A statement with a budget of its own is one that the answer can do without.
        bill = bill or Bill()
        if not may_scan:
            bill.max_bytes = min(bill.max_bytes, self.scan_limit)
        estimated_bytes = self._engine.estimate(authorized_sql, seconds) if self.scan_limit < math.inf else None
        charge: AbstractContextManager[None] = nullcontext()
        if context.answer_bill and self.dialect.bills_scans:
            charge = context.answer_bill.charge(
                bill, estimated_bytes or 0, self.scan_limit, may_scan=may_scan, is_needed=is_needed
            )
        with charge:
            if estimated_bytes is not None and estimated_bytes > bill.max_bytes:
                raise TooExpensive(estimated_bytes, bill.max_bytes)
            return self._send(ExecutedStatement(authorized_sql, estimated_bytes), seconds, row_cap, context, bill)

    def _send(
        self, statement: ExecutedStatement, seconds: float, row_cap: int | None, context: QueryContext, bill: Bill
    ) -> Result:
        started = time.monotonic()
        try:
            result = self._engine.run(statement.sql, seconds, row_cap or self.row_cap, context.cancel_event, bill)
            statement.rows = len(result.rows)
            return result
        except AskwellError as error:
            statement.error = type(error).__name__
            if isinstance(error, QueryError):
                error.may_quote_rows = True
            raise
        finally:
            statement.seconds = round(time.monotonic() - started, 4)
            context.record_statement(statement)

    def _parse_read_only(self, sql: str) -> exp.Expr:
        tree = parse(sql, self.dialect)
        guard.require_read_only(tree)
        return tree

    def _authorize(self, sql: str, policy: Policy, context: QueryContext) -> str:
        """Check a query against the guard and the policy, and return the text to send to the engine."""
        tree = self.parse(sql)
        if violations := self.find_violations(tree, sql):
            raise violations[0]
        for reference in find_table_references(tree):
            if self._is_out_of_scope(reference):
                raise unknown_table_error(reference)
        if not policy.clauses:
            return sql
        return apply_policy(sql, tree, self.dialect, policy, context.find_table, partial(self._read_columns, context))

    def _read_columns(self, context: QueryContext, sql: str) -> list[str]:
        return self._engine.run(sql, self._limits.seconds, 1, context.cancel_event, Bill(self.scan_limit)).columns

    def _is_out_of_scope(self, reference: exp.Table) -> bool:
        """Return whether a table is in another database, or in a schema that the limits leave out."""
        if reference.catalog and reference.catalog.lower() != self._engine.database.lower():
            return True
        if not reference.parent:  # The name in `x IN name`, which may just as well be a column.
            return False
        return (reference.db or self.default_schema) not in self._limits.schemas
