"""One turn: from a question, through the router and one agent, to an answer."""

import time
from dataclasses import replace

from agents import finder, fixer, qa
from agents.core.answer import Answer, Intent, Question, Suggestion
from agents.core.run_context import RunContext
from agents.llm.errors import OUTAGE_ERRORS
from agents.pipeline.strategies import Ladder
from agents.router import Route, RouteWithMetricQuery, follows_own_answer, route_question, seems_addressed
from agents.subtasks.starter_questions import suggest_starter_questions, wants_welcome
from agents.writer.rerun import rerun_saved_query
from data.errors import AskwellError
from kg.schema.issues import Issue

MAX_CHARACTERS = 20_000
ABOUT_ASKWELL = "I answer questions about your team's data, find the right tables and fix SQL. I only read data."


class NotAddressedToBot(Exception):
    """An overheard message was meant for someone else."""


def answer_question(question: Question, run: RunContext) -> Answer:
    """Every failure that has a known cause comes back as an answer. Raises `NotAddressedToBot`."""
    question = replace(question, text=question.text.strip())
    if not question.text and not question.overheard and question.history and not question.history[-1].by_bot:
        question = replace(question, text=question.history[-1].text, history=question.history[:-1])  # "@askwell" alone.
    run.may_scan, run.row_cap = question.may_scan, question.row_cap
    turn = _Turn(question, run)
    try:
        answer = turn.answer()
    except AskwellError as error:
        answer = Answer("failed", str(error), interrupted=isinstance(error, OUTAGE_ERRORS))
    answer.question, answer.intent = answer.question or turn.question.text, turn.question.intent or "other"
    run.usage.seconds = round(time.monotonic() - run.started, 3)
    answer.usage, answer.trace, answer.repairs = run.usage, run.trace, run.repairs
    if question.effort == "deep" and answer.trust in ("verified", "governed"):
        answer.issues.append(Issue("note", "not_explored", "The team vouches for this query, so I did not dig deeper."))
    return answer


class _Turn:
    """Holds the question as it is understood so far, which even a failed answer reports."""

    def __init__(self, question: Question, run: RunContext) -> None:
        self.question, self._run = question, run
        self._ladder = Ladder(run, takes_drafts=not run.llm or not (question.notes or question.effort == "deep"))

    def answer(self) -> Answer:
        asked, run = self.question, self._run
        if not asked.text or len(asked.text) > MAX_CHARACTERS:
            return self._refuse_size()
        if asked.intent is None and not asked.overheard and wants_welcome(asked.text):
            return replace(self._decline(ABOUT_ASKWELL), status="answered")
        if asked.saved_query:
            self._settle("write", asked.text)
            return rerun_saved_query(asked.text, asked.saved_query, run)
        # Within a thread, "how many orders?" may lean on what came before, which only the model can tell.
        stands_alone = not asked.history or asked.intent is not None or not run.llm
        if asked.intent in (None, "write") and (answer := self._before_routing(stands_alone)):
            self._settle("write", asked.text)
            return answer
        routed = self._route() if asked.intent is None else None
        if routed:
            if routed.intent == "not_for_me":
                raise NotAddressedToBot
            self._settle(routed.intent, routed.question)
            if routed.intent == "other":
                has_figures = any(map(str.isdigit, routed.reply))
                return self._decline(routed.reply if routed.reply.strip() and not has_figures else ABOUT_ASKWELL)
        question = self.question
        if question.intent == "find":
            return finder.find_tables(question.text, run)
        if question.intent == "fix":
            return fixer.fix_query(question.text, run)
        if question.intent == "qa":
            return qa.answer_with_qa(question, run)
        answer = None if stands_alone else self._ladder.without_a_call(question.text)
        if not answer and isinstance(routed, RouteWithMetricQuery) and routed.request and not routed.unplaced:
            answer = self._ladder.from_slots(question.text, routed.request, routed.assumptions)
        return answer or self._ladder.last_resort(question)

    def _before_routing(self, stands_alone: bool) -> Answer | None:
        asked = self.question
        may_follow_up = asked.intent is None and (not asked.overheard or follows_own_answer(asked))
        if may_follow_up and (answer := self._ladder.edit_last(asked)):
            return answer
        if not stands_alone or (asked.overheard and not seems_addressed(asked)):
            return None
        answer = self._ladder.without_a_call(asked.text)
        if answer and answer.result and asked.history and asked.intent is None:
            answer.assumptions.append("The question is read on its own, without the messages before it.")
        return answer

    def _route(self) -> Route:
        if not self.question.overheard:  # A status would intrude on people's talk.
            self._run.report_step("reading the question")
        return route_question(self.question, self._run)

    def _settle(self, intent: Intent, text: str) -> None:
        self.question = replace(self.question, intent=intent, text=text)

    def _refuse_size(self) -> Answer:
        if self.question.overheard:
            raise NotAddressedToBot
        if not self.question.text:
            return self._decline(f"That message has no text. {ABOUT_ASKWELL}")
        size = f"{len(self.question.text):,} characters, and I read up to {MAX_CHARACTERS:,}"
        return Answer("declined", f"That message has {size}. Send just the question or the query.")

    def _decline(self, text: str) -> Answer:
        return Answer(
            "declined",
            text,
            suggestions=[Suggestion(it, it) for it in suggest_starter_questions(self._run.view, self._run.calendar, 4)],
        )
