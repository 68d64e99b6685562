"""Works out, from a column's values, how it writes times and how fine they really are."""

from collections.abc import Collection, Iterator
from datetime import datetime, time
from itertools import product

MIN_VALUES_FOR_PATTERN = 4
"""Fewer dates may fall on the same day of the week or month by chance."""

_DATE_PATTERNS = (
    *(
        separator.join(parts)
        for separator in "-/."
        for parts in (
            ("%Y", "%m", "%d"),
            ("%d", "%m", "%Y"),
            ("%m", "%d", "%Y"),
            ("%d", "%m", "%y"),
            ("%m", "%d", "%y"),
            ("%y", "%m", "%d"),
        )
    ),
    "%d-%b-%Y",
    "%d-%b-%y",
    "%d %b %Y",
    "%b %d, %Y",
    "%B %d, %Y",
)
_TIME_PATTERNS = ("", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", "T%H:%M:%S", "T%H:%M:%S.%f")
_PATTERNS = (
    *("".join(parts) for parts in product(_DATE_PATTERNS, _TIME_PATTERNS)),
    *("%Y-%m", "%m-%Y", "%Y/%m", "%m/%Y", "%Y-%m-%dT%H:%M:%S%z", "%Y-%m-%d %H:%M:%S%z", "%Y-%m-%dT%H:%M:%S.%f%z"),
)
_SPELLINGS = {
    "%Y": "YYYY",
    "%y": "YY",
    "%m": "MM",
    "%d": "DD",
    "%b": "Mon",
    "%B": "Month",
    "%H": "hh",
    "%M": "mm",
    "%S": "ss",
    "%f": "fff",
    "%z": "+zone",
}


def read_text_times(texts: Collection[str]) -> tuple[str, list[datetime]]:
    """Return the format that all the texts have, such as DD/MM/YYYY, and their times. Both are empty if none fits.

    If several formats fit, all are named, and the times are unknown.
    """
    readings = dict(_iter_readings(texts)) if texts else {}
    if len(readings) != 1:
        return " or ".join(map(_spell, readings)), []
    [(pattern, times)] = readings.items()
    is_unpadded = any(len(text) < len(f"{moment:{pattern}}") for text, moment in zip(texts, times, strict=True))
    if is_unpadded and "%f" not in pattern and "%z" not in pattern:
        return f"{_spell(pattern)} without leading zeros", times
    return _spell(pattern), times


def read_iso_times(texts: Collection[str]) -> list[datetime]:
    """Return the times that the texts hold, or none unless all are in ISO form."""
    try:
        return [datetime.fromisoformat(text) for text in texts]
    except ValueError:
        return []


def find_grain(times: Collection[datetime]) -> str:
    """Return the longest unit that all of some distinct times are whole numbers of, or "moment" if under an hour."""
    if any(moment.minute or moment.second or moment.microsecond for moment in times):
        return "moment"
    if any(moment.time() != time() for moment in times):
        return "hour"
    if len(times) < MIN_VALUES_FOR_PATTERN:
        return "day"
    if all(moment.day == 1 for moment in times):
        months = {moment.month for moment in times}
        return "year" if months == {1} else "quarter" if months <= {1, 4, 7, 10} else "month"
    return "week" if len({moment.weekday() for moment in times}) == 1 else "day"


def _iter_readings(texts: Collection[str]) -> Iterator[tuple[str, list[datetime]]]:
    for pattern in _PATTERNS:
        try:
            yield pattern, [datetime.strptime(text, pattern) for text in texts]  # noqa: DTZ007
        except ValueError:
            continue


def _spell(pattern: str) -> str:
    for code, spelling in _SPELLINGS.items():
        pattern = pattern.replace(code, spelling)
    return pattern
