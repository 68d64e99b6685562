"""Shares the time that a build may spend reading rows, so that slow tables cannot starve quick ones."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

Item = TypeVar("Item")

QUERY_SHARE = 0.4
"""Outside a turn, one query may take this share of the time that is left."""
USUAL_TURN_SECONDS = 5.0
"""A turn is this long even if an equal share would be less, as long as most turns end early."""
MIN_TURN_SECONDS = 0.1
MIN_QUERY_SECONDS = 0.01


class ScanBudget:
    """The seconds that are left, and the rules for how many of them the next query gets."""

    def __init__(self, seconds: float) -> None:
        self.seconds_left = seconds
        self._seconds_lost: defaultdict[frozenset[str], float] = defaultdict(float)
        """What queries that were cut short have cost in this step, by the tables that they read."""
        self._is_in_turn = False
        self._was_cut_short = False

    def allow(self, tables: frozenset[str]) -> float:
        """Return the seconds that a query on these tables may take, or 0 if it must not be run."""
        seconds = self.seconds_left
        if not self._is_in_turn:
            seconds = QUERY_SHARE * (seconds - self._seconds_lost[tables])
        if seconds < MIN_QUERY_SECONDS:
            self._was_cut_short = True
            return 0
        return seconds

    def charge(self, tables: frozenset[str], seconds: float, *, was_cut_short: bool) -> None:
        """Record what a query took, and whether it might have finished with more time."""
        self.seconds_left -= seconds
        if was_cut_short:
            self._was_cut_short = True
            self._seconds_lost[tables] += seconds

    @contextmanager
    def limit(self, share: float) -> Iterator[None]:
        """Let the enclosed step spend only this share of the time that is left. What it does not use is kept."""
        held_back = max(self.seconds_left, 0) * (1 - share)
        self.seconds_left -= held_back
        self._seconds_lost.clear()
        try:
            yield
        finally:
            self.seconds_left += held_back

    def take_turns(self, items: Sequence[Item], work: Callable[[Item], None]) -> None:
        """Call `work` on each item with a fair share of the time. Those that needed more then share what is left."""
        unfinished = []
        seconds_lost = 0.0
        for position, item in enumerate(items):
            usual_turn = min(USUAL_TURN_SECONDS, (self.seconds_left - seconds_lost) / 4)
            turn = max(self.seconds_left / (len(items) - position), usual_turn, MIN_TURN_SECONDS)
            seconds_before = self.seconds_left
            if not self._take_turn(item, work, turn):
                unfinished.append((item, turn))
                seconds_lost += seconds_before - self.seconds_left

        for position, (item, first_turn) in enumerate(unfinished):
            if self.seconds_left > first_turn:
                self._take_turn(item, work, max(self.seconds_left / (len(unfinished) - position), 2 * first_turn))

    def _take_turn(self, item: Item, work: Callable[[Item], None], seconds: float) -> bool:
        """Call `work` with at most this much time, and return whether it was enough."""
        self._is_in_turn = True
        self._was_cut_short = False
        try:
            with self.limit(seconds / self.seconds_left if self.seconds_left > seconds else 1):
                work(item)
        finally:
            self._is_in_turn = False
        return not self._was_cut_short
