"""Finds which values of a dimension account for the gap between some days' figures and the expected ones."""

import math
from collections import defaultdict
from dataclasses import dataclass, replace
from datetime import date, timedelta
from itertools import islice

from agents.core.answer import QueryResult, Section
from agents.core.run_context import RunContext
from agents.results.formatting import format_cell, format_heading, format_signed, is_number
from agents.tools.execute import Execution, run_compiled
from agents.watch.days.loading import read_day
from agents.watch.days.series import DailySeries
from agents.writer.change_analysis import MAX_DIMENSIONS, is_lifecycle_column
from agents.writer.contributions import Change, Split, compute_share, split_change, tabulate_split
from data.results import Cell, Result
from kg.metric_questions.suggest_dimensions import MAX_VALUES, suggest_dimensions
from kg.metric_questions.trust import require_unambiguous, uses_inferred_elements
from kg.semantic.columns import OutputColumn, find_group_keys
from kg.semantic.compiler import compile_query
from kg.semantic.measures import find_divisor
from kg.semantic.query import MetricQuery, Unanswerable
from kg.semantic.units import PERCENT, SHARE, to_change_unit
from kg.text.periods import Period

_BASELINE_WEEKS = 8
_MIN_BASELINE_DAYS = 3
_WHOLES = {SHARE: 1.0, PERCENT: 100.0}
_MIN_UNEVENNESS = 0.3
"""The share of the gap by which a value must exceed what its size alone would give, to be said to account for it."""

_Figures = dict[date, dict[Cell, tuple[float, float]]]
"""For each day and value, a sum and 0, or a ratio's numerator and denominator."""


@dataclass(frozen=True)
class _Breakdown:
    metric_query: MetricQuery
    execution: Execution
    column: str
    split: Split


def break_down_days(series: DailySeries, expected: dict[date, float], when: str, run: RunContext) -> Section | None:
    """Split the gap by the dimension that separates it best, or return None if no dimension's parts add up to it.

    A value's expected figure is its share on the same weekday of earlier weeks. A ratio takes only one day.
    """
    actual = dict(zip(series.days, series.values, strict=True))
    baselines = {day: _choose_baseline(day, actual, min(expected)) for day in expected}
    if series.is_level or any(len(days) < _MIN_BASELINE_DAYS for days in baselines.values()):
        return None
    total = Change(sum(expected.values()), sum(actual[day] or 0.0 for day in expected))
    dimensions = islice(suggest_dimensions(series.metric_query, run.view), MAX_DIMENSIONS)
    attempts = (_break_down(series, dimension, expected, baselines, total, run) for dimension in dimensions)
    breakdowns = [breakdown for breakdown in attempts if breakdown]
    if not breakdowns or not total.difference:
        return None

    def rank(breakdown: _Breakdown) -> tuple[bool, float]:
        return not is_lifecycle_column(breakdown.column), breakdown.split.unevenness

    best = max(breakdowns, key=rank)
    metric = run.view.semantic_model.get_metric(series.metric_query.metrics[0])
    table, columns = tabulate_split(best.split, total, best.column, metric.model_copy(update={"unit": series.unit}))
    names = {"before": "expected", "now": "actual", "share_of_change": "share_of_gap"}
    columns = [replace(column, name=names.get(column.name, column.name)) for column in columns]
    query = QueryResult(
        sql=best.execution.sql,
        result=Result([column.name for column in columns], [list(map(_round_cell, row)) for row in table.rows]),
        columns=columns,
        tables=best.execution.tables,
        trust="drafted" if series.query.trust == "drafted" else "governed",
        metric_query=best.metric_query,
        subject=f"{series.name} {when}: the gap by {format_heading(best.column).lower()}",
        is_change_analysis=True,
        assumptions=[
            "A value's expected figure follows its share on the same weekday of earlier weeks.",
            "This shows where the gap arose, not what caused it.",
        ],
    )
    return Section(_describe(best, total, to_change_unit(series.unit), len(breakdowns)), query)


def _round_cell(cell: Cell) -> Cell:
    """Drop the digits that an estimate does not have."""
    return round(cell, 2 if abs(cell) >= 1 else 4) if isinstance(cell, float) else cell


def _choose_baseline(day: date, actual: dict[date, float | None], before: date) -> list[date]:
    """Return earlier days of the same weekday, without the highest and the lowest, which may be unusual too."""
    alike = [earlier for earlier in actual if earlier < before and earlier.weekday() == day.weekday()]
    known = [earlier for earlier in alike[-_BASELINE_WEEKS:] if actual[earlier] is not None]
    ranked = sorted(known, key=lambda earlier: actual[earlier] or 0.0)
    return ranked[1:-1] if len(ranked) >= _MIN_BASELINE_DAYS + 2 else ranked


def _break_down(
    series: DailySeries,
    dimension: str,
    expected: dict[date, float],
    baselines: dict[date, list[date]],
    total: Change,
    run: RunContext,
) -> _Breakdown | None:
    model = run.view.semantic_model
    plain = series.metric_query
    metric = model.get_metric(plain.metrics[0])
    period = Period(min(map(min, baselines.values())), max(expected) + timedelta(days=1))
    grouped = plain.model_copy(update={"dimensions": [dimension], "grain": "day", "period": str(period)})
    if divisor := None if series.is_quantity else find_divisor(metric, model):
        inputs = [metric.numerator or metric.name, divisor]
        grouped = grouped.model_copy(update={"metrics": inputs, "filters": [*plain.filters, *metric.filters]})
    elif not series.is_quantity:
        return None
    try:
        compiled = compile_query(grouped, model, run.calendar)
        require_unambiguous(grouped, compiled, run.view)
        run.require_conformance(compiled.features)
    except Unanswerable:
        return None
    if series.query.trust != "drafted" and uses_inferred_elements(grouped, compiled, run.view):
        return None
    execution = run_compiled(compiled, replace(run, row_cap=2 * MAX_VALUES * period.count_units("day")))
    if not execution.result or execution.result.truncated:
        return None

    label = find_group_keys(execution.columns)[-1]
    figures: _Figures = defaultdict(dict)
    for row in execution.result.rows:
        amount, weight = (float(cell) if is_number(cell) else 0.0 for cell in [*row[label + 1 :], 0][:2])
        if day := read_day(row[0]):
            figures[day][row[label]] = (amount * weight if divisor and metric.formula else amount, weight)
    column = execution.columns[label]
    split = _split_gap(figures, expected, baselines, total, column, is_ratio=bool(divisor))
    if not split or len(split.contributions) < 2:
        return None
    whole = _WHOLES.get(series.unit, math.inf)
    if total.before <= whole < max(part.before or 0.0 for part in split.contributions):
        return None  # Scaling the earlier figures gave a value more than 100%.
    return _Breakdown(grouped, execution, column.name, split)


def _split_gap(
    figures: _Figures,
    expected: dict[date, float],
    baselines: dict[date, list[date]],
    total: Change,
    column: OutputColumn,
    *,
    is_ratio: bool,
) -> Split | None:
    """Scale each day's baseline to its expected figure, and split the change from that to the actual one."""
    sums: dict[Cell, list[float]] = defaultdict(lambda: [0.0] * 4)
    for day, baseline in baselines.items():
        earlier = [part for other in baseline for part in figures[other].items()]
        amounts, weights = (sum(part[position] for _, part in earlier) for position in (0, 1))
        scale = expected[day] * (weights if is_ratio else 1) / amounts if amounts else 0.0
        for value, (amount, weight) in earlier:
            sums[value][0] += amount * scale
            sums[value][2] += weight
        for value, (amount, weight) in figures[day].items():
            sums[value][1] += amount
            sums[value][3] += weight
    columns = [column]
    for name in ["amount", "weight"] if is_ratio else ["amount"]:
        columns += [OutputColumn(f"expected_{name}", "previous", name), OutputColumn(name, "value", name)]
    rows: list[list[Cell]] = [[value, *parts[: len(columns) - 1]] for value, parts in sums.items()]
    return split_change(Result([column.name for column in columns], rows), columns, total, is_divided=False)


def _describe(breakdown: _Breakdown, total: Change, unit: str, dimensions_tried: int) -> str:
    gap = total.difference
    dimension = format_heading(breakdown.column).lower()
    top = max(breakdown.split.contributions, key=lambda part: part.contribution / gap)
    share = format_cell(compute_share(top.contribution, gap), "", PERCENT)
    figures = f"{format_signed(top.contribution, unit)} of the gap of {format_signed(gap, unit)}, or {share}"
    if breakdown.split.unevenness < _MIN_UNEVENNESS * abs(gap):
        others = ", or by the other dimensions that I tried" if dimensions_tried > 1 else ""
        return f"No one value stands out by {dimension}{others}. The largest part is {top.label}: {figures}."
    others = " Others moved the other way." if round(top.contribution / gap, 3) > 1 else ""
    tied = [part.label for part in breakdown.split.contributions if math.isclose(part.contribution, top.contribution)]
    if len(tied) > 1:
        names = " and ".join(tied) if len(tied) == 2 else f"{len(tied)} values"
        return f"By {dimension}, {names} account for the most, each {figures}."
    return f"By {dimension}, {top.label} accounts for the most: {figures}.{others}"
