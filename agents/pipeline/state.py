"""What the steps share while they work on one question, and how a step says that it has no answer."""

from collections.abc import Callable
from dataclasses import dataclass, field

from agents.core.answer import Answer
from agents.core.question import Question
from agents.core.run_context import RunContext
from agents.router import Route
from kg.schema.issues import Issue


class NotAddressedToBot(Exception):
    """An overheard message was meant for someone else."""


@dataclass(frozen=True)
class Pass:
    """A step's outcome when it leaves the question to the next step."""

    reason: str | None = None
    """Why it could not answer a question that it understood. None if the step does not apply."""


@dataclass
class QuestionState:
    """One question on its way through the steps."""

    question: Question
    """As it is understood so far: the router sets its intent, and rewrites a follow-up to stand alone."""
    run: RunContext
    route: Route | None = None
    """The router's reply, once it has been asked."""
    pass_reason: str | None = None
    """The latest reason that a step gave for passing."""
    notices: list[Issue] = field(default_factory=list)
    """What a step that passed has to say, whichever step answers."""


Step = Callable[[QuestionState], Answer | Pass]
