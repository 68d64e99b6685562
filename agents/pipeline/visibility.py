"""Answers a question in front of people who may see less than the asker does."""

from dataclasses import replace

from sqlglot import exp

from agents.core.answer import Answer, QueryResult
from agents.core.question import Question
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
    """Answer in public if the audience may see all that the answer needs, and otherwise in private.

    `run` has the asker's view; `audience` has what both may see, or is None if that is nothing. A public answer is
    always made from the audience's view, so that its prose cannot hold more.
    """
    own = run.view
    if not audience:
        return _answer_privately(question, own, run)
    if audience.policy == own.policy:
        return answer_question(question, run)

    try_private_first = not question.saved_query and _seems_to_need_more(question.text, own, audience)
    if try_private_first:
        private = _answer_privately(question, own, run)
        if exceeds_audience(private, own, audience):
            return private

    run.view = audience
    public = answer_question(question, run)
    may_lack_access = public.status in ("declined", "failed") and public.intent != "other" and not public.interrupted
    if may_lack_access and not try_private_first:
        private = _answer_privately(question, own, run)
        if exceeds_audience(private, own, audience):
            return private
    return public


def exceeds_audience(answer: Answer, own: View, audience: View) -> bool:
    """Return whether any section of an answer rests on something that the audience may not see."""
    if not audience.can_read_tables(*answer.tables):
        return True
    if not any(query.sql for query in answer.queries):  # Prose without a query may rest on anything.
        return answer.status == "clarify" or (answer.status == "answered" and answer.intent == "qa")
    return any(_query_exceeds_audience(query, own, audience) for query in answer.queries)


def _query_exceeds_audience(query: QueryResult, own: View, audience: View) -> bool:
    if not query.sql:
        return False
    try:
        if not audience.can_show_sql(query.sql):
            return True
        stars = own.warehouse.parse(query.sql).find_all(exp.Star)
    except QueryError:
        return False
    selects_all_columns = any(not isinstance(star.parent, exp.Count) for star in stars)
    hides_more = any(audience.get_hidden_columns(table) != own.get_hidden_columns(table) for table in query.tables)
    return selects_all_columns and hides_more


def _answer_privately(question: Question, own: View, run: RunContext) -> Answer:
    """Answer from the asker's own view. Progress steps name tables and values, so the thread is not shown them."""
    listener = run.listener
    run.view = own
    run.listener = replace(listener, on_step=lambda _: listener.on_step("working on it"))
    try:
        return replace(answer_question(question, run), private=True)
    finally:
        run.listener = listener


def _seems_to_need_more(text: str, own: View, audience: View) -> bool:
    """Guess cheaply whether a question is about something hidden from the audience.

    That saves a pass, and keeps a similar table from standing in for a hidden one.
    """
    for element in search_metrics(text, own, 1):
        if isinstance(element, Metric) and not audience.semantic_model.find(Metric, element.name):
            return True
    terms = set(extract_terms(text))
    for hit in search_tables(text, own, LIKELY_TABLES):
        table = hit.table.label
        withheld = audience.get_hidden_columns(table) - own.get_hidden_columns(table)
        if not audience.can_read_tables(table) or terms.intersection(extract_terms(" ".join(withheld))):
            return True
    return False
