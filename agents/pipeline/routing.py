"""The steps that ask the router for a question's intent, and hand it to the finder, the fixer or Q&A."""

from dataclasses import replace

from agents.core.answer import Answer, Status, Suggestion
from agents.core.run_context import RunContext
from agents.finder import find_tables
from agents.fixer import NEEDS_LLM, fix_query
from agents.llm.errors import SET_KEY_ADVICE
from agents.pipeline.state import NotAddressedToBot, Pass, QuestionState
from agents.qa import answer_with_qa
from agents.router import route_question, seems_addressed
from agents.subtasks.starter_questions import suggest_starter_questions
from agents.subtasks.thanks import THANKS_REPLY

ABOUT_ASKWELL = "I answer questions about your team's data, find the right tables and fix SQL. I only read data."
STARTER_QUESTIONS = 4


def route_if_context_matters(state: QuestionState) -> Answer | Pass:
    """Route now, unless the question can go to the writer's first steps as it stands.

    Within a thread, "how many orders?" may depend on what came before, which only the model can tell.
    """
    question = state.question
    if question.intent is not None:
        return route(state)
    may_depend_on_thread = bool(question.history and state.run.llm)
    may_be_for_someone_else = question.overheard and not seems_addressed(question)
    return route(state) if may_depend_on_thread or may_be_for_someone_else else Pass()


def route(state: QuestionState) -> Answer | Pass:
    """Settle the intent if it is open, and answer every question that is not the writer's."""
    if state.question.intent is None:
        _ask_router(state)
    question = state.question
    match question.intent:
        case "write":
            return Pass()
        case "find":
            return find_tables(question.text, state.run)
        case "fix":
            return _fix(state)
        case "qa":
            return answer_with_qa(question, state.run)
        case _:
            return _answer_small_talk(state)


def answer_with_starters(status: Status, text: str, run: RunContext) -> Answer:
    """Reply with a text, and suggest questions that this asker can get answered."""
    questions = suggest_starter_questions(run.view, run.calendar, STARTER_QUESTIONS)
    return Answer(status, text, suggestions=[Suggestion(question, question) for question in questions])


def _fix(state: QuestionState) -> Answer:
    answer = fix_query(state.question.text, state.run)
    if state.question.is_from_operator and answer.summary.endswith(NEEDS_LLM):
        answer.summary += f" To have it repaired, {SET_KEY_ADVICE}."
    return answer


def _ask_router(state: QuestionState) -> None:
    if not state.question.overheard:  # A status line would intrude on other people's conversation.
        state.run.report_step("reading the question")
    state.route = route_question(state.question, state.run)
    if state.route.intent == "not_for_me":
        raise NotAddressedToBot
    state.question = replace(state.question, intent=state.route.intent, text=state.route.question)


def _answer_small_talk(state: QuestionState) -> Answer:
    """Pass on the router's reply, unless it holds a number: no query stands behind it."""
    reply = state.route.reply if state.route else ""
    if reply == THANKS_REPLY:
        return Answer("declined", reply)
    if not reply.strip() or any(character.isdigit() for character in reply):
        reply = ABOUT_ASKWELL
    return answer_with_starters("declined", reply, state.run)
