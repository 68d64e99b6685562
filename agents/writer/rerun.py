"""Running an earlier answer's query again. No model is called, and its label is worked out anew."""

from dataclasses import replace

from agents.core.answer import Answer, SavedQuery
from agents.core.run_context import RunContext
from agents.subtasks.summarizer import summarize_from_template
from agents.tools.execute import validate_and_run
from agents.writer.change_analysis import answer_change_question
from agents.writer.governed import answer_metric_query, warn_of_newer_definition
from agents.writer.verified import answer_with_verified_query, find_definitions_since
from kg.metric_questions.change_questions import parse_change_question
from kg.metric_questions.parser import ParsedQuery
from kg.sql_checks.explain import explain_query


def rerun_saved_query(question: str, stored: SavedQuery, run: RunContext) -> Answer:
    """Raises `Unanswerable` for a request that the semantic model no longer takes."""
    run, view = replace(run, llm=None), run.view
    if stored.trust == "verified" and (answer := answer_with_verified_query(question, run)):
        return answer
    if stored.metric_query and (why := parse_change_question(question, None, view, run.calendar)):
        return answer_change_question(why, run)
    if stored.metric_query:
        return answer_metric_query("", ParsedQuery(stored.metric_query), run)
    trust = "generated" if stored.trust == "generated" else None
    tried = validate_and_run(stored.sql, run)
    if tried.is_over_limit:
        return tried.to_over_limit_answer(trust=trust, assumptions=list(stored.assumptions))
    if not tried.result:
        return Answer("failed", "That query does not run.", sql=stored.sql, issues=tried.issues)
    answer = tried.to_answer(
        summarize_from_template(stored.sql, tried.result, view),
        trust=trust,
        assumptions=list(stored.assumptions),
        explanation=explain_query(view.warehouse.parse(stored.sql), view),
    )
    answer.issues += map(warn_of_newer_definition, find_definitions_since(stored.time, question, stored.sql, view))
    return answer
