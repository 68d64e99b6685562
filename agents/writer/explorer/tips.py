"""Selects the SQL-writing tips in tips.toml that apply to a question and its plan."""

import tomllib
from functools import cache
from importlib.resources import files

from pydantic import BaseModel

from agents.writer.explorer.planning import Plan
from data.dialects import Dialect
from kg.text.tokens import contains_phrase, normalize_phrase


class Tip(BaseModel, extra="forbid"):
    """One entry of tips.toml: a piece of advice, and the conditions under which it is given."""

    topic: str
    text: str | None = None
    dialect_tip: str | None = None
    """In place of `text`, the key under which a dialect may have its own."""
    when: list[list[str]] = []
    """Groups of trigger phrases. At least one phrase of every group must occur."""
    min_steps: int = 0
    """The fewest steps that the plan must have."""
    question_only: bool = False
    """Whether the triggers count only in the question, and not in the plan's steps."""

    def resolve_text(self, dialect: Dialect) -> str | None:
        """Return the tip's text for this dialect, or None if the dialect has nothing to say on it."""
        return dialect.tips.get(self.dialect_tip) if self.dialect_tip else self.text

    def applies_to(self, text: str) -> bool:
        """Return whether the text has a trigger from every group. Whole words match, so "stop" is not "top"."""
        normalized_text = normalize_phrase(text)

        def has_trigger(trigger: str) -> bool:
            if phrase := normalize_phrase(trigger):
                return contains_phrase(normalized_text, phrase)
            return trigger in text  # A symbol, such as "%".

        return all(any(has_trigger(trigger) for trigger in group) for group in self.when)


def select_tips(question: str, plan: Plan, dialect: Dialect) -> list[str]:
    """Return the text of each tip whose conditions are all met by the question, or by one step of the plan."""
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
    document = tomllib.loads(files(__package__).joinpath("tips.toml").read_text("utf-8"))
    return [Tip(**fields) for fields in document["tip"]]
