"""Measures what a table's columns hold: from every row of a small table, and mostly from a sample of a large one."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from datetime import date

from sqlglot import exp

from data.catalog import Column
from data.results import Cell
from data.sql.quoting import make_column_ref, make_table_ref
from kg.build.probes import Probes
from kg.build.samples import MAX_ROWS_READ_IN_FULL, SAMPLE_ROWS, is_large, iter_samples
from kg.schema.heuristics import is_named_like_time
from kg.schema.keys import list_key_candidates
from kg.schema.pii import is_personal
from kg.schema.tables import ColumnProfile, KnownTable, SkipReason, classify_column

COLUMNS_PER_QUERY = 10
"""Each distinct count holds its values in memory, and more of them would not fit the limit on an embedded engine."""
COUNT_TIME_SHARE = 0.3
"""Counting a large table's rows must leave time to read its sample."""
MIN_SAMPLE_ROWS = SAMPLE_ROWS // 10
_ISO_DATE_LENGTH = len("2024-01-31")
_ROWS = ""
"""Stands for the whole table where statistics are listed by column."""

_Aggregates = dict[str, exp.Expr]
_Statistics = dict[str, Cell]


@dataclass
class Measurement:
    """What one build found out about a table."""

    rows: int | None = None
    profiles: dict[str, ColumnProfile] = field(default_factory=dict)
    skip_reason: SkipReason | None = None
    unchecked_numbers: list[str] = field(default_factory=list)
    """The columns whose kind is "other" only because they could not be read in full."""


def measure_table(table: KnownTable, probes: Probes) -> Measurement:
    """Measure a table as far as it can be read within the time budget, and correct its `estimated_rows`."""
    return _Measurer(table, probes).measure()


class _Measurer:
    """Reads one table. It uses no result of an earlier build, unless the data is known to be unchanged."""

    def __init__(self, table: KnownTable, probes: Probes) -> None:
        self._table = table
        self._probes = probes
        self._dialect = probes.dialect
        self._whole_table = make_table_ref(table, probes.dialect)
        self._columns = [column for column in table.columns if classify_column(column) != "other"]
        self._found = Measurement()

    def measure(self) -> Measurement:
        # Statistics may be far off either way, so count the rows, but stop where the table is too large to matter.
        first_rows = self._probes.build_select(self._table, exp.alias_(exp.convert(1), "one"))
        rows = self._count(first_rows.limit(MAX_ROWS_READ_IN_FULL + 1).subquery("first_rows"))
        if rows is None:
            return self._found
        if rows > MAX_ROWS_READ_IN_FULL:
            self._measure_large_table()
        else:
            self._found.rows = rows
            self._table.estimated_rows = rows
            self._measure_small_table(rows)
        self._distrust_unchecked_numbers()
        return self._found

    def _measure_small_table(self, rows: int) -> None:
        for columns in _split_into_queries(self._columns if rows else []):
            statistics = self._aggregate(columns, self._build_profile_aggregates, self._whole_table)
            for column in columns if statistics else []:
                profile = _estimate_profile(column, statistics[column.name], statistics[_ROWS], scale=1)
                profile.filled = _parse_count(statistics[column.name]["filled"])
                profile.distinct = profile.estimated_distinct
                profile.span = profile.estimated_span
                self._found.profiles[column.name] = profile

    def _measure_large_table(self) -> None:
        table = self._table
        if not is_large(table):
            with self._probes.limit_time(COUNT_TIME_SHARE):
                counted = None if table.is_view else self._count(self._whole_table)
            table.estimated_rows = counted or MAX_ROWS_READ_IN_FULL + 1
            self._found.skip_reason = None
        repeating = [name for columns in _split_into_queries(self._columns) for name in self._read_sample(columns)]
        keys = [name for name in list_key_candidates(table) if name in self._found.profiles and name not in repeating]
        self._read_exact_facts(keys)
        for name in keys:
            unique = self._probes.check_unique(table, [name])
            if not unique or not unique.is_current:
                self._found.skip_reason = self._probes.reader.last_failure
            elif unique.value:
                self._found.profiles[name].distinct = self._found.profiles[name].filled

    def _read_sample(self, columns: list[Column]) -> list[str]:
        """Estimate the columns' profiles, and return the names of those that repeat a value in the sample."""
        reason_before = self._found.skip_reason
        outputs: list[exp.Expr] = [make_column_ref(column.name, self._dialect) for column in columns]
        statistics: dict[str, _Statistics] = {}
        for sample in iter_samples(self._table, outputs, self._dialect):
            statistics = self._aggregate(columns, self._build_profile_aggregates, sample.subquery("sampled"))
            if statistics and _parse_count(statistics[_ROWS]["count"]) >= MIN_SAMPLE_ROWS:
                break
        if not statistics:
            return []
        self._found.skip_reason = reason_before
        scale = (self._table.estimated_rows or 0) / max(_parse_count(statistics[_ROWS]["count"]), 1)
        for column in columns:
            profile = _estimate_profile(column, statistics[column.name], statistics[_ROWS], scale)
            self._found.profiles[column.name] = profile
        names = [column.name for column in columns]
        return [name for name in names if statistics[name]["distinct"] != statistics[name]["filled"]]

    def _read_exact_facts(self, keys: list[str]) -> None:
        """Read the facts that answers rest on from every row. None of them needs sorting or temporary space."""

        def build_aggregates(column: Column) -> _Aggregates:
            value = make_column_ref(column.name, self._dialect)
            profile = self._found.profiles[column.name]
            kind = profile.kind
            aggregates: _Aggregates = {"filled": exp.Count(this=value)} if column.name in keys else {}
            may_be_constant = profile.estimated_distinct == 1
            if kind == "time" or (kind == "number" and (may_be_constant or is_named_like_time(column.name))):
                aggregates |= self._build_range_aggregates(column)
            if kind == "number" and self._dialect.has_dynamic_typing:  # Any text sorts above every number.
                aggregates["mismatches"] = self._dialect.build_type_mismatch_test(exp.Max(this=value.copy()), kind)
            return aggregates

        sampled = [column for column in self._columns if column.name in self._found.profiles]
        statistics = self._aggregate(sampled, build_aggregates, self._whole_table)
        if not statistics:
            return
        self._found.rows = _parse_count(statistics[_ROWS]["count"])
        self._table.estimated_rows = self._found.rows
        for name, profile in self._found.profiles.items():
            if statistics[name].get("mismatches"):
                profile.kind = "other"
            if "filled" in statistics[name]:
                profile.filled = _parse_count(statistics[name]["filled"])
            span = _make_span(profile.kind, statistics[name])
            if span and (profile.kind != "time" or all(_is_iso_date(day) for day in span)):
                profile.span = span
                profile.estimated_span = span
            if span and statistics[name]["minimum"] == statistics[name]["maximum"]:
                profile.distinct = 1

    def _distrust_unchecked_numbers(self) -> None:
        """Where a number column can hold text, which SUM misreads, take it for numbers only if all of it was read."""
        if not self._dialect.has_dynamic_typing or self._found.rows == 0:
            return
        for column in self._columns:
            is_checked = self._found.rows is not None and column.name in self._found.profiles
            if classify_column(column) == "number" and not is_checked:
                self._found.profiles.setdefault(column.name, ColumnProfile("other", 1, 0)).kind = "other"
                self._found.unchecked_numbers.append(column.name)

    def _build_profile_aggregates(self, column: Column) -> _Aggregates:
        value = make_column_ref(column.name, self._dialect)
        expected_kind = classify_column(column)
        if self._dialect.has_dynamic_typing and expected_kind == "text" and is_named_like_time(column.name):
            expected_kind = "time"  # Such an engine stores times as text. The mismatches show whether this is right.

        aggregates: _Aggregates = {
            "filled": exp.Count(this=value.copy()),
            "distinct": exp.Count(this=exp.Distinct(expressions=[value.copy()])),
        }
        if expected_kind in ("time", "number"):
            aggregates |= self._build_range_aggregates(column)
            if self._dialect.has_dynamic_typing:
                aggregates["mismatches"] = exp.Sum(this=self._dialect.build_type_mismatch_test(value, expected_kind))
        return aggregates

    def _build_range_aggregates(self, column: Column) -> _Aggregates:
        """Build the minimum and the maximum. Personal data gets no range."""
        if is_personal(self._table, column):
            return {}
        value: exp.Expr = make_column_ref(column.name, self._dialect)
        if self._dialect.has_zero_dates and classify_column(column) == "time":
            value = exp.Nullif(this=value, expression=exp.convert(0))
        return {"minimum": exp.Min(this=value), "maximum": exp.Max(this=value.copy())}

    def _count(self, rows: exp.Expr) -> int | None:
        statistics = self._aggregate([], self._build_profile_aggregates, rows)
        return _parse_count(statistics[_ROWS]["count"]) if statistics else None

    def _aggregate(
        self, columns: list[Column], build_aggregates: Callable[[Column], _Aggregates], rows: exp.Expr
    ) -> dict[str, _Statistics]:
        """Count the rows and compute each column's aggregates in one query. If that fails, the result is empty."""
        aggregates: dict[str, _Aggregates] = {_ROWS: {"count": exp.Count(this=exp.Star())}}
        aggregates |= {column.name: build_aggregates(column) for column in columns}
        outputs = [aggregate for by_name in aggregates.values() for aggregate in by_name.values()]
        query = exp.Select(expressions=outputs).from_(rows.copy(), copy=False)
        reader = self._probes.reader
        row = reader.read_current(query, lambda: reader.fetch_first_row(query))
        if not row:
            self._found.skip_reason = reader.last_failure
            return {}
        cells = iter(row)
        return {owner: {name: next(cells) for name in by_name} for owner, by_name in aggregates.items()}


def _split_into_queries(columns: list[Column]) -> Iterable[list[Column]]:
    return (columns[start : start + COLUMNS_PER_QUERY] for start in range(0, len(columns), COLUMNS_PER_QUERY))


def _estimate_profile(column: Column, statistics: _Statistics, totals: _Statistics, scale: float) -> ColumnProfile:
    """Make a profile with only its estimates. The table has `scale` times as many rows as were measured."""
    kind = _determine_kind(column, statistics)
    filled = _parse_count(statistics["filled"])
    distinct = _estimate_distinct(_parse_count(statistics["distinct"]), filled, scale)
    filled_share = filled / max(_parse_count(totals["count"]), 1)
    return ColumnProfile(kind, filled_share, distinct, _make_span(kind, statistics))


def _estimate_distinct(seen: int, filled: int, scale: float) -> int:
    """Estimate a column's distinct values from those seen among the `filled` cells of a sample."""
    repeats = filled - seen
    if repeats >= seen:  # Most values came up more than once, so few are unseen.
        return seen
    at_most = round(seen * max(scale, 1))
    # n draws from D equally likely values repeat about n² / 2D times.
    return min(filled**2 // (2 * repeats), at_most) if repeats else at_most


def _make_span(kind: str, statistics: _Statistics) -> list[str]:
    if kind not in ("time", "number") or statistics.get("minimum") is None:
        return []
    span = [str(statistics["minimum"]), str(statistics["maximum"])]
    return [moment[:_ISO_DATE_LENGTH] for moment in span] if kind == "time" else span


def _determine_kind(column: Column, statistics: _Statistics) -> str:
    """Return the kind of the column's values, which with dynamic typing may differ from its declared kind."""
    declared_kind = classify_column(column)
    if "mismatches" not in statistics:
        return declared_kind
    if declared_kind == "text":
        holds_only_times = statistics["filled"] and not statistics["mismatches"]
        return "time" if holds_only_times else "text"
    return "other" if statistics["mismatches"] else declared_kind


def _is_iso_date(text: str) -> bool:
    try:
        date.fromisoformat(text)
    except ValueError:
        return False
    return True


def _parse_count(cell: Cell) -> int:
    return int(str(cell))
