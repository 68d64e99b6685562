"""Comparisons with another period. Over a series, each row is compared with an earlier one, which gives growth."""

import re
from dataclasses import replace
from datetime import date

from sqlglot import exp

from kg.semantic.columns import OutputColumn
from kg.semantic.data_span import EARLIEST_DAY, LATEST_DAY
from kg.semantic.date_parts import has_selected_day
from kg.semantic.frames import Frame, shift_back, shift_dates
from kg.semantic.measures import parenthesize
from kg.semantic.plan import Figure, Plan
from kg.semantic.query import MetricQuery, Unanswerable
from kg.semantic.spec import GRAINS
from kg.semantic.units import PERCENT, to_change_unit
from kg.text.periods import Calendar, Period, make_duration

LOOK_BACK = re.compile(rf"previous (?P<unit>{'|'.join(GRAINS)})")
"""A `compare_to` that is relative to the query's own period, and not to today."""
_MONTHS_PER_YEAR = 12
_WEEKS_PER_YEAR = 52


def add_comparison(figure: Figure, plan: Plan) -> Figure:
    if not plan.query.compare:
        return figure
    build_frame = _build_other_series if plan.frame.grain else _build_other_total
    plan.other_frame = build_frame(plan.frame.rename("before"), plan)
    now = parenthesize(figure.read(plan.frame))
    before = parenthesize(figure.read(plan.other_frame))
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
    if not other or not other.start or not other.end or other.start < EARLIEST_DAY or other.end > LATEST_DAY:
        raise Unanswerable(f"I cannot compare with “{compare_to}”. Name a period with a start and an end.")
    return other


def cut_for_comparison(period: Period, query: MetricQuery, stored_grain: str, calendar: Calendar) -> Period | None:
    """Keep the finished days of a period under way, and no more of them than the other period has finished.

    Returns None if neither period has anything to cut.
    """
    cut = _keep_finished_days(period, stored_grain, calendar)
    other = parse_other_period(query.compare_to, calendar)
    if other and (finished := _keep_finished_days(other, stored_grain, calendar)) != other:
        return _match_length(cut, finished, by_date=_is_counted_in_months(query.grain, stored_grain))
    return cut if cut != period else None


def _keep_finished_days(period: Period, stored_grain: str, calendar: Calendar) -> Period:
    """Cut a period under way at the start of today. One that starts today keeps that day."""
    current = calendar.truncate(calendar.now.date(), stored_grain)
    if not period.start or not period.start <= current < (period.end or date.max):
        return period
    end = current if period.start < current else current + make_duration(stored_grain, 1)
    if period.end:
        return replace(period, end=min(end, period.end))
    return Period(period.start, end, "day", (end - period.start).days)


def _is_counted_in_months(*grains: str) -> bool:
    return any(grain in ("month", "quarter", "year") for grain in grains)


def _match_length(period: Period, model: Period, *, by_date: bool) -> Period:
    """Cut a period to as many days as another has, or `by_date` to as many months and days."""
    if not period.start or not period.end or not model.start or not model.end:
        return period
    matching = shift_dates(model, *_measure_distance(period.start, model.start, in_months=by_date))
    return replace(period, end=min(period.end, matching.end or period.end))


def _measure_distance(start: date, later_start: date, *, in_months: bool) -> tuple[str, int]:
    """Return how far apart two starts are. That is in months only if both start a month."""
    if in_months and start.day == later_start.day == 1:
        return "month", (later_start.year - start.year) * _MONTHS_PER_YEAR + later_start.month - start.month
    return "day", (later_start - start).days


def _choose_look_back(period: Period, compare_to: str) -> tuple[str, int]:
    """Return how far back the other period is. Weeks look back 52 weeks for a year, so that the weekdays match."""
    look_back = LOOK_BACK.fullmatch(compare_to)
    if not look_back:
        return period.unit, period.count
    return ("week", _WEEKS_PER_YEAR) if (period.unit, look_back["unit"]) == ("week", "year") else (look_back["unit"], 1)


def _build_other_total(frame: Frame, plan: Plan) -> Frame:
    period = frame.period
    calendar = plan.statement.calendar
    if not period or not period.start or not period.end:
        raise Unanswerable("A comparison needs a period with a start and an end.")
    other = parse_other_period(plan.query.compare_to, calendar)
    if not other:
        other = shift_back(period, *_choose_look_back(period, plan.query.compare_to), calendar)
    elif plan.is_cut_for_comparison or calendar.is_under_way(period):
        other = _match_length(other, period, by_date=_is_counted_in_months(plan.stored_grain))
    if other.is_empty:
        raise Unanswerable(f"The other period has no day that matches {period}. Name the day to compare with.")
    if plan.is_cut_for_comparison and other.count_units(plan.stored_grain) < period.count_units(plan.stored_grain):
        plan.notes.append(f"The other period has fewer {plan.stored_grain}s, so all of it counts.")
    return replace(frame, period=other)


def _build_other_series(frame: Frame, plan: Plan) -> Frame:
    calendar = plan.statement.calendar
    compare_to = plan.query.compare_to
    asked = calendar.parse_period(plan.query.period)
    other = parse_other_period(compare_to, calendar)
    if other and other.start:
        if not asked or not asked.start:
            raise Unanswerable("A comparison needs a period with a start and an end.")
        in_months = _is_counted_in_months(frame.grain, plan.stored_grain)
        unit, count = _measure_distance(other.start, asked.start, in_months=in_months)
    else:
        # A series with an open end has no period before it, so each row looks back to the one before.
        is_closed = asked and asked.start and asked.end
        unit, count = _choose_look_back(asked if asked and is_closed else Period(None, None, frame.grain), compare_to)
        if compare_to and GRAINS.index(compare_to.split()[-1]) < GRAINS.index(frame.grain):
            raise Unanswerable(f"A series by {frame.grain} cannot be compared with the {compare_to}.")
    if (frame.grain, unit) == ("week", "year"):
        unit = "week"
        count *= _WEEKS_PER_YEAR

    def find_match(window: Period) -> Period:
        """Return the days that a row is compared with, which are none if it has no counterpart."""
        match = shift_back(window, unit, count, calendar)
        if other and other.end and match.start and match.end:
            match = replace(match, end=max(match.start, min(match.end, other.end)))
        return match if has_selected_day(match, frame.conditions) else replace(match, end=match.start)

    period = frame.period and shift_dates(frame.period, unit, count)
    return replace(frame, period=period, windows=tuple(map(find_match, frame.windows)))
