"""Finds the verified query that answers a question.

One holds for its own wordings, for whatever reads as the same metric query, and for other values in its marked places.
"""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property, lru_cache
from weakref import ref

from kg.metric_questions.parser import parse_question
from kg.metric_questions.to_text import query_to_text
from kg.search.verified import is_broken, is_usable, is_visible
from kg.semantic.query import MetricQuery, Unanswerable
from kg.store.queries import PastQuery
from kg.taught.dates.question_periods import set_day
from kg.taught.dates.relative import UnclearPlace, move_dates
from kg.taught.meanings import find_changed_terms
from kg.taught.places.fill import fill_places
from kg.text.normalize import MARKED_PLACE, normalize_question, reads_clock
from kg.text.periods import Calendar
from kg.text.tokens import extract_terms
from kg.view import View

_MAX_CACHED_READINGS = 20_000
_MAX_PARSED_QUESTIONS = 4


@dataclass(frozen=True)
class Match:
    """A verified query, made ready for one question."""

    entry: PastQuery
    """As it is stored."""
    query: PastQuery
    """With the question's values and today's dates."""
    remarks: tuple[str, ...] = ()


class SetAside(Unanswerable):
    """The question has a verified query, which cannot be used as it stands."""


@dataclass(frozen=True)
class VerifiedQueries:
    """The verified queries as one asker sees them at one moment."""

    view: View
    calendar: Calendar

    def find(self, text: str, metric_query: MetricQuery | None = None) -> Match | None:
        """Return the match for a question's words or, if it has one already, for its metric query.

        Raises `SetAside` if that query no longer runs, or rests on a term's old meaning.
        """
        for entry in self.iter_entries(text, metric_query):
            if is_visible(entry, self.view):
                is_by_words = not metric_query and not self._has_stored_query(entry, self.read_question(text))
                self._require_current(entry, checks_terms=is_by_words)
                return Match(entry, self.bind_dates(entry)) if is_usable(entry, self.view) else None
        if not self._entries:
            return None
        return self._find_for_past_days(metric_query or self.read_question(text)) or next(self._iter_filled(text), None)

    def iter_entries(self, text: str, metric_query: MetricQuery | None = None) -> Iterator[PastQuery]:
        """Yield every entry for a question, newest first, whether or not the asker may see it or it still runs."""
        if not self._entries:
            return
        words = normalize_question(text)
        asked = metric_query or self.read_question(text)
        alike = self._find_alike_questions(asked) if asked else []
        for entry in self._entries:
            has_words = words and not metric_query and words in entry.keys
            is_read_alike = asked and entry.question in alike and self._reads_as(entry, asked)
            if has_words or is_read_alike or self._has_stored_query(entry, asked):
                yield entry

    def find_changed_terms(self, entry: PastQuery) -> list[str]:
        return find_changed_terms(
            "\n".join([entry.plain_question, *entry.wordings]), entry.meanings, entry.time, self.view
        )

    def bind_dates(self, entry: PastQuery) -> PastQuery:
        """Return an entry whose SQL has today's dates for its relative period. Raises `SetAside`."""
        if not entry.as_of:
            return entry
        question = entry.plain_question
        as_of = date.fromisoformat(entry.as_of)
        sections = list(entry.list_sections())
        parse = self.view.warehouse.parse
        origin = None if entry.sections else entry.replaced_query
        for position, section in enumerate(sections):
            if section.request or not section.has_fixed_dates(position, parse) or reads_clock(parse(section.sql)):
                continue
            try:
                sql = move_dates(section.sql, question, as_of, self.view, self.calendar, origin)
            except UnclearPlace as error:
                raise SetAside(f"I could not move the dates of the verified query. {error}") from error
            sections[position] = replace(section, sql=sql)
        return replace(entry, sql=sections[0].sql, sections=tuple(sections) if entry.sections else ())

    @cached_property
    def _entries(self) -> list[PastQuery]:
        return self.view.sources.queries.list_verified()

    def _find_for_past_days(self, asked: MetricQuery | None) -> Match | None:
        """Return the correction whose relative period stood for the asked days when it was made."""
        for entry in self._entries if asked else []:
            replaced = entry.replaced_query
            if not asked or not entry.as_of or not replaced or entry.sections or replaced.compare:
                continue
            then = set_day(self.calendar, date.fromisoformat(entry.as_of))
            days = then.parse_period(replaced.period)
            is_over = days and not then.is_unfinished(days)
            if is_over and self.is_same(asked, replaced.model_copy(update={"period": str(days)})):
                pinned = replace(entry, replaces=asked.model_dump_json())
                return Match(entry, pinned) if is_usable(entry, self.view) else None
        return None

    def _iter_filled(self, text: str) -> Iterator[Match]:
        for entry in self._entries if text else []:
            filled = MARKED_PLACE.search(entry.question) and fill_places(entry, text, self.view, self.calendar)
            if filled and is_visible(entry, self.view):
                self._require_current(entry, checks_terms=True)
                yield Match(entry, filled.query, tuple(filled.remarks))

    def _require_current(self, entry: PastQuery, *, checks_terms: bool) -> None:
        if is_broken(entry, self.view):
            raise SetAside("The verified query for this question no longer runs, so it was not used.")
        if checks_terms and (terms := self.find_changed_terms(entry)):
            raise SetAside(
                f"The meaning of “{terms[0]}” has changed since a query was verified for this question, "
                "so that query was not used."
            )

    def _find_alike_questions(self, asked: MetricQuery) -> list[str]:
        """Return the few verified questions whose words are nearest to a metric query's, since parsing all is slow."""
        model = self.view.semantic_model
        try:
            wanted = _collect_terms(query_to_text(asked, model))
            synonyms = _collect_terms(
                " ".join(text for name in asked.metrics for text in model.get_metric(name).synonyms)
            )
        except Unanswerable:
            return []
        distances = {}
        for entry in self._entries:
            terms = _collect_terms(entry.plain_question)
            if 2 * len(terms & (wanted | synonyms)) >= len(wanted):
                distances[entry.question] = len(wanted - terms) + len(terms - wanted - synonyms)
        return sorted(distances, key=distances.__getitem__)[:_MAX_PARSED_QUESTIONS]

    def _reads_as(self, entry: PastQuery, asked: MetricQuery) -> bool:
        """Return whether an entry's question is read as a metric query, and was when its SQL was verified."""
        return self.is_same(asked, self.read_question(entry.plain_question)) and not self.find_changed_terms(entry)

    def _has_stored_query(self, entry: PastQuery, asked: MetricQuery | None) -> bool:
        """Return whether an entry corrects a metric query, or confirms it for the asker's own question."""
        confirmed = entry.metric_query if entry.wordings and not entry.sections else None
        return asked is not None and self.is_same(asked, entry.replaced_query or confirmed)

    def is_same(self, query: MetricQuery, other: MetricQuery | None) -> bool:
        """Return whether two metric queries ask for the same figures today."""
        return other is not None and query.metrics == other.metrics and self._make_key(query) == self._make_key(other)

    def _make_key(self, query: MetricQuery) -> dict[str, object]:
        """Return a query's contents without the order of its conditions, and with its period as days."""
        period = self.calendar.parse_period(query.period)
        conditions = {(item.dimension, item.operator, frozenset(item.values)) for item in query.conditions}
        days = period if query.compare or not period else (period.start, period.end)
        return query.dump_fields() | {
            "conditions": conditions,
            "filters": set(query.filters),
            "period": days or query.period,
        }

    def read_question(self, text: str) -> MetricQuery | None:
        """Return the metric query of a question that has exactly one sure reading. Copy it before changing it."""
        readings = self._readings
        if text not in readings:
            try:
                parsed = parse_question(text, self.view, self.calendar)
            except Unanswerable:
                parsed = None
            reading = parsed.metric_query if parsed and parsed.is_certain else None
            if len(readings) >= _MAX_CACHED_READINGS:
                return reading
            readings[text] = reading
        return readings[text]

    @cached_property
    def _readings(self) -> dict[str, MetricQuery | None]:
        view = self.view
        knowledge = (ref(view.graph), view.glossary.read_version())
        return _get_readings(knowledge, view.policy, view.search_profile.channel, self.calendar.now.date())


@lru_cache(maxsize=_MAX_CACHED_READINGS)
def _collect_terms(text: str) -> frozenset[str]:
    return frozenset(extract_terms(text))


@lru_cache(maxsize=32)
def _get_readings(*_all_that_a_reading_depends_on: Hashable) -> dict[str, MetricQuery | None]:
    """Return a place to keep how questions were read, so that each verified one is parsed only once."""
    return {}
