"""The build's questions to the data. They share one time budget; past it, the answer is "unknown"."""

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
from kg.build.cache import BuildCache, Kept
from kg.text.hashing import digest

MIN_FOUND_SHARE = 0.9
CHEAP_ROWS = 100_000


class Probes:
    def __init__(self, warehouse: Warehouse, seconds: float, memo: BuildCache) -> None:
        self.warehouse, self._seconds_left = warehouse, seconds
        self._memo, self._version = memo, warehouse.read_data_version()
        self.dialect = warehouse.dialect
        self.enforces_keys = not self.dialect.may_violate_keys
        self._unique: dict[tuple[str, ...], bool | None] = {}

    @contextmanager
    def share(self, share: float) -> Iterator[None]:
        """Let one stage spend only this share of the time that is left."""
        held_back = self._seconds_left * (1 - share)
        self._seconds_left -= held_back
        yield
        self._seconds_left += held_back

    def remembered(self, query: exp.Query, compute: Callable[[], Kept | None]) -> Kept | None:
        """What a query gave at an earlier build, if no row has changed since."""
        return self._memo.remembered("probe", digest(self._version, query.sql(self.dialect.name, copy=False)), compute)

    def run(self, query: exp.Query) -> Result | None:
        """The first row, if any."""

        def rows() -> list[list[Cell]] | None:
            result = self.fetch(query, 1)
            return result.rows if result else None

        found = self.remembered(query, rows)
        return None if found is None else Result([], found)

    def works(self, query: exp.Query, rows: int) -> bool:
        """Whether a query runs. Over many rows, or with no scan time left, it is only validated."""
        if rows <= CHEAP_ROWS and self._seconds_left > 0:
            return bool(self.remembered(query, lambda: self.fetch(query, 1) and True))
        try:
            self.validate(query)
        except (QueryError, QueryTimeout):
            return False
        return True

    def fetch(self, query: exp.Query, row_cap: int) -> Result | None:
        if self._seconds_left <= 0:
            return None
        started = time.monotonic()
        try:
            return self.warehouse.run(query.sql(self.dialect.name, copy=False), Policy(), row_cap)
        except (QueryError, QueryTimeout):
            return None
        finally:
            self._seconds_left -= time.monotonic() - started

    def validate(self, query: exp.Query) -> None:
        self.warehouse.validate(query.sql(self.dialect.name), Policy())

    def select(self, table: Table, *outputs: exp.Expr) -> exp.Select:
        return exp.Select(expressions=list(outputs)).from_(make_table_ref(table, self.dialect), copy=False)

    def is_unique(self, table: Table, columns: Sequence[str]) -> bool | None:
        """Whether no two rows share these columns' values, NULLs aside."""
        if self.enforces_keys and table.primary_key and set(table.primary_key) <= set(columns):
            return True
        key = (table.label, *columns)
        if key not in self._unique:
            names = [make_column_ref(name, self.dialect) for name in columns]
            twins = self.select(table, exp.convert(1)).where(*map(make_not_null_test, names)).group_by(*names)
            found = self.run(twins.having(exp.Count(this=exp.Star()) > 1).limit(1))
            self._unique[key] = None if found is None else not found.rows
        return self._unique[key]

    def points_to(self, table: Table, target: Table, pairs: Sequence[tuple[str, str]]) -> bool:
        """Whether the target's columns are unique, and nearly every filled key is found among them."""
        if not self.is_unique(target, [theirs for _, theirs in pairs]):
            return False
        ends = [(make_column_ref(a, self.dialect, "a"), make_column_ref(b, self.dialect, "b")) for a, b in pairs]
        query = exp.select(exp.Count(this=ends[0][0].copy()), exp.Count(this=ends[0][1].copy()))
        query = query.from_(make_table_ref(table, self.dialect, "a"))
        joined = make_table_ref(target, self.dialect, "b")
        result = self.run(query.join(joined, on=[ours.eq(theirs) for ours, theirs in ends], join_type="left"))
        filled, found = result.rows[0] if result else (0, 0)
        return isinstance(filled, int) and isinstance(found, int) and 0 < filled * MIN_FOUND_SHARE <= found

    def misfit(self, rows: exp.Select, kind: str) -> str | None:
        """A value of the one output of `rows` that is no "number" or "time", if there is one."""
        value = rows.selects[0]
        if self.dialect.has_dynamic_typing:
            found = self.fetch(rows.where(self.dialect.build_type_mismatch_test(value, kind)).limit(1), 1)
            return f"“{found.rows[0][0]}”" if found and found.rows else None
        trial = (
            exp.Abs(this=value.copy())
            if kind == "number"
            else exp.Extract(this=exp.var("YEAR"), expression=value.copy())
        )
        try:
            self.validate(rows.select(trial))
        except QueryError:
            return "another type"
        return None
