"""Parses a question, or a follow-up, into a metric query.

It picks the words that name the measure, cuts the others into parts (scanner.py), and hands those to the rules.
The first cut in which the rules account for every part is the reading.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice, product

from kg.metric_questions.metric_phrases import find_count_risk, iter_measure_parts
from kg.metric_questions.omitted_metrics import explain_omitted_metric
from kg.metric_questions.parts import NoReading, Part, Reading
from kg.metric_questions.respell import Spelling, expand_terms, mend_typos
from kg.metric_questions.rules import apply_rules
from kg.metric_questions.scanner import Choices, Scanner
from kg.metric_questions.vocabulary import list_grammar_words
from kg.metric_questions.words import Words, split_words
from kg.search.definitions import find_definitions, find_unknown_words
from kg.semantic.query import Ambiguous, MetricQuery, TermUse, Unanswerable
from kg.text.hashing import digest
from kg.text.periods import Calendar
from kg.view import View

MAX_READINGS = 6
MAX_MEASURES = 12
MAX_SCANS = 300
"""How many cuts are tried for each measure."""
_MAX_COMBINATIONS = 50
_HOW_MANY = re.compile(r"\b(?:how many|number of|count of) (?P<noun>.+)")
_CHATTER = re.compile(
    r"^wow$|\b(?:thanks|thank you|thx) for\b|\bsee you\b"
    r"|\b(?:you|u|please|pls|to|i|we) share\b|\b(?:it|this|that) today$"
)
"""Everyday phrases that happen to consist of the grammar's words."""
_SMALL_TALK_KINDS = {"opener", "only", "which", "verb", "instead"}


@dataclass(frozen=True)
class ParsedQuery:
    """A metric query, with how the question's words were read to get it."""

    metric_query: MetricQuery
    remarks: tuple[str, ...] = ()
    terms: tuple[str, ...] = ()
    """The glossary terms that the reading relies on."""
    is_certain: bool = True
    """False if a value is only a guess at what was typed."""
    alternatives: tuple[tuple[str, MetricQuery], ...] = ()
    """Other readings to offer beside the answer, each with a label."""


def parse_question(question: str, view: View, calendar: Calendar) -> ParsedQuery | None:
    """Parse a question, or return None if any word is left over.

    Raises `Ambiguous` if it has several readings, and `Unanswerable` if it has too many to offer or names a metric
    that askwell cannot compute.
    """
    parsed = _parse(question, None, view, calendar)
    if not parsed and (explanation := explain_omitted_metric(question, view) or _explain_missing_count(question, view)):
        raise Unanswerable(explanation)
    return parsed


def _explain_missing_count(question: str, view: View) -> str | None:
    """Say why "how many …" has no answer, if counting those rows could mislead."""
    match = _HOW_MANY.search(" ".join(split_words(question)))
    if not match or not list_grammar_words().issuperset(find_unknown_words(question, view)):
        return None  # An unknown word is the likelier cause.
    words = tuple(match["noun"].split())
    risks = (find_count_risk(words[:end], view) for end in range(len(words), 0, -1))
    risk = next(filter(None, risks), None)
    return f"A plain count may be wrong here: {risk}." if risk else None


def parse_follow_up(text: str, last: MetricQuery, view: View, calendar: Calendar) -> ParsedQuery | None:
    """Parse an edit of the last query, such as "by week", "only Germany", "top 5" or "what about refunds?"."""
    if _CHATTER.search(" ".join(split_words(text))):
        return None
    return _parse(text, last, view, calendar)


def _parse(text: str, last: MetricQuery | None, view: View, calendar: Calendar) -> ParsedQuery | None:
    for spelling, allow_typos in _iter_spellings(split_words(text), view):
        if readings := _Parser(spelling.words, last, view, calendar, allow_typos).parse():
            parsed = _require_one_reading(readings)
            terms = (*spelling.terms, *parsed.terms)
            query = _record_terms(parsed.metric_query, text, terms, last, view)
            return replace(parsed, metric_query=query, remarks=(*spelling.remarks, *parsed.remarks), terms=terms)
    return None


def digest_meanings(text: str, view: View) -> str:
    """Return a digest of what the team's terms in a text mean."""
    return digest(sorted(definition.meaning for definition in find_definitions(text, view)))


def _record_terms(
    query: MetricQuery, text: str, terms: tuple[str, ...], last: MetricQuery | None, view: View
) -> MetricQuery:
    """Note on a query which messages used the team's terms, so that it can follow a later change to one."""
    uses = list(last.term_uses) if last else []
    if terms:
        before = last.dump_fields() if last else {}
        meanings = digest_meanings(text, view)
        uses.append(TermUse(text=text, terms=list(terms), meanings=meanings, before=before, after=query.dump_fields()))
    return query.model_copy(update={"term_uses": uses})


def _iter_spellings(words: Words, view: View) -> Iterator[tuple[Spelling, bool]]:
    """Yield the spellings to try, each with whether a value may be mistyped. What the team defined comes first."""
    if not words:
        return
    spellings = list(dict.fromkeys([expand_terms(Spelling(words), view), Spelling(words)]))
    yield from ((spelling, False) for spelling in spellings)
    if (mended := mend_typos(spellings[0], view)) != spellings[0]:
        yield mended, False
        spellings.append(mended)
    yield from ((spelling, True) for spelling in spellings)


@dataclass(frozen=True)
class _Parser:
    words: Words
    last: MetricQuery | None
    view: View
    calendar: Calendar
    allow_typos: bool

    def parse(self) -> list[ParsedQuery]:
        if self.last:
            scans = self._make_scanner(self.last.metrics).iter_scans(0, len(self.words))
            if readings := self._read_first(scans):
                return readings
        for measures, end in islice(iter_measure_parts(self.words, self.view), MAX_MEASURES):
            per_measure = [self._read_first(self._iter_scans_around(measure, end)) for measure in measures]
            if all(per_measure):  # Where two tables fit the noun, the rest of the question does not get to pick one.
                return [reading for readings in per_measure for reading in readings]
        return []

    def _make_scanner(self, metrics: list[str]) -> Scanner:
        return Scanner(self.words, metrics, self.view, self.calendar, allow_typos=self.allow_typos)

    def _iter_scans_around(self, measure: Part, end: int) -> Iterator[list[Choices]]:
        scanner = self._make_scanner(list(measure.metrics))
        before = list(islice(scanner.iter_scans(0, measure.position), MAX_SCANS))
        after = list(islice(scanner.iter_scans(end, len(self.words)), MAX_SCANS)) if before else []
        pairs = sorted(product(range(len(before)), range(len(after))), key=sum)
        return ([*before[first], [measure], *after[second]] for first, second in pairs)

    def _read_first(self, scans: Iterator[list[Choices]]) -> list[ParsedQuery]:
        """Return the readings of the first cut that has any."""
        for scan in islice(scans, MAX_SCANS):
            attempts = (self._read(list(parts)) for parts in islice(product(*scan), _MAX_COMBINATIONS))
            if readings := [reading for reading in attempts if reading]:
                return readings
        return []

    def _read(self, parts: list[Part]) -> ParsedQuery | None:
        if all(part.kind in _SMALL_TALK_KINDS for part in parts):
            return None
        query = self.last.model_copy(deep=True) if self.last else MetricQuery(metrics=[])
        reading = Reading(self.words, parts, query, self.last, self.view, self.calendar)
        try:
            apply_rules(reading)
        except NoReading:
            return None
        context = {name: getattr(reading.query, name) for name in ("period", "conditions", "filters")}
        return ParsedQuery(
            reading.query,
            remarks=(*(remark for part in parts for remark in part.remarks), *reading.remarks),
            terms=tuple(term for part in parts for term in part.terms),
            is_certain=all(part.is_certain for part in parts),
            alternatives=tuple((label, other.model_copy(update=context)) for label, other in reading.alternatives),
        )


def _require_one_reading(readings: list[ParsedQuery]) -> ParsedQuery:
    distinct = list({reading.metric_query.model_dump_json(): reading for reading in readings}.values())
    if len(distinct) > MAX_READINGS:
        raise Unanswerable("That could mean many things. Name the table or column that you mean.")
    if len(distinct) > 1:
        candidates = [reading.metric_query for reading in distinct]
        raise Ambiguous("That can be read in more than one way. Which do you mean?", candidates)
    return distinct[0]
