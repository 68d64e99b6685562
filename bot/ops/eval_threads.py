"""Asks the cases of one thread as a conversation, which is kept apart from the team's own."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from agents.core.answer import Answer
from agents.core.question import Question
from agents.evaluation.suite import Case, Turn
from agents.llm.budget import ProgressListener
from bot.app.access import Principal
from bot.app.service import Service
from bot.conversation.named_threads import ask_in_thread
from data.errors import AskwellError
from kg.store.team_db import TeamStore

Ask = Callable[[Question, Turn], Answer]
"""Answers one turn of a suite, given as a question with its thread so far."""


@dataclass
class EvalThread:
    """One conversation of an evaluation. A case with no thread is a conversation of one question."""

    service: Service
    scratch: TeamStore
    """Where the thread's answers are stored."""
    principal: Principal
    ask: Ask
    _answers: list[Answer] = field(default_factory=list)

    def answer(self, case: Case) -> Answer:
        """Answer a case, after those of its earlier turns that have not been asked yet.

        Raises `AskwellError` if one of them was interrupted, as the case would then be asked out of context.
        """
        for turn in case.earlier[len(self._answers) :]:
            self._ask_turn(turn, case.thread)
        return self._ask_turn(case.turn, case.thread)

    def find_unanswered(self, case: Case) -> str:
        """Return the last question before a case that got no answer, or "" if there is none."""
        asked = zip(case.earlier, self._answers, strict=False)
        unanswered = [turn.question for turn, answer in asked if answer.status in ("declined", "failed")]
        return unanswered[-1] if unanswered else ""

    def _ask_turn(self, turn: Turn, thread: str) -> Answer:
        if interrupted := next((answer for answer in self._answers if answer.interrupted), None):
            raise AskwellError(f"An earlier question of the thread failed. {interrupted.summary}")
        stand_in = _StandInService(self.service, self.scratch, lambda question: self.ask(question, turn))
        try:
            answer = ask_in_thread(stand_in, Question(turn.question), self.principal, thread).answer
        except AskwellError as error:
            self._answers.append(Answer("failed", str(error), interrupted=True))
            raise
        self._answers.append(answer)
        return answer


class _StandInService(Service):
    """A running service as the conversation layer sees it in an evaluation: with another store and way to answer."""

    def __init__(self, service: Service, store: TeamStore, ask: Callable[[Question], Answer]) -> None:
        vars(self).update(vars(service))
        self.team_db = store
        self._ask = ask

    def answer(
        self, question: Question, principal: Principal | None = None, listener: ProgressListener | None = None
    ) -> Answer:
        answer = self._ask(question)
        return replace(answer, question=answer.question or question.text)
