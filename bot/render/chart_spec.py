"""Which chart a result's shape calls for, if any."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date

from agents.core.answer import Answer
from agents.results.formatting import format_cell, format_heading, is_label_number, is_number
from data.results import Cell
from kg.semantic.units import LABEL
from kg.text.periods import Calendar, make_duration
from kg.text.tokens import split_words

MAX_BARS, MAX_LINES, MAX_PANELS, MAX_POINTS = 15, 6, 3, 1000
_DAY = re.compile(r"(\d{4})(?:-(\d\d)(?:-(\d\d)(?:[ T]00:00:00(?:\.0+)?(?:[+-][\d:]+)?)?)?)?")

Columns = dict[str, Sequence[Cell]]


@dataclass(frozen=True)
class ChartPanel:
    name: str
    unit: str
    series: dict[str, list[float]]
    """NaN where there is no value."""


@dataclass(frozen=True)
class ChartSpec:
    title: str
    labels: list[str]
    panels: list[ChartPanel]
    is_over_time: bool = False
    unfinished: list[int] = field(default_factory=list)
    """The positions of periods that are only partly counted."""
    note: str = ""


def choose_chart(answer: Answer, calendar: Calendar) -> ChartSpec | None:
    """Lines for a series and bars for a ranking. A result that was cut has no shape to trust."""
    result = answer.result
    if not result or result.truncated or len(result.rows) < 2 or answer.intent != "write":
        return None
    rows = result.rows[:-1] if answer.is_breakdown else result.rows
    columns: Columns = dict(zip(result.columns, zip(*rows, strict=True), strict=True))
    request = answer.request
    first_measure = len(columns) - len(set(request.metrics)) * (4 if request.compare else 1) if request else 0
    measures = {name: cells for name, cells in list(columns.items())[first_measure:] if _is_measure(name, cells)}
    if answer.is_breakdown:
        measures = {"contribution": columns["contribution"]}
    elif request and request.compare:
        labels, measures = dict(list(columns.items())[:first_measure]), dict(list(columns.items())[first_measure:])
        return _ranking(answer, labels, measures) if labels else None
    labels = {
        name: cells
        for name, cells in columns.items()
        if name not in measures and answer.units.get(name, LABEL) == LABEL
    }
    labels = dict(list(labels.items())[:1]) if answer.is_breakdown else labels
    if not measures or not labels:
        return None
    for name, cells in labels.items():
        is_ranked = bool(request and (request.limit or request.order))
        if (days := _days(name, cells)) and len(set(days)) > 2 and not is_ranked and not answer.is_breakdown:
            return _series(answer, days, [it for other, it in labels.items() if other != name], measures, calendar)
    return _ranking(answer, labels, measures)


def _ranking(answer: Answer, labels: Columns, measures: Columns) -> ChartSpec | None:
    units = [answer.units.get(name, "") for name in labels]
    names = [" / ".join(map(format_cell, row, labels, units)) for row in zip(*labels.values(), strict=True)]
    if len(labels) > 2 or len(set(names)) < len(names):
        return None
    bars = {name: list(map(_height, cells[:MAX_BARS])) for name, cells in measures.items()}
    panels = [
        ChartPanel(format_heading(name, answer.question), answer.units.get(name, ""), {"": heights})
        for name, heights in bars.items()
    ]
    if answer.request and answer.request.compare and len(panels) > 1:
        panels = [
            ChartPanel(now.name, now.unit, {"This period": now.series[""], "The one before": before.series[""]})
            for now, before in zip(panels[::4], panels[1::4], strict=True)
        ]
    note = f"The first {MAX_BARS} of {len(names):,} rows" if len(names) > MAX_BARS else ""
    return ChartSpec(answer.subject or answer.question, names[:MAX_BARS], panels[:MAX_PANELS], note=note)


def _series(
    answer: Answer, days: list[date], others: list[Sequence[Cell]], measures: Columns, calendar: Calendar
) -> ChartSpec | None:
    groups = [format_cell(cell, "", LABEL) for cell in others[0]] if others else [""] * len(days)
    grain = (answer.request and answer.request.grain) or _grain(days)
    axis = [min(days)]
    while axis[-1] < max(days) and len(axis) <= MAX_POINTS:
        axis.append(axis[-1] + make_duration(grain, 1))
    if others[1:] or len(set(zip(days, groups, strict=True))) < len(days) or not set(days) <= set(axis):
        return None
    sizes = dict.fromkeys(groups, 0.0)
    for group, cell in zip(groups, next(iter(measures.values())), strict=True):
        sizes[group] += abs(float(cell)) if is_number(cell) else 0
    shown, panels = sorted(sizes, key=lambda group: -sizes[group])[:MAX_LINES], []
    for name, cells in list(measures.items())[:MAX_PANELS]:
        points = dict(zip(zip(groups, days, strict=True), cells, strict=True))
        lines = {group: [_height(points.get((group, day))) for day in axis] for group in shown}
        panels.append(ChartPanel(format_heading(name, answer.question), answer.units.get(name, ""), lines))
    return ChartSpec(
        answer.subject or answer.question,
        [
            f"{day:%Y}"
            if grain == "year" and day.month == 1
            else f"{day:%b %Y}"
            if grain in ("month", "quarter", "year")
            else format_cell(str(day))
            for day in axis
        ],
        panels,
        is_over_time=True,
        unfinished=[
            at for at, day in enumerate(axis) if _is_partial(day, day + make_duration(grain, 1), answer, calendar)
        ],
        note=f"The {MAX_LINES} largest of {len(sizes):,}" if len(sizes) > MAX_LINES else "",
    )


def _is_partial(first: date, after: date, answer: Answer, calendar: Calendar) -> bool:
    """Whether the clock, the period that was asked for or the data's own ends cut these days short."""
    period = calendar.parse_period(answer.request.period) if answer.request else None
    start, end = (period and period.start) or date.min, min((period and period.end) or date.max, calendar.now.date())
    lacks_rows = any(it.starts_after(first) or it.ends_before(after - make_duration("day", 1)) for it in answer.reaches)
    return first < start or first <= end < after or lacks_rows


def _is_measure(name: str, cells: Sequence[Cell]) -> bool:
    filled = [cell for cell in cells if cell is not None]
    is_position = (
        split_words(name)[-1:] in (["rank"], ["month"], ["quarter"], ["week"], ["hour"]) and len(split_words(name)) == 1
    )
    return (
        bool(filled)
        and all(map(is_number, filled))
        and not is_position
        and not all(is_label_number(it, name) for it in filled)
    )


def _days(name: str, cells: Sequence[Cell]) -> list[date]:
    """Each cell as the first day of its period, or nothing if one is no date."""
    found = [_DAY.fullmatch(str(cell)) for cell in cells]
    try:
        parts = [
            [int(part or 1) for part in it.groups()] for it in found if it and (it[2] or "year" in split_words(name))
        ]
        return [date(*it) for it in parts] if len(parts) == len(cells) else []
    except ValueError:
        return []


def _grain(days: list[date]) -> str:
    if all(day.day == 1 for day in days):
        step = math.gcd(*(12 * (day.year - days[0].year) + day.month - days[0].month for day in days))
        return "year" if step % 12 == 0 else "quarter" if step % 3 == 0 else "month"
    return "week" if len({day.weekday() for day in days}) == 1 else "day"


def _height(cell: Cell) -> float:
    return float(cell) if is_number(cell) else math.nan
