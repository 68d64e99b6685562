"""Reads a follow-up to an overview: another period, filter or metric, or "why?"."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from agents.core.answer import Answer
from agents.core.run_context import RunContext
from agents.watch.digest.request import read_request
from agents.watch.scope import Scope, edit_scope, is_plain, split_metrics
from agents.watch.unusual import DEFAULT_PERIOD, answer_unusual, explain_finding
from agents.watch.unusual_questions import is_unusual_question, parse_unusual_question
from kg.metric_questions.change_questions import ChangeQuestion, parse_change_question
from kg.metric_questions.parser import parse_question
from kg.metric_questions.to_text import format_metric, format_period, query_to_text
from kg.semantic.query import MetricQuery, Unanswerable
from kg.text.normalize import strip_courtesies

_REFERS_BACK = re.compile(r"^(?:(?:what|how) about|and|only|just|now|same|also|for|in)\b|\b(?:only|instead|too)$")


def reword_overview(earlier: str, text: str, run: RunContext) -> str | None:
    """Return the whole question for an overview with a follow-up applied, or None if the text is no such follow-up.

    Raises `Unanswerable`.
    """
    if not _REFERS_BACK.search(strip_courtesies(text).rstrip("?!. ")) and parse_question(text, run.view, run.calendar):
        return None
    scope = _read_scope(earlier, run)
    edited = edit_scope(scope, text, run) if scope else None
    return _write_question(edited, run, is_unusual=is_unusual_question(earlier)) if edited else None


def read_why(text: str, shown: list[MetricQuery], run: RunContext) -> ChangeQuestion | None:
    """Read a "why" as being about the query whose metric it names, or else the first. Raises `Unanswerable`."""
    for query in shown:
        with suppress(Unanswerable):
            change = parse_change_question(text, query, run.view, run.calendar)
            if change and change.parsed.metric_query.metrics == query.metrics:
                return change
    return parse_change_question(text, shown[0], run.view, run.calendar) if shown else None


def explain_unusual(earlier: str, text: str, run: RunContext) -> Answer | None:
    """Answer a "why" about unusual days, or return None if it is about other days. Raises `Unanswerable`."""
    scope = parse_unusual_question(earlier, run)
    if not scope:
        return None
    period = scope.period or DEFAULT_PERIOD
    shown = [parsed.metric_query.model_copy(update={"period": period}) for parsed in scope.readings]
    change = read_why(text, shown, run)
    if not change or not is_plain(change.parsed):
        return None
    asked = change.parsed.metric_query
    if run.calendar.parse_period(asked.period) != run.calendar.parse_period(period):
        return None
    of_last = parse_change_question(text, shown[-1], run.view, run.calendar)
    if asked != shown[0] or not of_last or of_last.parsed.metric_query != shown[-1]:
        scope = replace(scope, readings=split_metrics([change.parsed]), is_named=True)
    if finding := explain_finding(scope, change.assumed_direction, run):
        scope = replace(scope, readings=[finding[0]], is_named=True)
    question = _write_question(scope, run, is_unusual=True)
    answer = finding[1] if finding else answer_unusual(question, run) if question else None
    if not answer or not question:
        return None
    if not finding:
        kind = {1: "unusually high", 0: "unusual", -1: "unusually low"}[change.assumed_direction]
        summary = f"I found no {kind} day to explain.\n{answer.summary}"
        for section in answer.sections:
            section.text = summary if section.text == answer.summary else section.text
        answer.summary = summary
    return replace(answer, question=question)


def _read_scope(text: str, run: RunContext) -> Scope | None:
    return read_request(text, run) or parse_unusual_question(text, run)


def _write_question(scope: Scope, run: RunContext, *, is_unusual: bool) -> str | None:
    """Return words that read back as the same scope, since a schedule keeps only an overview's words."""
    text = "Anything unusual" if is_unusual else "How are we doing"
    if scope.is_named:
        names = (format_metric(parsed.metric_query.metrics[0], run.view.semantic_model) for parsed in scope.readings)
        text += f" {'in' if is_unusual else 'on'} {' and '.join(names)}"
    for restriction in _iter_filter_wordings(scope, run):
        period = f"{',' if restriction or scope.is_named else ''} {format_period(scope.period)}" if scope.period else ""
        question = f"{text}{restriction}{period}{' vs last year' if scope.is_against_last_year else ''}?"
        with suppress(Unanswerable):
            if (read := _read_scope(question, run)) and _covers_the_same(read, scope, run):
                return question
    return None


def _iter_filter_wordings(scope: Scope, run: RunContext) -> Iterator[str]:
    """Yield ways to say the filter. The team's terms come first, so that a schedule follows a change to them."""
    model = run.view.semantic_model
    for parsed in scope.readings:
        query = parsed.metric_query
        if parsed.terms and (query.conditions or query.filters):
            yield "".join(f" for {term}" for term in parsed.terms)
        yield query_to_text(query, model).removeprefix(query_to_text(MetricQuery(metrics=query.metrics), model))


def _covers_the_same(read: Scope, scope: Scope, run: RunContext) -> bool:
    """Return whether a reading has the period of a scope, and each of its metrics with the same filter."""
    wanted = {parsed.metric_query.metrics[0]: parsed.metric_query for parsed in scope.readings}
    found = {parsed.metric_query.metrics[0]: parsed.metric_query for parsed in read.readings}
    return (
        run.calendar.parse_period(read.period) == run.calendar.parse_period(scope.period)
        and read.is_named == scope.is_named
        and found.keys() >= wanted.keys()
        and all(found[name] == query for name, query in wanted.items())
    )
