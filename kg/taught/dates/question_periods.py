"""Finds the periods that a question names, and says what each is to become."""

import re
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta

from kg.text.periods import Calendar, Period

MAX_PHRASE_WORDS = 10
_WORD = re.compile(r"\w+(?:-\d+)*|[-–]")
_MUCH_LATER = timedelta(days=800)


@dataclass(frozen=True)
class PeriodChange:
    """A period as the SQL has it, and the one that takes its place."""

    old_phrase: str
    old: Period
    new_phrase: str
    new: Period

    @property
    def is_other_period(self) -> bool:
        """Whether the asker named another period. If not, only time has passed."""
        return self.old_phrase != self.new_phrase

    @property
    def keeps_length(self) -> bool:
        return (self.old.unit, self.old.count) == (self.new.unit, self.new.count)


@dataclass(frozen=True)
class Move:
    """What happens to a question's periods between the day for which its SQL was written and today."""

    then: Calendar
    now: Calendar
    changes: tuple[PeriodChange, ...]
    fixed: tuple[Period, ...]
    """The question's other periods."""


def set_day(calendar: Calendar, day: date) -> Calendar:
    return replace(calendar, now=datetime.combine(day, calendar.now.timetz()))


def is_relative(phrase: str, calendar: Calendar) -> bool:
    """Return whether a phrase names other days as time passes."""
    return calendar.parse_period(phrase) != set_day(calendar, calendar.now.date() + _MUCH_LATER).parse_period(phrase)


def clean_phrase(text: str) -> str:
    """Return a period's phrase as `find_periods` spells it."""
    return " ".join(word for word in _WORD.findall(text.lower()) if word != "the")


def find_periods(question: str, calendar: Calendar) -> dict[str, Period]:
    """Return a question's periods by their phrases, taking the longest at each word. "Last day of" names none."""
    words = clean_phrase(question).split()
    found = {}
    start = 0
    while start < len(words):
        next_start = start + 1
        for end in range(min(len(words), start + MAX_PHRASE_WORDS), start, -1):
            phrase = " ".join(words[start:end])
            is_part = words[start] == "last" and words[end : end + 1] == ["of"]
            if not is_part and (period := calendar.parse_period(phrase)):
                found[phrase] = period
                next_start = end
                break
        start = next_start
    return found


def plan_move(question: str, as_of: date | None, calendar: Calendar, new_phrases: dict[str, str]) -> Move:
    """Give some of a question's periods new phrases. With `as_of`, its other relative periods move on too."""
    then = set_day(calendar, as_of) if as_of else calendar
    changes = []
    fixed = []
    for phrase, old in find_periods(question, then).items():
        new_phrase = new_phrases.get(phrase, phrase)
        new = calendar.parse_period(new_phrase)
        if new and (phrase in new_phrases or (as_of and is_relative(phrase, then))):
            changes.append(PeriodChange(phrase, old, new_phrase, new))
        else:
            fixed.append(old)
    return Move(then, calendar, tuple(changes), tuple(fixed))


def have_same_days(first: Period | None, second: Period | None) -> bool:
    return first is not None and second is not None and (first.start, first.end) == (second.start, second.end)
