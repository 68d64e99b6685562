"""The steps for a question that comes with an earlier answer's query, as that of a schedule does.

Such a question goes through the same steps as a new one. Its saved query only takes the place of the model's work.
"""

from contextlib import suppress

from agents.core.answer import Answer
from agents.pipeline.metric_steps import try_metric_question
from agents.pipeline.state import Pass, QuestionState
from agents.writer.rerun import repeat_doubt, rerun_saved_query
from agents.writer.saved_sections import find_definitions_since
from kg.semantic.compiler import compile_query
from kg.taught.matching import SetAside, VerifiedQueries
from kg.taught.meanings import find_changed_terms
from kg.taught.term_uses import has_changed_terms


def run_exact_sql(state: QuestionState) -> Answer | Pass:
    """Run SQL that a person wrote, or the very SQL of an answer for "Get CSV", unless that was corrected since."""
    question = state.question
    saved = question.saved_query
    if not saved or not saved.is_exact:
        return Pass()
    with suppress(SetAside):
        match = VerifiedQueries(state.run.view, state.run.calendar).find(question.text, saved.asked_query)
        is_other_sql = match and match.query.all_sql != [section.sql for section in saved.sections]
        if match and is_other_sql and match.entry.time > saved.time and not match.entry.request:
            text = f"{match.entry.verified_by} has corrected that answer since. Ask again, and use the new answer."
            return Answer("declined", text)
    return rerun_saved_query(question.text, saved, state.run)


def use_saved_metric_query(state: QuestionState) -> Answer | Pass:
    """Answer the metric query that a follow-up, a button or the model made."""
    question = state.question
    saved = question.saved_query
    asked = saved.metric_question if saved else None
    if not saved or not asked:
        return Pass()
    if saved.stands_alone and has_changed_terms(asked.metric_query, state.run.view):
        return Pass()  # Its words say what is wanted, and the grammar has just failed to read them.
    # One that no longer compiles fails here, so that no model puts another figure in its place unasked.
    compile_query(asked.metric_query, state.run.view.semantic_model, state.run.calendar)
    outcome = try_metric_question(state, asked)
    return repeat_doubt(outcome, saved) if isinstance(outcome, Answer) else outcome


def use_saved_sql(state: QuestionState) -> Answer | Pass:
    """Run what the model wrote for an earlier answer, unless the team has since taught something that outdates it."""
    question = state.question
    saved = question.saved_query
    view = state.run.view
    if not saved or saved.metric_question:
        return Pass()
    if saved.was_verified:
        return Pass(state.pass_reason or "The query that was verified for this question no longer applies.")
    if terms := find_changed_terms(question.text, saved.meanings, saved.time, view):
        return Pass(f"The meaning of “{terms[0]}” has changed since this query was written.")
    if state.run.llm and (newer := find_definitions_since(saved, question.text, view)):
        return Pass(f"The query is older than the definition of “{newer[0].term}”.")
    return rerun_saved_query(question.text, saved, state.run)
