"""Parse the `time` column of a query log, in whatever format its dates are written."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from dateutil import parser

from kg.importers.file_reader import Record

_NUMERIC_DATE = re.compile(r"(?P<first>\d{1,2})(?P<separator>[./-])(?P<second>\d{1,2})(?P=separator)\d{2,4}\b")
_LONG_NUMBER = re.compile(r"\d{5,}([.,]\d+)?")
_MONTHS = 12
_SECONDS_PER_DAY = 86_400
_SPREADSHEET_EPOCH = datetime(1899, 12, 30, tzinfo=UTC)
_SPREADSHEET_DAYS_LIMIT = 100_000
"""A smaller number counts days, as spreadsheets do. Any other is a Unix time."""
_UNIX_SECONDS_LIMIT = 1e11
"""A larger Unix time is in milliseconds."""


def parse_times(records: list[Record]) -> list[str]:
    """Return each record's time as ISO text in UTC, or "" if it has none. A time without a zone is taken as UTC."""
    day_first = _detect_day_first(records)
    times = []
    for record in records:
        text = record.cells.get("time", "")
        try:
            times.append(_parse_time(text, day_first).astimezone(UTC).isoformat() if text else "")
        except (ValueError, OverflowError, OSError) as error:
            raise ValueError(f"line {record.line}: “{text}” is not a time. Write it as 2024-01-31.") from error
    return times


def _detect_day_first(records: list[Record]) -> bool:
    """Return whether 01/02/2024 is in February, judging by the file's other dates.

    Raises `ValueError` if they show neither order, or both, and the order matters for some date.
    """
    dates = [(record, date) for record in records if (date := _NUMERIC_DATE.match(record.cells.get("time", "")))]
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


def _parse_time(text: str, day_first: bool) -> datetime:
    with suppress(ValueError):
        return _assume_utc(datetime.fromisoformat(text))
    if _LONG_NUMBER.fullmatch(text):
        return _parse_numeric_time(float(text.replace(",", ".")))
    return _assume_utc(parser.parse(text, dayfirst=day_first and bool(_NUMERIC_DATE.match(text))))


def _parse_numeric_time(number: float) -> datetime:
    if number < _SPREADSHEET_DAYS_LIMIT:
        return _SPREADSHEET_EPOCH + timedelta(seconds=round(number * _SECONDS_PER_DAY))
    seconds = number / 1000 if number > _UNIX_SECONDS_LIMIT else number
    return datetime.fromtimestamp(seconds, UTC)


def _assume_utc(moment: datetime) -> datetime:
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
