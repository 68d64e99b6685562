"""Running an earlier answer's query again. No model is called, and its label is worked out anew."""

from dataclasses import replace

from agents.core.answer import Answer, Stored
from agents.core.run_context import Run
from agents.subtasks.summarizer import plainly
from agents.tools.execute import attempt
from agents.writer.change_analysis import answer_why
from agents.writer.governed import answer_request, outdated_by
from agents.writer.verified import answer_verified, taught_since
from kg.metric_questions.change_questions import read_why
from kg.metric_questions.parser import Reading
from kg.sql_checks.explain import outline


def answer_stored(question: str, stored: Stored, run: Run) -> Answer:
    """Raises `Unanswerable` for a request that the semantic model no longer takes."""
    run, view = replace(run, model=None), run.view
    if stored.trust == "verified" and (answer := answer_verified(question, run)):
        return answer
    if stored.request and (why := read_why(question, None, view, run.calendar)):
        return answer_why(why, run)
    if stored.request:
        return answer_request("", Reading(stored.request), run)
    trust = "generated" if stored.trust == "generated" else None
    tried = attempt(stored.sql, run)
    if tried.is_too_heavy:
        return tried.too_heavy(trust=trust, assumptions=list(stored.assumptions))
    if not tried.result:
        return Answer("failed", "That query does not run.", sql=stored.sql, issues=tried.issues)
    answer = tried.answer(
        plainly(stored.sql, tried.result, view),
        trust=trust,
        assumptions=list(stored.assumptions),
        explanation=outline(view.warehouse.parse(stored.sql), view),
    )
    answer.issues += map(outdated_by, taught_since(stored.time, question, stored.sql, view))
    return answer
