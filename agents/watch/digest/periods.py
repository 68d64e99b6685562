"""Chooses the days that a digest covers, and the like-for-like days that it compares them with."""

from dataclasses import replace
from datetime import date, timedelta
from typing import NamedTuple

from kg.semantic.frames import shift_back
from kg.semantic.query import MetricQuery
from kg.semantic.transforms.compare import cut_for_comparison
from kg.taught.dates.question_periods import set_day
from kg.text.periods import WEEKDAYS, Calendar, Period

_WEEKS_PER_YEAR = 52


class Periods(NamedTuple):
    """A period, the one before it, and the same a year earlier."""

    now: Period
    previous: Period
    last_year: Period


def name_default_period(calendar: Calendar, end: date) -> str:
    """Name the month of the last day before `end`."""
    last_day = end - timedelta(days=1)
    return "this month" if last_day >= calendar.now.date().replace(day=1) else f"{last_day:%B %Y}"


def match_periods(
    asked: Period, end: date, stored_grain: str, calendar: Calendar, *, against_last_year: bool = False
) -> Periods:
    """Keep a period's days before `end`, and find as many earlier ones. Weeks, and less, keep their weekdays."""
    calendar = set_day(calendar, end)
    now = cut_for_comparison(asked, MetricQuery(metrics=[]), stored_grain, calendar) or asked
    is_under_a_week = now.unit == "day" and now.count < len(WEEKDAYS)
    previous = shift_back(now, *(("week", 1) if is_under_a_week else (now.unit, now.count)), calendar)
    has_weekdays = is_under_a_week or now.unit == "week"
    last_year = shift_back(now, *(("week", _WEEKS_PER_YEAR) if has_weekdays else ("year", 1)), calendar)
    return Periods(now, last_year if against_last_year else previous, last_year)


def has_same_days(one: Period, other: Period | None) -> bool:
    return other is not None and replace(other, unit=one.unit, count=one.count) == one
