"""Counts what one question spends on LLM calls, tokens, queries and time, and stops it at its budget."""

import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

from agents.llm.anthropic import LLM, count_input_tokens
from agents.llm.errors import SET_KEY_ADVICE, LLMError
from agents.llm.roles import Role
from data.dialects import Dialect
from data.errors import QueryCancelled

if TYPE_CHECKING:
    from anthropic.types import Message

Resource = Literal["model calls", "tokens", "queries", "time"]
"""A part of a budget, by the name that users see."""


@dataclass
class Usage:
    """What one question has spent. The fields are public, as `usage` in `ask --json`."""

    model_calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    seconds: float = 0.0


@dataclass(frozen=True)
class Budget:
    """The most that one question may spend."""

    calls: float = 30
    tokens: float = 500_000
    queries: float = math.inf
    seconds: float = math.inf


class OverBudget(LLMError):
    """One resource of the question's budget is used up."""

    def __init__(self, resource: Resource) -> None:
        super().__init__(
            f"This question used up its budget of {resource} before it had an answer. Ask for one part of it."
        )
        self.resource = resource


class Stopped(QueryCancelled, LLMError):
    """The asker stopped the question. Raised in place of the next LLM call or counted query."""


@dataclass(frozen=True)
class ProgressListener:
    """How whoever waits for an answer hears of its progress, and can stop it."""

    on_step: Callable[[str], None] = lambda _: None
    on_explore: Callable[[], None] = lambda: None
    """Called when the explorer starts, which is slow enough to be worth stopping."""
    stop: threading.Event = field(default_factory=threading.Event)


@dataclass(frozen=True)
class TokenQuota:
    """Callbacks that count and limit tokens across questions."""

    check: Callable[[], None] = lambda: None
    """Raises `LLMUnavailable` when no more tokens may be spent."""
    record: Callable[[int, int], None] = lambda input_tokens, output_tokens: None


@dataclass(kw_only=True)
class BudgetedLLM:
    """An LLM whose calls share one budget and one trace. Several threads may use it at once."""

    llm: LLM | None
    dialect: Dialect
    budget: Budget = field(default_factory=Budget)
    usage: Usage = field(default_factory=Usage)
    trace: list[str] = field(default_factory=list)
    listener: ProgressListener = field(default_factory=ProgressListener)
    quota: TokenQuota = field(default_factory=TokenQuota)
    instructions: tuple[str, ...] = ()
    """The team's standing instructions, which end every system prompt."""
    queries: int = 0
    started: float = field(default_factory=time.monotonic)
    _calls_started: int = 0
    """Includes the calls still in flight, so that parallel calls cannot exceed the budget."""
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def call(self, role: Role, **request: Any) -> "Message":
        """Send one request and record what it cost. Raises `OverBudget`, `Stopped` or another `LLMError`."""
        if not self.llm:
            raise LLMError(f"This needs a model: {SET_KEY_ADVICE}.")
        self.quota.check()
        with self._lock:
            self._require_remaining("model calls", "tokens", "time")
            self._calls_started += 1
        reply = self.llm.send(role, **request)
        input_tokens = count_input_tokens(reply)
        output_tokens = reply.usage.output_tokens
        with self._lock:
            self.usage.model_calls += 1
            self.usage.input_tokens += input_tokens
            self.usage.output_tokens += output_tokens
        self.quota.record(input_tokens, output_tokens)
        self.trace.append(f"{role}: {input_tokens} tokens in, {output_tokens} out, {reply.stop_reason}")
        return reply

    def count_query(self) -> None:
        """Charge one warehouse query to the budget. Raises `OverBudget` or `Stopped`."""
        with self._lock:
            self._require_remaining("queries", "time")
            self.queries += 1

    def find_scarcest_resource(self) -> tuple[Resource, float]:
        """Return the resource that is closest to its limit, and the share of it that is spent."""
        shares = self._compute_spent_shares()
        scarcest = max(shares, key=lambda resource: shares[resource])
        return scarcest, shares[scarcest]

    @contextmanager
    def limit_to_share(self, share: float) -> Iterator[None]:
        """Let the code in the block spend only this share of what is left of the budget."""
        full_budget = self.budget
        spent = self._measure_spent()

        def lower_limit(resource: Resource, limit: float) -> float:
            return spent[resource] + (limit - spent[resource]) * share

        self.budget = Budget(
            calls=lower_limit("model calls", full_budget.calls),
            tokens=lower_limit("tokens", full_budget.tokens),
            queries=lower_limit("queries", full_budget.queries),
            seconds=lower_limit("time", full_budget.seconds),
        )
        try:
            yield
        finally:
            self.budget = full_budget

    def _measure_spent(self) -> dict[Resource, float]:
        return {
            "model calls": self._calls_started,
            "tokens": self.usage.input_tokens + self.usage.output_tokens,
            "queries": self.queries,
            "time": time.monotonic() - self.started,
        }

    def _compute_spent_shares(self) -> dict[Resource, float]:
        limits: dict[Resource, float] = {
            "model calls": self.budget.calls,
            "tokens": self.budget.tokens,
            "queries": self.budget.queries,
            "time": self.budget.seconds,
        }
        spent = self._measure_spent()
        return {resource: spent[resource] / limit if limit > 0 else 1 for resource, limit in limits.items()}

    def _require_remaining(self, *resources: Resource) -> None:
        if self.listener.stop.is_set():
            raise Stopped
        shares = self._compute_spent_shares()
        for resource in resources:
            if shares[resource] >= 1:
                raise OverBudget(resource)
