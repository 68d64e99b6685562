"""Parses the words of a question that name stored values.

values = [DIMENSION [is | is not]] list | list DIMENSION
list   = VALUE {(or | and | ,) VALUE}
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache
from itertools import product

from kg.metric_questions.dimension_phrases import get_condition_name
from kg.metric_questions.locate_values import LocatedValue, locate_in_dimensions, locate_in_nearest
from kg.metric_questions.parts import Part
from kg.metric_questions.vocabulary import list_grammar_words
from kg.metric_questions.words import Words, can_be_name, iter_splits, strip_first
from kg.search.values import (
    ValueMatch,
    find_embedding_matches,
    find_exact_matches,
    find_glossary_matches,
    find_typo_matches,
)
from kg.semantic.date_parts import DAY_OF_WEEK, HOUR_OF_DAY
from kg.semantic.model import Dimension
from kg.semantic.query import Condition
from kg.semantic.spec import Value
from kg.text.periods import WEEKDAYS
from kg.text.tokens import STOP_WORDS, singularize
from kg.view import View

_VAGUE_WORDS = STOP_WORDS - {"us"}  # "US" is a country.
_SEPARATORS = ("or", "and", ",", "&", "+", "/")
_MAX_TYPO_WORDS = 4
_CLOCK_BOUND = re.compile(r"(?P<side>before|after) (?P<hour>1[0-2]|[1-9]) ?(?P<half>[ap]m)")
_DAYS_BY_NAME = {"weekend": WEEKDAYS[5:], "weekday": WEEKDAYS[:5], **{name: [name] for name in WEEKDAYS}}


class ValueParser:
    """Parses values into conditions on the dimensions that the entities `bases` can reach."""

    def __init__(
        self,
        bases: list[str],
        view: View,
        find_dimensions: Callable[[Words], list[Dimension]],
        *,
        allow_typos: bool,
        labels: bool,
    ) -> None:
        """With `labels`, a value on its own may also be the name of one of the base entity's rows."""
        self._labels = labels
        self._bases = bases
        self._view = view
        self._model = view.semantic_model
        self._find_dimensions = find_dimensions
        self._allow_typos = allow_typos
        self._find_matches = cache(self._search_values)

    def parse(self, words: Words) -> list[Part]:
        """Return the readings of "Jazz", "genre is Jazz or Blues" or "Jazz genre". Each has one condition."""
        if words[0] in _SEPARATORS or words[-1] in (*_SEPARATORS, "'s", "?"):
            return []
        for value_words, dimensions in self._iter_splits(words):
            if readings := self._parse_list(value_words, dimensions):
                return readings
            is_negated = dimensions is not None and value_words[:1] in (("not",), ("!=",))
            if is_negated and (readings := self._parse_list(value_words[1:], dimensions)):
                return [negate(part) for part in readings]
        return []

    def _iter_splits(self, words: Words) -> Iterator[tuple[Words, list[Dimension] | None]]:
        """Yield the words that may be values, with the dimensions that the other words name, if there are any."""
        yield words, None
        for index in range(1, len(words)):
            if dimensions := self._find_dimensions(words[:index]):
                yield strip_first(words[index:], ("is", "=", "was", "of", ":")), dimensions
        for index in range(1, len(words)):
            if dimensions := self._find_dimensions(words[index:]):
                yield words[:index], dimensions

    def _parse_list(self, words: Words, dimensions: list[Dimension] | None) -> list[Part]:
        """Parse one value, or else several values of one dimension. "Rock and Roll" is tried whole first."""
        if not words:
            return []
        if readings := self._parse_value(words, dimensions):
            return readings
        for first, rest in iter_splits(words, _SEPARATORS):
            firsts = self._parse_value(first, dimensions)
            others = self._parse_list(strip_first(rest, ("or", "and")), dimensions) if firsts else []
            readings = [
                _merge_values(one, other)
                for one, other in product(firsts, others)
                if one.restricted_name == other.restricted_name
            ]
            if readings:
                return readings
        return []

    def _parse_value(self, words: Words, dimensions: list[Dimension] | None) -> list[Part]:
        matches = self._find_matches(words, is_dimension_named=dimensions is not None)
        if not matches:
            return []
        if dimensions is None:
            located = locate_in_nearest(matches, self._bases[0], self._model)
            if self._labels:
                own = self._model.resolve_dimension(self._bases[0], self._bases[0])
                located = locate_in_dimensions(matches, own, self._model) or located
        else:
            located = locate_in_dimensions(matches, dimensions, self._model)
        return [self._make_part(" ".join(words), value) for value in located]

    def _search_values(self, words: Words, *, is_dimension_named: bool) -> list[ValueMatch]:
        """Look words up in the glossary, then among the stored values, and last as a typo."""
        text = " ".join(words)
        if can_be_name(words) and (matches := find_glossary_matches(text, self._view)):
            return matches
        if _is_vague(words) and not is_dimension_named:
            return []
        return (
            find_exact_matches(text, self._view) or self._search_singular(words) or self._search_similar_values(words)
        )

    def _search_singular(self, words: Words) -> list[ValueMatch]:
        """Find the value "dog" for "dogs"."""
        singular = singularize(words[-1])
        if singular == words[-1] or words[-1] in list_grammar_words() or self._find_dimensions(words):
            return []
        return find_exact_matches(" ".join([*words[:-1], singular]), self._view)

    def _search_similar_values(self, words: Words) -> list[ValueMatch]:
        is_grammar = not list_grammar_words().isdisjoint([words[0], words[-1]]) or not STOP_WORDS.isdisjoint(
            [words[0], words[-1]]
        )
        if not self._allow_typos or is_grammar or len(words) > _MAX_TYPO_WORDS or self._find_dimensions(words):
            return []
        text = " ".join(words)
        tables = {dimension.entity.table for dimension in self._model.iter_dimensions(self._bases[0])}
        return find_typo_matches(text, self._view, tables) or find_embedding_matches(text, self._view, tables)

    def _make_part(self, typed: str, located: LocatedValue) -> Part:
        match = located.match
        name = get_condition_name(located.dimension, self._bases, self._model)
        return Part(
            "restriction",
            dimension=located.dimension,
            condition=Condition(dimension=name, values=list(match.values)),
            remarks=() if _is_stored_as_typed(typed, match) else (describe_value_match(typed, match),),
            terms=(match.term,) if match.term else (),
            is_certain=match.is_certain,
        )


def parse_day_names(words: Words) -> list[Part]:
    """Parse "weekends", "Mondays" or "Friday and Saturday" as a condition on the day of the week."""
    names = [word.removesuffix("s") for word in words if word not in _SEPARATORS]
    if words[0] in _SEPARATORS or words[-1] in _SEPARATORS or not all(name in _DAYS_BY_NAME for name in names):
        return []
    days: list[Value] = [day.title() for name in names for day in _DAYS_BY_NAME[name]]
    return [Part("restriction", condition=Condition(dimension=DAY_OF_WEEK, values=days))]


def parse_clock_bound(words: Words) -> list[Part]:
    """Parse "before 10am" or "after 5 pm" as a condition on the hour."""
    match = _CLOCK_BOUND.fullmatch(" ".join(words))
    if not match:
        return []
    hour = int(match["hour"]) % 12 + (12 if match["half"] == "pm" else 0)
    condition = Condition(dimension=HOUR_OF_DAY, operator="<" if match["side"] == "before" else ">=", values=[hour])
    return [Part("restriction", condition=condition)]


def describe_value_match(typed: str, match: ValueMatch) -> str:
    """Tell the asker which stored values their words were taken for."""
    stored = " or ".join(f"“{value}”" for value in match.values)
    return f"“{typed}” is read as {stored}."


def _is_vague(words: Words) -> bool:
    """Return whether words are too common to be a value on their own: a number, one letter, or only stop words."""
    text = " ".join(words)
    has_letter = any(character.isalpha() for character in text)
    return not has_letter or len(text) == 1 or _VAGUE_WORDS.issuperset(words)


def _is_stored_as_typed(typed: str, match: ValueMatch) -> bool:
    """Return whether the match is one value that differs from the typed text only in case and spaces."""
    return len(match.values) == 1 and str(match.values[0]).lower().replace(" ", "") == typed.replace(" ", "")


def _merge_values(one: Part, other: Part) -> Part:
    """Merge two values of the same dimension into one part that accepts either."""
    assert one.condition
    assert other.condition
    values = list(dict.fromkeys([*one.condition.values, *other.condition.values]))
    return replace(
        one,
        condition=Condition(dimension=one.condition.dimension, values=values),
        remarks=(*one.remarks, *other.remarks),
        terms=(*one.terms, *other.terms),
        is_certain=one.is_certain and other.is_certain,
    )


def negate(part: Part) -> Part:
    """Turn a part that keeps some values into one that leaves them out."""
    assert part.condition
    return replace(part, condition=part.condition.model_copy(update={"operator": "is_not"}))
