"""Step 1: the query that a steward verified for this same question. No model is called."""

from agents.core.answer import Answer, Suggestion
from agents.core.run_context import RunContext
from agents.subtasks.summarizer import summarize_from_template
from agents.tools.execute import validate_and_run
from agents.writer.governed import answer_metric_query, warn_of_newer_definition
from kg.metric_questions.parser import ParsedQuery
from kg.search.definitions import find_definitions, find_query_notes
from kg.search.verified import find_related_questions, find_verified_query
from kg.semantic.query import MetricQuery, Unanswerable
from kg.sql_checks.explain import explain_query
from kg.store.glossary import Definition
from kg.store.sources import PastQuery
from kg.view import View


def answer_with_verified_query(question: str, run: RunContext) -> Answer | None:
    """None when there is no such query, or when the model should write a new one in its place."""
    view = run.view
    if not (query := find_verified_query(question, view)):
        return None
    newer = find_definitions_since(query.time, question, query.sql, view)
    if newer and run.llm:
        return None
    if query.request:
        return _from_request(question, query, run)
    tried = validate_and_run(query.sql, run)
    if tried.is_over_limit:
        return tried.to_over_limit_answer(trust="verified", verified_by=query.verified_by)
    if not tried.result:
        if run.llm and not tried.reached_warehouse:
            return None
        text = "The verified query for this question does not run. Ask the data team to update it."
        return Answer("failed", text, sql=query.sql, issues=tried.issues)
    answer = tried.to_answer(
        summarize_from_template(query.sql, tried.result, view),
        trust="verified",
        verified_by=query.verified_by,
        explanation=explain_query(view.warehouse.parse(query.sql), view),
        suggestions=suggest_related_questions(question, view),
    )
    answer.issues += map(warn_of_newer_definition, newer)
    return answer


def find_definitions_since(time: str, question: str, sql: str, view: View) -> list[Definition]:
    bearing = [*find_definitions(question, view), *find_query_notes(sql, view)]
    return [entry for entry in dict.fromkeys(bearing) if not entry.imported and entry.time > time]


def suggest_related_questions(question: str, view: View) -> list[Suggestion]:
    return [Suggestion(other, other) for other in find_related_questions(question, view)]


def _from_request(question: str, query: PastQuery, run: RunContext) -> Answer | None:
    try:
        answer = answer_metric_query("", ParsedQuery(MetricQuery.model_validate_json(query.request)), run)
    except Unanswerable:
        return None
    if answer.result:
        answer.question, answer.trust, answer.verified_by = question, "verified", query.verified_by
    return answer
