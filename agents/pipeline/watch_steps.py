"""The steps that answer with an overview: the key metrics, or whatever is unusual. Neither calls the model."""

from dataclasses import replace
from datetime import date

from agents.core.answer import Answer
from agents.core.question import Overview
from agents.core.run_context import RunContext
from agents.pipeline.metric_steps import try_change_analysis
from agents.pipeline.state import Pass, QuestionState
from agents.router import asks_about_data, follows_own_answer, may_edit_unasked
from agents.watch.digest.answer import answer_digest, list_comparisons
from agents.watch.digest.request import read_request
from agents.watch.follow_ups import explain_unusual, read_why, reword_overview
from agents.watch.unusual import answer_unusual
from kg.metric_questions.change_questions import is_change_question
from kg.semantic.query import Unanswerable
from kg.taught.dates.question_periods import set_day
from kg.taught.matching import VerifiedQueries


def give_overview(state: QuestionState) -> Answer | Pass:
    """Answer "how are we doing?" or "anything unusual?". A saved overview is worked out anew from its words."""
    question = state.question
    run = state.run
    saved = question.saved_query
    saved_day = saved.sections[0].overview_day if saved else ""
    if question.intent not in (None, "write") or question.metric_question or (saved and not saved_day):
        return Pass()
    if question.overheard and not state.route and not follows_own_answer(question):
        return Pass()
    if saved and saved.is_exact:  # A file covers the same days as its answer.
        run = replace(run, calendar=set_day(run.calendar, date.fromisoformat(saved_day)))
    elif any(VerifiedQueries(run.view, run.calendar).iter_entries(question.text)):
        if saved:
            state.question = replace(question, saved_query=None)
        return Pass()  # A steward has said what these words ask for.

    if answer := _answer_overview(question.text, run):
        return answer
    if saved:
        text = "I can no longer work that out: its metrics or its filter are not available here. Ask it again."
        return Answer("declined", text, overview_day=run.calendar.now.date())
    return Pass()


def follow_up_overview(state: QuestionState) -> Answer | Pass:
    """Give the thread's overview again for another period, filter or metric, or explain what it found."""
    question = state.question
    run = state.run
    overview = question.last_query_answer.overview if question.last_query_answer else None
    if not overview or question.intent is not None or (question.overheard and not may_edit_unasked(question)):
        return Pass()
    if asks_about_data(question.text) or any(VerifiedQueries(run.view, run.calendar).iter_entries(question.text)):
        return Pass()
    try:
        if is_change_question(question.text):
            return _explain_overview(overview, state)
        text = reword_overview(overview.question, question.text, run)
    except Unanswerable as error:
        return Pass(str(error))
    return (_answer_overview(text, run) if text else None) or Pass()


def _answer_overview(text: str, run: RunContext) -> Answer | None:
    answer = answer_digest(text, run) or answer_unusual(text, run)
    return replace(answer, question=text, overview_day=run.calendar.now.date()) if answer else None


def _explain_overview(overview: Overview, state: QuestionState) -> Answer | Pass:
    """Answer "why?" about the days that an overview covered, even if it is asked on a later day."""
    text = state.question.text
    run = state.run
    then = replace(run, calendar=set_day(run.calendar, overview.day))
    if request := read_request(overview.question, then):
        return try_change_analysis(state, lambda: read_why(text, list_comparisons(request, then), run))
    answer = explain_unusual(overview.question, text, then)
    return replace(answer, overview_day=overview.day) if answer else Pass()


def give_routed_overview(state: QuestionState) -> Answer | Pass:
    """Answer with an overview if the router has reworded a message, such as "and last week?", into asking for one."""
    return give_overview(state) if state.route else Pass()
