"""Parses a whole question, or a follow-up, into a metric query.

question  = [top N DIMENSION by] [how many | how much | total] {modifier} METRIC {clause}
follow-up = [and | what about] (METRIC | {clause})
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from kg.metric_questions.clause_parser import ClauseParser
from kg.metric_questions.clauses import Clause, apply_clause, iter_combinations
from kg.metric_questions.metric_phrases import can_be_totalled, find_count_risk, match_count_metrics, match_metrics
from kg.metric_questions.omitted_metrics import explain_omitted_metric
from kg.metric_questions.words import Words, iter_prefixes, split_words, strip_first
from kg.semantic.query import Ambiguous, Condition, MetricQuery, Unanswerable
from kg.text.periods import Calendar
from kg.view import View

MAX_MODIFIER_WORDS = 5
MAX_READINGS = 6
_MAX_OPENING_WORDS = 3
_ARTICLES = ("the", "our")
_COUNT_OPENING = re.compile(r"how many|(?:total )?number of|count of|count")
_MEASURE_OPENING = re.compile(r"how much|total")
_FOLLOW_UP = re.compile(
    r"(?P<opening>(?:(?:ok|okay|and|now|same|but|(?:what|how) about|that|it|,)(?: |$))*(?P<also>also )?)(?P<edit>.*)"
)


@dataclass(frozen=True)
class ParsedQuery:
    """A metric query, with how the question's words were read to get it."""

    metric_query: MetricQuery
    remarks: tuple[str, ...] = ()
    terms: tuple[str, ...] = ()
    """The glossary terms that the reading relies on."""
    is_certain: bool = True
    """False if a value is only a guess at what was typed."""


class _Ranking(NamedTuple):
    """The "top 5 countries by" that a question may start with."""

    limit: int
    dimension_words: Words
    """Empty if the dimension comes later, as in "top 5 by revenue for each country"."""


class _Split(NamedTuple):
    """A guess at which words of a question are its metric, and so at what the others are."""

    ranking: _Ranking | None
    opening: Words
    modifiers: Words
    metric: Words
    clauses: Words


def parse_question(question: str, view: View, calendar: Calendar) -> ParsedQuery | None:
    """Parse a question, or return None if any word is left over.

    Raises `Ambiguous` if it has several readings, and `Unanswerable` if it has too many to offer, or if it
    names a metric that askwell cannot compute, or counts rows where that could mislead.
    """
    words = split_words(question)
    for allow_typos in (False, True):
        parser = _QuestionParser(view, calendar, allow_typos)
        for split in _iter_question_splits(words):
            if readings := parser.parse(split):
                return _require_one_reading(readings)
    if explanation := explain_omitted_metric(question, view):
        raise Unanswerable(explanation)
    for split in _iter_question_splits(words):
        is_count = _COUNT_OPENING.fullmatch(" ".join(split.opening)) and not split.modifiers
        if is_count and (risk := find_count_risk(split.metric, view)):
            raise Unanswerable(f"A plain count may be wrong here: {risk}.")
    return None


def parse_follow_up(text: str, last: MetricQuery, view: View, calendar: Calendar) -> ParsedQuery | None:
    """Parse an edit of the last query, such as "by week", "only Germany" or "and last year?"."""
    match = _FOLLOW_UP.fullmatch(" ".join(split_words(text)))
    if not match or not match["edit"]:
        return None
    words = tuple(match["edit"].split())
    if metric_readings := match_metrics(words, view) or match_count_metrics(words, view):
        if not match["opening"]:  # Without "and" or "what about", a metric is a new question.
            return None
        queries = [last.model_copy(update={"metrics": metrics}) for metrics in metric_readings]
        return _require_one_reading([ParsedQuery(query) for query in queries])
    for allow_typos in (False, True):
        parser = ClauseParser(last.metrics, view, calendar, allow_typos=allow_typos)
        parts = parser.parse_clauses(words) or parser.parse_clauses(("in", *words)) or []
        edits = [clause for clause in iter_combinations(parts) if clause != Clause()]
        if readings := _apply_each(last, edits, calendar, keep_dimensions=bool(match["also"])):
            return _require_one_reading(readings)
    return None


def _iter_question_splits(words: Words) -> Iterator[_Split]:
    """Yield each possible split of a question, the likeliest first."""
    words = strip_first(words, _ARTICLES)
    for ranking, rest in _iter_rankings(words):
        yield from _iter_metric_splits(rest, ranking)
    yield from _iter_metric_splits(words)
    if "," in words:  # Read "In 2023, how many …" as "how many … in 2023".
        comma = words.index(",")
        yield from _iter_metric_splits(words[comma + 1 :] + words[:comma])


def _iter_rankings(words: Words) -> Iterator[tuple[_Ranking, Words]]:
    """Yield each reading of a leading "top N DIMENSION by", with the words after it."""
    match words:
        case ("top", number, *rest) if number.isdecimal() and int(number) > 0:
            for index, word in enumerate(rest):
                if word == "by":
                    yield _Ranking(int(number), tuple(rest[:index])), tuple(rest[index + 1 :])


def _iter_metric_splits(words: Words, ranking: _Ranking | None = None) -> Iterator[_Split]:
    """Yield each position that the metric may have, preferring few words before it and then a long name."""
    for opening, rest in _iter_openings(words):
        for start in range(min(len(rest), MAX_MODIFIER_WORDS + 1)):
            for metric, clauses in iter_prefixes(rest[start:]):
                yield _Split(ranking, opening, rest[:start], metric, clauses)


def _iter_openings(words: Words) -> Iterator[tuple[Words, Words]]:
    """Yield each opening such as "how many" with the words after it, starting with no opening at all."""
    for length in range(_MAX_OPENING_WORDS + 1):
        opening = words[:length]
        text = " ".join(opening)
        if not opening or _COUNT_OPENING.fullmatch(text) or _MEASURE_OPENING.fullmatch(text):
            yield opening, strip_first(words[length:], _ARTICLES)


@dataclass(frozen=True)
class _QuestionParser:
    view: View
    calendar: Calendar
    allow_typos: bool

    def parse(self, split: _Split) -> list[ParsedQuery]:
        """Return the readings of a question under one split."""
        metric_readings = self._match_metrics(split)
        is_bare_noun = not metric_readings and not split.opening
        if is_bare_noun:  # "Customers by country" counts them.
            metric_readings = match_count_metrics(split.metric, self.view)
        needs_groups = is_bare_noun and not split.ranking
        per_metric = [self._parse_with_metrics(split, metrics, needs_groups) for metrics in metric_readings]
        if not all(per_metric):  # Where two tables fit the noun, the rest of the question does not get to pick one.
            return []
        return [reading for readings in per_metric for reading in readings]

    def _match_metrics(self, split: _Split) -> list[list[str]]:
        if _COUNT_OPENING.fullmatch(" ".join(split.opening)):
            return match_count_metrics(split.metric, self.view)
        readings = match_metrics(split.metric, self.view)
        if split.opening == ("total",):
            return [metrics for metrics in readings if all(can_be_totalled(name, self.view) for name in metrics)]
        return readings

    def _parse_with_metrics(self, split: _Split, metrics: list[str], needs_groups: bool) -> list[ParsedQuery]:
        readings = []
        for clause in self._parse_other_words(split, metrics):
            if needs_groups and not _asks_for_groups(clause):  # A bare noun otherwise asks for a list of rows.
                return []
            query = MetricQuery(metrics=metrics)
            if split.ranking:
                if len(clause.dimensions) != 1 or clause.grain:
                    return []
                query.limit = split.ranking.limit
                # The tracks that have no composer are not a top composer.
                query.conditions = [Condition(dimension=clause.dimensions[0], operator="is_set")]
            readings += _apply_each(query, [clause], self.calendar)
        return readings

    def _parse_other_words(self, split: _Split, metrics: list[str]) -> list[Clause]:
        """Return each reading of all the words around the metric, merged into one clause."""
        parser = ClauseParser(metrics, self.view, self.calendar, allow_typos=self.allow_typos)
        modifiers = parser.parse_modifiers(split.modifiers, split.metric)
        if modifiers is None:
            return []
        clauses = parser.parse_clauses(split.clauses)
        if clauses is None:
            return []
        parts = [*modifiers, *clauses]
        if split.ranking and split.ranking.dimension_words:
            parts.insert(0, parser.parse_dimension(split.ranking.dimension_words))
        return list(iter_combinations(parts))


def _asks_for_groups(clause: Clause) -> bool:
    return bool(clause.dimensions or clause.grain) and not clause.may_mean_list


def _apply_each(
    query: MetricQuery, clauses: list[Clause], calendar: Calendar, *, keep_dimensions: bool = False
) -> list[ParsedQuery]:
    """Return one reading for each clause that can be applied to the query."""
    readings = []
    for clause in clauses:
        if edited := apply_clause(query, clause, calendar, keep_dimensions=keep_dimensions):
            readings.append(ParsedQuery(edited, clause.remarks, clause.terms, clause.is_certain))
    return readings


def _require_one_reading(readings: list[ParsedQuery]) -> ParsedQuery:
    distinct = list({reading.metric_query.model_dump_json(): reading for reading in readings}.values())
    if len(distinct) > MAX_READINGS:
        raise Unanswerable("That could mean many things. Name the table or column that you mean.")
    if len(distinct) > 1:
        candidates = [reading.metric_query for reading in distinct]
        raise Ambiguous("That can be read in more than one way. Which do you mean?", candidates)
    return distinct[0]
