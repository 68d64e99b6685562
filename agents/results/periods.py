"""Names periods as people write them, and tells which rows of a series are only partly counted."""

import re
from collections.abc import Sequence
from datetime import date, timedelta

from data.results import Cell
from kg.metric_questions.date_coverage import DateRange
from kg.text.periods import Period, make_duration

_DAY = timedelta(days=1)
_MONTHS_PER_YEAR = 12
_MONTHS_PER_QUARTER = 3
_FIRST_DAY = re.compile(r"(\d{4})(?:-(\d\d)(?:-(\d\d)(?:[ T]00:00:00(?:\.0+)?(?:[+-][\d:]+)?)?)?)?")


def parse_first_day(cell: Cell) -> date | None:
    """Read a year, an ISO month or an ISO date as the day on which it starts."""
    match = _FIRST_DAY.fullmatch(str(cell))
    try:
        return date(*(int(part or 1) for part in match.groups())) if match else None
    except ValueError:
        return None


def format_day(day: date) -> str:
    return f"{day.day} {day:%b %Y}"


def format_bucket(first_day: date, grain: str, year_start: int = 1) -> str:
    """Name one period of a series, as in "Q3 2026". A fiscal year is named for the year that it ends in."""
    if grain in ("day", "week"):
        return format_day(first_day)
    months_into_year = (first_day.month - year_start) % _MONTHS_PER_YEAR
    year = str(first_day.year) if year_start == 1 else f"FY{first_day.year + (first_day.month >= year_start)}"
    if grain == "year" and not months_into_year:
        return year
    if grain == "quarter" and not months_into_year % _MONTHS_PER_QUARTER:
        return f"Q{months_into_year // _MONTHS_PER_QUARTER + 1} {year}"
    return f"{first_day:%b %Y}"


def format_dates(period: Period) -> str:
    """Name a period's days in few words, such as "2025", "Jul to Sep 2026" or "1 to 28 Dec 2026"."""
    first = period.start
    if not period.end:
        return f"since {format_day(first)}" if first else "all time"
    last = period.end - _DAY
    if not first:
        return f"up to {format_day(last)}"
    if period.is_empty:
        return "no days"
    if first == last:
        return format_day(first)
    is_in_one_year = first.year == last.year
    is_in_one_month = is_in_one_year and first.month == last.month
    if first.day == period.end.day == 1:
        if first.month == period.end.month == 1:
            return str(last.year) if is_in_one_year else f"{first.year} to {last.year}"
        if is_in_one_month:
            return f"{last:%b %Y}"
        return f"{first:%b} to {last:%b %Y}" if is_in_one_year else f"{first:%b %Y} to {last:%b %Y}"
    if is_in_one_month:
        return f"{first.day} to {format_day(last)}"
    start = f"{first.day} {first:%b}" if is_in_one_year else format_day(first)
    return f"{start} to {format_day(last)}"


def is_under_way(first_day: date, grain: str, today: date) -> bool:
    """Return whether today falls in a period of a series."""
    return first_day <= today < first_day + make_duration(grain, 1)


def is_partly_counted(
    first_day: date, grain: str, asked: Period | None, date_ranges: Sequence[DateRange], today: date
) -> bool:
    """Return whether today, the days asked for or the ends of the data cut a period of a series short."""
    end = first_day + make_duration(grain, 1)
    is_cut = asked is not None and (first_day < (asked.start or date.min) or end > (asked.end or date.max))
    lacks_rows = any(dates.starts_after(first_day) or dates.ends_before(end - _DAY) for dates in date_ranges)
    return is_cut or lacks_rows or is_under_way(first_day, grain, today)
