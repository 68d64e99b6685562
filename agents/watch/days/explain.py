"""Shows some days of a metric against what was expected: in words, a table, a chart and a breakdown."""

import math
from collections.abc import Sequence
from dataclasses import replace
from datetime import date, timedelta

from agents.core.answer import Section
from agents.core.chart import ChartPanel, ChartSpec
from agents.core.run_context import RunContext
from agents.results.formatting import format_cell
from agents.results.periods import format_dates, format_day
from agents.watch.days.breakdown import break_down_days
from agents.watch.days.detector import Judgement
from agents.watch.days.series import DailySeries, fetch_daily_series
from data.results import Cell, Result
from kg.semantic.columns import OutputColumn
from kg.semantic.query import MetricQuery
from kg.semantic.units import LABEL
from kg.text.periods import Period

CHART_DAYS = 28
_NAMED_DAYS = 3
_DAY = timedelta(days=1)


def explain_days(metric_query: MetricQuery, days: Sequence[date], run: RunContext) -> list[Section]:
    """Fetch a metric and explain some whole days of it, as `explain_series` does. Raises `Unanswerable`."""
    return explain_series(fetch_daily_series(metric_query, Period(min(days), max(days) + _DAY), run), days, run)


def explain_series(series: DailySeries, days: Sequence[date], run: RunContext) -> list[Section]:
    """Return a section on the days with a chart and then, if a dimension's parts add up, one on who accounts for them.

    The days need not be unusual. The breakdown is of the one furthest out and, for a sum, of those on its side.
    """
    judged = {day: series.judgements[day] for day in days if day in series.judgements}
    sections = [show_series(series, describe_days(series, days))]
    if not judged:
        return sections
    worst = max(judged, key=lambda day: judged[day].severity)
    alike = [day for day in judged if judged[day].direction == judged[worst].direction]
    explained = alike if series.is_quantity else [worst]
    when = f"on {format_days(explained)}"
    if breakdown := break_down_days(series, {day: judged[day].expected for day in explained}, when, run):
        sections.append(replace(breakdown, text=f"{series.name} {when}. {breakdown.text}"))
    return sections


def show_series(series: DailySeries, text: str) -> Section:
    """Return a section with the asked days beside their usual range, and a chart of actual against expected."""
    first = min(series.start, len(series.days) - CHART_DAYS)
    while first < series.start and series.values[first] is None:
        first += 1
    judgements = series.judge_from(first)
    rows: list[list[Cell]] = []
    for day, value in zip(series.asked_days, series.values[series.start :], strict=True):
        judgement = judgements.get(day)
        usual = (judgement.expected, judgement.low, judgement.high) if judgement else (None, None, None)
        verdict = "late" if series.is_late(day) else _name_verdict(judgement)
        rows.append([str(day), _to_cell(value), *(_round_estimate(figure) for figure in usual), verdict])
    metric = series.metric_query.metrics[0]
    columns = [
        OutputColumn("day", "time", unit=LABEL, grain="day"),
        OutputColumn("actual", "value", metric, series.unit),
        *(OutputColumn(name, unit=series.unit) for name in ("expected", "usual_from", "usual_to")),
        OutputColumn("verdict", unit=LABEL),
    ]
    query = replace(
        series.query,
        result=Result([column.name for column in columns], rows),
        columns=columns,
        notable_rows=[position for position, row in enumerate(rows) if row[-1] in ("high", "low")],
        subject=f"{series.name}: actual against expected",
        period=Period(series.asked_days[0], series.days[-1] + _DAY),
        issues=list(series.query.issues),
        assumptions=[
            *series.query.assumptions,
            "The SQL gives each day's figure. I work out the expected one from the days before it, allowing for "
            "trend and weekday, but not for holidays or seasons.",
        ],
    )
    days = series.days[first:]
    lines = {
        "Actual": [math.nan if value is None else value for value in series.values[first:]],
        "Expected": [judgements[day].expected if day in judgements else math.nan for day in days],
    }
    panel = ChartPanel(series.name, series.unit, lines, has_reference=True)
    return Section(text, query, ChartSpec(query.subject, list(map(format_day, days)), [panel], is_over_time=True))


def describe_days(series: DailySeries, days: Sequence[date]) -> str:
    """Say how a metric stood against its usual range on some days, with the figures of the one furthest out."""
    judged = {day: series.judgements[day] for day in days if day in series.judgements}
    if not judged:
        return f"{series.name} on {format_days(days)} cannot be held against its history."
    groups = {
        word: [day for day in judged if judged[day].direction == direction]
        for word, direction in (("unusually high", 1), ("unusually low", -1), ("within its usual range", 0))
    }
    verdicts = " and ".join(f"{word} on {format_days(group)}" for word, group in groups.items() if group)
    worst = max(judged, key=lambda day: judged[day].severity)
    judgement = judged[worst]
    value = format_cell(_to_cell(judgement.value), unit=series.unit)
    expected, low, high = (
        format_cell(_round_estimate(figure), unit=series.unit)
        for figure in (judgement.expected, judgement.low, judgement.high)
    )
    lead = f". Furthest out was {format_day(worst)}:" if len(judged) > 1 else ", at"
    text = f"{series.name}: {verdicts}{lead} {value} against about {expected} expected (usually {low} to {high})."
    if empty := [day for day in groups["unusually low"] if day in series.empty_days]:
        text += f" Its table has no rows at all on {format_days(empty)}, so check whether a load was missed."
    return text


def format_days(days: Sequence[date]) -> str:
    """Name some days in few words: as a range, one by one, or by their number."""
    first, last = min(days), max(days)
    span = format_dates(Period(first, last + _DAY))
    if len(days) == 1:
        return f"{first:%a} {span}"
    if (last - first).days + 1 == len(days):
        return f"every day of {span}" if first.day == (last + _DAY).day == 1 else span
    if len(days) > _NAMED_DAYS:
        return f"{len(days)} days from {format_day(first)} to {format_day(last)}"
    return f"{', '.join(f'{day.day} {day:%b}' for day in sorted(days)[:-1])} and {format_day(last)}"


def _name_verdict(judgement: Judgement | None) -> str:
    return {1: "high", 0: "usual", -1: "low"}[judgement.direction] if judgement else "not judged"


def _to_cell(value: float | None) -> Cell:
    return int(value) if value is not None and value.is_integer() else value


def _round_estimate(figure: float | None) -> Cell:
    """Keep three digits, and all before the point, so that an estimate does not look exact."""
    if figure is None:
        return None
    return _to_cell(float(f"{figure:.0f}" if abs(figure) >= 100 else f"{figure:.3g}"))
