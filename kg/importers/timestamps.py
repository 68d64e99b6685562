"""The `time` column of a query log, however its dates are spelled."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from dateutil import parser

from kg.importers.file_reader import Record

_DAY_AND_MONTH = re.compile(r"(\d{1,2})([./-])(\d{1,2})\2\d{2,4}\b")
_SPREADSHEET_EPOCH = datetime(1899, 12, 30, tzinfo=UTC)


def to_iso(records: list[Record]) -> list[str]:
    """Each record's time in UTC, or "" where it has none. A time without a zone is taken as UTC."""
    day_first = _day_first(records)
    times = []
    for record in records:
        text = record.cells.get("time", "")
        try:
            times.append(text and _parse(text, day_first).astimezone(UTC).isoformat())
        except (ValueError, OverflowError, OSError) as error:
            raise ValueError(f"line {record.line}: “{text}” is not a time. Write it as 2024-01-31.") from error
    return times


def _day_first(records: list[Record]) -> bool:
    """Whether 01/02/2024 is in February, as shown by the file's other dates."""
    dates = [(record, found) for record in records if (found := _DAY_AND_MONTH.match(record.cells.get("time", "")))]
    day_first = any(int(date[1]) > 12 or date[2] == "." for _, date in dates)
    month_first = any(int(date[3]) > 12 for _, date in dates)
    for record, date in dates if day_first == month_first else []:
        if int(date[1]) != int(date[3]):
            raise ValueError(
                f"line {record.line}: in “{date[0]}” the day and month cannot be told apart. Write dates as 2024-01-31."
            )
    return day_first


def _parse(text: str, day_first: bool) -> datetime:
    moment = None
    with suppress(ValueError):
        moment = datetime.fromisoformat(text)
    if moment is None and re.fullmatch(r"\d{5,}([.,]\d+)?", text):
        number = float(text.replace(",", "."))
        if number < 100_000:
            return _SPREADSHEET_EPOCH + timedelta(seconds=round(number * 86_400))
        return datetime.fromtimestamp(number / 1000 if number > 1e11 else number, UTC)
    moment = moment or parser.parse(text, dayfirst=day_first and bool(_DAY_AND_MONTH.match(text)))
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
