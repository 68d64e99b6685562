"""The queries that a build runs against the warehouse's data, within one shared time budget."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from sqlglot import exp

from data.catalog import Table
from data.errors import QueryError, QueryTimeout
from data.policy import Policy
from data.results import Cell, Result
from data.sql.predicates import make_not_null_test
from data.sql.quoting import make_column_ref, make_table_ref
from data.warehouse import Warehouse
from kg.build.cache import BuildCache, Cached
from kg.text.hashing import digest

MIN_MATCHED_SHARE = 0.9
"""A column counts as a foreign key if at least this share of its values are found in the other table."""
MAX_TRIAL_ROWS = 100_000
"""A query over a larger table is only validated to see whether it works, and not run."""


class Probes:
    """Runs a build's queries and caches their results.

    When a query fails or the time budget is spent, the result is None, which means "unknown".
    """

    def __init__(self, warehouse: Warehouse, seconds: float, cache: BuildCache) -> None:
        self.warehouse = warehouse
        self.dialect = warehouse.dialect
        self._seconds_left = seconds
        self._cache = cache
        self._data_version = warehouse.read_data_version()
        self._uniqueness: dict[tuple[str, ...], bool | None] = {}

    @contextmanager
    def limit_time(self, share: float) -> Iterator[None]:
        """Let the enclosed block spend only this share of the time that is left."""
        held_back = self._seconds_left * (1 - share)
        self._seconds_left -= held_back
        yield
        self._seconds_left += held_back

    def build_select(self, table: Table, *outputs: exp.Expr) -> exp.Select:
        return exp.Select(expressions=list(outputs)).from_(make_table_ref(table, self.dialect), copy=False)

    def validate(self, query: exp.Query) -> None:
        """Raise QueryError if the warehouse rejects the query. This reads no rows and uses none of the budget."""
        self.warehouse.validate(query.sql(self.dialect.name), Policy())

    def is_valid(self, query: exp.Query) -> bool:
        try:
            self.validate(query)
        except QueryError:
            return False
        return True

    def evaluate(self, query: exp.Query) -> Cell:
        """Return the one value of a query that reads no rows, and so uses none of the budget. Raises QueryError."""
        return self.warehouse.run(query.sql(self.dialect.name), Policy(), row_cap=1, may_scan=True).rows[0][0]

    def fetch(self, query: exp.Query, row_cap: int) -> Result | None:
        """Run a query without the cache, and charge its time to the budget."""
        if self._seconds_left <= 0:
            return None
        started = time.monotonic()
        try:
            return self.warehouse.run(query.sql(self.dialect.name, copy=False), Policy(), row_cap)
        except (QueryError, QueryTimeout):
            return None
        finally:
            self._seconds_left -= time.monotonic() - started

    def get_or_compute(self, query: exp.Query, compute: Callable[[], Cached | None]) -> Cached | None:
        """Return what the previous build computed from this query if the data is unchanged, or else call `compute`."""
        key = digest(self._data_version, query.sql(self.dialect.name, copy=False))
        return self._cache.get_or_compute("probe", key, compute)

    def fetch_first_row(self, query: exp.Query) -> list[Cell] | None:
        """Return the query's first row, from the cache if possible. The list is empty if the query has no rows."""

        def fetch_rows() -> list[list[Cell]] | None:
            result = self.fetch(query, row_cap=1)
            return result.rows if result else None

        rows = self.get_or_compute(query, fetch_rows)
        if rows is None:
            return None
        return rows[0] if rows else []

    def can_run(self, query: exp.Query, table_rows: int) -> bool:
        """Return whether a query works. Over a large table, or with no time left, it is only validated."""

        def try_query() -> bool | None:
            return True if self.fetch(query, row_cap=1) else None

        if table_rows <= MAX_TRIAL_ROWS and self._seconds_left > 0:
            return bool(self.get_or_compute(query, try_query))
        try:
            self.validate(query)
        except (QueryError, QueryTimeout):
            return False
        return True

    def is_unique(self, table: Table, columns: Sequence[str]) -> bool | None:
        """Return whether no two rows have the same values in these columns. Rows with a NULL there are ignored."""
        covers_primary_key = bool(table.primary_key) and set(table.primary_key) <= set(columns)
        if covers_primary_key and not self.dialect.may_violate_keys:
            return True
        key = (table.label, *columns)
        if key not in self._uniqueness:
            duplicate = self.fetch_first_row(self._build_duplicate_query(table, columns))
            self._uniqueness[key] = None if duplicate is None else not duplicate
        return self._uniqueness[key]

    def is_foreign_key(self, table: Table, target: Table, pairs: Sequence[tuple[str, str]]) -> bool:
        """Return whether the target's columns are unique, and nearly every non-NULL key in `table` is among them.

        Each pair is a column of `table` and the column of `target` that it refers to.
        """
        if not self.is_unique(target, [target_column for _, target_column in pairs]):
            return False
        counts = self.fetch_first_row(self._build_match_count_query(table, target, pairs))
        if not counts:
            return False
        filled, matched = counts
        return isinstance(filled, int) and isinstance(matched, int) and 0 < filled * MIN_MATCHED_SHARE <= matched

    def find_non_number(self, query: exp.Select) -> str | None:
        """Check that the query's only output is a number.

        If it is not, return words for a message: an offending value in quotes, where the engine can find one.
        """
        output = query.selects[0]
        if not self.dialect.has_dynamic_typing:
            return None if self.is_valid(query.select(exp.Abs(this=output.copy()))) else "a value of another type"
        mismatches = query.where(self.dialect.build_type_mismatch_test(output, "number"))
        result = self.fetch(mismatches.limit(1), row_cap=1)
        return f"“{result.rows[0][0]}”" if result and result.rows else None

    def _build_duplicate_query(self, table: Table, columns: Sequence[str]) -> exp.Select:
        """Build a query that has a row only if some combination of the columns' values is repeated."""
        keys = [make_column_ref(name, self.dialect) for name in columns]
        query = self.build_select(table, exp.convert(1)).where(*(make_not_null_test(key) for key in keys))
        return query.group_by(*keys).having(exp.Count(this=exp.Star()) > 1).limit(1)

    def _build_match_count_query(self, table: Table, target: Table, pairs: Sequence[tuple[str, str]]) -> exp.Select:
        """Build a query that counts the non-NULL keys in `table`, and those of them that `target` has."""
        keys = [make_column_ref(column, self.dialect, "a") for column, _ in pairs]
        target_keys = [make_column_ref(column, self.dialect, "b") for _, column in pairs]
        conditions = [key.eq(target_key) for key, target_key in zip(keys, target_keys, strict=True)]
        return (
            exp.select(exp.Count(this=keys[0].copy()), exp.Count(this=target_keys[0].copy()))
            .from_(make_table_ref(table, self.dialect, "a"))
            .join(make_table_ref(target, self.dialect, "b"), on=exp.and_(*conditions), join_type="left")
        )
