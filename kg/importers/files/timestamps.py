"""Parse the `time` and `date` columns of a query log, in whatever format they are written."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from dateutil import parser

from kg.importers.files.reader import Record

_NUMERIC_DATE = re.compile(
    r"(?<![\d.:/-])(?P<first>\d{1,2})(?P<separator>[./-])(?P<second>\d{1,2})(?P=separator)\d{2,4}\b"
)
_NUMBER = re.compile(r"\d+([.,]\d+)?")
_COMPACT_TIME = re.compile(r"(?P<date>(?:19|20)\d{6})(?P<clock>\d{6}|\d{4}$|\d\d$|$)(?:[.,]\d+|\d{3}|\d{6})?")
"""20240131, then perhaps the hour, minute and second, and a fraction of that second."""
_CLOCK = re.compile(r"(\d{1,2}(:\d\d){1,2}([.,]\d+)?( ?[ap]\.?m\.?)?|\d{1,2} ?[ap]m) ?[a-z]*([+-][\d:]+)?", re.I)
_COMPACT_CLOCK = re.compile(r"(?P<hour>\d\d?)(?P<minute>\d\d)(?P<second>\d\d)?")
_DAY_FRACTION = re.compile(r"0([.,]\d+)?")
_UTC_BEFORE_OFFSET = re.compile(r"(?:UTC|GMT)(?=[+-]\d)")
"""dateutil reads GMT+1 as POSIX does, an hour behind UTC. Logs mean an hour ahead."""
_HOURS_AHEAD_BY_ZONE = {"PST": -8, "PDT": -7, "MST": -7, "MDT": -6, "CST": -6, "CDT": -5, "EST": -5, "EDT": -4}
_HOURS_AHEAD_BY_ZONE |= {"WET": 0, "WEST": 1, "BST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "MSK": 3}
_HOURS_AHEAD_BY_ZONE |= {"SGT": 8, "HKT": 8, "JST": 9, "KST": 9, "AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13}
_MONTHS = 12
_SECONDS_PER_HOUR = 3600
_SPREADSHEET_EPOCH = datetime(1899, 12, 30, tzinfo=UTC)
_UNIX_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_UNIX_UNITS_PER_SECOND = (1, 10**3, 10**6, 10**9)
_EARLIEST = datetime(1990, 1, 1, tzinfo=UTC)
_LATEST = datetime(2100, 1, 1, tzinfo=UTC)
"""A number is read in the one unit that puts it between these."""
_EARLY_DEFAULT = datetime(1, 1, 1, tzinfo=UTC)
_OTHER_DEFAULT = datetime(1, 3, 1, tzinfo=UTC)
"""dateutil takes what a text leaves out from a default. A part that follows the default is missing."""


def parse_times(records: list[Record]) -> list[str]:
    """Return each record's time as ISO text in UTC, or "" if it has none. A time without a zone is taken as UTC."""
    day_first = _detect_day_first(records)
    times = []
    for record in records:
        try:
            moment = _parse_record_time(record, day_first)
            times.append(moment.astimezone(UTC).isoformat() if moment else "")
        except (ValueError, OverflowError) as error:
            text = _join_time_cells(record)
            if _CLOCK.fullmatch(text):
                raise ValueError(
                    f"line {record.line}: “{text}” has no date. Add a `date` column, or write 2024-01-31 14:30."
                ) from error
            raise ValueError(
                f"line {record.line}: “{text[:60]}” is not a time. Write it as 2024-01-31 or 2024-01-31 14:30+01:00."
            ) from error
    return times


def _join_time_cells(record: Record) -> str:
    return f"{record.cells.get('date', '')} {record.cells.get('time', '')}".strip()


def _detect_day_first(records: list[Record]) -> bool:
    """Return whether 01/02/2024 is in February, judging by the file's other dates.

    Raises `ValueError` if they show neither order, or both, and the order matters for some date.
    """
    dates = [(record, date) for record in records if (date := _NUMERIC_DATE.search(_join_time_cells(record)))]
    day_first = any(int(date["first"]) > _MONTHS or date["separator"] == "." for _, date in dates)
    month_first = any(int(date["second"]) > _MONTHS for _, date in dates)
    if day_first == month_first:
        for record, date in dates:
            if int(date["first"]) != int(date["second"]):
                raise ValueError(
                    f"line {record.line}: in “{date[0]}” the day and month cannot be told apart. "
                    "Write dates as 2024-01-31."
                )
    return day_first


def _parse_record_time(record: Record, day_first: bool) -> datetime | None:
    """Parse `time`. If that is empty or only a time of day, the day comes from `date`."""
    date_text = record.cells.get("date", "")
    time_text = record.cells.get("time", "")
    if date_text and (clock := _spell_clock(time_text)):
        return _parse_time(f"{_parse_time(date_text, day_first).date()} {clock}", day_first)
    text = time_text or date_text
    return _parse_time(text, day_first) if text else None


def _spell_clock(text: str) -> str | None:
    """Return a time of day as dateutil reads it, or None if the text is something else."""
    if _CLOCK.fullmatch(text):
        return text
    if clock := _COMPACT_CLOCK.fullmatch(text):
        return f"{clock['hour']}:{clock['minute']}:{clock['second'] or '00'}"
    if _DAY_FRACTION.fullmatch(text):  # As spreadsheets store it.
        return str(_convert_days(float(text.replace(",", "."))))
    return None


def _parse_time(text: str, day_first: bool) -> datetime:
    if _NUMBER.fullmatch(text):
        return _parse_compact_time(text) or _parse_counted_time(float(text.replace(",", ".")))
    with suppress(ValueError):
        return _assume_utc(datetime.fromisoformat(text))
    text = _UTC_BEFORE_OFFSET.sub("", text)
    day_first = day_first and bool(_NUMERIC_DATE.search(text))
    moment = parser.parse(text, default=_EARLY_DEFAULT, dayfirst=day_first, tzinfos=_find_offset)
    if moment.year == _EARLY_DEFAULT.year:
        raise ValueError("it has no year")
    if moment.month == _EARLY_DEFAULT.month:
        other = parser.parse(text, default=_OTHER_DEFAULT, dayfirst=day_first, tzinfos=_find_offset)
        if other.month != moment.month:
            raise ValueError("it has no month")
    return _assume_utc(moment)


def _find_offset(zone: str | None, offset: int | None) -> int:
    """Return the seconds by which a time is ahead of UTC. dateutil would ignore a zone that it does not know."""
    if offset is not None or not zone:
        return offset or 0
    if zone not in _HOURS_AHEAD_BY_ZONE:
        raise ValueError("its zone is unknown or ambiguous")
    return _HOURS_AHEAD_BY_ZONE[zone] * _SECONDS_PER_HOUR


def _parse_compact_time(text: str) -> datetime | None:
    """Parse digits such as 20240131143000, or return None if they are more likely a Unix time."""
    compact = _COMPACT_TIME.fullmatch(text)
    if not compact:
        return None
    with suppress(ValueError):
        if _parse_counted_time(float(text)) <= datetime.now(UTC):
            return None
    with suppress(ValueError):
        return _assume_utc(datetime.fromisoformat(f"{compact['date']}T{compact['clock'] or '00'}"))
    return None


def _parse_counted_time(number: float) -> datetime:
    """Parse a spreadsheet's count of days, or a Unix time in any unit from seconds to nanoseconds."""
    if (_EARLIEST - _SPREADSHEET_EPOCH).days <= number < (_LATEST - _SPREADSHEET_EPOCH).days:
        return _SPREADSHEET_EPOCH + _convert_days(number)
    for units in _UNIX_UNITS_PER_SECOND:
        if _EARLIEST.timestamp() <= number / units < _LATEST.timestamp():
            return _UNIX_EPOCH + timedelta(seconds=number / units)
    raise ValueError("no unit makes it a likely time")


def _convert_days(days: float) -> timedelta:
    return timedelta(seconds=round(timedelta(days=days).total_seconds()))


def _assume_utc(moment: datetime) -> datetime:
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
