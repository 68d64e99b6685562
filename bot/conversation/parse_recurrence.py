"""Reads and writes recurrences as people say them: "every Monday at 9", "on the 1st of each month"."""

import re
from datetime import time

from bot.store.schedules import Recurrence
from kg.text.periods import WEEKDAYS

DEFAULT_TIME = time(9)
LAST_DAY_IN_EVERY_MONTH = 28
_CLOCK = re.compile(
    r"\bat (?:(?P<noon>noon)|(?P<hour>\d{1,2})(?:[:.](?P<minute>[0-5]\d))? ?(?:(?P<half>[ap])\.?m\.?)?)(?!\w)"
)
_MONTHLY = re.compile(
    r"(?:month|monthly) (?P<after>\d+|first|last)|(?:(?P<before>\d+|first|last) (?:day )?)?month(?:ly)?"
)
_ORDINAL_SUFFIX_OR_COMMA = re.compile(r"(?<=\d)(?:st|nd|rd|th)\b|,")
_AMBIGUOUS_HOURS = {"1", "2", "3", "4", "5", "6"}
_FILLER_WORDS = {"every", "each", "on", "the", "of", "and", "morning", "o'clock"}
_NAMED_MONTHDAYS = {"first": 1, "last": -1}
_EVERY_DAY = [0, 1, 2, 3, 4, 5, 6]
_WORKDAYS = [0, 1, 2, 3, 4]
_MONDAY = [0]
_NAMED_DAY_SETS = {
    "day": _EVERY_DAY,
    "daily": _EVERY_DAY,
    "weekday": _WORKDAYS,
    "workday": _WORKDAYS,
    "week": _MONDAY,
    "weekly": _MONDAY,
}
_MIN_DAY_ABBREVIATION = 3


def parse_recurrence(text: str, zone: str) -> Recurrence | None:
    """Read a recurrence. Return None if a word is left over, since "every other Monday" is not "every Monday"."""
    time_of_day: time | None = DEFAULT_TIME
    if clock := _CLOCK.search(text):
        time_of_day = _parse_time(clock)
        text = text.replace(clock[0], " ", 1)
    if time_of_day is None:
        return None
    words = [word for word in _ORDINAL_SUFFIX_OR_COMMA.sub(" ", text).split() if word not in _FILLER_WORDS]

    weekdays: list[int] = []
    monthday = 0
    if monthly := _MONTHLY.fullmatch(" ".join(words)):
        monthday = _parse_monthday(monthly["before"] or monthly["after"] or "first") or 0
    elif words:
        weekdays = _parse_weekdays(words)
    elif "morning" in text.split():
        weekdays = list(_EVERY_DAY)
    if not weekdays and not monthday:
        return None
    return Recurrence(weekdays, monthday, time_of_day.hour, time_of_day.minute, zone)


def find_ambiguous_hour(text: str) -> str | None:
    """Return a time such as "at 5", which may mean the early morning or the afternoon, if the text has one."""
    clock = _CLOCK.search(text)
    if clock and clock["hour"] in _AMBIGUOUS_HOURS and not clock["half"] and "morning" not in text:
        return clock[0].strip()
    return None


def describe_recurrence(recurrence: Recurrence) -> str:
    return f"{_describe_days(recurrence)} at {recurrence.hour:02}:{recurrence.minute:02} ({recurrence.zone})"


def _describe_days(recurrence: Recurrence) -> str:
    if recurrence.monthday < 0:
        return "on the last day of each month"
    if recurrence.monthday:
        return f"on day {recurrence.monthday} of each month"
    if recurrence.weekdays == _EVERY_DAY:
        return "every day"
    if recurrence.weekdays == _WORKDAYS:
        return "every weekday"
    return "every " + " and ".join(WEEKDAYS[day].title() for day in recurrence.weekdays)


def _parse_time(clock: re.Match[str]) -> time | None:
    """Return the time that `_CLOCK` matched, or None if its hour is out of range."""
    hour = 12 if clock["noon"] else int(clock["hour"])
    if clock["half"]:
        if hour > 12:
            return None
        hour %= 12
        if clock["half"] == "p":
            hour += 12
    return time(hour, int(clock["minute"] or 0)) if hour < 24 else None


def _parse_monthday(word: str) -> int | None:
    """Return a day of the month, or None if some months do not have it."""
    if word in _NAMED_MONTHDAYS:
        return _NAMED_MONTHDAYS[word]
    return int(word) if 1 <= int(word) <= LAST_DAY_IN_EVERY_MONTH else None


def _parse_weekdays(words: list[str]) -> list[int]:
    """Return the weekdays that the words name, or none if one of the words is not a day."""
    if len(words) > 1 and words[0] in ("week", "weekly"):  # As in "every week on Friday".
        words = words[1:]
    weekdays: set[int] = set()
    for word in words:
        days = _parse_day_word(word.removesuffix("s"))
        if not days:
            return []
        weekdays.update(days)
    return sorted(weekdays)


def _parse_day_word(word: str) -> list[int]:
    if word in _NAMED_DAY_SETS:
        return _NAMED_DAY_SETS[word]
    if len(word) < _MIN_DAY_ABBREVIATION:
        return []
    return [day for day, name in enumerate(WEEKDAYS) if name.startswith(word)]
