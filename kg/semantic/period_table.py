"""The table of periods behind a series that lists every period, with the days that count for each of its rows."""

from collections.abc import Sequence
from datetime import date

from sqlglot import exp

from kg.semantic import time_sql
from kg.semantic.statement import Statement
from kg.text.periods import Period

_OPEN_START = date(1000, 1, 1)
_OPEN_END = date(9999, 1, 1)


class PeriodTable:
    """A CTE of literals with one row for each period. Columns are added as figures need them."""

    def __init__(self, statement: Statement, grain: str, buckets: Sequence[Period]) -> None:
        self._statement = statement
        calendar = statement.calendar
        starts = [calendar.truncate(bucket.start, grain) for bucket in buckets if bucket.start]
        labels = [time_sql.format_bucket(start, grain, calendar) for start in starts]
        self._is_dated = labels[0] == str(starts[0])
        self._columns: dict[str, Sequence[str | int]] = {"period_start": labels}
        self._first_row = exp.Select()
        self.name = statement.add_cte("listed_periods", self._first_row)

    def get_label(self) -> exp.Expr:
        """Return the column that names each period, as `build_time_bucket` does."""
        label = self._statement.column("period_start", self.name)
        return self._statement.dialect.parse_iso_time(label, "date") if self._is_dated else label

    def add_column(self, name: str, values: Sequence[str | int]) -> exp.Column:
        """Return a column with one value for each period, reusing one that has the same values."""
        existing = next((known for known, held in self._columns.items() if held == values), None)
        if existing is None:
            existing = name if name not in self._columns else f"{name}_{len(self._columns)}"
            self._columns[existing] = values
        return self._statement.column(existing, self.name)

    def build_join(self, day: exp.Expr, windows: Sequence[Period], prefix: str) -> exp.Join:
        """Join each row to the periods whose window holds its day."""
        starts = self.add_column(f"{prefix}first_day", [str(window.start or _OPEN_START) for window in windows])
        ends = self.add_column(f"{prefix}end_day", [str(window.end or _OPEN_END) for window in windows])
        dialect = self._statement.dialect
        from_start = exp.GTE(this=day.copy(), expression=dialect.parse_iso_time(starts, "date"))
        before_end = exp.LT(this=day.copy(), expression=dialect.parse_iso_time(ends, "date"))
        return exp.Join(this=self._statement.table(self.name), on=exp.and_(from_start, before_end))

    def finish(self) -> None:
        """Write the rows, once every column is known.

        The first row names the columns. Not every engine can name those of VALUES, and a policy forbids renaming `*`.
        """
        first, *others = zip(*self._columns.values(), strict=True)
        cells = dict(zip(self._columns, map(exp.convert, first), strict=True))
        self._first_row.set("expressions", self._statement.add_aliases(cells))
        if others:
            rest = self._statement.dialect.select_literal_rows(others)
            union = self._first_row.replace(exp.Union(distinct=False, expression=rest))
            union.set("this", self._first_row)
