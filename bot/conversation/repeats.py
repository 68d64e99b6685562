"""Recognises a double click, so that what it asks for is done once."""

import math
import threading
import time
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from typing import Generic, TypeVar

T = TypeVar("T")

REPEAT_SECONDS = 3.0


class RecentActions:
    """The actions that are under way, or ended a moment ago."""

    def __init__(self) -> None:
        self._until: dict[Hashable, float] = {}
        self._lock = threading.Lock()

    def begin(self, key: Hashable) -> bool:
        """Note an action, and return False if it repeats a recent one."""
        now = time.monotonic()
        with self._lock:
            self._until = {other: until for other, until in self._until.items() if until > now}
            if key in self._until:
                return False
            self._until[key] = math.inf
            return True

    def end(self, key: Hashable, *, succeeded: bool) -> None:
        """Note that an action is over. One that failed may be tried again at once."""
        with self._lock:
            self._until[key] = time.monotonic() + REPEAT_SECONDS if succeeded else 0


class SharedOutcomes(Generic[T]):
    """Gives a repeated action the outcome of the first, for actions that must each get a response."""

    def __init__(self, is_success: Callable[[T], bool]) -> None:
        self._is_success = is_success
        self._outcomes: dict[Hashable, tuple[Future[T], float]] = {}
        self._lock = threading.Lock()

    def run(self, key: Hashable, act: Callable[[], T]) -> T:
        own: Future[T] = Future()
        now = time.monotonic()
        with self._lock:
            self._outcomes = {other: entry for other, entry in self._outcomes.items() if entry[1] > now}
            first, _ = self._outcomes.setdefault(key, (own, math.inf))
        if first is own:
            until = 0.0
            try:
                outcome = act()
                until = time.monotonic() + REPEAT_SECONDS if self._is_success(outcome) else 0
                own.set_result(outcome)
            except Exception as error:
                own.set_exception(error)
            with self._lock:
                self._outcomes[key] = own, until
        return first.result()
