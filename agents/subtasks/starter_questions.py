"""Questions that this asker gets answered with no model: verified ones, the team's metrics, then drafted counts."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice, zip_longest

import numpy as np

from kg.metric_questions.parser import read
from kg.metric_questions.suggest_dimensions import categories_of
from kg.metric_questions.to_text import in_words
from kg.metric_questions.trust import objections
from kg.search.scoring import best
from kg.search.verified import related_questions
from kg.semantic.compiler import compile_request
from kg.semantic.query import Request, Unanswerable
from kg.semantic.spec import Metric
from kg.text.periods import Calendar
from kg.view import View

TABLES_TRIED = 20
_WANTS_HELP = re.compile(
    r"(?:(?:hi|hello|hey)(?: there)?\b\W*)?(?:help|what can (?:i ask|you do)(?: you)?)?\W*", re.IGNORECASE
)


def wants_welcome(text: str) -> bool:
    return any(map(str.isalpha, text)) and bool(_WANTS_HELP.fullmatch(text.strip()))


def starter_questions(view: View, calendar: Calendar, limit: int) -> list[str]:
    metrics = chain(team_metrics(view), _drafted_counts(view))
    compiled = (it for at, metric in enumerate(metrics) for it in islice(_questions_on(metric, at, view, calendar), 1))
    mixed = zip_longest(islice(compiled, limit), related_questions("", view, limit))
    return [question for pair in mixed for question in pair if question][:limit]


def team_metrics(view: View) -> Iterator[Metric]:
    found = (view.model.find(Metric, name) for kind, name in view.graph.governed if kind == Metric.kind)
    return filter(None, found)


def _drafted_counts(view: View) -> Iterator[Metric]:
    """Of the most used tables, or with no history the largest."""
    tables = map(view.numbered, best(np.where(view.visible, view.graph.traits["queries"] + 1.0, 0), TABLES_TRIED))
    for table in sorted(tables, key=lambda it: (-it.queries, -(it.rows or 0))):
        yield from filter(None, (view.model.find(Metric, name) for name in view.graph.drafts_on(table.label)))


def _questions_on(metric: Metric, turn: int, view: View, calendar: Calendar) -> Iterator[str]:
    """Each is read back and compiled, so that none is offered that would be declined."""
    plain = Request(metrics=[metric.name])
    with suppress(Unanswerable):
        cuts = [plain.model_copy(update={"dimensions": [name]}) for name in islice(categories_of(plain, view), 3)]
        series = [plain.model_copy(update={"grain": "month"})]
        for request in [*(cuts + series if turn % 2 else series + cuts), plain]:
            with suppress(Unanswerable):
                text = in_words(request, view.model)
                if (reading := read(text, view, calendar)) and reading.sure:
                    compiled = compile_request(reading.request, view.model, calendar)
                    objections(text, reading.terms, reading.request, compiled, view)
                    yield text
