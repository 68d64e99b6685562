"""Measures what each column really holds: its kind, how full and how varied it is, and its range."""

from sqlglot import exp

from data.catalog import Column
from data.dialects import Dialect
from data.results import Cell
from data.sql.quoting import make_column_ref
from kg.build.probes import Probes
from kg.schema.heuristics import is_named_like_time
from kg.schema.pii import is_personal
from kg.schema.tables import ColumnProfile, KnownTable, classify_column

COLUMNS_PER_QUERY = 40
_ISO_DATE_LENGTH = len("2024-01-31")


def profile_table(table: KnownTable, probes: Probes) -> None:
    """Fill in the table's `rows` and `profiles`, as far as the table can be read within the time budget."""
    row = probes.fetch_first_row(probes.build_select(table, exp.Count(this=exp.Star())))
    if not row:
        return
    table.rows = _parse_count(row[0])
    if table.primary_key and not probes.is_unique(table, table.primary_key):
        table.primary_key = []  # Some engines do not enforce a declared key.
    if not table.rows:
        return
    columns = [column for column in table.columns if classify_column(column) != "other"]
    for start in range(0, len(columns), COLUMNS_PER_QUERY):
        _profile_columns(table, columns[start : start + COLUMNS_PER_QUERY], probes)


def _profile_columns(table: KnownTable, columns: list[Column], probes: Probes) -> None:
    """Profile several columns with one query."""
    aggregates = {column.name: _build_aggregates(table, column, probes.dialect) for column in columns}
    outputs = [aggregate for by_name in aggregates.values() for aggregate in by_name.values()]
    row = probes.fetch_first_row(probes.build_select(table, *outputs))
    if not row:
        return
    cells = iter(row)
    for column in columns:
        statistics = {name: next(cells) for name in aggregates[column.name]}
        table.profiles[column.name] = _make_profile(column, statistics)


def _build_aggregates(table: KnownTable, column: Column, dialect: Dialect) -> dict[str, exp.Expr]:
    """Build the aggregates that measure a column, by the name of the statistic. Personal data gets no range."""
    value = make_column_ref(column.name, dialect)
    expected_kind = classify_column(column)
    if dialect.has_dynamic_typing and expected_kind == "text" and is_named_like_time(column.name):
        expected_kind = "time"  # Such an engine stores times as text. The mismatches show whether this guess is right.

    aggregates: dict[str, exp.Expr] = {
        "filled": exp.Count(this=value.copy()),
        "distinct": exp.Count(this=exp.Distinct(expressions=[value.copy()])),
    }
    if expected_kind in ("time", "number"):
        if not is_personal(table, column):
            aggregates["minimum"] = exp.Min(this=value.copy())
            aggregates["maximum"] = exp.Max(this=value.copy())
        if dialect.has_dynamic_typing:
            aggregates["mismatches"] = exp.Sum(this=dialect.build_type_mismatch_test(value, expected_kind))
    return aggregates


def _make_profile(column: Column, statistics: dict[str, Cell]) -> ColumnProfile:
    kind = _determine_kind(column, statistics)
    profile = ColumnProfile(
        kind, filled=_parse_count(statistics["filled"]), distinct=_parse_count(statistics["distinct"])
    )
    if kind in ("time", "number") and statistics["filled"] and "minimum" in statistics:
        profile.span = [str(statistics["minimum"]), str(statistics["maximum"])]
        if kind == "time":
            profile.span = [moment[:_ISO_DATE_LENGTH] for moment in profile.span]
    return profile


def _determine_kind(column: Column, statistics: dict[str, Cell]) -> str:
    """Return the kind of the column's values, which with dynamic typing may differ from its declared kind."""
    declared_kind = classify_column(column)
    if "mismatches" not in statistics:
        return declared_kind
    if declared_kind == "text":
        holds_only_times = statistics["filled"] and not statistics["mismatches"]
        return "time" if holds_only_times else "text"
    return "other" if statistics["mismatches"] else declared_kind


def _parse_count(cell: Cell) -> int:
    return int(str(cell))
