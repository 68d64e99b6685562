"""Parses the words around a metric.

modifier = TIME | FILTER | VALUES
clause   = TIME | (vs | compared to) PERIOD | by DIMENSIONS | (in | for | only) (FILTER | VALUES) | where VALUES
"""

import re
from functools import cache

from kg.metric_questions.clauses import PREVIOUS_UNIT, Clause, iter_combinations
from kg.metric_questions.dimension_phrases import get_shortest_name, match_dimensions
from kg.metric_questions.time_phrases import parse_time
from kg.metric_questions.value_phrases import ValueParser
from kg.metric_questions.words import Words, can_be_name, iter_prefixes, iter_splits, strip_first
from kg.schema.pii import is_people_table
from kg.semantic.measures import find_base_entities
from kg.semantic.model import Dimension, split_aggregate_name
from kg.semantic.spec import GRAINS, Entity, Filter
from kg.text.periods import Calendar
from kg.text.tokens import slugify
from kg.view import View

_FILLER = re.compile(
    r",|(?:do|did) we (?:have|get|make|receive)|(?:are|is|were|was) there|there are|we have|in total|overall|are|were"
)
_COMPARISON = re.compile(r"(?:compared (?:to|with)|vs(?: \.)?|versus) (?:the )?(?P<period>.+)")
_BEFORE_DIMENSION = re.compile(r"(?:(?:broken down|split|grouped) )?by|per|(?:for|in) each")
_BEFORE_VALUE = re.compile(r"(?:only |just )?(?:in|from|for|by|on)|only|just|are")
_BEFORE_NAMED_VALUE = re.compile(r"(?:and )?(?:with|where)|and")
_MAX_PREPOSITION_WORDS = 3
_DESTINATION_WORDS = frozenset({"to", "destination", "dest", "target", "arrival", "delivery", "recipient"})


class ClauseParser:
    """Parses clauses for given metrics.

    A clause is returned as the list of its readings: empty if the words are not such a clause, and longer than one if
    they are ambiguous.
    """

    def __init__(self, metrics: list[str], view: View, calendar: Calendar, *, allow_typos: bool) -> None:
        self._metrics = metrics
        self._view = view
        self._model = view.semantic_model
        self._calendar = calendar
        self._bases = find_base_entities(metrics, self._model)
        # Backtracking tries the same words many times.
        self.parse_clauses = cache(self._parse_clauses)
        self._find_dimensions = cache(self._match_shared_dimensions)
        self._values = ValueParser(self._bases, view, self._find_dimensions, allow_typos=allow_typos)

    def parse_modifiers(self, words: Words, metric_words: Words) -> list[list[Clause]] | None:
        """Split the words before a metric into modifiers, each as long as possible. Return None if any is left over."""
        if not words:
            return []
        for first, rest in iter_prefixes(words):
            readings = self._parse_modifier(first, () if rest else metric_words)
            if not readings:
                continue
            later = self.parse_modifiers(rest, metric_words)
            if later is not None:
                return [readings, *later]
        return None

    def parse_dimension(self, words: Words) -> list[Clause]:
        """Parse one thing to group by: a dimension or a grain."""
        text = " ".join(words)
        dimensions = self._find_dimensions(words)
        # "By month" is a grain, unless the metric's own entity has an attribute of that name.
        if text in GRAINS and all(dimension.path for dimension in dimensions):
            return [Clause(grain=text)]
        if not dimensions:
            return self._parse_unreachable_entity(words)
        return [self._make_group_by(text, dimension) for dimension in dimensions if not _is_time(dimension)]

    def _parse_clauses(self, words: Words) -> list[list[Clause]] | None:
        """Split the words after a metric into clauses, each as long as possible. Return None if any is left over."""
        if not words:
            return []
        for first, rest in iter_prefixes(words):
            later = self.parse_clauses(rest)
            if later is not None and (readings := self._parse_clause(first)):
                return [readings, *later]
        return None

    def _parse_modifier(self, words: Words, metric_words: Words) -> list[Clause]:
        """Parse "monthly", "last week's", "Jazz", or a named filter, whose name may end in `metric_words`."""
        return (
            parse_time(words, self._calendar)
            or self._parse_filter(words)
            or self._parse_filter(words + metric_words)
            or self._values.parse(words)
        )

    def _parse_clause(self, words: Words) -> list[Clause]:
        text = " ".join(words)
        if _FILLER.fullmatch(text):
            return [Clause()]
        if comparison := _COMPARISON.fullmatch(text):
            return self._parse_comparison(comparison["period"])
        return parse_time(words, self._calendar) or self._parse_prepositional(words)

    def _parse_comparison(self, phrase: str) -> list[Clause]:
        if PREVIOUS_UNIT.fullmatch(phrase) or self._calendar.parse_period(phrase):
            return [Clause(compared_to=phrase)]
        return []

    def _parse_prepositional(self, words: Words) -> list[Clause]:
        """Parse a clause that starts with words such as "by", "in" or "where", trying the shortest start first."""
        for length in range(1, min(_MAX_PREPOSITION_WORDS + 1, len(words))):
            preposition = " ".join(words[:length])
            for parse in (self._parse_group_by, self._parse_restriction, self._parse_where):
                if readings := parse(preposition, words[length:]):
                    return readings
        return []

    def _parse_group_by(self, preposition: str, words: Words) -> list[Clause]:
        """Parse "by country" or "for each month and genre"."""
        if not _BEFORE_DIMENSION.fullmatch(preposition) or (preposition == "per" and self._may_be_rate(words)):
            return []
        return self._parse_dimension_list(words)

    def _parse_restriction(self, preposition: str, words: Words) -> list[Clause]:
        """Parse "in Germany" or "only large accounts"."""
        is_pronoun = preposition == "for" and words == ("us",)  # It does not mean the US.
        if is_pronoun or not _BEFORE_VALUE.fullmatch(preposition):
            return []
        value_words = words[:-1] if len(words) > 1 and words[-1] == "only" else words
        readings = self._parse_filter(words) or self._values.parse(value_words)
        if preposition.endswith("from"):
            return [reading for reading in readings if not _filters_destination(reading)]
        return readings

    def _parse_where(self, preposition: str, words: Words) -> list[Clause]:
        """Parse "where genre is Jazz" or "with grade A"."""
        if _BEFORE_NAMED_VALUE.fullmatch(preposition) and (preposition == "with" or "is" in words):
            return self._values.parse(words)
        return []

    def _parse_dimension_list(self, words: Words) -> list[Clause]:
        if readings := self.parse_dimension(words):
            return readings
        for first, rest in iter_splits(words, ("and", ",")):
            parts = [self.parse_dimension(first), self._parse_dimension_list(strip_first(rest, ("by", "and")))]
            if readings := list(iter_combinations(parts)):
                return readings
        return []

    def _parse_unreachable_entity(self, words: Words) -> list[Clause]:
        """Accept an entity that the metrics cannot be grouped by, so that the compiler can explain why not."""
        names = self._view.find_semantic_names(Entity, " ".join(words)) if can_be_name(words) else []
        if not names:
            return []
        reachable = {dimension.entity.name for dimension in self._model.iter_dimensions(self._bases[0])}
        return [] if names[0] in reachable else [Clause(dimensions=(names[0],))]

    def _parse_filter(self, words: Words) -> list[Clause]:
        """Parse a filter's name, which its entity may follow: "large accounts" for a filter `large` on accounts."""
        if not can_be_name(words):
            return []
        names = list(self._view.find_semantic_names(Filter, " ".join(words)))
        for index in range(1, len(words)):
            entities = self._view.find_semantic_names(Entity, " ".join(words[index:]))
            candidates = self._view.find_semantic_names(Filter, " ".join(words[:index]))
            names += [name for name in candidates if self._model.get(Filter, name).entity in entities]
        return [Clause(filters=(name,)) for name in dict.fromkeys(names)]

    def _match_shared_dimensions(self, words: Words) -> list[Dimension]:
        """Return the dimensions that words can name, provided that they name the same ones for every metric.

        Of several join paths, one that every metric has is preferred.
        """
        if not can_be_name(words):
            return []
        first, *others = (match_dimensions(" ".join(words), base, self._model) for base in self._bases)
        names = {dimension.name for dimension in first}
        for dimensions in others:
            if {dimension.name for dimension in dimensions} != names:
                return []
        paths = [{dimension.full_name for dimension in dimensions} for dimensions in others]
        shared = [dimension for dimension in first if all(dimension.full_name in known for known in paths)]
        return shared if len(names) == 1 and shared else first

    def _may_be_rate(self, words: Words) -> bool:
        """Return whether "per …" may ask for one number, as "average spend per customer" usually does."""
        aggregate = split_aggregate_name(self._metrics[0])
        if not aggregate or aggregate.function != "average":
            return False
        return any(
            not dimension.path or is_people_table(self._model.get_table(dimension.entity))
            for dimension in self._find_dimensions(words)
            if not dimension.attribute
        )

    def _make_group_by(self, typed: str, dimension: Dimension) -> Clause:
        return Clause(
            dimensions=(get_shortest_name(dimension, self._bases, self._model),),
            remarks=self._explain_column_choice(typed, dimension),
            may_mean_list=_may_mean_list(dimension),
        )

    def _explain_column_choice(self, typed: str, dimension: Dimension) -> tuple[str, ...]:
        """Say which column an inferred attribute stands for, unless it is plainly the one that was named."""
        attribute = dimension.attribute
        if not attribute or not attribute.inferred:
            return ()
        if not dimension.path and typed.replace(" ", "_").endswith(attribute.name):
            return ()
        column = self._model.find_column(dimension.entity, attribute)
        return (f"“{typed}” is read as {dimension.entity.table}.{column}.",)


def _is_time(dimension: Dimension) -> bool:
    return dimension.attribute is not None and dimension.attribute.type == "time"


def _filters_destination(clause: Clause) -> bool:
    words = {word for condition in clause.conditions for word in slugify(condition.dimension).split("_")}
    return not words.isdisjoint(_DESTINATION_WORDS)


def _may_mean_list(dimension: Dimension) -> bool:
    """Return whether "by" this dimension could be a sort order: it is a number, or it tells single rows apart."""
    attribute = dimension.attribute
    if attribute and attribute.type == "number":
        return True
    if dimension.path:
        return False
    return not attribute or attribute.personal or attribute.name in dimension.entity.label
