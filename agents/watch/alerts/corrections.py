"""Gives a period's figure as asking for it would, with the query that a steward verified for the last such period."""

from dataclasses import replace
from datetime import date

from sqlglot import exp

from agents.core.answer import QueryResult
from agents.core.run_context import RunContext
from agents.watch.alerts.rule import AlertRule
from agents.watch.days.series import SeriesUnavailable
from agents.writer.metric_answer import resolve_metric_query
from agents.writer.team_warnings import add_team_warnings
from agents.writer.verified import answer_with_match
from kg.metric_questions.parser import ParsedQuery
from kg.metric_questions.to_text import query_to_text
from kg.semantic.query import MetricQuery
from kg.taught.dates.question_periods import set_day
from kg.taught.matching import Match, SetAside, VerifiedQueries
from kg.text.normalize import reads_clock
from kg.text.periods import Period, make_duration


def find_correction(rule: AlertRule, run: RunContext) -> Match | None:
    """Return the verified query that stands in for the last period's figure."""
    if rule.trigger.kind == "unusual":
        return None
    verified = VerifiedQueries(run.view, run.calendar)
    last = _make_last_query(rule)
    try:
        match = verified.find("", last)
    except SetAside:
        return None
    if not match or match.query.sections or verified.is_same(last, match.query.metric_query):
        return None
    return match


def ask_for_period(rule: AlertRule, start: date, run: RunContext) -> QueryResult | None:
    """Return one period's figure as "yesterday" or "last week" gave it on the day after, verified query and all.

    There is none for an earlier period if the verified query cannot be moved to it.
    """
    end = start + make_duration(rule.grain, 1)
    run = replace(run, llm=None)
    match = find_correction(rule, run)
    last = _make_last_query(rule)
    then = replace(run, calendar=set_day(run.calendar, end))
    if not match:
        answer = resolve_metric_query(
            "", ParsedQuery(last.model_copy(update={"period": str(Period(start, end))})), run, as_section=True
        )
    elif end == run.calendar.truncate(run.calendar.now.date(), rule.grain):
        answer = resolve_metric_query("", ParsedQuery(last), run, as_section=True)
    elif _follows_calendar(match, run):
        run = then
        answer = resolve_metric_query("", ParsedQuery(last), run, as_section=True)
    elif sql := _set_clock(match.query.sql, end, run):
        run = then
        wording = query_to_text(last, run.view.semantic_model)
        answer = answer_with_match(wording, replace(match, query=replace(match.query, sql=sql)), run)
    else:
        return None
    if answer.status in ("clarify", "failed"):
        raise SeriesUnavailable(answer)
    add_team_warnings(answer, run)
    return replace(answer.query, issues=answer.issues) if answer.query and answer.result else None


def can_move(match: Match, run: RunContext) -> bool:
    """Return whether a verified query can also give the figures of earlier periods."""
    return _follows_calendar(match, run) or bool(_set_clock(match.query.sql, run.calendar.now.date(), run))


def _follows_calendar(match: Match, run: RunContext) -> bool:
    if match.query.metric_query:
        return True
    return bool(match.entry.as_of) and not reads_clock(run.view.warehouse.parse(match.query.sql))


def _set_clock(sql: str, day: date, run: RunContext) -> str | None:
    """Return SQL with a day in place of the current one, or None if it reads no clock or does so in another way."""

    def set_node(node: exp.Expr) -> exp.Expr:
        if isinstance(node, exp.CurrentDate) and not node.this:
            return exp.cast(exp.Literal.string(str(day)), "date")
        if isinstance(node, exp.Literal) and node.name.lower() == "now" and _is_date_function(node.parent):
            return exp.Literal.string(str(day))
        return node

    tree = run.view.warehouse.parse(sql)
    moved = tree.transform(set_node)
    return moved.sql(run.view.semantic_model.dialect.name) if reads_clock(tree) and not reads_clock(moved) else None


def _is_date_function(node: exp.Expr | None) -> bool:
    """Newer versions of sqlglot leave a DATE call with modifiers unnamed."""
    return isinstance(node, exp.Date) or (isinstance(node, exp.Anonymous) and node.name.lower() == "date")


def _make_last_query(rule: AlertRule) -> MetricQuery:
    period = "yesterday" if rule.grain == "day" else f"last {rule.grain}"
    return rule.query.model_copy(update={"grain": "", "period": period})
