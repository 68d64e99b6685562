"""What may follow a metric: dimensions, values, named filters, a period, a comparison."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache

from kg.metric_questions.dimension_phrases import (
    DimensionMatch,
    get_condition_name,
    get_shortest_name,
    locate_values,
    match_dimensions,
)
from kg.schema.pii import is_people_table
from kg.search.values import (
    ValueMatch,
    find_embedding_matches,
    find_exact_matches,
    find_glossary_matches,
    find_typo_matches,
)
from kg.semantic.measures import find_base_entities
from kg.semantic.model import Dimension
from kg.semantic.query import Condition
from kg.semantic.spec import Entity, Filter
from kg.text.periods import Calendar
from kg.text.tokens import STOP_WORDS, slugify
from kg.view import View

Words = tuple[str, ...]

GRAINS = {
    "daily": "day",
    "weekly": "week",
    "monthly": "month",
    "quarterly": "quarter",
    "yearly": "year",
    "annual": "year",
}
_FILLER = re.compile(
    r",|(?:do|did) we (?:have|get|make|receive)|(?:are|is|were|was) there|there are|we have|in total|overall|are|were"
)
_BY = re.compile(r"(?:(?:broken down|split|grouped) )?by|per|(?:for|in) each")
_BEFORE_VALUE = re.compile(r"(?:only |just )?(?:in|from|for|by|on)|only|just|are")
_BEFORE_NAMED_VALUE = re.compile(r"(?:and )?(?:with|where)|and")
_BEFORE_PERIOD = re.compile(r"(?:(?:in|during|for|on) |(?:over|within) (?=the (?:last|past) ))?(.+?)(?: ' s)?")
_DESTINATION_WORDS = frozenset({"to", "destination", "dest", "target", "arrival", "delivery", "recipient"})
_COMPARISON = re.compile(r"(?:compared (?:to|with)|vs(?: \.)?|versus) (?:the )?(.+)")


@dataclass(frozen=True)
class Clause:
    """One reading of some words."""

    dimensions: tuple[str, ...] = ()
    conditions: tuple[Condition, ...] = ()
    filters: tuple[str, ...] = ()
    period: str = ""
    grain: str = ""
    compared_to: str = ""
    remarks: tuple[str, ...] = ()
    terms: tuple[str, ...] = ()
    """The definitions that it rests on."""
    sure: bool = True
    orders_a_list: bool = False
    """ "Tracks by name" may ask for a sorted list, and "tracks by AC/DC" for a filtered one."""


@dataclass
class ClauseParser:
    """Reads clauses for given metrics. Each comes as its alternatives: more than one is a question to ask."""

    metrics: list[str]
    view: View
    calendar: Calendar
    allow_slips: bool = False
    bases: list[str] = field(init=False)

    def __post_init__(self) -> None:
        self.bases = find_base_entities(self.metrics, self.view.semantic_model)
        self.sequence = cache(self._sequence)
        self._matches = cache(self._find_matches)
        self._called = cache(self._find_dimensions)

    def _sequence(self, words: Words) -> list[list[Clause]] | None:
        """Clauses that use up all the words, each as long as it can be."""
        if not words:
            return []
        for end in range(len(words), 0, -1):
            rest = self.sequence(words[end:])
            if rest is not None and (clause := self.clause(words[:end])):
                return [clause, *rest]
        return None

    def clause(self, words: Words) -> list[Clause]:
        text = " ".join(words)
        if _FILLER.fullmatch(text):
            return [Clause()]
        if found := _COMPARISON.fullmatch(text):
            is_period = re.fullmatch(r"(?:previous|prior) \w+|\w+ before", found[1]) or self.calendar.parse_period(
                found[1]
            )
            return [Clause(compared_to=found[1])] if is_period else []
        return self.when(words) or next(filter(None, self._introduced(words)), [])

    def when(self, words: Words) -> list[Clause]:
        text = " ".join(words)
        found = _BEFORE_PERIOD.fullmatch(text)
        # On its own, a month's name may be a person's or a verb.
        if (
            found
            and self.calendar.parse_period(found[1])
            and (found[1] != text or len(words) > 1 or not self._is_month(text))
        ):
            return [Clause(period=found[1].strip(", "))]
        return [Clause(grain=GRAINS[text])] if text in GRAINS else []

    def modifier(self, words: Words, noun: Words = ()) -> list[Clause]:
        """Words before the metric: "monthly", "last week's", "Jazz", or a named filter."""
        return self.when(words) or self._filter(words) or self._filter(words + noun) or self.values(words)

    def cut(self, words: Words) -> list[Clause]:
        text = " ".join(words)
        found = self._called(words)
        if (
            not found
            and can_be_name(words)
            and (beyond := self.view.find_semantic_names(Entity, text))
            and text not in GRAINS.values()
        ):
            reached = {dimension.entity.name for dimension in self.view.semantic_model.iter_dimensions(self.bases[0])}
            return [Clause((name,)) for name in beyond[:1] if name not in reached]  # The compiler says why not.
        is_grain = text in GRAINS.values() and not any(not dimension.path for dimension in found)
        return (
            [Clause(grain=text)]
            if is_grain
            else [
                Clause((self._reference(it),), remarks=self._meaning(text, it), orders_a_list=_orders_a_list(it))
                for it in found
                if not it.attribute or it.attribute.type != "time"
            ]
        )

    def values(self, words: Words) -> list[Clause]:
        """Values, perhaps with the name of what holds them: "Jazz", "genre is Jazz", "the Jazz genre"."""
        for start in (words, words[1:]) if words[:1] == ("the",) else (words,):
            for at in range(len(start)):
                name, listed = start[:at], start[at + 1 :] if start[at] == "is" and at else start[at:]
                named = self._called(name) if name else None
                if named != [] and (found := self._listed(listed, named)):
                    return found
            for at in range(1, len(start)):
                if (named := self._called(start[at:])) and (found := self._listed(start[:at], named)):
                    return found
        return []

    def _introduced(self, words: Words) -> Iterator[list[Clause]]:
        for at in range(1, min(4, len(words))):
            lead, rest = " ".join(words[:at]), words[at:]
            if _BY.fullmatch(lead):
                yield [] if lead == "per" and self._may_be_a_rate(rest) else self._cuts(rest)
            if _BEFORE_VALUE.fullmatch(lead) and words != ("for", "us"):
                found = self._filter(rest) or self.values(rest[:-1] if rest[-1] == "only" and rest[1:] else rest)
                yield [it for it in found if not (lead.endswith("from") and _is_a_destination(it))]
            if _BEFORE_NAMED_VALUE.fullmatch(lead) and ("is" in rest or lead == "with"):
                yield self.values(rest)

    def _cuts(self, words: Words) -> list[Clause]:
        if found := self.cut(words):
            return found
        for at in (at for at, word in enumerate(words) if word in ("and", ",")):
            rest = words[at + 1 :]
            firsts, others = self.cut(words[:at]), self._cuts(rest[1:] if rest[:1] in (("by",), ("and",)) else rest)
            if pairs := [merge_clauses([a, b]) for a in firsts for b in others if not (a.grain and b.grain)]:
                return pairs
        return []

    def _filter(self, words: Words) -> list[Clause]:
        if not can_be_name(words):
            return []
        view = self.view
        names = view.find_semantic_names(Filter, " ".join(words))
        for at in range(1, len(words)):  # "Large accounts", for a filter `large` on accounts.
            owners = view.find_semantic_names(Entity, " ".join(words[at:]))
            names += [
                it
                for it in view.find_semantic_names(Filter, " ".join(words[:at]))
                if view.semantic_model.get(Filter, it).entity in owners
            ]
        return [Clause(filters=(name,)) for name in dict.fromkeys(names)]

    def _may_be_a_rate(self, words: Words) -> bool:
        """The "average spend per customer" is usually one number, not an average for each customer."""
        tables = (
            self.view.semantic_model.get_table(it.entity) if it.path else None
            for it in self._called(words)
            if not it.attribute
        )
        return self.metrics[0].startswith("average:") and any(not table or is_people_table(table) for table in tables)

    def _listed(self, words: Words, named: list[Dimension] | None) -> list[Clause]:
        if not words:
            return []
        if placed := self._placed(words, named):
            return [self._condition(" ".join(words), it) for it in placed]
        for at in (at for at, word in enumerate(words) if word in ("or", "and", ",") and at):
            rest = words[at + 1 :]
            firsts = [self._condition(" ".join(words[:at]), it) for it in self._placed(words[:at], named)]
            others = self._listed(rest[1:] if rest[:1] in (("or",), ("and",)) else rest, named) if firsts else []
            if pairs := [
                _either(a, b) for a in firsts for b in others if a.conditions[0].dimension == b.conditions[0].dimension
            ]:
                return pairs
        return []

    def _placed(self, words: Words, named: list[Dimension] | None) -> list[DimensionMatch]:
        matches = self._matches(words, named is not None)
        return locate_values(matches, self.bases[0], self.view.semantic_model, named) if matches else []

    def _find_matches(self, words: Words, is_named: bool) -> list[ValueMatch]:
        text = " ".join(words)
        if found := find_glossary_matches(text, self.view) if can_be_name(words) else []:
            return found
        is_vague = not any(sign.isalpha() for sign in text) or (STOP_WORDS - {"us"}).issuperset(words) or len(text) < 2
        if is_vague and not is_named:
            return []
        found = find_exact_matches(text, self.view)
        if found or not self.allow_slips or not STOP_WORDS.isdisjoint((words[0], words[-1])):
            return found
        tables = {dimension.entity.table for dimension in self.view.semantic_model.iter_dimensions(self.bases[0])}
        return (
            []
            if self._called(words)
            else find_typo_matches(text, self.view, tables) or find_embedding_matches(text, self.view, tables)
        )

    def _find_dimensions(self, words: Words) -> list[Dimension]:
        """A phrase must name the same thing for every metric."""
        if not can_be_name(words):
            return []
        first, *others = (match_dimensions(" ".join(words), base, self.view.semantic_model) for base in self.bases)
        names = {dimension.name for dimension in first}
        return first if all({dimension.name for dimension in found} == names for found in others) else []

    def _condition(self, typed: str, placed: DimensionMatch) -> Clause:
        match, dimension = placed.match, placed.dimension
        stored = " or ".join(f"“{value}”" for value in match.values)
        as_typed = len(match.values) == 1 and str(match.values[0]).lower().replace(" ", "") == typed.replace(" ", "")
        return Clause(
            conditions=(
                Condition(
                    dimension=get_condition_name(dimension, self.bases[0], self.view.semantic_model),
                    values=list(match.values),
                ),
            ),
            remarks=() if as_typed else (f"“{typed}” is read as {stored}.",),
            terms=(match.term,) if match.term else (),
            sure=match.is_certain,
        )

    def _reference(self, dimension: Dimension) -> str:
        return get_shortest_name(dimension, self.bases[0], self.view.semantic_model)

    def _meaning(self, typed: str, dimension: Dimension) -> tuple[str, ...]:
        """Said where a draft's column is not simply the one named."""
        attribute, model = dimension.attribute, self.view.semantic_model
        if (
            not attribute
            or not attribute.inferred
            or (typed.replace(" ", "_").endswith(attribute.name) and not dimension.path)
        ):
            return ()
        return (f"“{typed}” is read as {dimension.entity.table}.{model.find_column(dimension.entity, attribute)}.",)

    def _is_month(self, word: str) -> bool:
        return word.isalpha() and self.calendar.parse_period(f"{word} 2000") is not None


def can_be_name(words: Words) -> bool:
    """Whether words can be a name. A sign such as % or / says something that a name lookup would drop."""
    return bool(words) and all(
        word[0].isalnum() or (word == "-" and 0 < at < len(words) - 1) for at, word in enumerate(words)
    )


def merge_clauses(clauses: Sequence[Clause]) -> Clause:
    return Clause(
        sum((it.dimensions for it in clauses), ()),
        sum((it.conditions for it in clauses), ()),
        sum((it.filters for it in clauses), ()),
        "".join(it.period for it in clauses),
        "".join(it.grain for it in clauses),
        "".join(it.compared_to for it in clauses),
        sum((it.remarks for it in clauses), ()),
        sum((it.terms for it in clauses), ()),
        all(it.sure for it in clauses),
        any(it.orders_a_list for it in clauses),
    )


def _either(one: Clause, other: Clause) -> Clause:
    [first], [second] = one.conditions, other.conditions
    condition = Condition(dimension=first.dimension, values=list(dict.fromkeys([*first.values, *second.values])))
    return Clause(
        conditions=(condition,),
        remarks=one.remarks + other.remarks,
        terms=one.terms + other.terms,
        sure=one.sure and other.sure,
    )


def _is_a_destination(clause: Clause) -> bool:
    named = (word for condition in clause.conditions for word in slugify(condition.dimension).split("_"))
    return not _DESTINATION_WORDS.isdisjoint(named)


def _orders_a_list(dimension: Dimension) -> bool:
    attribute = dimension.attribute
    if not attribute:
        return not dimension.path
    return attribute.type == "number" or (
        not dimension.path and (attribute.personal or attribute.name in dimension.entity.label)
    )
