"""Words an alert's findings: how it would have done so far, and that its condition has begun or ended."""

import math
from dataclasses import replace
from datetime import date, timedelta

from agents.core.answer import Answer, QueryResult, Section
from agents.core.chart import ChartPanel, ChartSpec
from agents.core.run_context import RunContext
from agents.results.formatting import format_cell, format_signed, is_number, remove_float_noise
from agents.results.periods import format_bucket, format_day
from agents.watch.alerts.corrections import ask_for_period
from agents.watch.alerts.series import TRIAL_DAYS, AlertSeries, Observation
from agents.watch.days.explain import explain_days
from agents.writer.change_analysis import answer_change_question
from agents.writer.team_warnings import add_team_warnings
from kg.metric_questions.change_questions import ChangeQuestion
from kg.metric_questions.date_coverage import PARTLY_COVERED
from kg.metric_questions.parser import ParsedQuery
from kg.metric_questions.to_text import query_to_text
from kg.schema.issues import Issue
from kg.semantic.query import Unanswerable
from kg.semantic.units import PERCENT, to_change_unit
from kg.text.periods import Period

CHARTED_PERIODS = 28
_FRESHNESS_CODES = (PARTLY_COVERED, "data_through", "stale_table")
"""Issues about where the data ended at the last build. An alert asks the warehouse that each time."""


def describe_trial(series: AlertSeries, run: RunContext) -> list[str]:
    """Say how often an alert would have fired in the last 90 days, and whether its condition holds now."""
    grain = series.rule.grain
    since = run.calendar.now.date() - timedelta(days=TRIAL_DAYS)
    recent = [observation for observation in series.observations if observation.end > since]
    judged = [observation for observation in recent if observation.is_met is not None]
    sentences = []
    if judged:
        beginnings = [turn for turn in series.list_turns(None, was_met=False) if turn.is_met and turn.end > since]
        times = {0: "not have fired", 1: "have fired once"}.get(len(beginnings), f"have fired {len(beginnings)} times")
        latest = f", most recently for {_name_period(beginnings[-1].start, series, run)}" if beginnings else ""
        met = sum(bool(observation.is_met) for observation in judged)
        count = f"{len(judged)} whole {grain}{'s' if len(judged) > 1 else ''}"
        if met and not beginnings:
            times = "not have fired anew, as the condition had begun before"
        first = _name_period(judged[0].start, series, run)
        held = f"The condition held for {met or 'none'} of the {count} that I could judge, from {first}."
        sentences += [f"In the last {TRIAL_DAYS} days it would {times}{latest}.", held]
        if beginnings and judged[0].is_met and beginnings[0] is not judged[0]:
            sentences.append(f"It held for that first {grain} too, but had begun earlier, so that is not counted.")
    else:
        sentences.append(f"No {grain} of the last {TRIAL_DAYS} days has enough data to judge, so I could not try it.")
    if series.judged:
        last = series.judged[-1]
        is_current = not series.lateness and last is series.observations[-1]
        verdict = (
            ("It holds now" if last.is_met else "It does not hold now")
            if is_current
            else (f"It {'held' if last.is_met else 'did not hold'} for the last {grain} that I could judge")
        )
        next_post = " I will post when that ends." if last.is_met else ""
        sentences.append(f"{verdict}: {_state_figure(last, series, run)}.{next_post}")
    if series.lateness:
        sentences.append(describe_lateness(series))
    return sentences


def describe_lateness(series: AlertSeries) -> str:
    assert series.lateness
    state = "is late" if series.lateness.is_certain else "may be late"
    return f"The data {state}. {series.lateness.message} I will judge each {series.rule.grain} once its rows are in."


def list_current_issues(query: QueryResult) -> list[Issue]:
    return [issue for issue in query.issues if issue.code not in _FRESHNESS_CODES]


def answer_turn(turn: Observation, series: AlertSeries, run: RunContext) -> Answer:
    """Tell that the condition began or ended with a period: its figure, a chart and, if it began, a breakdown."""
    rule = series.rule
    model = run.view.semantic_model
    subject = rule.describe_subject(model)
    condition = rule.describe_trigger(model)
    verb = "is" if rule.trigger.kind in ("level", "unusual") else "shows"
    negated = "is no longer" if verb == "is" else "no longer shows"
    lead = f"Alert: {subject} {verb} {condition}" if turn.is_met else f"Alert ended: {subject} {negated} {condition}"
    figure = _state_figure(turn, series, run)
    summary = f"{lead}. {figure[0].upper()}{figure[1:]}."

    query = ask_for_period(rule, turn.start, run)
    if not query or query.trust != series.query.trust:  # It would not show the figure that was judged.
        query = series.query
    query = replace(query, issues=list_current_issues(query))
    sections = [Section(summary, query, _make_chart(turn, series, subject, run))]
    if turn.is_met and query.trust != "verified" and (breakdown := _break_down(turn, series, run)):
        sections.append(breakdown)
    asked = rule.query.model_copy(update={"grain": "", "period": str(Period(turn.start, turn.end))})
    return Answer("answered", summary, "write", query_to_text(asked, model), sections=sections)


def _state_figure(observation: Observation, series: AlertSeries, run: RunContext) -> str:
    """State a period's figure, with what it was held against."""
    unit = series.unit
    figure = observation.figure or 0.0
    text = f"for {_name_period(observation.start, series, run)} it was {_format(figure, unit)}"
    if usual := observation.usual:
        return f"{text}, where {_format(round(usual.low, 4), unit)} to {_format(round(usual.high, 4), unit)} is usual"
    if observation.earlier is None:
        return text
    change = remove_float_noise(figure - observation.earlier)
    if series.rule.trigger.kind == "percent_change":
        size = format_signed(100 * change / abs(observation.earlier), PERCENT)
    else:
        size = format_signed(change, to_change_unit(unit))
    return f"{text}, against {_format(observation.earlier, unit)} a {series.rule.trigger.look_back} before ({size})"


def _format(figure: float, unit: str) -> str:
    return format_cell(remove_float_noise(figure), unit=unit)


def _name_period(start: date, series: AlertSeries, run: RunContext) -> str:
    grain = series.rule.grain
    if grain == "day":
        return f"{start:%A} {format_day(start)}"
    name = format_bucket(start, grain, run.calendar.year_start)
    return f"the week of {name}" if grain == "week" else name


def _make_chart(turn: Observation, series: AlertSeries, subject: str, run: RunContext) -> ChartSpec:
    """Chart the periods up to a turn, beside what each was held against."""
    trigger = series.rule.trigger
    shown = [observation for observation in series.observations if observation.start <= turn.start][-CHARTED_PERIODS:]
    title = subject[0].upper() + subject[1:]
    lines: dict[str, list[float | None]] = {title: [observation.figure for observation in shown]}
    if trigger.kind == "level":
        lines["Bound"] = [trigger.bound] * len(shown)
    elif trigger.kind == "unusual":
        lines["Expected"] = [observation.usual.expected if observation.usual else None for observation in shown]
    else:
        lines[f"A {trigger.look_back} before"] = [observation.earlier for observation in shown]
    heights = {name: [math.nan if value is None else value for value in line] for name, line in lines.items()}
    labels = [format_bucket(observation.start, series.rule.grain, run.calendar.year_start) for observation in shown]
    return ChartSpec(title, labels, [ChartPanel(title, series.unit, heights, has_reference=True)], is_over_time=True)


def _moves_with(direction: str, analysis: QueryResult) -> bool:
    """Return whether an analysis is of a change in an alert's direction. Any other would not explain the alert."""
    position = next(position for position, column in enumerate(analysis.columns) if column.role == "change")
    total = analysis.result.rows[-1][position] if analysis.result else None
    return is_number(total) and (direction == "either" or (total > 0) == (direction == "up"))


def _break_down(turn: Observation, series: AlertSeries, run: RunContext) -> Section | None:
    """Split the distance from what was expected of an unusual day, or else the change from an earlier period."""
    rule = series.rule
    look_back = rule.trigger.look_back or ("week" if rule.grain == "day" else rule.grain)
    period = str(Period(turn.start, turn.end))
    changes = {"grain": "", "period": period, "compare": True, "compare_to": f"previous {look_back}"}
    try:
        if turn.usual:
            return next(iter(explain_days(rule.query, [turn.start], run)[1:]), None)
        answer = answer_change_question(ChangeQuestion("", ParsedQuery(rule.query.model_copy(update=changes)), 0), run)
    except Unanswerable:
        return None
    if not answer.query or not answer.result or not answer.query.is_change_analysis:
        return None
    if not _moves_with(rule.trigger.direction, answer.query):
        return None
    add_team_warnings(answer, run)
    return Section(answer.summary, replace(answer.query, issues=list_current_issues(answer.query)))
