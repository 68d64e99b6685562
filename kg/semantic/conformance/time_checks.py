"""The checks of dates, times and zones. Each is named after the `Dialect` method or the SQL that it tests."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from itertools import pairwise
from zoneinfo import ZoneInfo

from sqlglot import exp

from data.dialects import Dialect
from kg.semantic.conformance.cases import Case, Check, make_flag, make_time
from kg.text.periods import MONTHS, WEEKDAYS, Calendar

_DAY = timedelta(days=1)
_SECOND = timedelta(seconds=1)
_CLOCK_TOLERANCE = timedelta(minutes=5)
_LEAP_DAY = date(2024, 2, 29)
_LEAP_DAY_END = datetime.combine(_LEAP_DAY, time(23, 59, 59))
_WEEK_ACROSS_NEW_YEAR = [date(2024, 12, 29) + index * _DAY for index in range(7)]
_ISO_TEXTS: dict[str, dict[str, date]] = {
    "date": {"2024-02-29": _LEAP_DAY},
    "timestamp": dict.fromkeys(("2024-02-29 23:59:59", "2024-02-29T23:59:59"), _LEAP_DAY_END),
    "timestamptz": dict.fromkeys(
        ("2024-02-29T23:59:59Z", "2024-03-01 05:29:59+05:30"), _LEAP_DAY_END.replace(tzinfo=UTC)
    ),
}


@dataclass(frozen=True)
class TimeChecks:
    dialect: Dialect
    calendar: Calendar

    def make_time_literal(self, type_name: str) -> Check:
        if type_name == "timestamptz":
            moment = _LEAP_DAY_END.replace(tzinfo=self.calendar.now.tzinfo)
            same = moment.astimezone(UTC)
            cases = [
                self._compare(str(moment), self._make(moment), same),
                self._compare(str(moment), self._make(moment), same + _SECOND, is_equal=False),
            ]
            return Check("reading a time with a zone", cases)
        value = _LEAP_DAY if type_name == "date" else _LEAP_DAY_END
        return Check(f"reading a {type_name}", [Case(str(value), self._make(value), value)])

    def parse_iso_time(self, type_name: str) -> Check:
        cases = [
            self._compare(f"the text {text}", self.dialect.parse_iso_time(exp.convert(text), type_name), value)
            for text, value in _ISO_TEXTS[type_name].items()
        ]
        return Check(f"reading a {'time with a zone' if type_name == 'timestamptz' else type_name} from text", cases)

    def parse_compact_date(self) -> Check:
        cases = [
            Case(repr(value), self.dialect.parse_compact_date(exp.convert(value)), _LEAP_DAY)
            for value in (20240229, "20240229")
        ]
        return Check("reading a date that is written as eight digits", cases)

    def truncate_date(self, grain: str, week_start: int, year_start: int) -> Check:
        def truncate(value: date) -> date:
            return _find_start(date(value.year, value.month, value.day), grain, week_start, year_start)

        start = datetime.combine(truncate(_LEAP_DAY), time())
        days = _WEEK_ACROSS_NEW_YEAR if grain == "week" else [_LEAP_DAY, date(2024, 8, 31), date(2024, 12, 31)]
        cases = [
            Case(
                str(value),
                self.dialect.truncate_date(self._make(value), grain, week_start=week_start, year_start=year_start),
                truncate(value),
            )
            for value in (*days, start, start - _SECOND)
        ]
        title = f"finding the start of a {grain}"
        if grain == "week":
            title += f" that begins on {WEEKDAYS[week_start].title()}"
        elif grain in ("quarter", "year") and year_start > 1:
            title = f"finding the start of a fiscal {grain} (from {MONTHS[year_start - 1].title()})"
        return Check(title, cases)

    def truncate_time(self, unit: str) -> Check:
        starts = {"hour": _LEAP_DAY_END.replace(minute=0, second=0), "minute": _LEAP_DAY_END.replace(second=0)}
        starts["week"] = datetime.combine(_find_start(_LEAP_DAY, "week", 0, 1), time())
        start = starts.get(unit, _LEAP_DAY_END)
        truncated = self.dialect.truncate_time(self._make(_LEAP_DAY_END), unit)
        return Check(f"finding the start of the {unit}", [self._compare(f"that of {_LEAP_DAY_END}", truncated, start)])

    def extract_date_part(self, part: str) -> Check:
        numbers: dict[date, int]
        if part == "hour":
            numbers = {_LEAP_DAY_END.replace(hour=hour): hour for hour in (0, 12, 23)}
        elif part == "month":
            numbers = {day: day.month for day in (date(2024, 12, 31), date(2025, 1, 1), _LEAP_DAY_END)}
        else:
            numbers = {day: day.isoweekday() for day in (*_WEEK_ACROSS_NEW_YEAR, _LEAP_DAY_END)}
        cases = [
            Case(str(value), self.dialect.extract_date_part(self._make(value), part), number)
            for value, number in numbers.items()
        ]
        return Check(f"numbering the {part}", cases)

    def format_date(self, pattern: str) -> Check:
        cases = [
            Case(str(value), self.dialect.format_date(self._make(value), pattern), value.strftime(pattern))
            for value in (date(2024, 12, 31), date(2021, 1, 1), _LEAP_DAY_END)  # Two lie in a week of another year.
        ]
        return Check(f"writing a date as {_LEAP_DAY.strftime(pattern)}", cases)

    def convert_timezone(self, source: str, target: str) -> Check:
        def convert(moment: datetime) -> exp.Expr:
            stored = moment.astimezone(ZoneInfo(source)).replace(tzinfo=None)
            return self.dialect.convert_timezone(self._make(stored), source, target)

        return Check(
            f"converting times from {source} to {target}",
            self._list_midnight_cases(convert, source, target),
        )

    def localize_instant(self, zone: str) -> Check:
        cases = self._list_midnight_cases(
            lambda moment: self.dialect.localize_instant(self._make(moment), zone), "UTC", zone
        )
        return Check(f"finding the date in {zone} of a time with a zone", cases)

    def localize_epoch(self, zone: str) -> Check:
        def localize(moment: datetime) -> exp.Expr:
            return self.dialect.localize_epoch(exp.convert(int(moment.timestamp())), zone)

        cases = self._list_midnight_cases(localize, "UTC", zone)
        seconds = f"{int(_LEAP_DAY_END.replace(tzinfo=ZoneInfo(zone)).timestamp())}.75"
        with_fraction = self.dialect.localize_epoch(exp.cast(exp.Literal.number(seconds), "double"), zone)
        cases.append(Case(f"{seconds} seconds", self._to_day(with_fraction), _LEAP_DAY))
        return Check(f"finding the date in {zone} of a count of seconds since 1970", cases)

    def current_date(self) -> Check:
        now = datetime.now(self.calendar.now.tzinfo)  # The calendar may be that of an earlier moment.
        around_midnight = ((now - _CLOCK_TOLERANCE).date(), (now + _CLOCK_TOLERANCE).date())
        case = Case("CURRENT_DATE", exp.CurrentDate(), now.date(), around_midnight)
        return Check(f"today's date in {now.tzinfo}", [case], depends_on_clock=True)

    def _make(self, value: date) -> exp.Expr:
        return make_time(value, self.dialect)

    def _to_day(self, value: exp.Expr) -> exp.Expr:
        return self.dialect.truncate_date(value, "day", week_start=0, year_start=1)

    def _compare(self, subject: str, value: exp.Expr, other: date, *, is_equal: bool = True) -> Case:
        flag = make_flag(exp.EQ(this=value, expression=self._make(other)))
        return Case(f"whether {subject} equals {other}", flag, "yes" if is_equal else "no")

    def _list_midnight_cases(self, localize: Callable[[datetime], exp.Expr], source: str, target: str) -> list[Case]:
        """Return cases for the seconds on both sides of some midnights in `target`, which prove its offset then."""
        cases = []
        for day in _list_telling_days(self.calendar.now.year - 1, ZoneInfo(source), ZoneInfo(target)):
            midnight = datetime.combine(day, time(), ZoneInfo(target)).astimezone(UTC)
            for moment in (midnight - _SECOND, midnight):
                stored = moment.astimezone(ZoneInfo(source))
                if stored.replace(fold=0).utcoffset() == stored.replace(fold=1).utcoffset():  # Else it occurs twice.
                    expected = moment.astimezone(ZoneInfo(target)).date()
                    subject = f"{stored:%Y-%m-%d %H:%M:%S} in {source}"
                    cases.append(Case(subject, self._to_day(localize(moment)), expected))
        return cases


def _find_start(day: date, grain: str, week_start: int, year_start: int) -> date:
    """Walk back to the first day of a unit, so that the expected value shares no arithmetic with the SQL."""
    first_months = range(year_start, year_start + 12, {"quarter": 3, "year": 12}.get(grain, 1))
    while grain == "week" and day.weekday() != week_start:
        day -= _DAY
    while grain not in ("day", "week") and not (day.day == 1 and {day.month, day.month + 12} & set(first_months)):
        day -= _DAY
    return day


def _list_telling_days(year: int, source: ZoneInfo, target: ZoneInfo) -> list[date]:
    """Return a day in January, one in July, and the days around each change of either zone's clocks."""
    midnights = (datetime(year, 1, 1, tzinfo=target) + index * _DAY for index in range(365))
    offsets = {moment.date(): (moment.utcoffset(), moment.astimezone(source).utcoffset()) for moment in midnights}
    changes = (pair for pair in pairwise(offsets) if offsets[pair[0]] != offsets[pair[1]])
    return sorted({date(year, 1, 15), date(year, 7, 15), *(day for pair in changes for day in pair)})
