"""Runs an earlier answer's query again. No model is called, and the label is worked out anew."""

from dataclasses import replace

from agents.core.answer import Answer
from agents.core.question import SavedQuery
from agents.core.run_context import RunContext
from agents.tools.execute import answer_over_limit, validate_and_run
from agents.writer.change_analysis import answer_change_question
from agents.writer.governed import answer_metric_query, warn_of_newer_definition
from agents.writer.verified import answer_with_verified_query, find_definitions_since
from agents.writer.written_summary import answer_with_written_query
from kg.metric_questions.change_questions import ChangeQuestion
from kg.metric_questions.parser import ParsedQuery
from kg.sql_checks.explain import explain_query


def rerun_saved_query(question: str, saved: SavedQuery, run: RunContext) -> Answer:
    """Answer with a saved query. Raises `Unanswerable` for a metric query that the semantic model no longer takes."""
    run = replace(run, llm=None)
    if saved.trust == "verified" and (answer := answer_with_verified_query(question, run)):
        return answer
    if not saved.metric_query:
        return _rerun_sql(question, saved, run)
    parsed = ParsedQuery(saved.metric_query)
    if saved.explain_change:
        return answer_change_question(ChangeQuestion(question, parsed, 0), run)
    return answer_metric_query("", parsed, run)


def _rerun_sql(question: str, saved: SavedQuery, run: RunContext) -> Answer:
    view = run.view
    execution = validate_and_run(saved.sql, run)
    query = execution.to_query_result("generated" if saved.trust == "generated" else None)
    query.assumptions = list(saved.assumptions)
    if execution.is_over_limit:
        return answer_over_limit(execution, query)
    if not execution.result:
        text = "That query does not run. Correct it with /fix, or ask the question again."
        return Answer.from_query("failed", text, execution.to_query_result())
    query.explanation = explain_query(view.warehouse.parse(saved.sql), view)
    query.issues += map(warn_of_newer_definition, find_definitions_since(saved.time, question, saved.sql, view))
    return answer_with_written_query(query, run)
