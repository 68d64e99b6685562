"""The steps that answer with an overview: the key metrics, or whatever is unusual. Neither calls the model."""

from dataclasses import replace
from datetime import date

from agents.core.answer import Answer
from agents.pipeline.state import Pass, QuestionState
from agents.router import follows_own_answer
from agents.watch.digest import answer_digest
from agents.watch.unusual import answer_unusual
from kg.taught.matching import VerifiedQueries
from kg.taught.question_periods import set_day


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

    answer = answer_digest(question.text, run) or answer_unusual(question.text, run)
    if answer:
        return replace(answer, question=question.text, overview_day=run.calendar.now.date())
    if saved:
        text = "I can no longer work that out: its metrics or its filter are not available here. Ask it again."
        return Answer("declined", text, overview_day=run.calendar.now.date())
    return Pass()


def give_routed_overview(state: QuestionState) -> Answer | Pass:
    """Answer with an overview if the router has reworded a message, such as "and last week?", into asking for one."""
    return give_overview(state) if state.route else Pass()
