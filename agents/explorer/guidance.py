"""The rule engine that picks tips from tips.toml. It matches whole words, so "stop" does not call up "top"."""

import tomllib
from functools import cache
from importlib.resources import files

from pydantic import BaseModel

from agents.explorer.planning import Plan
from kg.words import contains, phrase


class Tip(BaseModel, extra="forbid"):
    topic: str
    text: str
    when: list[list[str]] = []
    dialects: list[str] = []
    min_steps: int = 0
    question_only: bool = False

    def applies_to(self, text: str) -> bool:
        said = phrase(text)
        return all(
            any(contains(said, phrase(it)) if phrase(it) else it in text for it in any_of) for any_of in self.when
        )


def tips_for(question: str, plan: Plan, dialect: str) -> list[str]:
    """A tip applies if the question, or one step of the plan, meets all its conditions."""
    steps = ["\n".join([step.action, *step.routes, *step.keywords]) for step in plan.steps]
    fitting = (tip for tip in library() if dialect in (tip.dialects or [dialect]) and len(steps) >= tip.min_steps)
    return [tip.text for tip in fitting if any(map(tip.applies_to, [question, *([] if tip.question_only else steps)]))]


@cache
def library() -> list[Tip]:
    return [Tip(**it) for it in tomllib.loads(files(__package__).joinpath("tips.toml").read_text("utf-8"))["tip"]]
