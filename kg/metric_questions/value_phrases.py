"""Parses the words of a question that name stored values.

values = [the] ([DIMENSION [is]] list | list DIMENSION)
list   = VALUE {(or | and | ,) VALUE}
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache
from itertools import product

from kg.metric_questions.clauses import Clause, merge_clauses
from kg.metric_questions.dimension_phrases import get_condition_name
from kg.metric_questions.locate_values import LocatedValue, locate_in_dimensions, locate_in_nearest
from kg.metric_questions.words import Words, can_be_name, iter_splits, strip_first
from kg.search.values import (
    ValueMatch,
    find_embedding_matches,
    find_exact_matches,
    find_glossary_matches,
    find_typo_matches,
)
from kg.semantic.model import Dimension
from kg.semantic.query import Condition
from kg.text.tokens import STOP_WORDS
from kg.view import View

_VAGUE_WORDS = STOP_WORDS - {"us"}  # "US" is a country.


class ValueParser:
    """Parses values into conditions on the dimensions that the entities `bases` can reach."""

    def __init__(
        self, bases: list[str], view: View, find_dimensions: Callable[[Words], list[Dimension]], *, allow_typos: bool
    ) -> None:
        self._bases = bases
        self._view = view
        self._model = view.semantic_model
        self._find_dimensions = find_dimensions
        self._allow_typos = allow_typos
        self._find_matches = cache(self._search_values)

    def parse(self, words: Words) -> list[Clause]:
        """Return the readings of "Jazz", "genre is Jazz or Blues" or "the Jazz genre". Each has one condition."""
        for phrase in dict.fromkeys([words, strip_first(words, ("the",))]):
            for value_words, dimensions in self._iter_splits(phrase):
                if readings := self._parse_list(value_words, dimensions):
                    return readings
        return []

    def _iter_splits(self, words: Words) -> Iterator[tuple[Words, list[Dimension] | None]]:
        """Yield the words that may be values, with the dimensions that the other words name, if there are any."""
        yield words, None
        for index in range(1, len(words)):
            if dimensions := self._find_dimensions(words[:index]):
                yield strip_first(words[index:], ("is",)), dimensions
        for index in range(1, len(words)):
            if dimensions := self._find_dimensions(words[index:]):
                yield words[:index], dimensions

    def _parse_list(self, words: Words, dimensions: list[Dimension] | None) -> list[Clause]:
        """Parse one value, or else several values of one dimension. "Rock and Roll" is tried whole first."""
        if not words:
            return []
        if readings := self._parse_value(words, dimensions):
            return readings
        for first, rest in iter_splits(words, ("or", "and", ",")):
            firsts = self._parse_value(first, dimensions)
            others = self._parse_list(strip_first(rest, ("or", "and")), dimensions) if firsts else []
            readings = [
                _merge_values(one, other)
                for one, other in product(firsts, others)
                if one.conditions[0].dimension == other.conditions[0].dimension
            ]
            if readings:
                return readings
        return []

    def _parse_value(self, words: Words, dimensions: list[Dimension] | None) -> list[Clause]:
        matches = self._find_matches(words, is_dimension_named=dimensions is not None)
        if not matches:
            return []
        if dimensions is None:
            located = locate_in_nearest(matches, self._bases[0], self._model)
        else:
            located = locate_in_dimensions(matches, dimensions, self._model)
        return [self._make_clause(" ".join(words), value) for value in located]

    def _search_values(self, words: Words, *, is_dimension_named: bool) -> list[ValueMatch]:
        """Look words up in the glossary, then among the stored values, and last as a typo."""
        text = " ".join(words)
        if can_be_name(words) and (matches := find_glossary_matches(text, self._view)):
            return matches
        if _is_vague(words) and not is_dimension_named:
            return []
        return find_exact_matches(text, self._view) or self._search_similar_values(words)

    def _search_similar_values(self, words: Words) -> list[ValueMatch]:
        if not self._allow_typos or words[0] in STOP_WORDS or words[-1] in STOP_WORDS or self._find_dimensions(words):
            return []
        text = " ".join(words)
        tables = {dimension.entity.table for dimension in self._model.iter_dimensions(self._bases[0])}
        return find_typo_matches(text, self._view, tables) or find_embedding_matches(text, self._view, tables)

    def _make_clause(self, typed: str, located: LocatedValue) -> Clause:
        match = located.match
        name = get_condition_name(located.dimension, self._bases, self._model)
        return Clause(
            conditions=(Condition(dimension=name, values=list(match.values)),),
            remarks=() if _is_stored_as_typed(typed, match) else (describe_value_match(typed, match),),
            terms=(match.term,) if match.term else (),
            is_certain=match.is_certain,
        )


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


def _merge_values(one: Clause, other: Clause) -> Clause:
    """Merge two clauses on the same dimension into one that accepts the values of either."""
    merged = merge_clauses([one, other])
    first, second = merged.conditions
    values = list(dict.fromkeys([*first.values, *second.values]))
    return replace(merged, conditions=(Condition(dimension=first.dimension, values=values),))
