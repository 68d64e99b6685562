"""Answers "How are we doing?" with the key metrics, each against the period before and last year."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import date
from functools import cache

from agents.core.answer import Answer, Suggestion
from agents.core.run_context import RunContext
from agents.results.formatting import format_heading, format_signed, is_number
from agents.results.periods import format_dates
from agents.watch.digest.data_end import DataEnd, find_early_end
from agents.watch.digest.mover import find_mover
from agents.watch.digest.periods import Periods, match_periods, name_default_period
from agents.watch.digest.request import MAX_FEATURED, read_request
from agents.watch.digest.rows import DigestRow, KeyMetric, OverScanLimit, build_row, name_metric
from agents.watch.digest.table import format_change, format_figure, name_notes, tabulate_digest
from agents.watch.key_metrics import list_key_metrics
from agents.watch.scope import Scope
from agents.writer.change_analysis import answer_change_question
from agents.writer.contributions import SHOWN_VALUES
from agents.writer.figures import join_words
from agents.writer.follow_ups import suggest_query
from kg.metric_questions.change_questions import ChangeQuestion
from kg.metric_questions.parser import ParsedQuery
from kg.metric_questions.to_text import query_to_text
from kg.schema.issues import Issue
from kg.semantic.data_span import EARLIEST_DAY
from kg.semantic.measures import MeasureSource
from kg.semantic.query import MetricQuery, Unanswerable, to_grain
from kg.semantic.spec import GRAINS
from kg.text.periods import Period

_OTHER_PERIODS = ("last week", "last month", "this month")


def answer_digest(text: str, run: RunContext) -> Answer | None:
    """Answer with the key metrics, or return None unless every word of the text asks for them. No model is called."""
    request = read_request(text, run)
    if not request:
        return None
    run.report_step("working out the key metrics")
    try:
        answer, _ = _answer_request(request, replace(run, llm=None))
    except OverScanLimit as over:
        return Answer("clarify", over.offer.summary, sections=over.offer.sections)
    if request.is_named:
        return answer
    metrics = list_key_metrics(run, MAX_FEATURED + 1)
    if answer.query and not metrics[0].featured:
        answer.query.assumptions.append(
            "No metric is marked `featured: true` in the model, so these are the most asked, and then the first."
        )
    elif answer.query and len(metrics) > MAX_FEATURED:
        answer.query.assumptions.append(f"These are the first {MAX_FEATURED} of the featured metrics.")
    return answer


def list_comparisons(request: Scope, run: RunContext) -> list[MetricQuery]:
    """Return the query for each change that a digest shows, starting with the one that it leads with."""
    try:
        _, rows = _answer_request(request, replace(run, llm=None))
    except OverScanLimit:
        return []
    mover = find_mover(rows, run)
    ranked = sorted(rows, key=lambda row: row is not mover)
    return [_make_comparison(row, row.periods) for row in ranked if row.periods]


def _answer_request(request: Scope, run: RunContext) -> tuple[Answer, list[DigestRow]]:
    calendar = run.calendar
    today = calendar.now.date()
    asked = calendar.parse_period(request.period or name_default_period(calendar, today))
    if not asked or not asked.start or not EARLIEST_DAY <= asked.start <= today:
        return Answer("declined", "I need a period that has a start and has begun, such as “last month”."), []

    keys = []
    gaps = [(name_metric(metric), "I could not apply that filter, so it is left out.") for metric in request.unfit]
    for parsed in request.readings:
        try:
            keys.append(KeyMetric.inspect(parsed, run))
        except Unanswerable as error:
            gaps.append((name_metric(run.view.semantic_model.get_metric(parsed.metric_query.metrics[0])), str(error)))
    data_ends = _find_data_ends(keys, asked, run)
    common_end = _find_common_end(keys, data_ends)
    end = min(common_end.end, today) if common_end else today
    phrase = request.period or name_default_period(calendar, end)
    if common_end and request.period and end <= asked.start:
        return _decline_for_lack_of_data(asked, common_end, run), []

    asked = calendar.parse_period(phrase) or asked
    grain = min((key.stored_grain for key in keys if key.has_time), key=GRAINS.index, default="day")
    yearly = request.is_against_last_year
    periods = match_periods(asked, end, grain, calendar, against_last_year=yearly)
    rows = [
        build_row(key, phrase, end, data_end, run, against_last_year=yearly)
        for key, data_end in zip(keys, data_ends, strict=True)
    ]
    gaps += [(row.key.name, note) for row in rows if row.has_gap for note in row.notes]
    if not any(row.now for row in [row for row in rows if row.periods] or rows):
        return Answer("declined", " ".join([f"I have no key metric for {format_dates(asked)}.", *name_notes(gaps)])), []

    title = join_words([key.name for key in keys]) if request.is_named else "Key metrics"
    subject = f"{title}{_describe_filter(keys, run)}, {format_dates(periods.now)}"
    query = tabulate_digest(rows, periods, subject, run)
    query.issues[:0] = [Issue("warning", "not_compared", text) for text in name_notes(gaps)]
    mover = find_mover(rows, run)
    cause, tables = _explain_move(mover, run) if mover else ("", [])
    sentences = [f"{subject}{_describe_comparison(rows, periods, asked)}."]
    if common_end:
        sentences.append(common_end.message)
    sentences += [_describe_move(mover, is_alone=len(rows) == 1), cause] if mover else []
    answer = Answer.from_query("answered", " ".join(filter(None, sentences)), query)
    answer.mentioned_tables = tables
    definitions = (entry for row in rows for figure in row.figures for entry in figure.answer.definitions)
    answer.definitions = list(dict.fromkeys(definitions))
    answer.suggestions = list(_iter_follow_ups(rows, mover, bool(cause), asked, run))
    if not request.is_named:
        answer.suggestions += _suggest_periods(rows, asked, run)
    return answer, rows


def _find_data_ends(keys: list[KeyMetric], asked: Period, run: RunContext) -> list[DataEnd | None]:
    """Return where each metric's data stops early, if it does. Each table's time is looked at once."""

    @cache
    def find(source: MeasureSource) -> DataEnd | None:
        return find_early_end(source, asked, run)

    found = ([find(replace(source, conditions=())) for source in key.sources] for key in keys)
    return [min(filter(None, ends), key=lambda data_end: data_end.end, default=None) for ends in found]


def _find_common_end(keys: list[KeyMetric], data_ends: list[DataEnd | None]) -> DataEnd | None:
    """Return where the freshest data stops, if that of every metric with the finest time stops early."""
    grain = min((key.stored_grain for key in keys if key.has_time), key=GRAINS.index, default="day")
    ends = [end for key, end in zip(keys, data_ends, strict=True) if key.has_time and key.stored_grain == grain]
    return max(filter(None, ends), key=lambda data_end: data_end.end, default=None) if all(ends) else None


def _decline_for_lack_of_data(asked: Period, data_end: DataEnd, run: RunContext) -> Answer:
    month = name_default_period(run.calendar, data_end.end)
    text = f"I have no figures for {format_dates(asked)}. {data_end.message}"
    return Answer("declined", text, suggestions=[Suggestion(f"Key metrics for {month}", f"Key metrics for {month}")])


def _describe_filter(keys: list[KeyMetric], run: RunContext) -> str:
    """Return the words for the filter in brackets, as the metrics' own wordings have it."""
    model = run.view.semantic_model
    filters = []
    for key in keys:
        query = key.parsed.metric_query
        plain = query_to_text(MetricQuery(metrics=query.metrics), model)
        filters.append(query_to_text(query, model).removeprefix(plain).strip(" ,"))
    text = "; ".join(dict.fromkeys(filter(None, filters)))
    return f" ({text})" if text else ""


def _describe_comparison(rows: list[DigestRow], periods: Periods, asked: Period) -> str:
    if not any(row.previous for row in rows):
        return ""
    is_cut = (periods.now.end or date.max) < (asked.end or date.max)
    return f", against {format_dates(periods.previous)}{' (whole days only)' if is_cut else ''}"


def _describe_move(row: DigestRow, *, is_alone: bool) -> str:
    change = format_change(row, row.previous)
    direction = "down" if (row.compute_change(row.previous)[0] or 0) < 0 else "up"
    verb = "went" if is_alone else "moved most:"
    return f"{row.key.name} {verb} {direction} {change.lstrip('+-')}, to {format_figure(row.now)}."


def _make_comparison(row: DigestRow, periods: Periods) -> MetricQuery:
    fields = {"period": str(periods.now), "compare": True, "compare_to": str(periods.previous)}
    return row.key.parsed.metric_query.model_copy(update=fields)


def _explain_move(row: DigestRow, run: RunContext) -> tuple[str, list[str]]:
    """Say which value did most to a change, and which tables show that. Nothing, unless the parts add up to it."""
    change = row.compute_change(row.previous)[0]
    query = None
    if row.periods:
        with suppress(Unanswerable):
            question = ChangeQuestion("", ParsedQuery(_make_comparison(row, row.periods)), 0)
            query = answer_change_question(question, run).query
    if not change or not query or not query.result or not query.is_change_analysis:
        return "", []
    position = [column.role for column in query.columns].index("change")
    *parts, (_, total) = [(cells[0], float(c)) for cells in query.result.rows if is_number(c := cells[position])]
    if not parts or not math.isclose(total, change, rel_tol=1e-6):  # A corrected figure is not the model's.
        return "", []
    label, contribution = max(parts[:SHOWN_VALUES], key=lambda part: part[1] * change)
    if contribution * change <= 0:
        return "", []
    unit = query.columns[position].unit
    dimension = format_heading(query.columns[0].name).lower()
    amounts = f"{format_signed(contribution, unit)} of {format_signed(total, unit)}"
    return f"By {dimension}, {label} contributed most: {amounts}.", query.tables


def _iter_follow_ups(
    rows: list[DigestRow], mover: DigestRow | None, has_cause: bool, asked: Period, run: RunContext
) -> Iterator[Suggestion]:
    """Offer the breakdown and the trend of what moved most."""
    model = run.view.semantic_model
    if mover and mover.periods and has_cause:
        label = f"Why did {mover.key.name} change?"
        yield suggest_query(_make_comparison(mover, mover.periods), model, label, explain_change=True)
    if lead := mover or next((row for row in rows if row.now and row.periods), None):
        grain = max("week" if asked.unit in ("day", "week") else "month", lead.key.stored_grain, key=GRAINS.index)
        trend = lead.key.parsed.metric_query.model_copy(update={"grain": to_grain(grain)})
        yield suggest_query(trend, model, f"{lead.key.name} by {grain}")


def _suggest_periods(rows: list[DigestRow], asked: Period, run: RunContext) -> Iterator[Suggestion]:
    if not any(row.key.parsed.metric_query.conditions or row.key.parsed.metric_query.filters for row in rows):
        others = [phrase for phrase in _OTHER_PERIODS if run.calendar.parse_period(phrase) != asked]
        yield from (Suggestion(phrase.capitalize(), f"Key metrics for {phrase}") for phrase in others[:2])
