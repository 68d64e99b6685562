"""Checks that a metric query which a model filled in kept the question's numbers and negations."""

import math
import re

from kg.metric_questions.words import parse_number
from kg.semantic.query import MetricQuery
from kg.text.normalize import NEGATION
from kg.text.periods import NUMBER_WORDS

_NUMBER = re.compile(
    rf"\d+(?:,\d{{3}})*(?:\.\d+)?(?:(?:k|m|bn| thousand| million| billion)\b)?|\b(?:{'|'.join(NUMBER_WORDS[1:])})\b"
)
_EXCLUSION = re.compile(rf"{NEGATION.pattern}|\b(?:exclude[sd]?|excl|apart from|aside from|besides|ignoring)\b")
_NEGATED_BOUND = re.compile(r"\bnot? (?:more|less|fewer|higher|lower) than\b")
_PER_HUNDRED = 100


def drops_number_or_negation(metric_query: MetricQuery, text: str) -> bool:
    """Return whether the text has a number, or more negations, than the query accounts for."""
    text = text.lower()
    kept = _list_query_numbers(metric_query)
    if not all(any(math.isclose(number, other) for other in kept) for number in _find_numbers(text)):
        return True
    return len(_EXCLUSION.findall(_NEGATED_BOUND.sub("", text))) > _count_query_negations(metric_query)


def _find_numbers(text: str) -> list[float]:
    numbers = (parse_number(tuple(found.split())) for found in _NUMBER.findall(text))
    return [number.value if number else math.nan for number in numbers]


def _join_query_words(query: MetricQuery) -> str:
    """Return the query's names, periods and text values, which may hold a number or a negation of their own."""
    values = [value for condition in query.conditions for value in condition.values if isinstance(value, str)]
    names = [
        *query.metrics,
        *query.dimensions,
        *query.filters,
        *(condition.dimension for condition in query.conditions),
    ]
    return " ; ".join([*names, *values, query.period, query.compare_to]).replace("_", " ").lower()


def _list_query_numbers(query: MetricQuery) -> list[float]:
    """List the query's numbers. A bound may be in other units: 0.42 for 42%, or 50000 cents for $500."""
    bounds = [value for condition in query.conditions for value in condition.values if not isinstance(value, str)]
    bounds += [threshold.value for threshold in query.thresholds]
    scaled = [abs(bound) * scale for bound in bounds for scale in (1, _PER_HUNDRED, 1 / _PER_HUNDRED)]
    counts = [count for count in (query.limit, query.rolling) if count]
    return [*counts, *scaled, *_find_numbers(_join_query_words(query))]


def _count_query_negations(query: MetricQuery) -> int:
    excluded = sum(len(condition.values) for condition in query.conditions if condition.operator == "is_not")
    zero_bounds = sum(threshold.operator in ("=", "<=") and not threshold.value for threshold in query.thresholds)
    return excluded + zero_bounds + len(_EXCLUSION.findall(_join_query_words(query)))
