"""Step 1: the query that a steward verified for this same question. No model is called."""

from agents.core.answer import Answer, Suggestion
from agents.core.run_context import Run
from agents.subtasks.summarizer import plainly
from agents.tools.execute import attempt
from agents.writer.governed import answer_request, outdated_by
from kg.metric_questions.parser import Reading
from kg.search.definitions import definitions_in, notes_for
from kg.search.verified import related_questions, verified_for
from kg.semantic.query import Request, Unanswerable
from kg.sql_checks.explain import outline
from kg.store.glossary import Definition
from kg.store.sources import PastQuery
from kg.view import View


def answer_verified(question: str, run: Run) -> Answer | None:
    """None when there is no such query, or when the model should write a new one in its place."""
    view = run.view
    if not (query := verified_for(question, view)):
        return None
    newer = taught_since(query.time, question, query.sql, view)
    if newer and run.model:
        return None
    if query.request:
        return _from_request(question, query, run)
    tried = attempt(query.sql, run)
    if tried.is_too_heavy:
        return tried.too_heavy(trust="verified", verified_by=query.verified_by)
    if not tried.result:
        if run.model and not tried.reached_warehouse:
            return None
        text = "The verified query for this question does not run. Ask the data team to update it."
        return Answer("failed", text, sql=query.sql, issues=tried.issues)
    answer = tried.answer(
        plainly(query.sql, tried.result, view),
        trust="verified",
        verified_by=query.verified_by,
        explanation=outline(view.warehouse.parse(query.sql), view),
        suggestions=related(question, view),
    )
    answer.issues += map(outdated_by, newer)
    return answer


def taught_since(time: str, question: str, sql: str, view: View) -> list[Definition]:
    bearing = [*definitions_in(question, view), *notes_for(sql, view)]
    return [entry for entry in dict.fromkeys(bearing) if not entry.imported and entry.time > time]


def related(question: str, view: View) -> list[Suggestion]:
    return [Suggestion(other, other) for other in related_questions(question, view)]


def _from_request(question: str, query: PastQuery, run: Run) -> Answer | None:
    try:
        answer = answer_request("", Reading(Request.model_validate_json(query.request)), run)
    except Unanswerable:
        return None
    if answer.result:
        answer.question, answer.trust, answer.verified_by = question, "verified", query.verified_by
    return answer
