"""Why a metric changed: its change between two periods, split among the values of a dimension."""

import math
from contextlib import suppress
from dataclasses import dataclass
from datetime import date

from agents.core.answer import Answer, Suggestion
from agents.core.run_context import RunContext
from agents.results.formatting import format_cell, format_heading, format_signed
from agents.tools.execute import validate_and_run
from agents.writer.contributions import (
    Contribution,
    compute_contributions,
    compute_share,
    tabulate_contributions,
    to_amount,
)
from agents.writer.governed import answer_metric_query
from kg.metric_questions.change_questions import ChangeQuestion, format_change_question
from kg.metric_questions.date_coverage import PARTLY_COVERED
from kg.metric_questions.parser import ParsedQuery
from kg.metric_questions.suggest_dimensions import suggest_dimensions
from kg.metric_questions.trust import objections, uses_inferred_elements
from kg.semantic.compiler import compile_query
from kg.semantic.measures import find_divisor
from kg.semantic.query import MetricQuery, Unanswerable
from kg.semantic.units import PERCENT, to_change_unit
from kg.text.periods import Calendar, Period, make_duration
from kg.text.tokens import split_words

MAX_DIMENSIONS = 6
_LIFECYCLE = frozenset({"status", "stage"})
"""Recent rows have not reached their last one yet, so a split by it mostly shows their age."""


@dataclass(frozen=True)
class Breakdown:
    request: MetricQuery
    sql: str
    tables: list[str]
    column: str
    parts: list[Contribution]
    """The largest contribution first."""
    unevenness: float
    """How far one value's contribution is from what its size alone would give."""


def answer_change_question(why: ChangeQuestion, run: RunContext) -> Answer:
    """Raises `Ambiguous` or `Unanswerable`, as any request does."""
    asked, remarks = _comparable(why.parsed.metric_query, run.calendar)
    if not asked.period:
        return Answer("declined", "No day of that period is over, so its change would mislead. Name an earlier one.")
    whole = asked.model_copy(update={"dimensions": []})
    answer = answer_metric_query(
        why.text, ParsedQuery(whole, (*why.parsed.remarks, *remarks), why.parsed.terms, why.parsed.is_certain), run
    )
    if not answer.result:
        return answer
    now, before = (to_amount(cell) for cell in answer.result.rows[0][:2])
    if not (now and before) and (gaps := [it.message for it in answer.issues if it.code == PARTLY_COVERED]):
        return Answer("declined", f"{answer.subject}: one of the periods has no rows. {gaps[0]}", request=whole)
    metric, view = run.view.semantic_model.get_metric(asked.metrics[0]), run.view
    names = asked.dimensions or list(suggest_dimensions(whole, view))[:MAX_DIMENSIONS]
    run.report_step("splitting the change")
    found = [it for name in names if (it := _breakdown(whole, name, before, now, bool(asked.dimensions), run))]
    if not found:
        answer.suggestions = []
        answer.text += ". I cannot split that change: its parts would not add up to it by any dimension that I tried."
        return answer
    best = max(found, key=lambda it: (_LIFECYCLE.isdisjoint(split_words(it.column)), it.unevenness))
    answer.text = _told(why, answer.text, best, now - before, to_change_unit(metric.unit))
    answer.result, answer.sql, answer.tables, answer.request = (
        tabulate_contributions(best.column, best.parts, before, now),
        best.sql,
        best.tables,
        best.request,
    )
    answer.units = dict(
        zip(answer.result.columns[1:], [metric.unit, metric.unit, to_change_unit(metric.unit), PERCENT], strict=True)
    )
    answer.question, answer.is_breakdown = format_change_question(best.request, view.semantic_model), True
    answer.subject = f"{answer.subject}: the change by {best.column.replace('_', ' ')}"
    answer.assumptions.append("This shows where the change sits, not what caused it.")
    if find_divisor(metric, view.semantic_model):
        answer.assumptions.append(
            "A value contributes to a ratio through its own ratio and through its weight in the whole."
        )
    if found[1:]:
        answer.assumptions.append(
            f"Of the {len(found)} dimensions that I tried, the change is most uneven by this one."
        )
    others = (it for it in found if it is not best)
    answer.suggestions = [
        Suggestion(f"By {it.column.replace('_', ' ')}", format_change_question(it.request, view.semantic_model))
        for it in others
    ][:4]
    return answer


def _comparable(request: MetricQuery, calendar: Calendar) -> tuple[MetricQuery, list[str]]:
    """Of a period under way, only the finished days count. If it has none, the request has no period."""
    if request.metrics[1:] or request.dimensions[1:]:
        raise Unanswerable("I split the change of one metric, by one dimension at a time.")
    phrase, remarks, today = request.period, [], calendar.now.date()
    period = calendar.parse_period(phrase)
    if period and period.end and period.end <= today and request.grain:
        phrase = _last_whole(request.grain, period.end, calendar)
        remarks.append(
            f"The change is that of the period's last whole {request.grain}. Name another to see that one's."
        )
    elif not phrase or request.grain:
        phrase = f"last {request.grain or 'month'}"
        remarks.append(f"The change is that of {phrase}. Name another period to see that one's.")
    elif period and period.start and period.end and period.start <= today < period.end:
        phrase = _finished_days(period, calendar)
        remarks.append("Only the finished days count, against as many of the period before.")
    conditions = [it for it in request.conditions if not (request.limit and it.operator == "is_set")]
    changes = {"period": phrase, "grain": "", "compare": True, "limit": 0, "order": "", "conditions": conditions}
    return request.model_copy(update=changes), remarks


def _last_whole(grain: str, end: date, calendar: Calendar) -> str:
    end = calendar.truncate(end, grain)
    return str(Period(end - make_duration(grain, 1), end))


def _finished_days(period: Period, calendar: Calendar) -> str:
    for phrase in (f"{period.unit} to yesterday", f"calendar {period.unit} to yesterday"):
        if (so_far := calendar.parse_period(phrase)) and so_far.start == period.start:
            return phrase
    today = calendar.now.date()
    return str(Period(period.start, today)) if period.start != today else ""


def _breakdown(
    whole: MetricQuery, name: str, before: float, now: float, was_named: bool, run: RunContext
) -> Breakdown | None:
    """None unless the values' figures add up to the whole's, which an average's or a distinct count's may not."""
    view, metric = run.view, run.view.semantic_model.get_metric(whole.metrics[0])
    request = queried = whole.model_copy(update={"dimensions": [name]})
    if divisor := find_divisor(metric, view.semantic_model):
        inputs = {"metrics": [metric.numerator or metric.name, divisor], "filters": [*whole.filters, *metric.filters]}
        queried = request.model_copy(update=inputs)
    with suppress(Unanswerable):
        compiled = compile_query(queried, view.semantic_model, run.calendar)
        objections("", (), queried, compiled, view)
        if uses_inferred_elements(queried, compiled, view) and not uses_inferred_elements(
            whole, compile_query(whole, view.semantic_model, run.calendar), view
        ):
            return None
        tried = validate_and_run(compiled.sql, run, compiled=True)
        if not tried.result or tried.result.truncated or len(tried.result.rows) < 2 - was_named:
            return None
        width = len(tried.result.columns) - 4 * len(queried.metrics)
        parts, unevenness = compute_contributions(tried.result, width, before, now, is_divided=bool(metric.formula))
        if parts:
            column = tried.result.columns[width - 1]
            return Breakdown(request, tried.sql, tried.tables, column, parts, unevenness)
    return None


def _told(why: ChangeQuestion, comparison: str, best: Breakdown, change: float, unit: str) -> str:
    lead = (
        f"It did not {'rise' if why.assumed_direction > 0 else 'fall'}. "
        if why.assumed_direction and why.assumed_direction * change <= 0
        else ""
    )
    top = max(best.parts, key=lambda it: it.contribution * (math.copysign(1, change)))
    if (share := compute_share(top.contribution, change)) is None:
        return f"{lead}{comparison}. The total did not change."
    tied = [it.label for it in best.parts if math.isclose(it.contribution, top.contribution)]
    who = top.label if len(tied) == 1 else " and ".join(tied) if len(tied) == 2 else f"{len(tied)} values"
    offset = " Others moved the other way." if share * len(tied) > 100.05 else ""
    return (
        f"{lead}{comparison}. By {format_heading(best.column).lower()}, {who} contributed most{', each' * (len(tied) > 1)}: "
        f"{format_signed(top.contribution, unit)} of {format_signed(change, unit)}, or {format_cell(share, '', PERCENT)}.{offset}"
    )
