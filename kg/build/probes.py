"""The questions that a build asks about the warehouse's data."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress

from sqlglot import exp

from data.catalog import Column, Table
from data.errors import QueryError
from data.results import Cell, Result
from data.sql.quoting import make_column_ref, make_table_ref
from data.warehouse import Warehouse
from kg.build.cache import BuildCache, Cached
from kg.build.row_reader import Reading, RowReader
from kg.build.samples import is_large, iter_samples
from kg.schema.keys import build_duplicate_query
from kg.schema.tables import KnownTable, classify_column

MIN_MATCHED_SHARE = 0.9
"""A column counts as a foreign key if at least this share of its values are found in the other table."""
MAX_TRIAL_ROWS = 100_000
"""A query over a larger table is only validated to see whether it works, and not run."""
_UNCHECKED = "It could not be checked, because its table is locked or the warehouse is too slow. Try again later."


class Probes:
    """Runs a build's queries and caches their results.

    When a query fails or the time budget is spent, the result is that of the last build that could run it. Without
    one it is None, which means "unknown". Code that must tell the two apart uses `reader`.
    """

    def __init__(
        self, warehouse: Warehouse, seconds: float, cache: BuildCache, identity: str = "", scan_bytes: float = 0
    ) -> None:
        self.warehouse = warehouse
        self.dialect = warehouse.dialect
        self.reader = RowReader(warehouse, seconds, cache, identity, scan_bytes)
        self.lanes = self.reader.lanes

    def limit_time(self, share: float) -> AbstractContextManager[None]:
        """Let the enclosed block spend only this share of the time that is left."""
        return self.lanes.budget.limit(share)

    @contextmanager
    def limit_step(self, share: float) -> Iterator[None]:
        """Let the enclosed step of a build spend only this share of the time and of the bytes that are left."""
        byte_budget = self.reader.byte_budget
        with self.limit_time(share), byte_budget.limit(share) if byte_budget else nullcontext():
            yield

    def build_select(self, table: Table, *outputs: exp.Expr) -> exp.Select:
        return exp.Select(expressions=list(outputs)).from_(make_table_ref(table, self.dialect), copy=False)

    def validate(self, query: exp.Query) -> None:
        """Raise QueryError if the warehouse rejects the query. One that cannot be checked just now passes."""
        if error := self.reader.plan(self.reader.write(query)):
            raise QueryError(error)

    def is_valid(self, query: exp.Query) -> bool:
        """Return whether the warehouse accepts the query. Raises QueryError if that cannot be found out."""
        error = self.reader.plan(self.reader.write(query))
        if error is None:
            raise QueryError(_UNCHECKED)
        return not error

    def find_output_type(self, query: exp.Query) -> str:
        """Return the type of a query's first column, or "" if the engine does not tell. Raises QueryError."""
        declared_type = self.reader.find_output_type(query)
        if declared_type is None:
            raise QueryError(_UNCHECKED)
        return declared_type

    def evaluate(self, query: exp.Query) -> Cell:
        """Return the one value of a query that reads no rows, and so uses none of the budget. Raises QueryError."""
        row = self.get_or_compute(query, lambda: self.reader.fetch_without_scan(query))
        if row is None:
            raise QueryError(_UNCHECKED)
        return row[0]

    def fetch(self, query: exp.Query, row_cap: int) -> Result | None:
        """Run a query without the cache, and charge its time to the budget."""
        return self.reader.fetch(query, row_cap)

    def get_or_compute(self, query: exp.Query, compute: Callable[[], Cached | None]) -> Cached | None:
        """Return what was computed from this query if the data is unchanged since, or else call `compute`."""
        reading = self.reader.read(query, compute)
        return reading.value if reading else None

    def fetch_first_row(self, query: exp.Query) -> list[Cell] | None:
        """Return the query's first row, from the cache if possible. The list is empty if the query has no rows."""
        return self.get_or_compute(query, lambda: self.reader.fetch_first_row(query))

    def can_run(self, query: exp.Query, table_rows: int) -> bool:
        """Return whether a query works. Over a large table, or with no time left, it is only validated."""
        if table_rows <= MAX_TRIAL_ROWS:
            trial = self.reader.read(query, lambda: True if self.fetch(query, row_cap=1) else None)
            if trial and trial.is_current:
                return True
            if self.reader.last_failure != "time":
                return False
            if trial:
                return True
        return self.reader.plan(self.reader.write(query)) == ""

    def check_unique(self, table: Table, columns: Sequence[str]) -> Reading[bool] | None:
        """Find out whether no two rows have the same values in these columns. Rows with a NULL there are ignored."""
        covers_primary_key = bool(table.primary_key) and set(table.primary_key) <= set(columns)
        is_unconfirmed = isinstance(table, KnownTable) and table.primary_key in table.unconfirmed_keys
        if covers_primary_key and not self.dialect.may_violate_keys and not is_unconfirmed:
            return Reading(value=True, is_current=True)
        query = build_duplicate_query(table, columns, self.dialect)
        duplicate = self.reader.read(query, lambda: self.reader.fetch_first_row(query))
        return Reading(not duplicate.value, duplicate.is_current) if duplicate else None

    def is_unique(self, table: Table, columns: Sequence[str]) -> bool | None:
        """Return the outcome of `check_unique`. A key that only an earlier build confirmed is noted on the table."""
        unique = self.check_unique(table, columns)
        if not unique:
            return None
        if isinstance(table, KnownTable):
            if unique.value and not unique.is_current:
                table.add_unconfirmed_key(columns)
            else:
                with suppress(ValueError):
                    table.unconfirmed_keys.remove(list(columns))
        return unique.value

    def is_foreign_key(self, table: Table, target: Table, pairs: Sequence[tuple[str, str]]) -> bool:
        """Return whether the target's columns are unique, and nearly every non-NULL key in `table` is among them.

        Each pair is a column of `table` and the column of `target` that it refers to. Of a large `table`, only a
        sample is matched. The target is always checked in full, because a repeated key there would inflate figures.
        """
        if not self.is_unique(target, [target_column for _, target_column in pairs]):
            return False
        query = self._build_match_count_query(make_table_ref(table, self.dialect, "a"), target, pairs)

        def count_matches() -> list[Cell] | None:
            if not is_large(table):
                return self.reader.fetch_first_row(query)
            keys: list[exp.Expr] = [make_column_ref(column, self.dialect) for column in dict(pairs)]
            counts = None
            for sample in iter_samples(table, keys, self.dialect):
                counts = self.reader.fetch_first_row(self._build_match_count_query(sample.subquery("a"), target, pairs))
                if counts and counts[0]:
                    break
            return counts

        counts = self.get_or_compute(query, count_matches)
        if not counts:
            return False
        filled, matched = counts
        return isinstance(filled, int) and isinstance(matched, int) and 0 < filled * MIN_MATCHED_SHARE <= matched

    def find_non_number(self, query: exp.Select) -> str | None:
        """Check that the query's only output is a number.

        If it is not, return words for a message: an offending value in quotes, where the engine can find one.
        """
        output = query.selects[0]
        if self.dialect.coerces_values:
            kind = classify_column(Column("", self.find_output_type(query)))
            return None if kind in ("number", "flag") else "a value of another type"
        if not self.dialect.has_dynamic_typing:
            as_number = query.select(exp.Abs(this=output.copy()))
            return "a value of another type" if self.reader.plan(self.reader.write(as_number)) else None
        mismatch = self.fetch_first_row(query.where(self.dialect.build_type_mismatch_test(output, "number")).limit(1))
        return f"“{mismatch[0]}”" if mismatch else None

    def _build_match_count_query(self, rows: exp.Expr, target: Table, pairs: Sequence[tuple[str, str]]) -> exp.Select:
        """Build a query that counts the non-NULL keys in `rows`, whose alias is `a`, and those that `target` has."""
        keys = [make_column_ref(column, self.dialect, "a") for column, _ in pairs]
        target_keys = [make_column_ref(column, self.dialect, "b") for _, column in pairs]
        conditions = [key.eq(target_key) for key, target_key in zip(keys, target_keys, strict=True)]
        return (
            exp.select(exp.Count(this=keys[0].copy()), exp.Count(this=target_keys[0].copy()))
            .from_(rows)
            .join(make_table_ref(target, self.dialect, "b"), on=exp.and_(*conditions), join_type="left")
        )
