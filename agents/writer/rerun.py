"""Runs an earlier answer's queries again. No model is called, and the labels are worked out anew."""

from dataclasses import replace

from agents.core.answer import DOUBT, Answer
from agents.core.question import SavedQuery
from agents.core.run_context import RunContext
from agents.writer.saved_sections import run_analysis, run_section
from agents.writer.verified import answer_with_verified_query
from kg.schema.issues import Issue


def rerun_saved_query(question: str, saved: SavedQuery, run: RunContext) -> Answer:
    """Answer with saved sections. Raises `Unanswerable` for a lone metric query that no longer fits the model."""
    run = replace(run, llm=None)
    if saved.sections[0].trust == "verified" and (answer := answer_with_verified_query(question, run)):
        return answer
    if len(saved.sections) > 1:
        answer = run_analysis(question, saved.sections, saved.time, run)
    else:
        answer = run_section(question, saved.sections[0], saved.time, run)
    if saved.doubt and answer.query and answer.status != "failed":
        answer.general_issues.insert(0, Issue("warning", DOUBT, saved.doubt))
    return answer
