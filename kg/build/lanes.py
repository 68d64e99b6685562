"""Spreads a build step over several threads, on a warehouse where a query mostly waits."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import takewhile
from typing import TypeVar

from kg.build.scan_budget import ScanBudget
from kg.schema.tables import SkipReason

Item = TypeVar("Item")
Output = TypeVar("Output")


class Lanes(threading.local):
    """Runs work side by side, and holds each thread's own state.

    The time budget is time on the clock: each lane gets all that is left, and the build is charged for the slowest.
    """

    def __init__(self, count: int, budget: ScanBudget) -> None:
        self._count = count
        self.budget = budget
        self.last_failure: SkipReason = "time"
        """Why this thread's latest query that gave no result did not."""

    def take_turns(self, items: Sequence[Item], work: Callable[[Item], None]) -> None:
        """Call `work` on each item with a fair share of the time: see `ScanBudget.take_turns`."""

        def run_lane(positions: Sequence[int], is_wanted: Callable[[], bool]) -> None:
            self.budget.take_turns(positions, lambda position: work(items[position]) if is_wanted() else None)

        self._run(len(items), run_lane)

    def map(self, work: Callable[[Item], Output], items: Sequence[Item]) -> Iterator[Output]:
        """Call `work` on each item, and return the results in the order of the items."""
        results: dict[int, Output] = {}

        def run_lane(positions: Sequence[int], is_wanted: Callable[[], bool]) -> None:
            for position in takewhile(lambda _: is_wanted(), positions):
                results[position] = work(items[position])

        self._run(len(items), run_lane)
        return (results[position] for position in range(len(items)))

    def _run(self, item_count: int, run_lane: Callable[[Sequence[int], Callable[[], bool]], None]) -> None:
        """Deal the items' positions out to the lanes, so that each begins with one of the first."""
        count = min(self._count, item_count)
        if count < 2:
            run_lane(range(item_count), lambda: True)
            return
        budgets = [ScanBudget(self.budget.seconds_left) for _ in range(count)]
        is_over = threading.Event()

        def start_lane(index: int) -> None:
            self._count = 1  # Work within a lane is not spread again.
            self.budget = budgets[index]
            try:
                run_lane(range(index, item_count, count), lambda: not is_over.is_set())
            except BaseException:
                is_over.set()
                raise

        pool = ThreadPoolExecutor(count, thread_name_prefix="build")
        try:
            list(pool.map(start_lane, range(count)))
        finally:
            is_over.set()
            pool.shutdown(wait=False)  # After Ctrl+C, closing the engine stops the queries that still run.
        self.budget.seconds_left = min(budget.seconds_left for budget in budgets)
