"""Runs an earlier answer's queries again. No model is called, and the labels are worked out anew."""

from dataclasses import replace

from agents.core.answer import DOUBT, Answer
from agents.core.question import SavedQuery
from agents.core.run_context import RunContext
from agents.writer.metric_answer import resolve_metric_query
from agents.writer.saved_sections import run_analysis, run_section
from kg.metric_questions.parser import ParsedQuery
from kg.schema.issues import Issue


def rerun_saved_query(question: str, saved: SavedQuery, run: RunContext) -> Answer:
    """Answer with saved sections. Raises `Unanswerable` for a lone metric query that no longer fits the model."""

    def answer_metric_section(parsed: ParsedQuery, run: RunContext) -> Answer:
        return resolve_metric_query("", parsed, run, as_section=True)

    run = replace(run, llm=None)
    if len(saved.sections) > 1:
        answer = run_analysis(question, saved, run, answer_metric_section)
    else:
        answer = run_section(question, saved.sections[0], saved, run, answer_metric_section)
    return repeat_doubt(answer, saved)


def repeat_doubt(answer: Answer, saved: SavedQuery) -> Answer:
    """Open an answer with the point that it left open when it was saved, unless a steward has settled it since."""
    if saved.doubt and answer.query and answer.status != "failed" and answer.trust != "verified":
        answer.general_issues.insert(0, Issue("warning", DOUBT, saved.doubt))
    return answer
