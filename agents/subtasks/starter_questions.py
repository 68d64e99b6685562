"""Questions that this asker gets answered with no model: verified ones, the team's metrics, then drafted counts."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice, zip_longest

import numpy as np

from kg.metric_questions.parser import parse_question
from kg.metric_questions.suggest_dimensions import suggest_dimensions
from kg.metric_questions.to_text import query_to_text
from kg.metric_questions.trust import objections
from kg.search.scoring import select_top_indices
from kg.search.verified import find_related_questions
from kg.semantic.compiler import compile_query
from kg.semantic.query import MetricQuery, Unanswerable
from kg.semantic.spec import Metric
from kg.text.periods import Calendar
from kg.view import View

TABLES_TRIED = 20
_WANTS_HELP = re.compile(
    r"(?:(?:hi|hello|hey)(?: there)?\b\W*)?(?:help|what can (?:i ask|you do)(?: you)?)?\W*", re.IGNORECASE
)


def wants_welcome(text: str) -> bool:
    return any(map(str.isalpha, text)) and bool(_WANTS_HELP.fullmatch(text.strip()))


def suggest_starter_questions(view: View, calendar: Calendar, limit: int) -> list[str]:
    metrics = chain(list_team_metrics(view), _drafted_counts(view))
    compiled = (it for at, metric in enumerate(metrics) for it in islice(_questions_on(metric, at, view, calendar), 1))
    mixed = zip_longest(islice(compiled, limit), find_related_questions("", view, limit))
    return [question for pair in mixed for question in pair if question][:limit]


def list_team_metrics(view: View) -> Iterator[Metric]:
    found = (
        view.semantic_model.find(Metric, name) for kind, name in view.graph.governed_elements if kind == Metric.kind
    )
    return filter(None, found)


def _drafted_counts(view: View) -> Iterator[Metric]:
    """Of the most used tables, or with no history the largest."""
    tables = map(
        view.table_by_id,
        select_top_indices(np.where(view.visible_tables, view.graph.table_traits["queries"] + 1.0, 0), TABLES_TRIED),
    )
    for table in sorted(tables, key=lambda it: (-it.queries, -(it.rows or 0))):
        yield from filter(
            None, (view.semantic_model.find(Metric, name) for name in view.graph.list_inferred_metrics(table.label))
        )


def _questions_on(metric: Metric, turn: int, view: View, calendar: Calendar) -> Iterator[str]:
    """Each is read back and compiled, so that none is offered that would be declined."""
    plain = MetricQuery(metrics=[metric.name])
    with suppress(Unanswerable):
        cuts = [plain.model_copy(update={"dimensions": [name]}) for name in islice(suggest_dimensions(plain, view), 3)]
        series = [plain.model_copy(update={"grain": "month"})]
        for request in [*(cuts + series if turn % 2 else series + cuts), plain]:
            with suppress(Unanswerable):
                text = query_to_text(request, view.semantic_model)
                if (reading := parse_question(text, view, calendar)) and reading.is_certain:
                    compiled = compile_query(reading.metric_query, view.semantic_model, calendar)
                    objections(text, reading.terms, reading.metric_query, compiled, view)
                    yield text
