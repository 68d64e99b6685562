"""One turn: from a question, through the router and one agent, to an answer."""

import time
from dataclasses import replace

from agents import finder, fixer, qa
from agents.answer import Answer, Intent, Question, Suggestion
from agents.router import Route, route
from agents.run import Run
from agents.writer.generated import answer_generated
from agents.writer.keyless import without_model
from agents.writer.verified import answer_verified
from data.errors import AskwellError
from kg.verified import related_questions

MAX_CHARACTERS = 20_000
ABOUT = "I answer questions about your team's data, find the right tables and fix SQL. I only read data."


class NotForMe(Exception):
    """An overheard message was meant for someone else."""


def take_turn(question: Question, run: Run) -> Answer:
    """Every failure that has a known cause comes back as an answer. Raises `NotForMe`."""
    started = time.monotonic()
    turn = _Turn(replace(question, text=question.text.strip()), run)
    try:
        answer = turn.answer()
    except AskwellError as error:
        answer = Answer("failed", str(error))
    answer.question, answer.intent = turn.question.text, turn.question.intent or "other"
    run.usage.seconds = round(time.monotonic() - started, 3)
    answer.usage, answer.trace = run.usage, run.trace
    return answer


class _Turn:
    """Holds the question as it is understood so far, which even a failed answer reports."""

    def __init__(self, question: Question, run: Run) -> None:
        self.question, self._run = question, run

    def answer(self) -> Answer:
        asked, run = self.question, self._run
        if not asked.text or len(asked.text) > MAX_CHARACTERS:
            return self._refuse_size()
        if asked.intent in (None, "write") and (verified := answer_verified(asked.text, run)):
            self._settle("write", asked.text)
            return verified
        if asked.intent is None:
            routed = self._route()
            if routed.intent == "not_for_me":
                raise NotForMe
            self._settle(routed.intent, routed.question)
            if routed.intent == "other":
                has_figures = any(map(str.isdigit, routed.reply))
                return self._decline(routed.reply if routed.reply.strip() and not has_figures else ABOUT)
        return self._hand_over(rewritten=self.question.text != asked.text)

    def _hand_over(self, rewritten: bool) -> Answer:
        question, run = self.question, self._run
        if question.intent == "find":
            return finder.find(question.text, run)
        if question.intent == "fix":
            return fixer.fix(question.text, run)
        if question.intent == "qa":
            return qa.answer(question, run)
        if rewritten and (verified := answer_verified(question.text, run)):
            return verified
        return answer_generated(question, run) if run.model else without_model(question.text, run.view)

    def _route(self) -> Route:
        if not self.question.overheard:  # A status would intrude on people's talk.
            self._run.step("reading the question")
        return route(self.question, self._run)

    def _settle(self, intent: Intent, text: str) -> None:
        self.question = replace(self.question, intent=intent, text=text)

    def _refuse_size(self) -> Answer:
        if self.question.overheard:
            raise NotForMe
        if not self.question.text:
            return self._decline(f"That message has no text. {ABOUT}")
        size = f"{len(self.question.text):,} characters, and I read up to {MAX_CHARACTERS:,}"
        return Answer("declined", f"That message has {size}. Send just the question or the query.")

    def _decline(self, text: str) -> Answer:
        examples = related_questions("", self._run.view)
        return Answer("declined", text, suggestions=[Suggestion(example, example) for example in examples])
