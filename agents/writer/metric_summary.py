"""Puts a metric query's result into words. Code writes every word, so no model is called."""

from collections.abc import Iterator

from agents.core.run_context import RunContext
from agents.results.formatting import clip, format_cell, format_signed
from agents.subtasks.summarizer import FEW_ROWS
from data.results import Cell, Result
from kg.metric_questions.date_coverage import find_time_column, list_time_columns
from kg.semantic.columns import ColumnRole, OutputColumn, find_group_keys, find_metric_columns
from kg.semantic.compiler import CompiledQuery
from kg.semantic.query import MetricQuery
from kg.semantic.spec import Entity
from kg.semantic.units import LABEL, POINT_UNITS
from kg.text.periods import Calendar
from kg.text.tokens import slugify
from kg.view import View

MAX_GROUP_CHARACTERS = 100


def describe_period(query: MetricQuery, compiled: CompiledQuery, calendar: Calendar) -> str:
    """Return the dates to put after the query's wording, in brackets, or nothing if it gives them already."""
    period = compiled.period
    if not period:
        return ""
    parts = []
    if query.compare or str(period) not in query.period:
        parts.append(str(period))
    if calendar.is_unfinished(period):
        parts.append("not over yet")
    if query.compare:
        parts.append(f"against {compiled.previous_period}")
    return f" ({', '.join(parts)})" if parts else ""


def summarize_values(query: MetricQuery, result: Result, columns: list[OutputColumn]) -> str:
    """Return all the figures where they are few; otherwise the ends of a series, or the head of a ranking."""
    rows = result.rows
    keys = find_group_keys(columns)
    if not rows:
        return "no rows match"
    if query.records:
        return f"{len(rows):,} rows"
    if not keys:
        return _format_metrics(rows[0], columns)
    if result.truncated:
        return f"more than {len(rows):,} rows, of which only the first {len(rows):,} were fetched"
    if len(rows) <= FEW_ROWS:
        return "; ".join(_format_row(row, columns) for row in rows)
    if query.grain and not (query.order or query.limit):
        return _summarize_series(rows, columns, keys[0]) if len(keys) == 1 else f"{len(rows):,} rows"
    return _summarize_ranking(rows, columns, query.order or "highest")


def list_assumptions(
    query: MetricQuery, compiled: CompiledQuery, result: Result, run: RunContext, *, is_drafted: bool
) -> list[str]:
    """Return what a reader could not tell from the figures."""
    assumptions = list(compiled.notes)
    if compiled.period or query.grain:
        assumptions += _note_time_columns(compiled, run.view, is_drafted=is_drafted)
    if is_drafted:
        assumptions += _note_unfiltered_statuses(query, compiled, run.view)
    if query.grain:
        assumptions += _note_grain(query.grain, compiled, result, run.calendar)
    assumptions += _note_missing_values(query, compiled, run.view)
    if query.order == "lowest":
        assumptions.append("Groups that have no rows at all are not listed.")
    return list(dict.fromkeys(assumptions))


def _summarize_series(rows: list[list[Cell]], columns: list[OutputColumn], time: int) -> str:
    dated = [row for row in rows if row[time] is not None]
    first, last = (
        f"{_format_metrics(row, columns)} ({format_cell(row[time], columns[time].name)})"
        for row in (dated[0], dated[-1])
    )
    return f"from {first} to {last}"


def _summarize_ranking(rows: list[list[Cell]], columns: list[OutputColumn], order: str) -> str:
    ranked_by = next(iter(find_metric_columns(columns).values()))["value"]
    ties = len([row for row in rows[1:] if row[ranked_by] == rows[0][ranked_by]])
    text = f"{len(rows):,} rows, the {order} being {_format_row(rows[0], columns)}"
    if ties:
        text += f", level with {ties:,} {'other' if ties == 1 else 'others'}"
    return text


def _format_row(row: list[Cell], columns: list[OutputColumn]) -> str:
    group = " / ".join(format_cell(row[key], columns[key].name, LABEL) for key in find_group_keys(columns))
    return f"{clip(group, MAX_GROUP_CHARACTERS)}: {_format_metrics(row, columns)}"


def _format_metrics(row: list[Cell], columns: list[OutputColumn]) -> str:
    return " and ".join(_format_metric(row, columns, positions) for positions in find_metric_columns(columns).values())


def _format_metric(row: list[Cell], columns: list[OutputColumn], positions: dict[ColumnRole, int]) -> str:
    """Format one metric's value and, in a comparison, its previous value and the change."""
    cells = {role: row[position] for role, position in positions.items()}
    units = {role: columns[position].unit for role, position in positions.items()}
    text = _format_value(cells["value"], units["value"])
    if "previous" not in cells:
        return text
    text += f", against {_format_value(cells['previous'], units['previous'])}"
    if units["change"] in POINT_UNITS:  # A percentage of a percentage would mislead.
        return text if cells["change"] is None else f"{text} ({format_signed(cells['change'], units['change'])})"
    percent = cells["change_percent"]
    return text if percent is None else f"{text} ({float(percent):+.1f}%)"


def _format_value(cell: Cell, unit: str) -> str:
    return "no value" if cell is None else format_cell(cell, "", unit)


def _note_time_columns(compiled: CompiledQuery, view: View, *, is_drafted: bool) -> Iterator[str]:
    """Name the column that dates the rows, if it was inferred or its table has several."""
    for source in dict.fromkeys(measure.source for measure in compiled.measures):
        time_column = find_time_column(source, view)
        if time_column and (is_drafted or len(list_time_columns(time_column.entity, view)) > 1):
            yield f"Rows are dated by {time_column.table}.{time_column.column}."


def _note_unfiltered_statuses(query: MetricQuery, compiled: CompiledQuery, view: View) -> Iterator[str]:
    table = view.find_table(view.semantic_model.get(Entity, compiled.measures[0].source.entity).table)
    if not table:
        return
    mentioned = " ".join([*query.dimensions, *(condition.dimension for condition in query.conditions)])
    for column, profile in table.profiles.items():
        if "status" in column.lower() and len(profile.values) > 1 and slugify(column) not in mentioned:
            yield f"Rows of every {column} count: {', '.join(profile.values)}."


def _note_grain(grain: str, compiled: CompiledQuery, result: Result, calendar: Calendar) -> Iterator[str]:
    if grain in ("week", "quarter") or (grain == "year" and calendar.year_start > 1):
        yield f"Each {grain} is shown by its first day."
    time = next(position for position, column in enumerate(compiled.columns) if column.role == "time")
    current = str(calendar.truncate(calendar.now.date(), grain))
    if any(current.startswith(str(row[time])) for row in result.rows):
        yield f"The current {grain} is not over yet."
    period = compiled.period
    if period and any(day and calendar.truncate(day, grain) != day for day in (period.start, period.end)):
        yield f"The period covers only part of its first or last {grain}."


def _note_missing_values(query: MetricQuery, compiled: CompiledQuery, view: View) -> Iterator[str]:
    bases = [measure.source.entity for measure in compiled.measures]
    for condition in query.conditions:
        if condition.operator in ("is_not", "is_set") and not condition.dimension.startswith("metric_time."):
            dimension = view.semantic_model.resolve_shared_dimension(bases[0], condition.dimension, bases)[0]
            name = dimension.attribute.name if dimension.attribute else dimension.entity.noun
            treatment = "counted" if condition.operator == "is_not" else "left out"
            yield f"Rows with no {name.replace('_', ' ')} are {treatment}."
