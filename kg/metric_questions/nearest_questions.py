"""Finds what the grammar did not understand in a question, and the nearest questions that it does."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice

from kg.metric_questions.date_coverage import describe_gap, find_date_ranges
from kg.metric_questions.metric_phrases import iter_measure_parts
from kg.metric_questions.parser import ParsedQuery, parse_follow_up, parse_question
from kg.metric_questions.scanner import Scanner
from kg.metric_questions.to_text import query_to_text
from kg.metric_questions.trust import require_unambiguous
from kg.metric_questions.vocabulary import load_keywords
from kg.metric_questions.words import Words, split_words
from kg.semantic.compiler import compile_query
from kg.semantic.query import Ambiguous, MetricQuery, Unanswerable
from kg.text.periods import Calendar
from kg.view import View

MAX_ATTEMPTS = 30
"""How many shorter wordings of a question are parsed."""
MAX_STAND_INS = 6
_INTRODUCING_KINDS = {"by", "per", "each", "not", "from", "versus", "only", "opener", "filler"}


def parse_if_answerable(question: str, view: View, calendar: Calendar) -> ParsedQuery | None:
    """Parse and compile a question. None if asking it would be declined or get a question back."""
    try:
        parsed = parse_question(question, view, calendar)
        if not parsed or not parsed.is_certain:
            return None
        compiled = compile_query(parsed.metric_query, view.semantic_model, calendar)
        require_unambiguous(parsed.metric_query, compiled, view, question=question, applied_terms=parsed.terms)
    except Unanswerable:
        return None
    return None if describe_gap(compiled.period, find_date_ranges(compiled, view)) else parsed


def phrase_if_answerable(metric_query: MetricQuery, view: View, calendar: Calendar) -> str | None:
    """Put a metric query in words, if asking those would be answered."""
    try:
        question = query_to_text(metric_query, view.semantic_model)
    except Unanswerable:
        return None
    return question if parse_if_answerable(question, view, calendar) else None


@dataclass(frozen=True)
class UnreadQuestion:
    """A question that got no answer from the grammar."""

    words: Words
    base: MetricQuery | None
    """The thread's query, or else the plain metric that the words name."""
    stand_ins: list[MetricQuery]
    """Without a base: plain metrics that could take its place."""
    measure_positions: range
    view: View
    calendar: Calendar

    @classmethod
    def read(
        cls, text: str, last: MetricQuery | None, likely_metrics: Iterable[str], view: View, calendar: Calendar
    ) -> "UnreadQuestion":
        """Find what a question measures. One that names nothing is about `last`, or else one of the likely metrics."""
        words = split_words(text)
        for [measure, *_], end in iter_measure_parts(words, view):
            if measure.position and words[measure.position - 1] in ("by", "per"):
                continue
            if last and measure.naming != "metric":  # "Top 5 customers" may be about the thread's metric.
                break
            base = MetricQuery(metrics=list(measure.metrics))
            return cls(words, base, [], range(measure.position, end), view, calendar)
        stand_ins = [] if last else [MetricQuery(metrics=[name]) for name in islice(likely_metrics, MAX_STAND_INS)]
        return cls(words, last, stand_ins, range(0), view, calendar)

    def list_unknown_words(self) -> list[str]:
        """Return the words that mean nothing beside the question's metric, or beside any that could stand in."""
        positions = set(range(len(self.words)))
        for base in [self.base] if self.base else self.stand_ins:
            positions.intersection_update(self._find_unknown_positions(base))
        words = (self.words[position] for position in sorted(positions))
        return list(dict.fromkeys(word for word in words if any(character.isalnum() for character in word)))

    def iter_nearest(self) -> Iterator[tuple[str, MetricQuery]]:
        """Yield questions that would be answered, each with its query. Those that keep most of the words come first."""
        seen = set()
        for metric_query in self._iter_readings(self.base) if self.base else self._iter_stand_in_readings():
            question = phrase_if_answerable(metric_query, self.view, self.calendar)
            if question and question not in seen:
                seen.add(question)
                yield question, metric_query

    def _find_unknown_positions(self, base: MetricQuery) -> list[int]:
        try:
            scanner = Scanner(self.words, base.metrics, self.view, self.calendar, allow_typos=False)
        except Unanswerable:  # The thread's metric is gone, or hidden here.
            return []
        return [position for position in scanner.list_unknown_words() if position not in self.measure_positions]

    def _list_known_positions(self, base: MetricQuery) -> list[int]:
        """Return the positions to keep: the known words, without the "by" or "without" before an unknown one."""
        dropped = set(self._find_unknown_positions(base))
        for position in reversed(range(len(self.words))):
            introduces_dropped = position + 1 in dropped and _is_introducer(self.words[position])
            if introduces_dropped and position not in self.measure_positions:
                dropped.add(position)
        return [position for position in range(len(self.words)) if position not in dropped]

    def _iter_readings(self, base: MetricQuery) -> Iterator[MetricQuery]:
        kept = self._list_known_positions(base)
        for positions in islice(self._iter_shortenings(kept), MAX_ATTEMPTS):
            yield from self._parse(positions, None if self.measure_positions else base)
        if self.measure_positions:
            yield base

    def _iter_stand_in_readings(self) -> Iterator[MetricQuery]:
        """Yield the known words as asked of other metrics, starting with the metrics that take most of them."""
        attempts = [(self._list_known_positions(base), base) for base in self.stand_ins]
        for positions, base in sorted(attempts, key=lambda attempt: -len(attempt[0])):
            yield from (reading for reading in self._parse(positions, base) if reading != base)

    def _iter_shortenings(self, positions: list[int]) -> Iterator[list[int]]:
        """Yield the positions whole, then without each run of them, the shortest runs first. The metric stays."""
        runs = (
            positions[start : start + length]
            for length in range(1, len(positions))
            for start in reversed(range(len(positions) - length + 1))
        )
        for run in chain([[]], runs):
            if not any(position in self.measure_positions for position in run):
                yield [position for position in positions if position not in run]

    def _parse(self, positions: list[int], last: MetricQuery | None) -> list[MetricQuery]:
        text = " ".join(self.words[position] for position in positions)
        try:
            if last:
                parsed = parse_follow_up(text, last, self.view, self.calendar)
            else:
                parsed = parse_question(text, self.view, self.calendar)
        except Ambiguous as ambiguous:
            return ambiguous.candidates
        except Unanswerable:
            return []
        return [parsed.metric_query] if parsed else []


def _is_introducer(word: str) -> bool:
    return any(kind in _INTRODUCING_KINDS for kind, _ in load_keywords().get((word,), []))
