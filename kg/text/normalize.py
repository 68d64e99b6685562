"""What makes two questions the same one, and which questions move with the calendar."""

import re
from functools import lru_cache

from sqlglot import exp

from data.dialects import Dialect
from data.errors import QueryError
from data.sql.parsing import tokenize
from kg.text.tokens import fold_text

_OPENING = re.compile(
    r"^(?:(?:hi|hey|hello|please|(?:can|could|would) you|(?:tell|show|give) (?:me|us)|show|"
    r"what(?: is| are| was| were|'s))\b[\s,:!]*)+"
)
_CLOSING = re.compile(r"(?:[\s,.?!]|\b(?:please|thanks|thank you))+$")
_TOKEN = re.compile(r"\w+(?:[.,]\d+)*|[^\w\s,]")
_RELATIVE = re.compile(
    r"\b(?:today|yesterday|[wmqy]td|to date|ago|(?:last|this|since) (?:mon|tues|wednes|thurs|fri|satur|sun)day|"
    r"(?:last|this|past|previous|current|next) (?:\w+ ){0,2}?(?:day|week|weekend|month|quarter|year)s?"
    r"(?! (?:of|in) (?:\w+ )?\d{4}))\b"
)
NEGATION = re.compile(r"\b(?:not|no|non|never|except|excluding|without|outside|other than)\b|n['’]t\b", re.IGNORECASE)
_CLOCK_CALLS = {"now", "today", "current_date", "get_current_timestamp"}


def strip_courtesies(question: str) -> str:
    """The folded question, less the greeting and thanks around it."""
    text = " ".join(fold_text(question).replace("’", "'").split())
    return _CLOSING.sub("", _OPENING.sub("", text))


def normalize_question(question: str) -> tuple[str, ...]:
    """Every meaningful word and sign, in order. Nothing is stemmed: "top product" is not "top products"."""
    return tuple(word for word in _TOKEN.findall(strip_courtesies(question)) if word not in ("the", "our"))


normalize_question_cached = lru_cache(maxsize=20_000)(normalize_question)
"""For verified questions, which every question is held against."""


@lru_cache(maxsize=20_000)
def make_fingerprints(question: str, sql: str, dialect: Dialect) -> frozenset[tuple[str, ...]]:
    """Two past queries are the same if they share one of these: the wording, or the SQL apart from its layout."""
    try:
        tokens = tuple(token.text.lower() for token in tokenize(sql, dialect) if token.text != ";")
    except QueryError:
        tokens = ()
    return frozenset(filter(None, [normalize_question(question), tokens]))


def find_frozen_period(question: str, tree: exp.Expr) -> str | None:
    """The question's relative period, such as "last week", if the SQL never looks at the clock."""
    period = _RELATIVE.search(fold_text(question))
    return period[0] if period and not reads_clock(tree) else None


def reads_clock(tree: exp.Expr) -> bool:
    return any(map(_is_the_clock, tree.walk()))


def _is_the_clock(node: exp.Expr) -> bool:
    if isinstance(node, exp.Anonymous):
        return node.name.lower() in _CLOCK_CALLS
    if isinstance(node, exp.Literal):
        return node.name.lower() == "now"
    return isinstance(node, exp.CurrentDate | exp.CurrentTimestamp)
