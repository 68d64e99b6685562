"""Why a metric changed: its change between two periods, split among the values of a dimension."""

import math
from contextlib import suppress
from dataclasses import dataclass
from datetime import date

from agents.core.answer import Answer, Suggestion
from agents.core.run_context import Run
from agents.results.formatting import PERCENT, heading, show, signed, unit_of_change
from agents.tools.execute import attempt
from agents.writer.contributions import Part, amount_of, as_table, parts_of, share_of
from agents.writer.governed import answer_request
from kg.metric_questions.change_questions import Why, as_why
from kg.metric_questions.date_coverage import PARTLY_COVERED
from kg.metric_questions.parser import Reading
from kg.metric_questions.suggest_dimensions import categories_of
from kg.metric_questions.trust import is_drafted, objections
from kg.semantic.compiler import compile_request
from kg.semantic.measures import divisor_of
from kg.semantic.query import Request, Unanswerable
from kg.text.periods import Calendar, Period, span
from kg.text.tokens import words

MAX_DIMENSIONS = 6
_LIFECYCLE = frozenset({"status", "stage"})
"""Recent rows have not reached their last one yet, so a split by it mostly shows their age."""


@dataclass(frozen=True)
class Breakdown:
    request: Request
    sql: str
    tables: list[str]
    column: str
    parts: list[Part]
    """The largest contribution first."""
    unevenness: float
    """How far one value's contribution is from what its size alone would give."""


def answer_why(why: Why, run: Run) -> Answer:
    """Raises `Ambiguous` or `Unanswerable`, as any request does."""
    asked, remarks = _comparable(why.reading.request, run.calendar)
    if not asked.period:
        return Answer("declined", "No day of that period is over, so its change would mislead. Name an earlier one.")
    whole = asked.model_copy(update={"dimensions": []})
    answer = answer_request(
        why.said, Reading(whole, (*why.reading.remarks, *remarks), why.reading.terms, why.reading.sure), run
    )
    if not answer.result:
        return answer
    now, before = (amount_of(cell) for cell in answer.result.rows[0][:2])
    if not (now and before) and (gaps := [it.message for it in answer.issues if it.code == PARTLY_COVERED]):
        return Answer("declined", f"{answer.subject}: one of the periods has no rows. {gaps[0]}", request=whole)
    metric, view = run.view.model.metric(asked.metrics[0]), run.view
    names = asked.dimensions or list(categories_of(whole, view))[:MAX_DIMENSIONS]
    run.step("splitting the change")
    found = [it for name in names if (it := _breakdown(whole, name, before, now, bool(asked.dimensions), run))]
    if not found:
        answer.suggestions = []
        answer.text += ". I cannot split that change: its parts would not add up to it by any dimension that I tried."
        return answer
    best = max(found, key=lambda it: (_LIFECYCLE.isdisjoint(words(it.column)), it.unevenness))
    answer.text = _told(why, answer.text, best, now - before, unit_of_change(metric.unit))
    answer.result, answer.sql, answer.tables, answer.request = (
        as_table(best.column, best.parts, before, now),
        best.sql,
        best.tables,
        best.request,
    )
    answer.units = dict(
        zip(answer.result.columns[1:], [metric.unit, metric.unit, unit_of_change(metric.unit), PERCENT], strict=True)
    )
    answer.question, answer.is_breakdown = as_why(best.request, view.model), True
    answer.subject = f"{answer.subject}: the change by {best.column.replace('_', ' ')}"
    answer.assumptions.append("This shows where the change sits, not what caused it.")
    if divisor_of(metric, view.model):
        answer.assumptions.append(
            "A value contributes to a ratio through its own ratio and through its weight in the whole."
        )
    if found[1:]:
        answer.assumptions.append(
            f"Of the {len(found)} dimensions that I tried, the change is most uneven by this one."
        )
    others = (it for it in found if it is not best)
    answer.suggestions = [
        Suggestion(f"By {it.column.replace('_', ' ')}", as_why(it.request, view.model)) for it in others
    ][:4]
    return answer


def _comparable(request: Request, calendar: Calendar) -> tuple[Request, list[str]]:
    """Of a period under way, only the finished days count. If it has none, the request has no period."""
    if request.metrics[1:] or request.dimensions[1:]:
        raise Unanswerable("I split the change of one metric, by one dimension at a time.")
    phrase, remarks, today = request.period, [], calendar.now.date()
    period = calendar.period(phrase)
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
    end = calendar.start_of(end, grain)
    return str(Period(end - span(grain, 1), end))


def _finished_days(period: Period, calendar: Calendar) -> str:
    for phrase in (f"{period.unit} to yesterday", f"calendar {period.unit} to yesterday"):
        if (so_far := calendar.period(phrase)) and so_far.start == period.start:
            return phrase
    today = calendar.now.date()
    return str(Period(period.start, today)) if period.start != today else ""


def _breakdown(whole: Request, name: str, before: float, now: float, was_named: bool, run: Run) -> Breakdown | None:
    """None unless the values' figures add up to the whole's, which an average's or a distinct count's may not."""
    view, metric = run.view, run.view.model.metric(whole.metrics[0])
    request = queried = whole.model_copy(update={"dimensions": [name]})
    if divisor := divisor_of(metric, view.model):
        inputs = {"metrics": [metric.numerator or metric.name, divisor], "filters": [*whole.filters, *metric.filters]}
        queried = request.model_copy(update=inputs)
    with suppress(Unanswerable):
        compiled = compile_request(queried, view.model, run.calendar)
        objections("", (), queried, compiled, view)
        if is_drafted(queried, compiled, view) and not is_drafted(
            whole, compile_request(whole, view.model, run.calendar), view
        ):
            return None
        tried = attempt(compiled.sql, run, compiled=True)
        if not tried.result or tried.result.truncated or len(tried.result.rows) < 2 - was_named:
            return None
        width = len(tried.result.columns) - 4 * len(queried.metrics)
        parts, unevenness = parts_of(tried.result, width, before, now, is_divided=bool(metric.formula))
        if parts:
            column = tried.result.columns[width - 1]
            return Breakdown(request, tried.sql, tried.tables, column, parts, unevenness)
    return None


def _told(why: Why, comparison: str, best: Breakdown, change: float, unit: str) -> str:
    lead = (
        f"It did not {'rise' if why.direction > 0 else 'fall'}. "
        if why.direction and why.direction * change <= 0
        else ""
    )
    top = max(best.parts, key=lambda it: it.contribution * (math.copysign(1, change)))
    if (share := share_of(top.contribution, change)) is None:
        return f"{lead}{comparison}. The total did not change."
    tied = [it.label for it in best.parts if math.isclose(it.contribution, top.contribution)]
    who = top.label if len(tied) == 1 else " and ".join(tied) if len(tied) == 2 else f"{len(tied)} values"
    offset = " Others moved the other way." if share * len(tied) > 100.05 else ""
    return (
        f"{lead}{comparison}. By {heading(best.column).lower()}, {who} contributed most{', each' * (len(tied) > 1)}: "
        f"{signed(top.contribution, unit)} of {signed(change, unit)}, or {show(share, '', PERCENT)}.{offset}"
    )
