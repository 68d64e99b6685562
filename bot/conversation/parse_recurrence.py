"""Reads and writes recurrences as people say them: "every Monday at 9", "on the 1st of each month"."""

import re
from datetime import time

from bot.store.schedules import Recurrence
from kg.text.periods import WEEKDAYS

DEFAULT_TIME = time(9)
LAST_DAY_IN_EVERY_MONTH = 28
_CLOCK = re.compile(
    r"(?:\bat |@ ?|\b(?=noon|midday|\d{1,2}(?:[:.]\d\d| ?[ap]\.?m| o'clock)))"
    r"(?:(?P<noon>noon|midday)|(?P<hour>\d{1,2})(?:[:.](?P<minute>[0-5]\d))? ?(?:(?P<half>[ap])\.?m\.?)?)(?!\w)"
)
_DAY_NAME = r"(?:mon|tue|wed|thu|fri|sat|sun)(?:s|r|rs|day|sday|nesday|rsday|urday)?s?"
_DAY_RANGE = re.compile(rf"\b({_DAY_NAME})(?: ?[-–] ?| (?:to|through|thru|till|until) )({_DAY_NAME})\b")
_ONE_DAY = re.compile(rf"on {_DAY_NAME}(?<!s)\b")
_ONLY_A_SCHEDULE = re.compile(
    rf"^every (?:{_DAY_NAME}|weekday|workday)\b|morning|\b(?:each|every) month\b.*\d|"
    r"(?:\d|first|last).* (?:each|every) month$"
)
_REPEATS = re.compile(r"\b(?:every|each|daily|weekly|monthly|\w+days|weekends|mornings)\b")
_UNSUPPORTED_WORDS = re.compile(
    r"\b(?:other|second|\d+|hours?|minutes?|fortnight|quarter|days|weeks|[a-z]{1,2}[sd]?t|utc)\b"
)
_LATE_IN_THE_DAY = re.compile(r"\b(?:afternoon|evening)s?\b")
_MONTHLY = re.compile(
    r"(?:month|monthly) (?:day )?(?P<after>\d+|first|last)(?: day)?"
    r"|(?:(?:day )?(?P<before>\d+|first|last) (?:day )?)?month(?:ly)?"
)
_ORDINAL_SUFFIX_OR_COMMA = re.compile(r"(?<=\d)(?:st|nd|rd|th)\b|[,/&]")
_AMBIGUOUS_HOURS = {"1", "2", "3", "4", "5", "6"}
_FILLER_WORDS = {"every", "each", "on", "the", "of", "and", "from", "in", "morning", "mornings", "o'clock"}
_NAMED_MONTHDAYS = {"first": 1, "last": -1}
_EVERY_DAY = [0, 1, 2, 3, 4, 5, 6]
_WORKDAYS = [0, 1, 2, 3, 4]
_MONDAY = [0]
_NAMED_DAY_SETS = {
    "day": _EVERY_DAY,
    "daily": _EVERY_DAY,
    "weekday": _WORKDAYS,
    "workday": _WORKDAYS,
    "weekend": [5, 6],
    "everyday": _EVERY_DAY,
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
    if clock and _LATE_IN_THE_DAY.search(text):
        time_of_day = time_of_day.replace(hour=time_of_day.hour % 12 + 12)
        text = _LATE_IN_THE_DAY.sub("morning", text)
    text = _DAY_RANGE.sub(_spell_out_range, re.sub(r"\b(?:working|business|work) day", "workday", text))
    words = [word for word in _ORDINAL_SUFFIX_OR_COMMA.sub(" ", text).split() if word not in _FILLER_WORDS]

    weekdays: list[int] = []
    monthday = 0
    if monthly := _MONTHLY.fullmatch(" ".join(words)):
        monthday = _parse_monthday(monthly["before"] or monthly["after"] or "first") or 0
    elif words:
        weekdays = _parse_weekdays(words)
    elif re.search(r"\b(?:every|each) +morning|mornings", text):
        weekdays = list(_EVERY_DAY)
    if not weekdays and not monthday:
        return None
    return Recurrence(weekdays, monthday, time_of_day.hour, time_of_day.minute, zone)


def find_ambiguous_hour(text: str) -> str | None:
    """Return a time such as "at 5", which may mean the early morning or the afternoon, if the text has one."""
    clock = _CLOCK.search(text)
    if clock and clock["hour"] in _AMBIGUOUS_HOURS and not clock["half"]:
        return None if "morning" in text or _LATE_IN_THE_DAY.search(text) else clock[0].strip()
    return None


def names_repetition(text: str) -> bool:
    """Return whether a text says that something recurs, as "Mondays" and "Mon-Fri" do and "Monday" does not."""
    return bool(_REPEATS.search(text) or _DAY_RANGE.search(text))


def can_only_be_schedule(text: str) -> bool:
    """Return whether a message with no verb asks for a schedule, even if for one that cannot be set.

    "Daily", "every month" and "on Monday" do not: they group or filter the last answer.
    """
    if not parse_recurrence(text, "UTC"):
        rest = _UNSUPPORTED_WORDS.sub(" ", _CLOCK.sub(" ", text))
        has_only_times = bool(parse_recurrence(rest, "UTC")) or rest.split() == ["every"]
        return text.startswith("every ") and has_only_times and bool(_CLOCK.search(text))
    if _CLOCK.search(text):
        return names_repetition(text) or not _ONE_DAY.search(text)
    return names_repetition(text) and bool(_ONLY_A_SCHEDULE.search(text))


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


def _spell_out_range(match: re.Match[str]) -> str:
    """Name each day of a range such as "Mon-Fri"."""
    first, last = ([name[:3] for name in WEEKDAYS].index(day[:3]) for day in match.groups())
    count = len(WEEKDAYS)
    return " ".join(WEEKDAYS[(first + step) % count] for step in range((last - first) % count + 1))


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
