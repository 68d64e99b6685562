"""A whole question, or a follow-up, read as a request.

question  = [top N DIMENSION by] [how many | how much | total] {modifier} METRIC {clause}
follow-up = [and | what about] (METRIC | {clause})
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

from kg.metric_questions.clauses import Clause, ClauseParser, Words, merge_clauses
from kg.metric_questions.metric_phrases import (
    COUNT_OPENING,
    MEASURE_OPENING,
    can_be_totalled,
    match_count_metrics,
    match_metrics,
)
from kg.semantic.query import Ambiguous, Condition, MetricQuery, Unanswerable
from kg.text.normalize import strip_courtesies
from kg.text.periods import Calendar
from kg.view import View

MAX_WORDS, MAX_MODIFIER_WORDS, MAX_READINGS = 30, 5, 6
_WORD = re.compile(r"\d{4}-\d\d(?:-\d\d)?|\d+\.\d+|\w+|\S")
_FOLLOW_UP = re.compile(r"(?:(?:ok|okay|and|now|same|but|(?:what|how) about|that|it|,)(?: |$))*(?P<also>also )?")


@dataclass(frozen=True)
class ParsedQuery:
    metric_query: MetricQuery
    remarks: tuple[str, ...] = ()
    terms: tuple[str, ...] = ()
    """The definitions that it rests on."""
    is_certain: bool = True


def parse_question(question: str, view: View, calendar: Calendar) -> ParsedQuery | None:
    """None if a word is left over. Raises `Ambiguous` if the words have several readings."""
    words = _words(question)
    for allow_slips in (False, True) if words else ():
        if readings := next(filter(None, _Reader(view, calendar, allow_slips).questions(words)), None):
            return _only(readings)
    return None


def parse_follow_up(text: str, last: MetricQuery, view: View, calendar: Calendar) -> ParsedQuery | None:
    """An edit of the last request, such as "by week", "only Germany" or "and last year?"."""
    said = " ".join(_words(text))
    lead = _FOLLOW_UP.match(said)
    words = tuple(said[lead.end() :].split()) if lead else ()
    if not lead or not words:
        return None
    others = match_metrics(words, view) or [[name] for name in match_count_metrics(words, view)]
    if others:
        return _only([ParsedQuery(last.model_copy(update={"metrics": it})) for it in others]) if lead[0] else None
    for allow_slips in (False, True):
        clauses = ClauseParser(last.metrics, view, calendar, allow_slips)
        found = clauses.sequence(words) or clauses.sequence(("in", *words))
        edits = [it for it in _choices(found or []) if it != Clause()]
        if readings := [it for edit in edits if (it := _edited(last, edit, bool(lead["also"]), calendar))]:
            return _only(readings)
    return None


@dataclass(frozen=True)
class _Reader:
    view: View
    calendar: Calendar
    allow_slips: bool

    def questions(self, words: Words) -> Iterator[list[ParsedQuery]]:
        """The readings of each way to split the words, the likeliest split first."""
        words = _without_article(words)
        if words[:1] == ("top",) and len(words) > 4 and words[1].isdecimal() and int(words[1]):
            for at in (at for at, word in enumerate(words) if word == "by"):
                yield from self._measured(words[at + 1 :], words[2:at], int(words[1]))
        yield from self._measured(words)
        if "," in words:  # "In 2023, how many …"
            yield from self._measured(words[words.index(",") + 1 :] + words[: words.index(",")])

    def _measured(self, words: Words, ranked: Words = (), limit: int = 0) -> Iterator[list[ParsedQuery]]:
        for opening in range(4):
            lead, rest = " ".join(words[:opening]), _without_article(words[opening:])
            counting = bool(COUNT_OPENING.fullmatch(lead))
            if not counting and not MEASURE_OPENING.fullmatch(lead):
                continue
            for start, end in _spans(len(rest)):
                noun = rest[start:end]
                heads = [] if counting else match_metrics(noun, self.view)
                heads = [it for it in heads if lead != "total" or all(can_be_totalled(name, self.view) for name in it)]
                is_bare_noun = not heads and not lead
                if counting or is_bare_noun:
                    heads = [[name] for name in match_count_metrics(noun, self.view)]
                per_head = [
                    self._readings(it, rest, start, end, ranked, limit, is_bare_noun and not limit) for it in heads
                ]
                # Where two tables fit the noun, the rest of the question does not get to pick one.
                yield [reading for readings in per_head for reading in readings] if all(per_head) else []

    def _readings(
        self, metrics: list[str], words: Words, start: int, end: int, ranked: Words, limit: int, is_bare_noun: bool
    ) -> list[ParsedQuery]:
        clauses = ClauseParser(metrics, self.view, self.calendar, self.allow_slips)
        before = _modifiers(clauses, words[:start], words[start:end])
        after = clauses.sequence(words[end:]) if before is not None else None
        if before is None or after is None:
            return []
        readings = []
        for clause in _choices([*([clauses.cut(ranked)] if ranked else []), *before, *after]):
            # A bare noun asks for a list, unless it is plainly cut into groups.
            if is_bare_noun and (clause.orders_a_list or not (clause.dimensions or clause.grain)):
                return []
            if limit and (len(clause.dimensions) != 1 or clause.grain):
                return []
            # The rows that have no composer are not a top composer.
            known = [Condition(dimension=name, operator="is_set") for name in clause.dimensions if limit]
            start_from = MetricQuery(metrics=metrics, conditions=known, limit=limit)
            if reading := _edited(start_from, clause, False, self.calendar):
                readings.append(reading)
        return readings


def _words(text: str) -> Words:
    words = tuple(_WORD.findall(strip_courtesies(text)))
    return words if len(words) <= MAX_WORDS else ()


def _without_article(words: Words) -> Words:
    return words[1:] if words[:1] in (("the",), ("our",)) else words


def _spans(length: int) -> Iterator[tuple[int, int]]:
    """Where the metric may stand: with few words before it, and as long as it can be."""
    for start in range(min(length, MAX_MODIFIER_WORDS + 1)):
        yield from ((start, end) for end in range(length, start, -1))


def _modifiers(clauses: ClauseParser, words: Words, noun: Words) -> list[list[Clause]] | None:
    if not words:
        return []
    for end in range(len(words), 0, -1):
        found = clauses.modifier(words[:end], noun if end == len(words) else ())
        if found and (rest := _modifiers(clauses, words[end:], noun)) is not None:
            return [found, *rest]
    return None


def _choices(clauses: list[list[Clause]]) -> Iterator[Clause]:
    """Each way to pick one reading of every clause, where no slot is filled twice."""
    for picked in product(*clauses):
        slots = [name for it in picked for name in ("period", "grain", "compared_to") if getattr(it, name)]
        slots += [condition.dimension for it in picked for condition in it.conditions]
        if len(slots) == len(set(slots)):
            yield merge_clauses(picked)


def _edited(request: MetricQuery, clause: Clause, adds: bool, calendar: Calendar) -> ParsedQuery | None:
    """A clause takes the place of what it overlaps: new dimensions, a condition on the same one, the period."""
    changed = request.model_copy()
    if clause.dimensions:
        changed.dimensions = list(dict.fromkeys([*(request.dimensions if adds else []), *clause.dimensions]))
    replaced = {condition.dimension for condition in clause.conditions}
    kept = [it for it in request.conditions if it.operator == "is_set" or it.dimension not in replaced]
    if request.limit and request.dimensions and changed.dimensions != request.dimensions:
        changed.limit, kept = 0, [it for it in kept if it.operator != "is_set"]
    changed.conditions = [*kept, *clause.conditions]
    changed.filters = list(dict.fromkeys([*request.filters, *clause.filters]))
    changed = changed.model_copy(
        update={"period": clause.period or request.period, "grain": clause.grain or request.grain}
    )
    if clause.compared_to:
        if not _is_the_one_before(clause.compared_to, changed.period, calendar):
            return None
        changed.compare = True
    return ParsedQuery(changed, clause.remarks, clause.terms, clause.sure)


def _is_the_one_before(other: str, phrase: str, calendar: Calendar) -> bool:
    period = calendar.parse_period(phrase)
    before = period and period.previous()
    if not period or not before:
        return False
    unit = re.fullmatch(r"(?:previous|prior) (\w+)|(\w+) before", other)
    if unit:
        return (unit[1] or unit[2]) == "period" or ((unit[1] or unit[2]) == period.unit and period.count == 1)
    named = calendar.parse_period(other)
    return bool(named and (named.start, named.end) == (before.start, before.end))


def _only(readings: list[ParsedQuery]) -> ParsedQuery:
    distinct = list({reading.metric_query.model_dump_json(): reading for reading in readings}.values())
    if len(distinct) > MAX_READINGS:
        raise Unanswerable("That can be read in many ways. Name the table or column that you mean.")
    if len(distinct) > 1:
        raise Ambiguous(
            "That can be read in more than one way. Which do you mean?", [it.metric_query for it in distinct]
        )
    return distinct[0]
