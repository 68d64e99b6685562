"""The agents' entry point: takes a question through the steps and returns its answer."""

import logging
import time
from dataclasses import replace

from agents.core.answer import Answer
from agents.core.question import Question
from agents.core.run_context import RunContext
from agents.llm.errors import OUTAGE_ERRORS, LLMUnavailable
from agents.pipeline.routing import ABOUT_ASKWELL, answer_with_starters
from agents.pipeline.state import NotAddressedToBot, QuestionState
from agents.pipeline.steps import run_steps
from agents.subtasks.choose_chart import choose_chart
from agents.subtasks.starter_questions import wants_welcome
from agents.subtasks.thanks import THANKS_REPLY, is_thanks
from agents.writer.team_warnings import add_team_warnings
from data.errors import AskwellError
from kg.schema.issues import Issue
from kg.taught.instructions import list_instructions

log = logging.getLogger(__name__)

MAX_CHARACTERS = 20_000


def answer_question(question: Question, run: RunContext) -> Answer:
    """Answer a question. Every failure with a known cause comes back as an answer.

    Raises `NotAddressedToBot` for an overheard message that was meant for someone else.
    """
    question = _resolve_bare_mention(replace(question, text=question.text.strip()))
    run.agree_to_scan(question.may_scan, question.agreed_bytes)
    run.row_cap = question.row_cap
    run.instructions = tuple(instruction.text for instruction in list_instructions(run.view)) if run.llm else ()
    state = QuestionState(question, run)
    try:
        answer = _answer_without_steps(question, run) or run_steps(state)
    except LLMUnavailable as error:
        keyless = QuestionState(question, replace(run, llm=None))
        if found := _answer_during_outage(keyless):
            answer = found
            state = keyless
        else:
            answer = Answer("failed", str(error), interrupted=True)
    except AskwellError as error:
        answer = Answer("failed", str(error), interrupted=isinstance(error, OUTAGE_ERRORS))

    answer.question = answer.question or state.question.text
    answer.intent = state.question.intent or "other"
    if question.effort == "deep" and answer.trust in ("verified", "governed"):
        text = "This query is approved by the team, so I did not dig deeper."
        answer.general_issues.append(Issue("note", "not_explored", text))
    if answer.query and answer.result and not answer.query.metric_query:  # A metric query is looked up by itself.
        answer.general_issues += state.notices
    add_team_warnings(answer, run)
    _warn_of_refusals(answer, run)
    offer_the_rest(answer, run)
    if answer.intent == "write":
        _add_charts(answer, run)
    run.usage.seconds = round(time.monotonic() - run.started, 3)
    answer.usage = run.usage
    answer.trace = run.trace
    answer.repairs = run.repairs
    return answer


def _resolve_bare_mention(question: Question) -> Question:
    """Take "@askwell" alone to ask the message before it."""
    if question.text or question.overheard or not question.history or question.history[-1].by_bot:
        return question
    return replace(question, text=question.history[-1].text, history=question.history[:-1])


def _answer_without_steps(question: Question, run: RunContext) -> Answer | None:
    """Reply to a message that is empty, too long, or only a greeting or thanks."""
    length = len(question.text)
    only_thanks = question.intent is None and not question.saved_query and is_thanks(question.text)
    if question.overheard and (only_thanks or not 0 < length <= MAX_CHARACTERS):
        raise NotAddressedToBot
    if only_thanks:
        return Answer("declined", THANKS_REPLY)
    if not length:
        return answer_with_starters("declined", f"That message has no text. {ABOUT_ASKWELL}", run)
    if length > MAX_CHARACTERS:
        return Answer(
            "declined",
            f"That message has {length:,} characters, and I read up to {MAX_CHARACTERS:,}. "
            "Send just the question or the query.",
        )
    if question.intent is None and not question.overheard and wants_welcome(question.text):
        return answer_with_starters("answered", ABOUT_ASKWELL, run)
    return None


def _answer_during_outage(keyless: QuestionState) -> Answer | None:
    """Return the figure that the question gets with no model at all, if it gets one."""
    try:
        answer = run_steps(keyless)
    except (AskwellError, NotAddressedToBot):
        return None
    if not answer.result or not answer.trust:
        return None
    text = "The language model is not available, so I answered without it."
    answer.general_issues.append(Issue("note", "model_unavailable", text))
    return answer


def _warn_of_refusals(answer: Answer, run: RunContext) -> None:
    """Say why a compiled query was not run, unless the answer does. Written SQL may have the same fault."""
    texts = [answer.summary, *(section.text for section in answer.sections)]
    shown = " ".join([*texts, *(issue.message for issue in answer.issues)])
    for refusal in {refusal.difference: refusal for refusal in run.refusals}.values():
        if refusal.difference not in shown:
            text = f"I left out a metric query that could be wrong, and so could SQL like it. {refusal.difference}"
            answer.general_issues.append(Issue("warning", refusal.code, text))


def offer_the_rest(answer: Answer, run: RunContext) -> None:
    """Say that a query was left out for its cost, unless the answer is itself the offer to run it."""
    if (refusal := run.cost_refusal) and not any(issue.code == refusal.code for issue in answer.issues):
        text = f"I left out some queries for their cost. {refusal}"
        answer.general_issues.append(Issue("warning", refusal.code, text, offered_bytes=refusal.offered_bytes))


def _add_charts(answer: Answer, run: RunContext) -> None:
    """Give each section the chart that fits its result. An answer never fails because of its chart."""
    for section in answer.sections:
        if section.query and not section.chart:
            try:
                section.chart = choose_chart(section.query, answer.question, run.calendar)
            except Exception:
                log.exception("A chart could not be chosen, so the answer has none")
