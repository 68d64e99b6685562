"""Cuts the words around a measure into parts: keywords, periods, numbers, dimensions, filters and stored values."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cache

from kg.metric_questions.dimension_phrases import DimensionFinder
from kg.metric_questions.metric_phrases import match_count_metrics, match_named_metrics
from kg.metric_questions.parts import Part
from kg.metric_questions.value_phrases import ValueParser, parse_clock_bound, parse_day_names
from kg.metric_questions.vocabulary import FILLER, load_keywords, spell_out
from kg.metric_questions.words import Words, can_be_name, parse_number
from kg.semantic.join_builder import METRIC_TIME
from kg.semantic.measures import expand_metric, find_base_entities, iter_measures
from kg.semantic.model import ROWS_OF_ENTITY
from kg.semantic.spec import Entity, Filter
from kg.text.periods import MONTH_NUMBERS, Calendar
from kg.text.tokens import extract_terms, stem
from kg.view import View

Choices = list[Part]
"""The readings of some words as one kind of part. Several of them are a question to ask back."""

MAX_PART_WORDS = 12
MAX_NAME_WORDS = 6
_PERIOD = re.compile(r"(?:(?:over|within|across|through) (?=(?:the )?(?:last|past) ))?(?P<period>[^,].*?)(?<!,)")
_MAY_BE_PERIOD = re.compile(rf"\d|day|week|month|quarter|year|half|[wmqy]td|[tl]tm|\b(?:{'|'.join(MONTH_NUMBERS)})\b")
_CODE = re.compile(r"(?=.*\d)[\w-]+")


class Scanner:
    """Finds what each run of a question's words can be, for a query on given metrics."""

    def __init__(self, words: Words, metrics: list[str], view: View, calendar: Calendar, *, allow_typos: bool) -> None:
        self._words = words
        self._view = view
        self._calendar = calendar
        model = view.semantic_model
        bases = find_base_entities(metrics, model)
        self._dimensions = DimensionFinder(bases, view)
        lists_records = metrics[0].startswith(ROWS_OF_ENTITY)
        self._values = ValueParser(bases, view, self._dimensions.find, allow_typos=allow_typos, labels=lists_records)
        measures = [
            measure for name in metrics for measure in iter_measures(expand_metric(model.get_metric(name), model, []))
        ]
        self._event_terms = set.intersection(*(set(extract_terms(measure.source.time)) for measure in measures))
        self._read = cache(self._read_span)
        self._can_scan = cache(self._can_scan_range)

    def iter_scans(self, start: int, end: int) -> Iterator[list[Choices]]:
        """Yield each way to cut these words into parts, without the fillers. Longer parts come first."""
        if start == end:
            yield []
        for stop in range(min(end, start + MAX_PART_WORDS), start, -1):
            if not self._can_scan(stop, end):
                continue
            for choices in self._read(start, stop):
                for rest in self.iter_scans(stop, end):
                    yield rest if choices[0].kind == FILLER else [choices, *rest]

    def list_unknown_words(self) -> list[int]:
        """Return the positions of the words that are in no part at all."""
        count = len(self._words)
        spans = [
            (start, stop) for start in range(count) for stop in range(start + 1, min(count, start + MAX_PART_WORDS) + 1)
        ]
        known = {position for span in spans if self._read(*span) for position in range(*span)}
        return [position for position in range(count) if position not in known and not spell_out(self._words[position])]

    def _can_scan_range(self, start: int, end: int) -> bool:
        stops = range(start + 1, min(end, start + MAX_PART_WORDS) + 1)
        return start == end or any(self._can_scan(stop, end) and self._read(start, stop) for stop in stops)

    def _follows_share_of(self, start: int) -> bool:
        """Return whether the words before a position end like "share of" or "% of the"."""
        *_, share, of = ("", "", *(word for word in self._words[:start] if word != "the"))
        return of == "of" and any(kind == "share" for kind, _ in load_keywords().get((share,), []))

    def _read_span(self, start: int, stop: int) -> list[Choices]:
        """Return what some words can be, the likeliest first."""
        words = self._words[start:stop]
        keywords = [_make_keyword(kind, value) for kind, value in load_keywords().get(words, [])]
        if self._words[start - 1 : stop] in (("at", "least"), ("at", "most")):  # These are never a ranking.
            keywords = []
        is_short = len(words) <= MAX_NAME_WORDS
        dimensions = self._dimensions.read(words) if is_short else []
        if dimensions and self._words[start - 1 : start] == ("per",) and match_named_metrics(words, self._view):
            # "Revenue per cost" divides by the metric, and does not group by the column of the same name.
            dimensions = [part for part in dimensions if not _is_number(part)]
        if words == ("total",) and self._follows_share_of(start):
            dimensions = []
        filters = self._read_filters(words) or self._read_filters(self._words[start : stop + 1], suffix=True)
        values = parse_day_names(words) or parse_clock_bound(words) or self._values.parse(words)
        periods = self._read_period(words, self._words[stop : stop + 1])
        # "By month" is a grain, unless the metric's own entity has an attribute of that name.
        own = [part for part in dimensions if part.dimension and not part.dimension.path and part.dimension.attribute]
        is_exact = all(part.is_certain and not part.remarks for part in values)
        readings = [
            own,
            *([keyword] for keyword in keywords if keyword.kind != FILLER),
            # On its own, "April" may be a person.
            *(
                [values, periods]
                if " ".join(words) in MONTH_NUMBERS and is_exact and not self._follows_in(start)
                else [periods]
            ),
            [Part("number", number=number)] if (number := parse_number(words)) else [],
            [] if own else dimensions,
            self._read_metrics(words) if is_short else [],
            filters,
            values if is_exact or not keywords else [],
            [Part("code", words[0])] if len(words) == 1 and _CODE.fullmatch(words[0]) else [],
            [keyword for keyword in keywords if keyword.kind == FILLER] or self._read_event(start, stop),
        ]
        text = " ".join(words)
        return [[replace(part, text=text, position=start) for part in choices] for choices in readings if choices]

    def _follows_in(self, position: int) -> bool:
        return position > 0 and self._words[position - 1] in ("in", "during")

    def _read_period(self, words: Words, next_words: Words) -> Choices:
        text = " ".join(words)
        match = _PERIOD.fullmatch(text) if _MAY_BE_PERIOD.search(text) else None
        if not match or (text == "may" and next_words in (("i",), ("we",))) or words[-1] == "the":
            return []
        phrase = " ".join(word for word in match["period"].split() if word not in ("the", ","))
        return [Part("period", phrase)] if self._calendar.parse_period(phrase) else []

    def _read_metrics(self, words: Words) -> Choices:
        named = match_named_metrics(words, self._view)
        if named:
            return [Part("metric", metrics=(name,), naming="metric") for name in named]
        counts = match_count_metrics(words, self._view)
        return [Part("metric", metrics=tuple(names), naming="count") for names in counts]

    def _read_filters(self, words: Words, *, suffix: bool = False) -> Choices:
        """Read a filter's name. With `suffix`, the last word is the next one, as in "open" before "tickets"."""
        if not can_be_name(words) or len(words) > MAX_NAME_WORDS or (suffix and len(words) < 2):
            return []
        view = self._view
        names = view.find_semantic_names(Filter, " ".join(words))
        if suffix and not view.find_semantic_names(Entity, words[-1]):
            return []
        return [Part("restriction", name) for name in names]

    def _read_event(self, start: int, stop: int) -> Choices:
        """Accept the verb that the metric's time is named for: tickets "opened" last week, if that is `opened_at`."""
        words = self._words[start:stop]
        terms = {stem(word) for word in words}
        is_verb = words[0].endswith("ed") or words[0] == stem(words[0])
        if not is_verb or not terms <= self._event_terms | {"up"} or terms == {"up"}:
            return []
        starts_a_name = stop < len(self._words) and match_named_metrics(self._words[start : stop + 1], self._view)
        return [] if starts_a_name else [Part(FILLER)]  # The "order" of "order total" is no verb.


def _is_number(part: Part) -> bool:
    return bool(part.dimension and part.dimension.attribute and part.dimension.attribute.type == "number")


def _make_keyword(kind: str, value: str) -> Part:
    return Part("dimension", f"{METRIC_TIME}.{value}") if kind == "date_part" else Part(kind, value)
