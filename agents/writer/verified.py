"""Step 1: answers with the query that a steward verified for this same question. No model is called."""

from dataclasses import replace

from agents.core.answer import Answer, Suggestion
from agents.core.run_context import RunContext
from agents.tools.execute import answer_over_limit, validate_and_run
from agents.writer.governed import answer_metric_query, warn_of_newer_definition
from agents.writer.saved_sections import find_definitions_since, run_analysis
from agents.writer.written_summary import answer_with_written_query
from kg.metric_questions.parser import ParsedQuery
from kg.search.verified import find_related_questions, find_verified_query
from kg.semantic.query import MetricQuery, Unanswerable
from kg.sql_checks.explain import explain_query
from kg.store.queries import PastQuery
from kg.view import View


def answer_with_verified_query(question: str, run: RunContext) -> Answer | None:
    """Run the question's verified query. None if there is none, or if the model should write a new one instead."""
    view = run.view
    verified = find_verified_query(question, view)
    if not verified:
        return None
    if verified.sections:
        return _answer_with_analysis(question, verified, run)
    newer_definitions = find_definitions_since(verified.time, question, verified.sql, view)
    if newer_definitions and run.llm:
        return None
    if verified.request:
        return _answer_with_metric_query(question, verified, run)

    execution = validate_and_run(verified.sql, run)
    query = replace(execution.to_query_result("verified"), verified_by=verified.verified_by)
    if execution.is_over_limit:
        return answer_over_limit(execution, query)
    if not execution.result:
        if run.llm and not execution.reached_warehouse:
            return None
        text = "The verified query for this question does not run. Ask the data team to update it."
        return Answer.from_query("failed", text, execution.to_query_result())

    query.explanation = explain_query(view.warehouse.parse(verified.sql), view)
    query.issues += map(warn_of_newer_definition, newer_definitions)
    answer = answer_with_written_query(query, run)
    answer.suggestions = suggest_related_questions(question, view)
    return answer


def suggest_related_questions(question: str, view: View) -> list[Suggestion]:
    """Return the verified questions that are most like this one."""
    return [Suggestion(related, related) for related in find_related_questions(question, view)]


def _answer_with_analysis(question: str, verified: PastQuery, run: RunContext) -> Answer | None:
    """Run every section of a verified analysis. One that is outdated or broken leaves the question to the model."""
    if run.llm and any(find_definitions_since(verified.time, question, sql, run.view) for sql in verified.all_sql):
        return None
    answer = run_analysis(question, verified.sections, verified.time, run)
    if run.llm and not answer.query:
        return None
    for query in answer.queries:
        query.trust = "verified"
        query.verified_by = verified.verified_by
    answer.suggestions = suggest_related_questions(question, run.view)
    return answer


def _answer_with_metric_query(question: str, verified: PastQuery, run: RunContext) -> Answer | None:
    """Compile a verified metric query anew, so that a period such as "last month" moves on."""
    try:
        answer = answer_metric_query("", ParsedQuery(MetricQuery.model_validate_json(verified.request)), run)
    except Unanswerable:
        return None
    if answer.query and answer.result:
        answer.question = question
        answer.query.trust = "verified"
        answer.query.verified_by = verified.verified_by
    return answer
