"""Puts a digest's rows into one table, with one statement that gives its figures."""

from collections.abc import Iterator
from dataclasses import replace
from functools import reduce

from sqlglot import exp

from agents.core.answer import Answer, QueryResult, Section
from agents.core.run_context import RunContext
from agents.results.formatting import format_cell, format_signed, remove_float_noise
from agents.results.periods import format_dates
from agents.watch.digest.periods import Periods, has_same_days
from agents.watch.digest.rows import DigestRow, Figure
from agents.writer.figures import are_level, join_words
from data.results import Cell, Result
from data.sql.quoting import make_identifier
from kg.schema.issues import Issue
from kg.semantic.units import PERCENT, POINT_UNITS, to_change_unit
from kg.sql_checks.freshness import check_freshness
from kg.taught.warnings import CORRECTED_METRIC

NO_FIGURE = "–"
_LAST_DATES = "data_through"
"""The code of the note on how far the data goes, which a digest gives once for all its figures."""
_COLUMNS = [
    *("metric", "figure", "previous", "change", "change_percent"),
    *("last_year", "last_year_change", "last_year_change_percent"),
    *("unit", "period", "previous_period", "last_year_period", "note"),
]
_CODES_ABOUT_ONE_METRIC = (CORRECTED_METRIC, "disputed", "newer_metric", "verified_not_used")
"""Warnings that speak of "this figure", and so need the metric's name in a digest."""


def tabulate_digest(rows: list[DigestRow], periods: Periods, subject: str, run: RunContext) -> QueryResult:
    """Return the table, with the weakest label and all the warnings of its figures."""
    parts = Answer("answered", "", sections=[Section("", figure.query) for row in rows for figure in row.figures])
    verifiers = dict.fromkeys(query.verified_by for query in parts.queries)
    sql = _join_sql(rows, run)
    tables = run.view.find_referenced_tables(run.view.warehouse.parse(sql))
    freshness = [issue for issue in check_freshness(sql, tables, run.view, run.calendar) if issue.code == _LAST_DATES]
    return QueryResult(
        sql=sql,
        result=Result(_COLUMNS, [_list_cells(row) for row in rows]),
        display=_format_table(rows, periods),
        tables=parts.tables,
        trust=parts.trust,
        verified_by=join_words(list(verifiers)) if parts.trust == "verified" else "",
        written_at=min(query.written_at for query in parts.queries),
        subject=subject,
        assumptions=list(dict.fromkeys(_iter_assumptions(rows))),
        issues=list(dict.fromkeys([*_iter_issues(rows), *freshness])),
    )


def format_change(row: DigestRow, earlier: Figure | None) -> str:
    """Format a change in percent or, for a percentage or a rise from 0, in the metric's own unit."""
    change, percent = row.compute_change(earlier)
    if change is None or not row.now or not earlier:
        return NO_FIGURE
    if are_level(row.now.value, earlier.value):
        return "0.0%"
    unit = to_change_unit(row.now.unit)
    return format_signed(change, unit) if unit in POINT_UNITS or percent is None else format_signed(percent, PERCENT)


def format_figure(figure: Figure | None) -> str:
    return format_cell(figure.value, unit=figure.unit) if figure else NO_FIGURE


def name_notes(notes: list[tuple[str, str]]) -> list[str]:
    """Return each note once, after the names of the metrics that it is about."""
    names_by_note: dict[str, list[str]] = {}
    for name, note in dict.fromkeys(notes):
        names_by_note.setdefault(note, []).append(name)
    return [f"{join_words(names)}: {note}" for note, names in names_by_note.items()]


def _list_cells(row: DigestRow) -> list[Cell]:
    cells: list[Cell] = [row.key.name, row.now.value if row.now else None]
    for earlier in (row.previous, row.last_year):
        changes = [change and remove_float_noise(change) for change in row.compute_change(earlier)]
        cells += [earlier.value if earlier else None, *changes]
    cells.append(row.now.unit if row.now else row.key.metric.unit)
    cells += map(str, row.periods) if row.periods else [None, None, None]
    return [*cells, " ".join(dict.fromkeys(row.notes))]


def _format_table(rows: list[DigestRow], periods: Periods) -> Result:
    """Write each figure in its own unit, and leave out a comparison that no metric has."""
    is_marked = [not row.periods or not has_same_days(periods.now, row.periods.now) for row in rows]
    columns = {
        "Metric": [
            f"{row.key.name} ({format_dates(row.periods.now) if row.periods else 'all time'})"
            if marked
            else row.key.name
            for row, marked in zip(rows, is_marked, strict=True)
        ],
        format_dates(periods.now): [format_figure(row.now) for row in rows],
    }
    comparisons = [(periods.previous, "Change", [row.previous for row in rows])]
    if not has_same_days(periods.previous, periods.last_year):
        comparisons.append((periods.last_year, "On last year", [row.last_year for row in rows]))
    for period, heading, figures in comparisons:
        if any(figures):
            columns[format_dates(period)] = list(map(format_figure, figures))
            columns[heading] = list(map(format_change, rows, figures))
    return Result(list(columns), [list(cells) for cells in zip(*columns.values(), strict=True)])


def _join_sql(rows: list[DigestRow], run: RunContext) -> str:
    """Return one statement with a row for each metric, in which each figure is the query that ran for it."""
    dialect = run.view.warehouse.dialect

    def read(figure: Figure | None) -> exp.Expr:
        if not figure or not figure.query.sql:
            return exp.null()
        query = exp.Subquery(this=run.view.warehouse.parse(figure.query.sql).copy())
        if len(figure.query.columns) == 1:
            return query
        column = exp.column(make_identifier(figure.column, dialect))
        return exp.select(column).from_(exp.alias_(query, "figures", table=True)).subquery()

    selects: list[exp.Query] = [
        exp.select(
            exp.alias_(exp.convert(row.key.name), "metric"),
            exp.alias_(read(row.now), "figure"),
            exp.alias_(read(row.previous), "previous"),
            exp.alias_(read(row.last_year), "last_year"),
        )
        for row in rows
        if row.now
    ]
    return reduce(lambda one, other: one.union(other, distinct=False), selects).sql(dialect.name, pretty=True)


def _iter_assumptions(rows: list[DigestRow]) -> Iterator[str]:
    yield from name_notes([(row.key.name, note) for row in rows if not row.has_gap for note in row.notes])
    yield from name_notes([(row.key.name, text) for row in rows if row.now for text in row.now.query.assumptions])
    for row in rows:
        if not row.now:
            continue
        if any(source.snapshot or source.timings for source in row.key.sources) and "(" in row.now.query.subject:
            yield f"{row.now.query.subject}."  # It names the day on which the figure is read.
        if verifiers := dict.fromkeys(filter(None, (figure.query.verified_by for figure in row.figures))):
            dated = zip((row.now, row.previous, row.last_year), row.periods or [None], strict=False)
            days = [format_dates(period) for figure, period in dated if figure and period and figure.query.verified_by]
            when = f" for {join_words(list(dict.fromkeys(days)))}" if days else ""
            yield f"{row.key.name}{when} comes from a query that {join_words(list(verifiers))} verified."


def _iter_issues(rows: list[DigestRow]) -> Iterator[Issue]:
    for row in rows:
        periods = row.periods or [None]
        for figure, period in zip((row.now, row.previous, row.last_year), periods, strict=False):
            for issue in figure.answer.issues if figure else []:
                if issue.code == _LAST_DATES:
                    continue
                is_of_all = all(issue in other.answer.issues for other in row.figures)
                name = row.key.name if is_of_all or not period else f"{row.key.name}, {format_dates(period)}"
                is_named = issue.code in _CODES_ABOUT_ONE_METRIC
                yield replace(issue, message=f"{name}: {issue.message}") if is_named else issue
