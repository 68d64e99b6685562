"""Calls to the model under one budget and one trace."""

import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import astuple, dataclass, field
from typing import TYPE_CHECKING, Any

from agents.llm.anthropic import LLM, tokens_read
from agents.llm.errors import SET_KEY_ADVICE, LLMError
from agents.llm.roles import Role
from data.dialects import Dialect
from data.errors import QueryCancelled

if TYPE_CHECKING:
    from anthropic.types import Message

_SPENDABLE = ("model calls", "tokens", "queries", "time")


@dataclass
class Usage:
    model_calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    seconds: float = 0.0


class OverBudget(LLMError):
    def __init__(self, what: str) -> None:
        super().__init__(f"This question used up its budget of {what} before it had an answer. Ask for one part of it.")
        self.resource = what


class Stopped(QueryCancelled, LLMError):
    """Raised in place of a call to the model."""


@dataclass(frozen=True)
class Budget:
    calls: float = 30
    tokens: float = 500_000
    queries: float = math.inf
    seconds: float = math.inf


@dataclass(frozen=True)
class ProgressListener:
    """Whoever waits for the answer."""

    on_step: Callable[[str], None] = lambda _: None
    on_explore: Callable[[], None] = lambda: None
    """Step 4 begins, which is slow enough to be worth stopping."""
    stop: threading.Event = field(default_factory=threading.Event)


@dataclass(frozen=True)
class TokenQuota:
    """What counts tokens beyond one question."""

    check: Callable[[], None] = lambda: None
    """Raises `ModelUnavailable` when no more may be spent."""
    record: Callable[[int, int], None] = lambda read, written: None


@dataclass(kw_only=True)
class BudgetedLLM:
    """Calls to the model under one budget and one trace, from any thread."""

    llm: LLM | None
    dialect: Dialect
    budget: Budget = field(default_factory=Budget)
    usage: Usage = field(default_factory=Usage)
    trace: list[str] = field(default_factory=list)
    listener: ProgressListener = field(default_factory=ProgressListener)
    quota: TokenQuota = field(default_factory=TokenQuota)
    queries: int = 0
    started: float = field(default_factory=time.monotonic)
    _calls_begun: int = 0
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def call(self, role: Role, **request: Any) -> "Message":
        if not self.llm:
            raise LLMError(f"This needs a model: {SET_KEY_ADVICE}.")
        self.quota.check()
        with self._lock:
            self._require("model calls", "tokens", "time")
            self._calls_begun += 1
        reply = self.llm.send(role, **request)
        read, written = tokens_read(reply), reply.usage.output_tokens
        with self._lock:
            self.usage.model_calls += 1
            self.usage.input_tokens += read
            self.usage.output_tokens += written
        self.quota.record(read, written)
        self.trace.append(f"{role}: {read} tokens in, {written} out, {reply.stop_reason}")
        return reply

    def count_query(self) -> None:
        with self._lock:
            self._require("queries", "time")
            self.queries += 1

    def find_scarcest_resource(self) -> tuple[str, float]:
        """The part of the budget that is nearest its end, and the share of it that is spent."""
        return max(self._shares().items(), key=lambda pair: pair[1])

    @contextmanager
    def limit_to_share(self, share: float) -> Iterator[None]:
        """Let one stage spend only this share of what is left."""
        whole = self.budget
        self.budget = Budget(
            *(it + (most - it) * share for it, most in zip(self._spent(), astuple(whole), strict=True))
        )
        try:
            yield
        finally:
            self.budget = whole

    def _spent(self) -> tuple[float, ...]:
        tokens = self.usage.input_tokens + self.usage.output_tokens
        return self._calls_begun, tokens, self.queries, time.monotonic() - self.started

    def _shares(self) -> dict[str, float]:
        parts = zip(_SPENDABLE, self._spent(), astuple(self.budget), strict=True)
        return {what: spent / most if most > 0 else 1 for what, spent, most in parts}

    def _require(self, *parts: str) -> None:
        if self.listener.stop.is_set():
            raise Stopped
        if what := next((part for part in parts if self._shares()[part] >= 1), None):
            raise OverBudget(what)
