"""Ties a marked number, as in "top {5}", to the one literal or field that stands for it."""

import re
from decimal import Decimal

from sqlglot import exp

from kg.semantic.conditions import COMPARISONS
from kg.semantic.query import MetricQuery
from kg.taught.editable_sql import EditableSql, UnclearPlace
from kg.taught.places.values import has_words
from kg.text.periods import NUMBER_WORDS
from kg.text.tokens import name_to_phrase

MAX_LIMIT = 1_000_000
_NUMBER = re.compile(r"(?:0|[1-9]\d{0,14}|[1-9]\d{0,2}(?:,\d{3}){1,4})(?:\.\d{1,6})?", re.ASCII)
_RANK_WORDS = {"top", "bottom", "first", "last", "best", "worst", "latest"}
_THRESHOLD_WORDS = {"than", "over", "under", "above", "below", "least", "most", "within", ">", "<", "=", "$", "€", "£"}
_INEQUALITIES = (exp.GT, exp.GTE, exp.LT, exp.LTE, exp.Between)


def read_number(text: str) -> Decimal | None:
    """Return the number that a text is, in digits or as a word."""
    if text.lower() in NUMBER_WORDS:
        return Decimal(NUMBER_WORDS.index(text.lower()) + 1)
    return Decimal(text.replace(",", "")) if _NUMBER.fullmatch(text) else None


def bind_number(query: EditableSql, old: Decimal, new: Decimal, word_before: str) -> tuple[exp.Expr, exp.Expr]:
    """Return the only literal that can stand for a marked number, and its replacement."""
    literals = [literal for literal in query.tree.find_all(exp.Literal) if not _is_layout(literal)]
    same = [
        literal
        for literal in literals
        if (Decimal(literal.name) == old if literal.is_number else has_words(literal.name, str(old)))
        and not re.match(r"\d{4}-\d\d", literal.name)
    ]
    has_neighbour = any(
        literal.is_number
        and abs(Decimal(literal.name) - old) == 1
        and literal.name != "0"
        and isinstance(literal.parent, (*_INEQUALITIES, exp.Offset))
        for literal in literals
    )
    if len(same) != 1 or has_neighbour or not same[0].is_number or not _fits(query, same[0], word_before):
        raise UnclearPlace(
            f"I cannot tell which number in the SQL is the {old} of the question. "
            "Write it once, as a LIMIT or in a comparison, or remove the braces."
        )
    if word_before in _RANK_WORDS or isinstance(same[0].parent, exp.Limit | exp.Fetch):
        _require_count(new)
    return same[0], exp.Literal.number(str(new))


def set_number(query: MetricQuery, original: MetricQuery, old: Decimal, new: Decimal, word_before: str) -> None:
    """Put a number in the one limit, threshold or comparison that has the marked one in `original`."""
    thresholds = [at for at, threshold in enumerate(original.thresholds) if threshold.value == float(old)]
    conditions = [at for at, condition in enumerate(original.conditions) if float(old) in condition.values]
    is_limit = original.limit == old and old > 0
    fits = word_before not in (_THRESHOLD_WORDS if is_limit else _RANK_WORDS)
    is_compared = all(original.conditions[at].operator in COMPARISONS for at in conditions)
    if len(thresholds) + len(conditions) + is_limit != 1 or original.rolling == old or not fits or not is_compared:
        raise UnclearPlace(f"{old} is not the one limit or threshold of this answer. Mark another part, or none.")
    if is_limit:
        _require_count(new)
        query.limit = int(new)
    elif thresholds:
        query.thresholds[thresholds[0]].value = float(new)
    else:
        query.conditions[conditions[0]].values = [int(new) if new == int(new) else float(new)]


def _require_count(number: Decimal) -> None:
    if str(number) != str(int(number)) or not 0 < number <= MAX_LIMIT:
        raise UnclearPlace(f"{number} is not a number of rows. Name a whole number from 1.")


def _is_layout(literal: exp.Expr) -> bool:
    """Return whether a literal is an output's position, a number of decimals or the size of a type."""
    parent = literal.parent
    return isinstance(parent, exp.Group | exp.Ordered | exp.DataTypeParam) or literal.arg_key == "decimals"


def _fits(query: EditableSql, literal: exp.Expr, word_before: str) -> bool:
    """Return whether a literal does what the word before the place says."""
    test = literal.parent
    if isinstance(test, exp.Limit | exp.Fetch):
        return word_before not in _THRESHOLD_WORDS
    if not isinstance(test, (*_INEQUALITIES, exp.EQ)):
        return False
    origins = query.list_origins(test)
    if word_before in _RANK_WORDS:
        is_rank = not origins or test.find(exp.Window)
        return isinstance(test, exp.LTE) and bool(is_rank and query.tree.find(exp.Window))
    if isinstance(test, exp.EQ) and origins and not test.find(exp.AggFunc):
        names = {word for origin in origins for word in name_to_phrase(f"{origin.table} {origin.column}")}
        return not names.isdisjoint(name_to_phrase(word_before))
    return True
