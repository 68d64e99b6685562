"""Turns periods as people name them into dates, by the team's calendar."""

import re
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta

from dateutil.relativedelta import relativedelta

MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
MONTH_NUMBERS = {name: number for number, month in enumerate(MONTHS, 1) for name in (month, month[:3])}
"""The number of each month, by its full name and by its abbreviation."""
WEEKDAYS = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"]

_MONTHS_PER_UNIT = {"month": 1, "quarter": 3, "year": 12}
_DAY = timedelta(days=1)
_NUMBER_WORDS = "one two three four five six seven eight nine ten eleven twelve".split()  # noqa: SIM905
_ALIASES = {
    "today": "this day",
    "yesterday": "last day",
    "wtd": "week to date",
    "mtd": "month to date",
    "qtd": "quarter to date",
    "ytd": "year to date",
}

_UNIT = r"(?:(?P<year_type>fiscal|calendar) )?(?P<unit>day|week|month|quarter|year)"
_YEAR = r"(?P<year>(?:19|20)\d\d)"
_COUNT = rf"(?P<count>[1-9]\d{{0,3}}|{'|'.join(_NUMBER_WORDS)})"

_TO_DATE = re.compile(rf"(?:this )?{_UNIT} (?P<end>to date|so far|to yesterday)")
_THIS_UNIT = re.compile(rf"(?:this|current) {_UNIT}")
_LAST_UNIT = re.compile(rf"(?:last|previous) {_UNIT}")
_LAST_UNITS = re.compile(rf"(?:last|past|previous) {_COUNT} {_UNIT}s?")
_ISO_DAY = re.compile(r"\d{4}-\d\d-\d\d")
_ISO_MONTH = re.compile(rf"{_YEAR}-(?P<month>\d\d)")
_CALENDAR_YEAR = re.compile(_YEAR)
_FISCAL_YEAR = re.compile(rf"(?:fy ?|fiscal (?:year )?){_YEAR}")
_QUARTER = re.compile(rf"q(?P<quarter>[1-4])(?: (?:of )?(?:fy ?)?{_YEAR})?")
_MONTH = re.compile(rf"(?P<month>{'|'.join(MONTH_NUMBERS)})(?: {_YEAR})?")
_OPEN_RANGE = re.compile(r"(?P<side>since|before|after) (?P<edge>.+)")
_FROM_TO = re.compile(r"(?:from )?(?P<first>.+) (?:to|through) (?P<last>.+)")
_BETWEEN = re.compile(r"between (?P<first>.+) and (?P<last>.+)")
_ANCHORED = re.compile(r"\d{4}|this|current|last|past|previous|day|date|far|td$")
"""Found in a phrase that has a year of its own or is relative to today."""


def make_duration(unit: str, count: int) -> relativedelta:
    if unit in _MONTHS_PER_UNIT:
        return relativedelta(months=count * _MONTHS_PER_UNIT[unit])
    return relativedelta(weeks=count) if unit == "week" else relativedelta(days=count)


@dataclass(frozen=True)
class Period:
    """A half-open range of days. A bound of None leaves that side open."""

    start: date | None
    end: date | None
    """The day after its last one."""
    unit: str = "day"
    count: int = 1
    """How many units earlier the previous period starts."""

    def previous(self) -> "Period | None":
        """Return the period just before. For one such as "month to date", that is the same days of the unit before."""
        if not self.start or not self.end:
            return None
        shift = make_duration(self.unit, self.count)
        if self.start + shift == self.end:
            return replace(self, start=self.start - shift, end=self.start)
        last_day = self.end - _DAY
        return replace(self, start=self.start - shift, end=last_day - shift + _DAY)

    def __str__(self) -> str:
        if not self.end:
            return f"from {self.start} on"
        last_day = self.end - _DAY
        if not self.start:
            return f"up to {last_day}"
        return str(last_day) if last_day == self.start else f"{self.start} to {last_day}"


@dataclass(frozen=True)
class Calendar:
    """The current time in the team's zone, and when the team's weeks and years start."""

    now: datetime
    week_start: int = 0
    """Monday is 0."""
    year_start: int = 1
    """The first month of the fiscal year, which quarters and years follow. It is named for the year it ends in."""

    def truncate(self, day: date, unit: str) -> date:
        """Return the first day of the unit that contains `day`."""
        if unit in _MONTHS_PER_UNIT:
            months_into_unit = (day.month - self.year_start) % _MONTHS_PER_UNIT[unit]
            return day.replace(day=1) - relativedelta(months=months_into_unit)
        if unit == "week":
            return day - timedelta(days=(day.weekday() - self.week_start) % len(WEEKDAYS))
        return day

    def is_unfinished(self, period: Period) -> bool:
        return period.end is None or period.end > self.now.date()

    def parse_period(self, phrase: str) -> Period | None:
        """Return the period that the whole of `phrase` names, or None if it names none."""
        text = " ".join(word for word in phrase.lower().replace(",", " ").split() if word != "the")
        try:
            return self._parse_single(text) or self._parse_range(text)
        except (ValueError, OverflowError):  # The phrase names a day that does not exist.
            return None

    def _parse_single(self, text: str) -> Period | None:
        return self._parse_relative(_ALIASES.get(text, text)) or _parse_iso(text) or self._parse_named(text)

    def _parse_relative(self, text: str) -> Period | None:
        """Parse "year to date", "this week", "last month" or "past 7 days"."""
        today = self.now.date()
        if match := _TO_DATE.fullmatch(text):
            last_day = today - _DAY if match["end"] == "to yesterday" else today
            return Period(self._find_unit_start(last_day, match), last_day + _DAY, match["unit"])
        if match := _THIS_UNIT.fullmatch(text):
            return _make_period(self._find_unit_start(today, match), match["unit"])
        if match := _LAST_UNIT.fullmatch(text) or _LAST_UNITS.fullmatch(text):
            count = _parse_count(match.groupdict().get("count", "1"))
            end = self._find_unit_start(today, match)
            return Period(end - make_duration(match["unit"], count), end, match["unit"], count)
        return None

    def _parse_named(self, text: str) -> Period | None:
        """Parse "FY2024", "Q1 2024" or "March". Without a year, take the latest one that has begun."""
        if match := _FISCAL_YEAR.fullmatch(text):
            return _make_period(self._find_fiscal_year_start(int(match["year"])), "year")
        if match := _QUARTER.fullmatch(text):
            offset = make_duration("quarter", int(match["quarter"]) - 1)
            if match["year"]:
                return _make_period(self._find_fiscal_year_start(int(match["year"])) + offset, "quarter")
            return _make_period(self._move_into_past(self.truncate(self.now.date(), "year") + offset), "quarter")
        if match := _MONTH.fullmatch(text):
            month = MONTH_NUMBERS[match["month"]]
            if match["year"]:
                return _make_period(date(int(match["year"]), month, 1), "month")
            return _make_period(self._move_into_past(date(self.now.year, month, 1)), "month")
        return None

    def _parse_range(self, text: str) -> Period | None:
        if match := _OPEN_RANGE.fullmatch(text):
            return self._parse_open_range(match["side"], match["edge"])
        if match := _FROM_TO.fullmatch(text) or _BETWEEN.fullmatch(text):
            return self._parse_closed_range(match["first"], match["last"])
        return None

    def _parse_open_range(self, side: str, edge_text: str) -> Period | None:
        edge = self._parse_single(edge_text)
        if not edge:
            return None
        if side == "before":
            return Period(None, edge.start)
        return Period(edge.start if side == "since" else edge.end, None)

    def _parse_closed_range(self, first_text: str, last_text: str) -> Period | None:
        last = self._parse_range_end(first_text, last_text)
        if not last or not last.end:
            return None
        calendar = self
        if not _ANCHORED.search(first_text):  # In "March to May 2024", the start takes its year from the end.
            calendar = replace(self, now=datetime.combine(last.end - _DAY, self.now.timetz()))
        first = calendar._parse_single(first_text)
        if not first or not first.start or first.start >= last.end:
            return None
        return _make_range(first.start, last.end)

    def _parse_range_end(self, first_text: str, last_text: str) -> Period | None:
        """Parse the end of a range. In "March 2023 to May", it is the first May from that March on."""
        first = self._parse_single(first_text)
        takes_year_from_start = _ANCHORED.search(first_text) and not _ANCHORED.search(last_text)
        if not takes_year_from_start or not first or not first.start or not first.end or first.unit == "year":
            return self._parse_single(last_text)
        last = replace(self, now=datetime.combine(first.start, self.now.timetz()))._parse_named(last_text)
        if not last or not last.start or not last.end:
            return None
        return last if last.end >= first.end else _make_period(last.start + relativedelta(years=1), last.unit)

    def _find_unit_start(self, day: date, match: re.Match[str]) -> date:
        """Truncate a day to the unit in a match of `_UNIT`. A "calendar" quarter or year ignores the fiscal year."""
        calendar = replace(self, year_start=1) if match["year_type"] == "calendar" else self
        return calendar.truncate(day, match["unit"])

    def _find_fiscal_year_start(self, year: int) -> date:
        return date(year if self.year_start == 1 else year - 1, self.year_start, 1)

    def _move_into_past(self, start: date) -> date:
        """Move a date that is still to come back by a year."""
        return start if start <= self.now.date() else start - relativedelta(years=1)


def _parse_iso(text: str) -> Period | None:
    """Parse 2024-03-31, 2024-03 or 2024."""
    if _ISO_DAY.fullmatch(text):
        return _make_period(date.fromisoformat(text), "day")
    if match := _ISO_MONTH.fullmatch(text):
        return _make_period(date(int(match["year"]), int(match["month"]), 1), "month")
    if _CALENDAR_YEAR.fullmatch(text):
        return _make_period(date(int(text), 1, 1), "year")
    return None


def _parse_count(text: str) -> int:
    return int(text) if text.isdigit() else _NUMBER_WORDS.index(text) + 1


def _make_period(start: date, unit: str) -> Period:
    return Period(start, start + make_duration(unit, 1), unit)


def _make_range(start: date, end: date) -> Period:
    """Make a period that is counted in months if it consists of whole months, and otherwise in days."""
    if start.day == end.day == 1:
        months = (end.year - start.year) * _MONTHS_PER_UNIT["year"] + end.month - start.month
        return Period(start, end, "month", months)
    return Period(start, end, "day", (end - start).days)
