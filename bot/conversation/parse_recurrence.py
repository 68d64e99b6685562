"""Times of repetition as people say them: "every Monday at 9", "weekdays at 5:30pm", "on the 1st of each month"."""

import re

from bot.store.schedules import Recurrence
from kg.text.periods import WEEKDAYS

DEFAULT_HOUR, LAST_COMMON_DAY = 9, 28
_CLOCK = re.compile(
    r"\bat (?:(?P<noon>noon)|(?P<hour>\d{1,2})(?:[:.](?P<minute>[0-5]\d))? ?(?:(?P<half>[ap])\.?m\.?)?)(?!\w)"
)
_MONTHLY = re.compile(
    r"(?:month|monthly) (?P<after>\d+|first|last)|(?:(?P<before>\d+|first|last) (?:day )?)?month(?:ly)?"
)
_EITHER_HALF = set("123456")
_FILLER = {"every", "each", "on", "the", "of", "and", "morning", "o'clock"}
_SETS = {"day": range(7), "daily": range(7), "weekday": range(5), "workday": range(5), "week": [0], "weekly": [0]}


def parse_recurrence(text: str, zone: str) -> Recurrence | None:
    """None if a word is left over, since "every other Monday" is not "every Monday"."""
    clock, hour, minute = _CLOCK.search(text), DEFAULT_HOUR, 0
    if clock:
        hour, minute = int(clock["hour"] or 12), int(clock["minute"] or 0)
        if hour > (12 if clock["half"] else 23):
            return None
        hour = hour % 12 + 12 * (clock["half"] == "p") if clock["half"] else hour
        text = text.replace(clock[0], " ", 1)
    said = [word for word in re.sub(r"(?<=\d)(?:st|nd|rd|th)\b|,", " ", text).split() if word not in _FILLER]
    if monthly := _MONTHLY.fullmatch(" ".join(said)):
        named = monthly["before"] or monthly["after"] or "first"
        monthday = {"first": 1, "last": -1}.get(named) or int(named)
        return Recurrence([], monthday, hour, minute, zone) if 0 < abs(monthday) <= LAST_COMMON_DAY else None
    if said[1:] and said[0] in ("week", "weekly"):
        said = said[1:]
    days = [_days(word) for word in said] or [list(range(7)) if "morning" in text.split() else []]
    return Recurrence(sorted({day for some in days for day in some}), 0, hour, minute, zone) if all(days) else None


def find_ambiguous_hour(text: str) -> str:
    """A time such as "at 5", which may be early or in the afternoon."""
    clock = _CLOCK.search(text)
    is_unsure = clock and clock["hour"] in _EITHER_HALF and not clock["half"] and "morning" not in text
    return clock[0].strip() if clock and is_unsure else ""


def describe_recurrence(timing: Recurrence) -> str:
    named = {tuple(range(7)): "day", tuple(range(5)): "weekday"}.get(tuple(timing.weekdays))
    days = f"every {named or ' and '.join(WEEKDAYS[day].title() for day in timing.weekdays)}"
    monthly = "on the last day of each month" if timing.monthday < 0 else f"on day {timing.monthday} of each month"
    return f"{monthly if timing.monthday else days} at {timing.hour:02}:{timing.minute:02} ({timing.zone})"


def _days(word: str) -> list[int]:
    word = word.removesuffix("s")
    return [*_SETS.get(word, [])] or [at for at, name in enumerate(WEEKDAYS) if len(word) > 2 and name.startswith(word)]
