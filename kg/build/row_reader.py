"""Runs a build's queries within its budgets, and falls back on an earlier build's result when one fails."""

import threading
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Generic

from sqlglot import exp

from data.errors import QueryError, QueryTimeout, TooExpensive
from data.policy import Policy
from data.results import Bill, Cell, Result
from data.sql.own_queries import adapt_to_tables
from data.sql.parsing import find_table_references
from data.warehouse import Warehouse
from kg.build.byte_budget import ByteBudget
from kg.build.cache import BuildCache, Cached
from kg.build.lanes import Lanes
from kg.build.scan_budget import ScanBudget
from kg.schema.tables import Catalog, KnownTable, SkipReason
from kg.text.hashing import digest


@dataclass(frozen=True)
class Reading(Generic[Cached]):
    """What a query showed."""

    value: Cached
    is_current: bool
    """False if the query could not be run, and this is what an earlier build found."""


class RowReader:
    """The way from a build to the warehouse's rows. A result of None means "unknown"."""

    def __init__(
        self, warehouse: Warehouse, seconds: float, cache: BuildCache, identity: str, scan_bytes: float
    ) -> None:
        """`identity` names the warehouse, so that the results from another one are never used."""
        self.lanes = Lanes(warehouse.dialect.parallel_probes, ScanBudget(seconds))
        self.byte_budget = ByteBudget(scan_bytes) if warehouse.dialect.bills_scans else None
        self._warehouse = warehouse
        self._cache = cache
        self._identity = identity
        self._may_read_rows = seconds > 0
        self._data_version = warehouse.read_data_version()
        self._catalog = Catalog([], "")
        self._abandoned: set[str] = set()
        self._stalled: set[frozenset[str]] = set()
        """The tables of each query that the engine could not even plan in time, as happens under a lock."""
        self._unanswered: dict[str, frozenset[str]] = {}
        self._locks: dict[str, threading.RLock] = {}
        """One for each query, so that two lanes do not both pay for it."""

    @property
    def last_failure(self) -> SkipReason:
        """Why the latest query that gave no result did not."""
        return self.lanes.last_failure

    def open_bill(self) -> AbstractContextManager[Bill]:
        """Yield the bill for one query, which is charged to the byte budget if the warehouse bills scans."""
        return self.byte_budget.open_bill() if self.byte_budget else nullcontext(Bill())

    def read_catalog(self) -> Catalog:
        """List the warehouse's tables. From then on, an earlier result is used only if its tables are unaltered."""
        self._catalog = Catalog(self._warehouse.list_tables(), self._warehouse.default_schema)
        return self._catalog

    def abandon(self, table: KnownTable) -> None:
        """Spend no more time on a table's rows in this build."""
        self._abandoned.add(table.label)

    def list_unanswered_queries(self) -> list[frozenset[str]]:
        """Return the tables' labels for each query for which `read` or `plan` has no current result."""
        return list(self._unanswered.values())

    def fetch(self, query: exp.Query, row_cap: int) -> Result | None:
        """Run a query without the cache, and charge it to the budgets."""
        tables = self._find_labels(query)
        if self.byte_budget and not self.byte_budget.total_bytes:
            self.lanes.last_failure = "bytes"
            return None
        seconds = 0 if tables & self._abandoned else self.lanes.budget.allow(tables)
        if not seconds:
            self.lanes.last_failure = "time"
            return None
        was_cut_short = False
        started = time.monotonic()
        try:
            with self.open_bill() as bill:
                return self._warehouse.run(self.write(query), Policy(), row_cap, seconds, bill=bill)
        except TooExpensive:
            self.lanes.last_failure = "bytes" if bill.max_bytes < self._warehouse.scan_limit else "scan_limit"
        except (QueryError, QueryTimeout) as error:
            was_cut_short = self._is_temporary(error)
            self.lanes.last_failure = "time" if was_cut_short else "error"
        finally:
            self.lanes.budget.charge(tables, time.monotonic() - started, was_cut_short=was_cut_short)
        return None

    def fetch_first_row(self, query: exp.Query) -> list[Cell] | None:
        """Run a query without the cache, and return its first row. The list is empty if it has no rows."""
        result = self.fetch(query, row_cap=1)
        if not result:
            return None
        return result.rows[0] if result.rows else []

    def fetch_without_scan(self, query: exp.Query) -> list[Cell] | None:
        """Return the one row of a query that reads none, and so uses none of the budget. Raises QueryError."""
        if self._is_stalled(self._find_labels(query)):
            return None
        try:
            with self.open_bill() as bill:
                return self._warehouse.run(self.write(query), Policy(), row_cap=1, may_scan=True, bill=bill).rows[0]
        except (QueryError, QueryTimeout) as error:
            if self._is_temporary(error):
                return None
            raise

    def find_output_type(self, query: exp.Query) -> str | None:
        """Return the type of a query's first column, or "" if the engine does not tell. Raises QueryError."""
        try:
            return next(iter(self._warehouse.list_output_types(self.write(query))), "")
        except (QueryError, QueryTimeout) as error:
            if self._is_temporary(error):
                return None
            raise

    def read_current(self, query: exp.Query, compute: Callable[[], Cached | None]) -> Cached | None:
        """Return what was computed from this query if the data is unchanged since, or else call `compute`."""
        return self._read_current(self._make_key(query), compute)

    def read(self, query: exp.Query, compute: Callable[[], Cached | None]) -> Reading[Cached] | None:
        """Like `read_current`, but if `compute` fails, return the last result that any build got."""
        key = self._make_key(query)
        value = self._read_current(key, compute)
        if value is not None:
            self._unanswered.pop(key, None)
            return Reading(value, is_current=True)
        self._unanswered[key] = self._find_labels(query)
        entry = self._cache.get_last_known("probe", key) if self._may_read_rows else None
        return Reading(entry["value"], is_current=False) if entry else None

    def plan(self, sql: str) -> str | None:
        """Have the engine plan a query, and return its error, or "" if it has none. This uses none of the budget.

        If a table is locked or the engine is too slow, return the last verdict that any build got, or else None.
        """
        try:
            tables = self._find_labels(self._warehouse.parse(sql))
        except QueryError as error:
            return str(error)
        key = digest(self._identity, "plan", sql, self._list_shapes(tables))
        verdict = None if self._is_stalled(tables) else self._try_plan(sql)
        if verdict is not None:
            self._cache.put("probe", key, verdict)
            return verdict
        if tables:
            self._stalled.add(tables)
        self._unanswered[key] = tables
        last_verdict: str | None = self._cache.get_last_known("probe", key)
        return last_verdict

    def write(self, query: exp.Query) -> str:
        """Return the SQL to send for one of the build's own queries."""
        dialect = self._warehouse.dialect
        if dialect.bills_scans or dialect.resolves_tables_before_columns:
            query = query.copy()
            adapt_to_tables(query, self._catalog.lookup, dialect)
        return query.sql(dialect.name, copy=False)

    def remember(self, table: KnownTable, value: object) -> None:
        """Keep what was measured about a table, for a later build that cannot read it."""
        self._cache.put("probe", digest(self._identity, "table", table.shape), value)

    def recall(self, table: KnownTable) -> object:
        """Return what was last remembered about a table with these columns, or None."""
        if not self._may_read_rows:
            return None
        return self._cache.get_last_known("probe", digest(self._identity, "table", table.shape))

    def _read_current(self, key: str, compute: Callable[[], Cached | None]) -> Cached | None:
        with self._locks.setdefault(key, threading.RLock()):
            entry = self._cache.get("probe", key)
            value: Cached | None = entry["value"] if entry and entry["version"] == self._data_version else None
            if value is None and (value := compute()) is not None:
                self._cache.put("probe", key, {"version": self._data_version, "value": value})
            return value

    def _try_plan(self, sql: str) -> str | None:
        try:
            self._warehouse.validate(sql, Policy())
        except (QueryError, QueryTimeout) as error:
            return None if self._is_temporary(error) else str(error)
        return ""

    def _is_stalled(self, tables: frozenset[str]) -> bool:
        return any(stalled <= tables for stalled in list(self._stalled))

    def _is_temporary(self, error: QueryError | QueryTimeout) -> bool:
        return isinstance(error, QueryTimeout) or self._warehouse.dialect.is_busy_error(str(error))

    def _make_key(self, query: exp.Query) -> str:
        return digest(self._identity, self.write(query), self._list_shapes(self._find_labels(query)))

    def _find_labels(self, query: exp.Expr) -> frozenset[str]:
        labels = set()
        for reference in find_table_references(query):
            table = self._catalog.lookup(reference.db, reference.name)
            labels.add(table.label if table else f"{reference.db}.{reference.name}".lstrip("."))
        return frozenset(labels)

    def _list_shapes(self, labels: frozenset[str]) -> list[str]:
        return sorted(table.shape for label in labels if (table := self._catalog.find_table(label)))
