"""The follow-ups that are offered under a governed answer. Each carries its metric query."""

from collections.abc import Iterator

from agents.core.answer import Suggestion
from agents.core.question import MetricQuestion
from kg.metric_questions.change_questions import format_change_question
from kg.metric_questions.suggest_dimensions import suggest_dimensions
from kg.metric_questions.to_text import dimension_to_text, query_to_text
from kg.semantic.compiler import CompiledQuery
from kg.semantic.measures import are_additive
from kg.semantic.model import SemanticModel
from kg.semantic.query import MetricQuery
from kg.text.periods import Period
from kg.view import View

MAX_DAYS_SHOWN_DAILY = 62


def suggest_query(
    query: MetricQuery, model: SemanticModel, label: str | None = None, *, explain_change: bool = False
) -> Suggestion:
    """Return a suggestion that asks a metric query. By default its label is the whole question."""
    text = format_change_question(query, model) if explain_change else query_to_text(query, model)
    return Suggestion(label or text, text, MetricQuestion(query, explain_change))


def suggest_follow_ups(query: MetricQuery, compiled: CompiledQuery, view: View) -> list[Suggestion]:
    """Return the usual next questions: a comparison, a series, a breakdown, or why the metric changed."""
    model = view.semantic_model
    if query.compare:
        is_one_change = len(query.metrics) == 1 and len(query.dimensions) <= 1
        if is_one_change and are_additive(compiled.measures, model.dialect):
            return [suggest_query(query, model, "Why did it change?", explain_change=True)]
        return []
    if query.limit or any(condition.operator != "is" for condition in query.conditions):
        return []
    return [
        suggest_query(query.model_copy(update=edit), model, label) for label, edit in _list_edits(query, compiled, view)
    ]


def _list_edits(query: MetricQuery, compiled: CompiledQuery, view: View) -> Iterator[tuple[str, dict[str, object]]]:
    """Yield each button's label, with the fields of the query that it changes."""
    period = compiled.period
    if not query.grain and all(measure.source.time for measure in compiled.measures):
        if period and period.previous():
            yield "Compare with before", {"compare": True}
        if grain := _choose_grain(period):
            yield f"By {grain}", {"grain": grain}
    if not query.dimensions and (dimension := next(iter(suggest_dimensions(query, view)), None)):
        entity = compiled.measures[0].source.entity
        yield f"By {dimension_to_text(dimension, [entity], view.semantic_model)}", {"dimensions": [dimension]}


def _choose_grain(period: Period | None) -> str | None:
    """Return the grain that shows a period as a series, or None for a single day."""
    if not period or not period.start or not period.end:
        return "month"
    days = (period.end - period.start).days
    if days > MAX_DAYS_SHOWN_DAILY:
        return "month"
    return "day" if days > 1 else None
