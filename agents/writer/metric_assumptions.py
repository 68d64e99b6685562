"""Lists what a reader could not tell from a metric query's figures."""

from collections.abc import Iterator

from agents.core.run_context import RunContext
from data.results import Result
from kg.metric_questions.date_coverage import find_time_column, list_time_columns
from kg.semantic.compiler import CompiledQuery
from kg.semantic.date_parts import DATE_PARTS
from kg.semantic.query import MetricQuery
from kg.semantic.spec import Entity
from kg.text.periods import Calendar
from kg.text.tokens import slugify
from kg.view import View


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
    if query.order == "lowest" and query.dimensions and not query.records:
        assumptions.append("Groups that have no rows at all are not listed.")
    return list(dict.fromkeys(assumptions))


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
    if grain == "week":
        yield "Each week is shown by its first day."
    times = [position for position, column in enumerate(compiled.columns) if column.role == "time"]
    current = str(calendar.truncate(calendar.now.date(), grain))
    if any(current.startswith(str(row[time])) for row in result.rows for time in times):
        yield f"The current {grain} is not over yet."
    period = compiled.period
    past_ends = [day for day in (period.start, period.end) if day and day < calendar.now.date()] if period else []
    if any(calendar.truncate(day, grain) != day for day in past_ends):
        yield f"The period covers only part of its first or last {grain}."


def _note_missing_values(query: MetricQuery, compiled: CompiledQuery, view: View) -> Iterator[str]:
    bases = [measure.source.entity for measure in compiled.measures]
    for condition in query.conditions:
        if condition.operator in ("is_not", "is_set") and condition.dimension not in DATE_PARTS:
            dimension = view.semantic_model.resolve_shared_dimension(bases[0], condition.dimension, bases)[0]
            name = dimension.attribute.name if dimension.attribute else dimension.entity.noun
            treatment = "counted" if condition.operator == "is_not" else "left out"
            yield f"Rows with no {name.replace('_', ' ')} are {treatment}."
