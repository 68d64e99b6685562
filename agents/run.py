"""One question's share of everything: its view, its clock, one budget and one trace."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from agents.answer import Usage
from agents.model import NO_KEY, Model, ModelError, Role
from kg.semantic.periods import MONTHS, WEEKDAYS, Calendar
from kg.view import View

if TYPE_CHECKING:
    from anthropic.types import Message


@dataclass(frozen=True)
class Budget:
    calls: int = 30
    tokens: int = 500_000


@dataclass(kw_only=True)
class Caller:
    """Calls to the model under one budget and one trace."""

    model: Model | None
    dialect: str
    budget: Budget = field(default_factory=Budget)
    usage: Usage = field(default_factory=Usage)
    trace: list[str] = field(default_factory=list)

    def call(self, role: Role, **request: Any) -> "Message":
        usage = self.usage
        if not self.model:
            raise ModelError(f"This needs a model: {NO_KEY}.")
        if usage.model_calls >= self.budget.calls or usage.input_tokens + usage.output_tokens >= self.budget.tokens:
            raise ModelError("This question used up its budget before it had an answer. Ask for one part of it.")
        reply = self.model.send(role, **request)
        spent = reply.usage
        read = spent.input_tokens + (spent.cache_creation_input_tokens or 0) + (spent.cache_read_input_tokens or 0)
        usage.model_calls += 1
        usage.input_tokens += read
        usage.output_tokens += spent.output_tokens
        self.trace.append(f"{role}: {read} tokens in, {spent.output_tokens} out, {reply.stop_reason}")
        return reply


@dataclass(kw_only=True)
class Run(Caller):
    view: View
    calendar: Calendar
    on_step: Callable[[str], None] = lambda _: None

    @property
    def today(self) -> str:
        now, week_start, year_start = self.calendar.now, self.calendar.week_start, self.calendar.year_start
        fiscal = f" Quarters and years are fiscal, from 1 {MONTHS[year_start - 1].title()}." if year_start > 1 else ""
        weeks = f"Weeks start on {WEEKDAYS[week_start].title()}."
        return f"Today is {now:%A, %Y-%m-%d} in the time zone {now.tzinfo}. {weeks}{fiscal}"

    def step(self, doing: str) -> None:
        """Tell the asker what is happening, in words that follow "askwell is"."""
        self.trace.append(doing)
        self.on_step(doing)
