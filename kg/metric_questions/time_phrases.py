"""Parses the words of a question that give a period or a grain."""

import re

from kg.metric_questions.clauses import Clause
from kg.metric_questions.words import Words
from kg.text.periods import MONTH_NUMBERS, Calendar

_GRAIN_BY_ADJECTIVE = {
    "daily": "day",
    "weekly": "week",
    "monthly": "month",
    "quarterly": "quarter",
    "yearly": "year",
    "annual": "year",
}
_PERIOD = re.compile(r"(?:(?:in|during|for|on) |(?:over|within) (?=the (?:last|past) ))?(?P<period>.+?)(?: ' s)?")


def parse_time(words: Words, calendar: Calendar) -> list[Clause]:
    """Parse a period, such as "in March" or "last week's", or a grain, such as "monthly"."""
    text = " ".join(words)
    if text in _GRAIN_BY_ADJECTIVE:
        return [Clause(grain=_GRAIN_BY_ADJECTIVE[text])]
    if text in MONTH_NUMBERS:  # On its own, "April" may be a person and "may" a verb.
        return []
    match = _PERIOD.fullmatch(text)
    if match and calendar.parse_period(match["period"]):
        return [Clause(period=match["period"].strip(", "))]
    return []
