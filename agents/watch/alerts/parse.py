"""Turns a request for an alert into its rule, with the grammar that reads any metric question."""

import re
from contextlib import suppress
from dataclasses import replace

from agents.core.run_context import RunContext
from agents.watch.alerts.phrases import AlertRequest
from agents.watch.alerts.rule import GRAIN_ADJECTIVES, AlertRule, Trigger
from agents.writer.metric_answer import update_terms
from kg.metric_questions.parser import ParsedQuery, parse_follow_up, parse_question
from kg.metric_questions.to_text import query_to_text
from kg.semantic.compiler import compile_query
from kg.semantic.date_parts import DAY_OF_WEEK
from kg.semantic.query import Ambiguous, MetricQuery, Unanswerable
from kg.semantic.units import PERCENT, SHARE
from kg.taught.matching import VerifiedQueries
from kg.text.periods import Calendar, make_duration
from kg.view import View

EXAMPLES = (
    "Name a metric and a bound, as in “tell me if daily <metric> drops below 3,000”, “… falls by more than 20%” or "
    "“alert this channel when <metric> is unusual”. In an answer's thread, “this” can stand for the metric."
)
_THIS = re.compile(r"(?:this|that|it|they|these)(?: (?:number|figure|metric|one))?(?: (?P<edit>.+))?")
_GRAIN_WORD = re.compile("|".join(GRAIN_ADJECTIVES.values()))
_ANY_GROUP = re.compile(r"\b(?:any|every)\b(?! (?:one |single |given )?(?:\w*day|week|weekend|month|quarter|year)\b)")
_ONE_FIGURE = (
    "An alert watches one figure, not each group. Name the metric alone for its total, "
    "or set an alert for each value that matters."
)
_LOOK_BACKS = {"day": ("day", "week"), "week": ("week",), "month": ("month", "year"), "quarter": ("quarter", "year")}
_WATCHED_FIELDS = {"metrics", "conditions", "filters", "grain", "term_uses"}


class AsksAboutPresent(Exception):
    """The message is a question about a period, and asks for no alert."""


def parse_alert(request: AlertRequest, last: MetricQuery | None, view: View, calendar: Calendar) -> AlertRule:
    """Return the rule, where "this" stands for `last`. Raises `Unanswerable` or `AsksAboutPresent`."""
    if not request.trigger:
        raise Unanswerable(f"I could not read that condition. {EXAMPLES}")
    trigger = request.trigger
    request = replace(request, subject=_count_rows(request.subject, view, calendar))
    query, has_own_period = _read_subject(request, last, view, calendar)
    if has_own_period and request.may_be_question:
        raise AsksAboutPresent
    if has_own_period:
        raise Unanswerable(
            f"An alert judges each day, week or month once it is over, so it cannot have the period “{query.period}”. "
            "Say “daily”, “weekly” or “monthly” in its place."
        )
    _require_one_figure(query)
    if _ANY_GROUP.search(request.subject) and not _ANY_GROUP.search(query_to_text(query, view.semantic_model).lower()):
        raise Unanswerable(_ONE_FIGURE)  # The grammar reads "in any country" as the total.
    grain = _choose_grain(request, trigger, query, calendar)
    if grain == "day" and trigger.kind in ("change", "percent_change") and DAY_OF_WEEK in query.dimensions_in_use:
        if trigger.look_back == "day":
            raise Unanswerable("The day before may be one that it leaves out. Say “from the week before” instead.")
        trigger = trigger.model_copy(update={"look_back": trigger.look_back or "week"})
    unit = view.semantic_model.get_metric(query.metrics[0]).unit
    return AlertRule(
        query=_keep_watched_fields(query, grain),
        trigger=_fit_trigger(trigger, request.unit, unit, grain),
        words="" if last and _THIS.fullmatch(request.subject) else request.subject,
    )


def refresh_rule(rule: AlertRule, run: RunContext) -> AlertRule:
    """Return a rule with today's meaning of its words and terms. Raises `Unanswerable` if it no longer compiles."""
    read = VerifiedQueries(run.view, run.calendar).read_question(rule.words) if rule.words else None
    query = read or update_terms(ParsedQuery(rule.query), run).metric_query
    _require_one_figure(query)
    if query.period:
        raise Unanswerable(f"Its words now name the period “{query.period}”, which an alert cannot have.")
    query = _keep_watched_fields(query, rule.grain)
    compile_query(query, run.view.semantic_model, run.calendar)
    return rule.model_copy(update={"query": query})


def _keep_watched_fields(query: MetricQuery, grain: str) -> MetricQuery:
    return MetricQuery.model_validate(query.model_dump(include=_WATCHED_FIELDS) | {"grain": grain})


def _count_rows(subject: str, view: View, calendar: Calendar) -> str:
    """Return the words for their count if a subject names rows, as "urgent tickets" does, or else the subject."""
    with suppress(Unanswerable):
        parsed = parse_question(subject, view, calendar)
        names_rows = not _THIS.fullmatch(subject) and (not parsed or parsed.metric_query.records)
        if names_rows and parse_question(counted := f"number of {subject}", view, calendar):
            return counted
    return subject


def _read_subject(
    request: AlertRequest, last: MetricQuery | None, view: View, calendar: Calendar
) -> tuple[MetricQuery, bool]:
    """Return the query that the subject names, and whether these very words gave it a period."""
    this = _THIS.fullmatch(request.subject)
    try:
        if this and last:
            parsed = parse_follow_up(this["edit"], last, view, calendar) if this["edit"] else ParsedQuery(last)
        else:
            parsed = parse_question(request.subject, view, calendar)
        if parsed and not parsed.is_certain:
            raise Ambiguous("", [parsed.metric_query])
    except Ambiguous as ambiguous:
        readings = " or ".join(f"“{query_to_text(query, view.semantic_model)}”" for query in ambiguous.candidates)
        raise Unanswerable(f"Do you mean {readings}? Say it again in those words.") from ambiguous
    if parsed:
        inherited = last.period if this and last else ""
        return parsed.metric_query, parsed.metric_query.period not in ("", inherited)
    if request.may_be_question and not _GRAIN_WORD.search(request.subject):
        raise AsksAboutPresent
    if this and not last:
        raise Unanswerable(f"“This” must be an answer in this thread that came from a metric. {EXAMPLES}")
    raise Unanswerable(f"I could not read “{request.subject}” as a metric with filters. {EXAMPLES}")


def _require_one_figure(query: MetricQuery) -> None:
    if len(query.metrics) > 1:
        raise Unanswerable("An alert watches one metric. Set one for each.")
    if query.dimensions:
        raise Unanswerable(_ONE_FIGURE)
    if query.dump_fields().keys() - _WATCHED_FIELDS - {"period", "compare", "compare_to"}:
        raise Unanswerable(
            "An alert watches a metric's own figure, not a share, an average over time, a ranking or a list. "
            "Name the metric itself."
        )


def _choose_grain(request: AlertRequest, trigger: Trigger, query: MetricQuery, calendar: Calendar) -> str:
    """Return the grain that was named or, for "this", the unit of its period. Otherwise it is a day."""
    is_inherited = bool(_THIS.fullmatch(request.subject))
    if request.grain and query.grain not in ("", request.grain) and not is_inherited:
        raise Unanswerable(f"That names both a {query.grain} and a {request.grain}. Name one of them.")
    if grain := request.grain or query.grain:
        return grain
    period = calendar.parse_period(query.period)
    if period and period.start and period.end:
        for unit in (period.unit, *GRAIN_ADJECTIVES):
            is_aligned = period.start == calendar.truncate(period.start, unit)
            is_whole = period.end == period.start + make_duration(unit, 1)
            if is_aligned and (is_whole or (unit == period.unit != "day" and period.count == 1)):
                return unit
    if is_inherited and not trigger.look_back and trigger.kind != "unusual":
        raise Unanswerable(
            "That answer is not for one day, week or month. Add which to judge, as in “… in a day” or “… in a week”."
        )
    return trigger.look_back or "day"


def _fit_trigger(trigger: Trigger, typed_unit: str, unit: str, grain: str) -> Trigger:
    """Return the trigger with its bound in the metric's unit. Raises `Unanswerable` if it does not fit the figure."""
    if trigger.kind == "unusual":
        if grain != "day":
            raise Unanswerable(f"I judge what is unusual day by day. Say “daily”, or give a bound for the {grain}.")
        return trigger
    fitted = trigger.model_copy()
    if trigger.kind != "level":
        fitted.look_back = trigger.look_back or grain
        if fitted.look_back not in (units := _LOOK_BACKS.get(grain, (grain,))):
            raise Unanswerable(f"I can compare a {grain} with the {' or the '.join(units)} before. Name that instead.")
    if trigger.kind == "percent_change":
        return fitted
    if typed_unit == "points":
        typed_unit = "%"
    if typed_unit == "%" and unit not in (PERCENT, SHARE):
        raise Unanswerable("That metric is not kept as a percentage. Give a plain number, or say “falls by 20%”.")
    if typed_unit != "%" and unit == SHARE and abs(trigger.bound) >= 1:
        raise Unanswerable("That metric is a percentage. Write the bound with “%”.")
    if typed_unit not in ("", "%") and unit not in ("", typed_unit):
        raise Unanswerable(f"That metric is in {unit}, and I do not convert {typed_unit}. Give the bound in {unit}.")
    if typed_unit == "%" and unit == SHARE:
        fitted.bound = trigger.bound / 100
    return fitted
