"""The rule engine that picks tips from tips.toml. It matches whole words, so "stop" does not call up "top"."""

import tomllib
from functools import cache
from importlib.resources import files

from pydantic import BaseModel

from agents.writer.explorer.planning import Plan
from data.dialects import Dialect
from kg.text.tokens import contains_phrase, normalize_phrase


class Tip(BaseModel, extra="forbid"):
    topic: str
    text: str | None = None
    dialect_tip: str | None = None
    """In place of `text`, the key under which a dialect may have its own."""
    when: list[list[str]] = []
    min_steps: int = 0
    question_only: bool = False

    def resolve_text(self, dialect: Dialect) -> str | None:
        """Return the tip's text for this dialect, or None if the dialect has nothing to say on it."""
        return dialect.tips.get(self.dialect_tip) if self.dialect_tip else self.text

    def applies_to(self, text: str) -> bool:
        said = normalize_phrase(text)
        return all(
            any(contains_phrase(said, normalize_phrase(it)) if normalize_phrase(it) else it in text for it in any_of)
            for any_of in self.when
        )


def select_tips(question: str, plan: Plan, dialect: Dialect) -> list[str]:
    """A tip applies if the question, or one step of the plan, meets all its conditions."""
    steps = ["\n".join([step.action, *step.routes, *step.keywords]) for step in plan.steps]
    chosen = []
    for tip in load_tips():
        text = tip.resolve_text(dialect)
        passages = [question] if tip.question_only else [question, *steps]
        if text and len(steps) >= tip.min_steps and any(tip.applies_to(passage) for passage in passages):
            chosen.append(text)
    return chosen


@cache
def load_tips() -> list[Tip]:
    return [Tip(**it) for it in tomllib.loads(files(__package__).joinpath("tips.toml").read_text("utf-8"))["tip"]]
