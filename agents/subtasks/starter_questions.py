"""Suggests first questions that askwell can answer for this asker without an LLM."""

import re
from collections.abc import Iterator
from itertools import chain, islice, zip_longest

import numpy as np

from kg.metric_questions.nearest_questions import phrase_if_answerable
from kg.metric_questions.suggest_dimensions import suggest_dimensions
from kg.search.scoring import select_top_indices
from kg.search.verified import find_related_questions
from kg.semantic.query import MetricQuery, Unanswerable
from kg.semantic.spec import Metric
from kg.text.periods import Calendar
from kg.view import View

DIGEST_QUESTION = "How are we doing?"
MAX_TABLES_TRIED = 20
MAX_DIMENSIONS_TRIED = 3
_GREETING_OR_HELP = re.compile(
    r"(?:(?:hi|hello|hey)(?: there)?\b\W*)?(?:help|what can (?:i ask|you do)(?: you)?)?\W*", re.IGNORECASE
)


def wants_welcome(text: str) -> bool:
    """Return whether a message is only a greeting or a request for help."""
    has_letters = any(character.isalpha() for character in text)
    return has_letters and _GREETING_OR_HELP.fullmatch(text.strip()) is not None


def suggest_starter_questions(view: View, calendar: Calendar, limit: int) -> list[str]:
    """Return up to `limit` questions, alternating between questions on metrics and verified questions."""
    metric_questions = islice(_iter_metric_questions(view, calendar), limit)
    verified_questions = find_related_questions("", view, limit)
    alternating = chain.from_iterable(zip_longest(metric_questions, verified_questions))
    questions = [question for question in alternating if question]
    if _has_digest(view, calendar):
        questions.insert(1, DIGEST_QUESTION)
    return questions[:limit]


def _has_digest(view: View, calendar: Calendar) -> bool:
    """Return whether several of the team's metrics, or a featured one, can be compared over time."""
    dated = (
        metric
        for metric in sorted(list_team_metrics(view), key=lambda metric: not metric.featured)
        if phrase_if_answerable(MetricQuery(metrics=[metric.name], grain="month"), view, calendar)
    )
    first = next(dated, None)
    return first is not None and (first.featured or next(dated, None) is not None)


def list_team_metrics(view: View) -> Iterator[Metric]:
    """Yield the metrics that the team defined and the asker may see."""
    for kind, name in view.graph.governed_elements:
        if kind == Metric.kind and (metric := view.semantic_model.find(Metric, name)):
            yield metric


def iter_likely_metrics(view: View) -> Iterator[Metric]:
    """Yield the metrics that people are likeliest to ask for: the team's own, then the inferred ones."""
    return chain(list_team_metrics(view), _iter_inferred_metrics(view))


def _iter_inferred_metrics(view: View) -> Iterator[Metric]:
    """Yield the inferred metrics of the most queried tables or, without a query history, of the largest."""
    popularity = np.where(view.visible_tables, view.graph.table_traits["queries"] + 1.0, 0)
    tables = [view.table_by_id(table_id) for table_id in select_top_indices(popularity, MAX_TABLES_TRIED)]
    tables.sort(key=lambda table: (-table.queries, -(table.estimated_rows or 0)))
    for table in tables:
        for name in view.graph.list_inferred_metrics(table.label):
            if metric := view.semantic_model.find(Metric, name):
                yield metric


def _iter_metric_questions(view: View, calendar: Calendar) -> Iterator[str]:
    """Yield one question per metric, the team's own first. For variety, every other one is by month if possible."""
    for index, metric in enumerate(iter_likely_metrics(view)):
        for metric_query in _list_metric_queries(metric, view, prefer_monthly=index % 2 == 0):
            if question := phrase_if_answerable(metric_query, view, calendar):
                yield question
                break


def _list_metric_queries(metric: Metric, view: View, *, prefer_monthly: bool) -> list[MetricQuery]:
    """List queries on a metric in order of preference: grouped by month or by a dimension, then its plain total."""
    total = MetricQuery(metrics=[metric.name])
    try:
        dimensions = list(islice(suggest_dimensions(total, view), MAX_DIMENSIONS_TRIED))
    except Unanswerable:
        return []
    by_dimension = [total.model_copy(update={"dimensions": [name]}) for name in dimensions]
    by_month = total.model_copy(update={"grain": "month"})
    return [by_month, *by_dimension, total] if prefer_monthly else [*by_dimension, by_month, total]
