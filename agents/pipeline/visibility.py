"""A question asked in front of people who may see less than the asker does."""

from dataclasses import replace

from sqlglot import exp

from agents.core.answer import Answer, Question
from agents.core.run_context import Run
from agents.pipeline.answer_question import take_turn
from data.errors import QueryError
from kg.search.metrics import search_metrics
from kg.search.tables import search_tables
from kg.semantic.spec import Metric
from kg.text.tokens import terms
from kg.view import View

LIKELY_TABLES = 3


def answer_before(audience: View | None, question: Question, run: Run) -> Answer:
    """`run` has the asker's view; `audience` has what both may see, or is None if that is nothing.

    An answer that everyone may read is always made from the audience's view, so that its prose cannot hold more.
    """
    own = run.view
    if audience and audience.policy == own.policy:
        return take_turn(question, run)
    if not audience:
        return _privately(question, own, run)
    goes_further = not question.stored and _reaches_further(question.text, own, audience)
    if goes_further and _is_beyond(private := _privately(question, own, run), own, audience):
        return private
    run.view = audience
    answer = take_turn(question, run)
    may_be_hidden = answer.status in ("declined", "failed") and answer.intent != "other" and not answer.interrupted
    if may_be_hidden and not goes_further and _is_beyond(private := _privately(question, own, run), own, audience):
        return private
    return answer


def _privately(question: Question, own: View, run: Run) -> Answer:
    """The steps name tables and values, so the thread is not shown them."""
    watcher = run.watcher
    run.view, run.watcher = own, replace(watcher, on_step=lambda _: watcher.on_step("working on it"))
    try:
        return replace(take_turn(question, run), private=True)
    finally:
        run.watcher = watcher


def _reaches_further(text: str, own: View, audience: View) -> bool:
    """A cheap guess, which saves a pass and keeps a look-alike table from standing in for a hidden one."""
    if any(isinstance(it, Metric) and not audience.model.find(Metric, it.name) for it in search_metrics(text, own, 1)):
        return True
    asked = set(terms(text))
    for table in (hit.table for hit in search_tables(text, own, LIKELY_TABLES)):
        withheld = audience.hidden_columns(table.label) - own.hidden_columns(table.label)
        if not audience.sees(table.label) or not asked.isdisjoint(terms(" ".join(withheld))):
            return True
    return False


def _is_beyond(answer: Answer, own: View, audience: View) -> bool:
    """Whether it rests on something that the audience may not see. Prose with no query may rest on anything."""
    if not audience.sees(*answer.tables):
        return True
    if not answer.sql:
        return answer.status == "clarify" or (answer.status == "answered" and answer.intent == "qa")
    try:
        stars = [
            it for it in own.warehouse.parse(answer.sql).find_all(exp.Star) if not isinstance(it.parent, exp.Count)
        ]
        is_narrower = any(audience.hidden_columns(it) != own.hidden_columns(it) for it in answer.tables)
        return not audience.may_show(answer.sql) or (is_narrower and bool(stars))
    except QueryError:
        return False
