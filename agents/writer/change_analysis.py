"""Answers "why did it change?" by splitting a metric's change between two periods among a dimension's values."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import islice

from agents.core.answer import Answer, QueryResult
from agents.core.run_context import RunContext
from agents.results.formatting import format_cell, format_heading, format_signed
from agents.tools.execute import Execution, run_compiled
from agents.writer.change_query import choose_comparison, name_transform
from agents.writer.contributions import Change, Split, compute_share, read_change, split_change, tabulate_split
from agents.writer.follow_ups import suggest_query
from agents.writer.governed import answer_metric_query
from kg.metric_questions.change_questions import ChangeQuestion, format_change_question
from kg.metric_questions.date_coverage import PARTLY_COVERED
from kg.metric_questions.suggest_dimensions import suggest_dimensions
from kg.metric_questions.trust import require_unambiguous, uses_inferred_elements
from kg.schema.issues import Issue
from kg.semantic.columns import find_group_keys, find_metric_columns
from kg.semantic.compiler import compile_query
from kg.semantic.measures import find_divisor
from kg.semantic.query import MetricQuery, Unanswerable
from kg.semantic.units import PERCENT, to_change_unit
from kg.text.tokens import split_words

MAX_DIMENSIONS = 6
MAX_SUGGESTIONS = 4
_LIFECYCLE_WORDS = frozenset({"status", "stage"})
"""Recent rows have not reached their final status yet, so a split by it mostly shows their age."""
_OVER_THE_WHOLE_PERCENT = 100.05
"""A share above this shows as more than 100.0%."""


@dataclass(frozen=True)
class _Breakdown:
    """The change, split by one dimension."""

    metric_query: MetricQuery
    execution: Execution
    column: str
    split: Split

    @property
    def dimension(self) -> str:
        return self.column.replace("_", " ")

    @property
    def has_several_values(self) -> bool:
        return len(self.split.contributions) > 1


def answer_change_question(question: ChangeQuestion, run: RunContext) -> Answer:
    """Compare the metric in two periods, and show the dimension by which it changed most unevenly.

    Raises `Ambiguous` or `Unanswerable`, as any metric query does.
    """
    asked = question.parsed.metric_query
    total_query, remarks = choose_comparison(asked, run.calendar)
    period = run.calendar.parse_period(total_query.period)
    if period and period.start and period.start >= run.calendar.now.date():
        return Answer("declined", "No day of that period is over, so its change would mislead. Name an earlier one.")
    if name_transform(asked):  # What the asker saw rise or fall was another figure.
        question = replace(question, assumed_direction=0)

    parsed = replace(question.parsed, metric_query=total_query, remarks=(*question.parsed.remarks, *remarks))
    comparison = answer_metric_query(question.text, parsed, run)
    totals = comparison.query
    to_rerun = total_query.model_copy(update={"dimensions": asked.dimensions})
    if not totals or not totals.result:
        if totals:  # "Run it anyway" is then for the whole analysis.
            totals.metric_query = to_rerun
            totals.is_change_analysis = True
        return comparison
    [positions] = find_metric_columns(totals.columns).values()
    total = read_change(totals.result.rows[0], positions)
    gaps = [issue.message for issue in totals.issues if issue.code == PARTLY_COVERED]
    if gaps and not (total.now and total.before):
        text = f"{totals.subject}: one of the periods has no rows. {gaps[0]}"
        return Answer.from_query("declined", text, QueryResult(metric_query=total_query))

    run.report_step("splitting the change")
    breakdowns = _list_breakdowns(total_query, total, asked.dimensions, run)
    if breakdowns:
        return _answer_with_breakdowns(question, comparison, totals, total, breakdowns, run)
    if refusal := run.cost_refusal:
        offer = Issue("error", refusal.code, str(refusal), offered_bytes=refusal.offered_bytes)
        query = QueryResult(metric_query=to_rerun, is_change_analysis=True, issues=[offer])
        text = f"{comparison.summary}. I have not split that change yet. {refusal}"
        return replace(Answer.from_query("clarify", text, query), question=comparison.question)
    remark = "I cannot split that change: I found no dimension by which its parts add up to it."
    answer = Answer.from_query("answered", f"{comparison.summary}. {remark}", totals)
    return replace(answer, question=comparison.question, definitions=comparison.definitions)


def _list_breakdowns(total_query: MetricQuery, total: Change, named: list[str], run: RunContext) -> list[_Breakdown]:
    """Split the change by the named dimensions or, if none of them has two values, by the likeliest ones."""

    def split_by(dimensions: Iterable[str]) -> list[_Breakdown]:
        attempts = (_break_down(total_query, total, dimension, run) for dimension in dimensions)
        return [breakdown for breakdown in attempts if breakdown]

    asked_for = split_by(named)
    if named and not asked_for:
        return []
    if telling := [breakdown for breakdown in asked_for if breakdown.has_several_values]:
        return telling
    likely = split_by(islice(suggest_dimensions(total_query, run.view), MAX_DIMENSIONS))
    return [breakdown for breakdown in likely if breakdown.has_several_values] or asked_for


def _break_down(total_query: MetricQuery, total: Change, dimension: str, run: RunContext) -> _Breakdown | None:
    """Split the change by a dimension. None unless the parts add up, which an average's or distinct count's may not."""
    model = run.view.semantic_model
    metric = model.get_metric(total_query.metrics[0])
    grouped = total_query.model_copy(update={"dimensions": [dimension]})
    inputs = grouped
    if divisor := find_divisor(metric, model):
        metrics = [metric.numerator or metric.name, divisor]
        inputs = grouped.model_copy(update={"metrics": metrics, "filters": [*grouped.filters, *metric.filters]})
    try:
        compiled = compile_query(inputs, model, run.calendar)
        require_unambiguous(inputs, compiled, run.view)
        run.require_conformance(compiled.features)
    except Unanswerable:
        return None
    if uses_inferred_elements(inputs, compiled, run.view):
        compiled_total = compile_query(total_query, model, run.calendar)
        if not uses_inferred_elements(total_query, compiled_total, run.view):
            return None  # The answer would be labelled governed, with a drafted part.

    execution = run_compiled(compiled, run)
    result = execution.result
    if not result or result.truncated or not result.rows:
        return None
    split = split_change(result, execution.columns, total, is_divided=bool(metric.formula))
    if not split:
        return None
    label_column = execution.columns[find_group_keys(execution.columns)[-1]]
    return _Breakdown(grouped, execution, label_column.name, split)


def _answer_with_breakdowns(
    question: ChangeQuestion,
    comparison: Answer,
    totals: QueryResult,
    total: Change,
    breakdowns: list[_Breakdown],
    run: RunContext,
) -> Answer:
    """Show the most telling breakdown, and offer the others as buttons."""
    model = run.view.semantic_model
    best = max(breakdowns, key=_rank_breakdown)
    metric = model.get_metric(best.metric_query.metrics[0])
    assumptions = [*totals.assumptions, "This shows where the change happened, not what caused it."]
    if find_divisor(metric, model):
        assumptions.append("A value contributes to a ratio through its own ratio and through its weight in the whole.")
    if len(breakdowns) > 1:
        assumptions.append(f"Of the {len(breakdowns)} dimensions that I tried, this one separates the change best.")
    table, columns = tabulate_split(best.split, total, best.column, metric)
    query = replace(
        totals,
        sql=best.execution.sql,
        result=table,
        columns=columns,
        tables=best.execution.tables,
        metric_query=best.metric_query,
        subject=f"{totals.subject}: the change by {best.dimension}",
        is_change_analysis=True,
        assumptions=assumptions,
    )

    summary = f"{comparison.summary}. {_describe_top_contribution(best, total.difference, to_change_unit(metric.unit))}"
    if question.assumed_direction and question.assumed_direction * total.difference <= 0:
        summary = f"It did not {'rise' if question.assumed_direction > 0 else 'fall'}. {summary}"
    answer = Answer.from_query("answered", summary, query)
    answer.question = format_change_question(best.metric_query, model)
    answer.definitions = comparison.definitions
    others = [breakdown for breakdown in breakdowns if breakdown is not best]
    answer.suggestions = [
        suggest_query(other.metric_query, model, f"By {other.dimension}", explain_change=True)
        for other in others[:MAX_SUGGESTIONS]
    ]
    return answer


def is_lifecycle_column(column: str) -> bool:
    """Return whether a column holds a status that recent rows have not reached yet."""
    return not _LIFECYCLE_WORDS.isdisjoint(split_words(column))


def _rank_breakdown(breakdown: _Breakdown) -> tuple[bool, float]:
    return not is_lifecycle_column(breakdown.column), breakdown.split.unevenness


def _describe_top_contribution(breakdown: _Breakdown, change: float, unit: str) -> str:
    """Say which value did most to move the total in the direction that it took."""
    contributions = breakdown.split.contributions
    direction = math.copysign(1, change)
    top = max(contributions, key=lambda part: part.contribution * direction)
    share = compute_share(top.contribution, change)
    if share is None:
        return "The total did not change."

    tied = [part.label for part in contributions if math.isclose(part.contribution, top.contribution)]
    names = " and ".join(tied) if len(tied) <= 2 else f"{len(tied)} values"
    verb = "contributed most, each" if len(tied) > 1 else "contributed most"
    text = (
        f"By {format_heading(breakdown.column).lower()}, {names} {verb}: {format_signed(top.contribution, unit)} "
        f"of {format_signed(change, unit)}, or {format_cell(share, '', PERCENT)}."
    )
    if share * len(tied) > _OVER_THE_WHOLE_PERCENT:
        text += " Others moved the other way."
    return text
