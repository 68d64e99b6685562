"""Splits a message such as "send revenue last week every Monday at 9" into its question and its time."""

import re
from dataclasses import dataclass

from agents.watch.alerts.phrases import read_alert_request
from agents.watch.digest.request import find_implied_period
from bot.conversation.parse_recurrence import can_only_be_schedule, names_repetition, parse_recurrence

_MAX_CHARACTERS = 500
_OPENER = r"(?:(?:hi|hey|please|(?:can|could|would|will) you)[ ,]+)*"
_SEND = r"(?:send|post)(?: me| us)?"
_TIME_LAST = re.compile(rf"{_OPENER}{_SEND} (?P<rest>.+)", re.I)
_TIME_FIRST = re.compile(
    rf"{_OPENER}(?P<when>.+?),? (?:please )?(?:{_SEND}|(?:tell|show|give) (?:me|us)) (?P<question>.+)", re.I
)
_CLOSER = re.compile(r"(?:[\s,.?!]|\b(?:please|thanks|thank you))+$", re.I)
_TIME_START = re.compile(r",?(?: here| to me)? (?=(?:every|each|at|on|daily|weekly|monthly|\w+days)\b)", re.I)
_LATER_START = re.compile(r"(?!at |every |each ).*(?<! of) (?:every|each) ")
"""In "on weekdays every Monday", the first words belong to the question."""
_NOT_A_QUESTION = re.compile(
    r"(?:this|that|it)\b(?! (?:week|month|quarter|year))|(?:me|us)$|.*\b(?:for|of|in|on|by|from)$", re.I
)
_HOW_ARE_WE = re.compile(r"^how (we|things) are\b", re.I)
_TIME_BY_PERIOD = {"yesterday": "every day", "last week": "every Monday", "last month": "on the 1st of each month"}


@dataclass(frozen=True)
class ScheduleRequest:
    """A question to answer now, and when to answer it again."""

    question: str
    when: str


def read_schedule_request(text: str) -> ScheduleRequest | None:
    """Return the question and the time, or None unless a message has both."""
    if len(text) > _MAX_CHARACTERS or read_alert_request(text):
        return None
    command = _CLOSER.sub("", " ".join(text.split()))
    splits = []
    if match := _TIME_LAST.fullmatch(command):
        rest = match["rest"]
        splits = [(rest[: start.start()], rest[start.end() :]) for start in _TIME_START.finditer(rest)]
    elif match := _TIME_FIRST.fullmatch(command):
        splits = [(_HOW_ARE_WE.sub(r"how are \1", match["question"]), match["when"])]
    for question, when in splits:
        if _is_time(when.lower()):
            return None if _NOT_A_QUESTION.match(question) else ScheduleRequest(question, when.lower())
    return None


def suggest_schedule(text: str) -> str | None:
    """Say how to schedule what "send me a weekly digest" asks for, which names no time."""
    when = _TIME_BY_PERIOD.get(find_implied_period(text)) if _TIME_LAST.fullmatch(text.strip()) else None
    return f"Nothing is scheduled yet. To get this regularly, reply “send this {when} at 9”." if when else None


def _is_time(words: str) -> bool:
    if not names_repetition(words) or _LATER_START.match(words):
        return False
    return can_only_be_schedule(words) or (words.startswith("every ") and bool(parse_recurrence(words, "UTC")))
