"""Decide whether two questions are the same, and whether a question's period moves with the calendar."""

import re
from functools import lru_cache

from sqlglot import exp

from data.dialects import Dialect
from data.errors import QueryError
from data.sql.parsing import tokenize
from kg.text.tokens import fold_text

_OPENING_COURTESY = re.compile(
    r"^(?:(?:hi|hey|hello|please|(?:can|could|would) you|(?:tell|show|give) (?:me|us)|show|"
    r"what(?: is| are| was| were|'s))\b[\s,:!]*)+"
)
_CLOSING_COURTESY = re.compile(r"(?:[\s,.?!]|\b(?:please|thanks|thank you))+$")
_TOKEN = re.compile(r"\w+(?:[.,]\d+)*|[^\w\s,]")
_RELATIVE_PERIOD = re.compile(
    r"\b(?:today|yesterday|[wmqy]td|to date|ago|(?:last|this|since) (?:mon|tues|wednes|thurs|fri|satur|sun)day|"
    r"(?:last|this|past|previous|current|next) (?:\w+ ){0,2}?(?:day|week|weekend|month|quarter|year)s?"
    r"(?! (?:of|in) (?:\w+ )?\d{4}))\b"
)
NEGATION = re.compile(r"\b(?:not|no|non|never|except|excluding|without|outside|other than)\b|n['’]t\b", re.IGNORECASE)
MARKED_PLACE = re.compile(r"\{([^{}]+)\}")
_CLOCK_FUNCTIONS = {"now", "today", "current_date", "get_current_timestamp"}


def strip_courtesies(question: str) -> str:
    """Fold a question, and remove the greeting and the thanks around it."""
    text = " ".join(fold_text(question).replace("’", "'").split())
    return _CLOSING_COURTESY.sub("", _OPENING_COURTESY.sub("", text))


def strip_marks(question: str) -> str:
    """Remove the braces around a verified question's marked places."""
    return MARKED_PLACE.sub(r"\1", question)


def normalize_question(question: str) -> tuple[str, ...]:
    """Return every meaningful word and symbol of a question, in order.

    Nothing is stemmed, because "top product" is not "top products".
    """
    return tuple(word for word in _TOKEN.findall(strip_courtesies(question)) if word not in ("the", "our"))


normalize_question_cached = lru_cache(maxsize=20_000)(normalize_question)
"""Use this for verified questions, because every incoming question is compared with them."""


@lru_cache(maxsize=20_000)
def make_fingerprints(question: str, sql: str, dialect: Dialect) -> frozenset[tuple[str, ...]]:
    """Return the normalized question and the normalized SQL of a past query.

    Two past queries count as the same if they share either fingerprint.
    """
    try:
        tokens = tuple(token.text.lower() for token in tokenize(sql, dialect) if token.text != ";")
    except QueryError:
        tokens = ()
    return frozenset(fingerprint for fingerprint in (normalize_question(question), tokens) if fingerprint)


def find_frozen_period(question: str, tree: exp.Expr) -> str | None:
    """Return the question's relative period, such as "last week", if the SQL never reads the current date."""
    period = find_relative_period(question)
    return period if period and not reads_clock(tree) else None


def find_relative_period(question: str) -> str | None:
    period = _RELATIVE_PERIOD.search(fold_text(question))
    return period[0] if period else None


def reads_clock(tree: exp.Expr) -> bool:
    """Return whether a query uses the current date or time."""
    return any(_is_current_time(node) for node in tree.walk())


def _is_current_time(node: exp.Expr) -> bool:
    if isinstance(node, exp.Anonymous):
        return node.name.lower() in _CLOCK_FUNCTIONS
    if isinstance(node, exp.Literal):
        return node.name.lower() == "now"
    return isinstance(node, exp.CurrentDate | exp.CurrentTimestamp)
