"""How a governed answer is told. Code writes every word, so no model is called."""

from collections.abc import Iterator

from agents.core.run_context import RunContext
from agents.results.formatting import clip, format_cell, format_signed
from agents.subtasks.summarizer import FEW_ROWS
from data.results import Cell, Result
from kg.metric_questions.date_coverage import find_time_column
from kg.semantic.compiler import CompiledQuery
from kg.semantic.model import SemanticModel
from kg.semantic.query import MetricQuery
from kg.semantic.spec import Entity
from kg.semantic.units import LABEL, PERCENT, to_change_unit
from kg.text.periods import Calendar, Period
from kg.text.tokens import slugify


def describe_period(request: MetricQuery, period: Period | None, calendar: Calendar) -> str:
    if not period:
        return ""
    parts = [str(period)] if str(period) not in request.period or request.compare else []
    parts += ["not over yet"] if calendar.is_unfinished(period) else []
    parts += [f"against {period.previous()}"] if request.compare else []
    return f" ({', '.join(parts)})" if parts else ""


def map_column_units(request: MetricQuery, result: Result, model: SemanticModel) -> dict[str, str]:
    units = [model.get_metric(name).unit for name in dict.fromkeys(request.metrics)]
    per_column = [
        it for unit in units for it in ([unit, unit, to_change_unit(unit), PERCENT] if request.compare else [unit])
    ]
    return dict(zip(result.columns, [LABEL] * (len(result.columns) - len(per_column)) + per_column, strict=True))


def summarize_values(request: MetricQuery, result: Result, units: dict[str, str]) -> str:
    """All the figures where they are few; otherwise the ends of a series, or the head of a ranking."""
    rows, per_metric = result.rows, 4 if request.compare else 1
    width = len(result.columns) - per_metric * len(set(request.metrics))

    def amounts(row: list[Cell]) -> str:
        return " and ".join(
            _amount(row[at : at + per_metric], units[result.columns[at]]) for at in range(width, len(row), per_metric)
        )

    def entry(row: list[Cell]) -> str:
        labels = (format_cell(cell, name, LABEL) for cell, name in zip(row[:width], result.columns, strict=False))
        return f"{clip(' / '.join(labels), 100)}: {amounts(row)}"

    if not rows:
        return "no rows match"
    if not width:
        return amounts(rows[0])
    if result.truncated:
        return f"more than {len(rows):,} rows, of which only the first {len(rows):,} were fetched"
    if len(rows) <= FEW_ROWS:
        return "; ".join(map(entry, rows))
    if request.grain and not (request.order or request.limit):
        ends = [f"{amounts(row)} ({format_cell(row[0], result.columns[0])})" for row in rows if row[0] is not None]
        return f"from {ends[0]} to {ends[-1]}" if width == 1 else f"{len(rows):,} rows"
    tied = sum(row[width] == rows[0][width] for row in rows) - 1
    ties = f", level with {tied:,} other{'s' * (tied > 1)}" if tied else ""
    return f"{len(rows):,} rows, the {request.order or 'highest'} being {entry(rows[0])}{ties}"


def list_assumptions(
    request: MetricQuery, compiled: CompiledQuery, result: Result, drafted: bool, run: RunContext
) -> Iterator[str]:
    """What a reader could not tell from the figures."""
    calendar, period, grain, rows = run.calendar, compiled.period, request.grain, compiled.measures[0].source
    for dated in dict.fromkeys(measure.source for measure in compiled.measures) if period or grain else ():
        label, column = find_time_column(dated, run.view)
        table = run.view.find_table(label)
        if drafted or (table and sum(about.kind == "time" for about in table.profiles.values()) > 1):
            yield f"Rows are dated by {label}.{column}."
    base = run.view.find_table(run.view.semantic_model.get(Entity, rows.entity).table)
    named = " ".join([*request.dimensions, *(condition.dimension for condition in request.conditions)])
    for name, about in base.profiles.items() if drafted and base else ():
        if "status" in name.lower() and len(about.values) > 1 and slugify(name) not in named:
            yield f"Rows of every {name} count: {', '.join(about.values)}."
    if grain in ("week", "quarter") or (grain == "year" and calendar.year_start > 1):
        yield f"Each {grain} is shown by its first day."
    if grain:
        current = str(calendar.truncate(calendar.now.date(), grain))
        if any(current.startswith(str(row[0])) for row in result.rows):
            yield f"The current {grain} is not over yet."
        if period and any(day and calendar.truncate(day, grain) != day for day in (period.start, period.end)):
            yield f"The period covers only part of its first or last {grain}."
    for condition in request.conditions:
        if condition.operator in ("is_not", "is_set"):
            dimension = run.view.semantic_model.resolve_dimension(rows.entity, condition.dimension)[0]
            name = (dimension.attribute.name if dimension.attribute else dimension.entity.noun).replace("_", " ")
            yield f"Rows with no {name} are {'counted' if condition.operator == 'is_not' else 'left out'}."
    if request.order == "lowest":
        yield "Groups that have no rows at all are not listed."


def _amount(cells: list[Cell], unit: str) -> str:
    """One metric's value, or with a comparison its value, the one before, the change and its percentage."""
    texts = ["no value" if cell is None else format_cell(cell, "", unit) for cell in cells]
    if len(cells) == 1:
        return texts[0]
    in_points = to_change_unit(unit) != unit
    change = format_signed(cells[2], to_change_unit(unit)) if in_points else f"{float(cells[3] or 0):+.1f}%"
    return f"{texts[0]}, against {texts[1]}" + ("" if cells[2 if in_points else 3] is None else f" ({change})")
