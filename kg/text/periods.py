"""Turns periods as people name them into dates, by the team's calendar."""

import re
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta

from dateutil.relativedelta import relativedelta

MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
MONTH_NUMBERS = {name: number for number, month in enumerate(MONTHS, 1) for name in (month, month[:3])} | {"sept": 9}
"""The number of each month, by its full name and by its abbreviation."""
WEEKDAYS = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"]

_MONTHS_PER_UNIT = {"month": 1, "quarter": 3, "year": 12}
_DAY = timedelta(days=1)
_YEAR_LENGTH = relativedelta(years=1)
NUMBER_WORDS = "one two three four five six seven eight nine ten eleven twelve".split()  # noqa: SIM905
_ALIASES = {
    "today": "this day",
    "yesterday": "last day",
    "wtd": "week to date",
    "mtd": "month to date",
    "qtd": "quarter to date",
    "ytd": "year to date",
    "past week": "last 7 days",
    "past month": "last 30 days",
    "past year": "last 12 months",
    "ttm": "last 12 months",
    "ltm": "last 12 months",
    "day before yesterday": "2 days ago",
    **{f"{unit} before last": f"2 {unit}s ago" for unit in ("week", "month", "quarter", "year")},
}
_ORDINALS = {"first": 1, "second": 2, "third": 3, "fourth": 4, "1st": 1, "2nd": 2, "3rd": 3, "4th": 4}

_UNIT = r"(?:(?P<year_type>fiscal|calendar) )?(?P<unit>day|week|month|quarter|year)"
_YEAR = r"(?P<year>(?:19|20)\d\d)"
_COUNT = rf"(?P<count>[1-9]\d{{0,3}}|{'|'.join(NUMBER_WORDS)})"

_TO_DATE = re.compile(rf"(?:this )?{_UNIT} (?P<end>to date|so far|to yesterday)")
_THIS_UNIT = re.compile(rf"(?:this|current) {_UNIT}s?")
_LAST_UNIT = re.compile(rf"(?:last|previous|prior) (?:full )?{_UNIT}s?")
_LAST_UNITS = re.compile(rf"(?:last|past|previous|prior|trailing) {_COUNT} (?:full )?{_UNIT}s?")
_UNITS_AGO = re.compile(rf"{_COUNT} {_UNIT}s? ago")
_LAST_WEEKDAY = re.compile(rf"last (?P<weekday>{'|'.join(WEEKDAYS)})")
_LENGTH = re.compile(rf"{_COUNT} {_UNIT}s?")
_ISO_DAY = re.compile(r"\d{4}-\d\d-\d\d")
_ISO_MONTH = re.compile(rf"{_YEAR}-(?P<month>\d\d)")
_CALENDAR_YEAR = re.compile(_YEAR)
_FISCAL_YEAR = re.compile(rf"(?:fy ?|fiscal (?:year )?){_YEAR}")
_QUARTER = re.compile(rf"q(?P<quarter>[1-4])(?: (?:of )?(?:fy ?)?{_YEAR})?")
_HALF = re.compile(rf"h(?P<half>[12])(?: (?:of )?(?:fy ?)?{_YEAR})?")
_MONTH_NAME = rf"(?P<month>{'|'.join(MONTH_NUMBERS)})"
_DAY_NUMBER = r"(?P<day>[0-3]?\d)(?:st|nd|rd|th)?"
_MONTH = re.compile(rf"{_MONTH_NAME}(?: (?:of )?{_YEAR})?")
_MONTH_AND_DAY = re.compile(rf"{_MONTH_NAME} {_DAY_NUMBER}(?: {_YEAR})?")
_DAY_AND_MONTH = re.compile(rf"{_DAY_NUMBER} (?:of )?{_MONTH_NAME}(?: {_YEAR})?")
_ORDINAL_PART = re.compile(rf"\b(?P<ordinal>{'|'.join(_ORDINALS)}) (?P<part>quarter|half)\b")
_YEAR_FIRST = re.compile(rf"\b{_YEAR} (?P<part>q[1-4]|h[12])$")
_IN_RELATIVE_YEAR = re.compile(r"(?P<part>.+?) (?:of )?(?P<year>(?:this|last) year)")
_LAST_NAMED = re.compile(r"last (?P<part>\w+)")
_OPEN_RANGE = re.compile(r"(?P<side>since|before|after) (?P<edge>.+)")
_FROM_TO = re.compile(r"(?:from )?(?P<first>.+) (?:to|through|thru|until|till|-|–) (?P<last>.+)")
_BETWEEN = re.compile(r"between (?P<first>.+) and (?P<last>.+)")
_ANCHORED = re.compile(r"\d{4}|this|current|last|past|previous|prior|trailing|day|date|far|ago|[wmqy]td|[tl]tm")
"""Found in a phrase that has a year of its own or is relative to today."""


def make_duration(unit: str, count: int) -> relativedelta:
    if unit in _MONTHS_PER_UNIT:
        return relativedelta(months=count * _MONTHS_PER_UNIT[unit])
    return relativedelta(weeks=count) if unit == "week" else relativedelta(days=count)


def has_own_year(phrase: str) -> bool:
    """Return whether a period's phrase names a year or is relative to today, unlike a bare "March" or "Q3"."""
    return bool(_ANCHORED.search(phrase))


def parse_length(text: str) -> tuple[str, int] | None:
    """Return the unit and the count in a length of time such as "7 days"."""
    match = _LENGTH.fullmatch(text.strip().lower())
    return (match["unit"], _parse_count(match["count"])) if match else None


@dataclass(frozen=True)
class Period:
    """A half-open range of days. A bound of None leaves that side open."""

    start: date | None
    end: date | None
    """The day after its last one."""
    unit: str = "day"
    count: int = 1
    """How many units earlier the previous period starts."""

    @property
    def is_empty(self) -> bool:
        return self.start is not None and self.start == self.end

    def count_units(self, unit: str) -> int:
        """Return how many whole units fit between its ends, or 0 if it lacks one."""
        if not self.start or not self.end:
            return 0
        if unit in _MONTHS_PER_UNIT:
            length = relativedelta(self.end, self.start)
            return (length.years * _MONTHS_PER_UNIT["year"] + length.months) // _MONTHS_PER_UNIT[unit]
        return (self.end - self.start).days // (len(WEEKDAYS) if unit == "week" else 1)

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

    def is_under_way(self, period: Period) -> bool:
        """Return whether today falls within the units that a period starts with, even if it ends yesterday."""
        today = self.now.date()
        if not period.start or not period.end or not period.start <= today <= period.end:
            return False
        return today < max(period.end, period.start + make_duration(period.unit, period.count))

    def parse_period(self, phrase: str) -> Period | None:
        """Return the period that the whole of `phrase` names, or None if it names none."""
        text = " ".join(word for word in phrase.lower().replace(",", " ").split() if word != "the")
        try:
            return self._parse_single(text) or self._parse_range(text)
        except (ValueError, OverflowError):  # The phrase names a day that does not exist.
            return None

    def _parse_single(self, text: str) -> Period | None:
        relative = self._parse_relative(_ALIASES.get(text, text))
        return relative or _parse_iso(text) or self._parse_named(text) or self._parse_named_in_relative_year(text)

    def _parse_named_in_relative_year(self, text: str) -> Period | None:
        """Parse "Q3 last year" or "last March"."""
        if (match := _IN_RELATIVE_YEAR.fullmatch(text)) and not has_own_year(match["part"]):
            year = self._parse_relative(match["year"])
            return self._as_of(year.end - _DAY)._parse_named(match["part"]) if year and year.end else None
        if match := _LAST_NAMED.fullmatch(text):
            latest = self._parse_named(match["part"])
            if latest and latest.start and self.is_unfinished(latest):
                return self._as_of(latest.start - _DAY)._parse_named(match["part"])
            return latest
        return None

    def borrow_year(self, phrase: str, other: Period | None) -> str:
        """Give a bare month or quarter the year of another period, unless that puts it in the future."""
        if has_own_year(phrase) or not other or not other.start or not other.end:
            return phrase
        for year in (other.start.year, other.start.year + 1):  # A fiscal year is named for the year that it ends in.
            period = self.parse_period(f"{phrase} {year}")
            if period and period.start and self.truncate(period.start, "year") == self.truncate(other.start, "year"):
                spans_years = self.truncate(other.end - _DAY, "year") != self.truncate(other.start, "year")
                is_latest = period == self.parse_period(phrase)
                return phrase if spans_years or is_latest or period.start > self.now.date() else f"{phrase} {year}"
        return phrase

    def _as_of(self, day: date) -> "Calendar":
        return replace(self, now=datetime.combine(day, self.now.timetz()))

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
        if match := _UNITS_AGO.fullmatch(text):
            start = self._find_unit_start(today, match) - make_duration(match["unit"], _parse_count(match["count"]))
            return _make_period(start, match["unit"])
        if match := _LAST_WEEKDAY.fullmatch(text):
            days_back = (today.weekday() - WEEKDAYS.index(match["weekday"]) - 1) % len(WEEKDAYS) + 1
            return _make_period(today - days_back * _DAY, "day")
        return None

    def _parse_named(self, text: str) -> Period | None:
        """Parse "FY2024", "Q1 2024", "H1", "March" or "5 March". Without a year, take the latest that has begun."""
        text = _ORDINAL_PART.sub(lambda match: f"{match['part'][0]}{_ORDINALS[match['ordinal']]}", text)
        text = _YEAR_FIRST.sub(r"\g<part> \g<year>", text)
        if match := _HALF.fullmatch(text):
            first = self._parse_named(f"q{2 * int(match['half']) - 1} {match['year'] or ''}".strip())
            start = first.start if first else None
            return Period(start, start + make_duration("quarter", 2), "quarter", 2) if start else None
        if match := _MONTH_AND_DAY.fullmatch(text) or _DAY_AND_MONTH.fullmatch(text):
            day = date(int(match["year"] or self.now.year), MONTH_NUMBERS[match["month"]], int(match["day"]))
            return _make_period(day if match["year"] else self._move_into_past(day), "day")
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
        if not has_own_year(first_text):  # In "March to May 2024", the start takes its year from the end.
            calendar = self._as_of(last.end - _DAY)
        first = calendar._parse_single(first_text)
        if not first or not first.start or first.start >= last.end:
            return None
        return _make_range(first.start, last.end)

    def _parse_range_end(self, first_text: str, last_text: str) -> Period | None:
        """Parse the end of a range. In "March 2023 to May", it is the first May from that March on."""
        first = self._parse_single(first_text)
        takes_year_from_start = has_own_year(first_text) and not has_own_year(last_text)
        if not takes_year_from_start or not first or not first.start or not first.end or first.unit == "year":
            return self._parse_single(last_text)
        last = self._as_of(first.start)._parse_named(last_text)
        if not last or not last.start or not last.end:
            return None
        return (
            last
            if last.end >= first.end
            else replace(last, start=last.start + _YEAR_LENGTH, end=last.end + _YEAR_LENGTH)
        )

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
    return int(text) if text.isdigit() else NUMBER_WORDS.index(text) + 1


def _make_period(start: date, unit: str) -> Period:
    return Period(start, start + make_duration(unit, 1), unit)


def _make_range(start: date, end: date) -> Period:
    """Make a period that is counted in months if it consists of whole months, and otherwise in days."""
    if start.day == end.day == 1:
        months = (end.year - start.year) * _MONTHS_PER_UNIT["year"] + end.month - start.month
        return Period(start, end, "month", months)
    return Period(start, end, "day", (end - start).days)
