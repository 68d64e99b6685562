"""A question asked in front of people who may see less than the asker does."""

from dataclasses import replace

from sqlglot import exp

from agents.core.answer import Answer, Question
from agents.core.run_context import RunContext
from agents.pipeline.answer_question import answer_question
from data.errors import QueryError
from kg.search.metrics import search_metrics
from kg.search.tables import search_tables
from kg.semantic.spec import Metric
from kg.text.tokens import extract_terms
from kg.view import View

LIKELY_TABLES = 3


def answer_for_audience(audience: View | None, question: Question, run: RunContext) -> Answer:
    """`run` has the asker's view; `audience` has what both may see, or is None if that is nothing.

    An answer that everyone may read is always made from the audience's view, so that its prose cannot hold more.
    """
    own = run.view
    if audience and audience.policy == own.policy:
        return answer_question(question, run)
    if not audience:
        return _privately(question, own, run)
    goes_further = not question.saved_query and _reaches_further(question.text, own, audience)
    if goes_further and _is_beyond(private := _privately(question, own, run), own, audience):
        return private
    run.view = audience
    answer = answer_question(question, run)
    may_be_hidden = answer.status in ("declined", "failed") and answer.intent != "other" and not answer.interrupted
    if may_be_hidden and not goes_further and _is_beyond(private := _privately(question, own, run), own, audience):
        return private
    return answer


def _privately(question: Question, own: View, run: RunContext) -> Answer:
    """The steps name tables and values, so the thread is not shown them."""
    watcher = run.listener
    run.view, run.listener = own, replace(watcher, on_step=lambda _: watcher.on_step("working on it"))
    try:
        return replace(answer_question(question, run), private=True)
    finally:
        run.listener = watcher


def _reaches_further(text: str, own: View, audience: View) -> bool:
    """A cheap guess, which saves a pass and keeps a look-alike table from standing in for a hidden one."""
    if any(
        isinstance(it, Metric) and not audience.semantic_model.find(Metric, it.name)
        for it in search_metrics(text, own, 1)
    ):
        return True
    asked = set(extract_terms(text))
    for table in (hit.table for hit in search_tables(text, own, LIKELY_TABLES)):
        withheld = audience.get_hidden_columns(table.label) - own.get_hidden_columns(table.label)
        if not audience.can_read_tables(table.label) or not asked.isdisjoint(extract_terms(" ".join(withheld))):
            return True
    return False


def _is_beyond(answer: Answer, own: View, audience: View) -> bool:
    """Whether it rests on something that the audience may not see. Prose with no query may rest on anything."""
    if not audience.can_read_tables(*answer.tables):
        return True
    if not answer.sql:
        return answer.status == "clarify" or (answer.status == "answered" and answer.intent == "qa")
    try:
        stars = [
            it for it in own.warehouse.parse(answer.sql).find_all(exp.Star) if not isinstance(it.parent, exp.Count)
        ]
        is_narrower = any(audience.get_hidden_columns(it) != own.get_hidden_columns(it) for it in answer.tables)
        return not audience.can_show_sql(answer.sql) or (is_narrower and bool(stars))
    except QueryError:
        return False
