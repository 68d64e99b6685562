"""Comparisons with another period. Over a series, each row is compared with an earlier one, which gives growth."""

import re
from dataclasses import replace
from datetime import date

from dateutil.relativedelta import relativedelta
from sqlglot import exp

from kg.semantic.columns import OutputColumn
from kg.semantic.frames import Frame, shift_back
from kg.semantic.measures import parenthesize
from kg.semantic.plan import Figure, Plan
from kg.semantic.query import Unanswerable
from kg.semantic.spec import GRAINS
from kg.semantic.units import PERCENT, to_change_unit
from kg.text.periods import Calendar, Period

LOOK_BACK = re.compile(rf"previous (?P<unit>{'|'.join(GRAINS)})")
"""A `compare_to` that is relative to the query's own period, and not to today."""
_MONTHS_PER_YEAR = 12


def add_comparison(figure: Figure, plan: Plan) -> Figure:
    if not plan.query.compare:
        return figure
    earlier = _build_other_frame(plan.frame, plan.query.compare_to, plan.statement.calendar)
    plan.previous_period = earlier.period
    now = parenthesize(figure.read(plan.frame))
    before = parenthesize(figure.read(earlier))
    name = figure.column.name
    metric = figure.metric.name
    unit = figure.column.unit
    columns = {
        OutputColumn(f"{name}_before", "previous", metric, unit): before,
        OutputColumn(f"{name}_change", "change", metric, to_change_unit(unit)): now - before,
        OutputColumn(f"{name}_change_percent", "change_percent", metric, PERCENT): (
            exp.convert(100) * (now - before) / exp.Abs(this=before.copy())
        ),
    }
    return replace(figure, after=figure.after | columns)


def parse_other_period(compare_to: str, calendar: Calendar) -> Period | None:
    """Return the period that a comparison names, or None if it looks back from the query's own."""
    if not compare_to or LOOK_BACK.fullmatch(compare_to):
        return None
    other = calendar.parse_period(compare_to)
    if not other or not other.start or not other.end:
        raise Unanswerable(f"I cannot compare with “{compare_to}”. Name a period with a start and an end.")
    return other


def _build_other_frame(frame: Frame, compare_to: str, calendar: Calendar) -> Frame:
    period = frame.period
    look_back = LOOK_BACK.fullmatch(compare_to)
    if not period or not ((look_back and frame.grain) or (period.start and period.end)):
        raise Unanswerable("A comparison needs a period with a start and an end.")
    other = parse_other_period(compare_to, calendar)
    if other and not frame.grain:
        return replace(frame.rename("before"), period=_match_length(other, period, calendar))

    if other:
        unit, count = _measure_distance(other.start or date.min, period.start or date.min, frame.grain)
    elif look_back:
        unit = look_back["unit"]
        count = 1
    else:
        unit = period.unit
        count = period.count
    if frame.grain and GRAINS.index(unit) < GRAINS.index(frame.grain) and look_back:
        raise Unanswerable(f"A series by {frame.grain} cannot be compared with the previous {unit}.")
    windows = tuple(_clip(shift_back(window, unit, count, calendar), other) for window in frame.windows)
    before = shift_back(period, unit, count, calendar)
    if period.start and windows and period.start == frame.windows[0].start:
        before = replace(before, start=windows[0].start, end=max(window.end or date.min for window in windows))
    return replace(frame.rename("before"), period=before, windows=windows)


def _match_length(other: Period, period: Period, calendar: Calendar) -> Period:
    """Cut the other period to as many days as the asked one has, if either of the two is under way."""
    today = calendar.now.date()
    if not other.start or not other.end or not period.start or not period.end:
        return other
    if calendar.is_under_way(period) or calendar.is_under_way(other):
        end = min(other.end, other.start + (period.end - period.start))
        return replace(other, end=min(end, today) if other.start < today else end)
    return other


def _measure_distance(start: date, later_start: date, grain: str) -> tuple[str, int]:
    """Return how far apart two starts are, in months where the rows of a series are months or longer."""
    if start.day == later_start.day == 1 and grain not in ("day", "week"):
        distance = relativedelta(later_start, start)
        return "month", distance.years * _MONTHS_PER_YEAR + distance.months
    return "day", (later_start - start).days


def _clip(window: Period, period: Period | None) -> Period:
    if not period or not period.end or not window.start or not window.end:
        return window
    return replace(window, end=max(window.start, min(window.end, period.end)))
