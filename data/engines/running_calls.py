"""Stop the work that other threads are doing, so that what they use can be closed."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from data.engines.deadline import INTERRUPT_RETRY_SECONDS

STOP_SECONDS = 5


class RunningCalls:
    """The calls in progress on something that will be closed.

    A call that is stopped, or that starts afterwards, ends its thread with `SystemExit`. Nothing takes that for a
    failed query, so a question stays in the queue for the next start, and a build leaves the old graph in place.
    """

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._interrupts: list[Callable[[], object]] = []
        self._is_stopped = False

    @contextmanager
    def track(self, interrupt: Callable[[], object] = lambda: None) -> Iterator[None]:
        """Count the block as a running call. `stop` calls `interrupt` from another thread to end it early."""
        with self._changed:
            self.exit_if_stopped()
            self._interrupts.append(interrupt)
        try:
            yield
        finally:
            with self._changed:
                self._interrupts.remove(interrupt)
                self._changed.notify_all()
            self.exit_if_stopped()

    def exit_if_stopped(self) -> None:
        if self._is_stopped:
            raise SystemExit("askwell is shutting down.")

    def stop(self) -> bool:
        """Refuse new calls, interrupt the running ones, and return whether they all ended within `STOP_SECONDS`."""
        give_up_at = time.monotonic() + STOP_SECONDS
        with self._changed:
            self._is_stopped = True
            while self._interrupts and time.monotonic() < give_up_at:
                for interrupt in self._interrupts:
                    with suppress(Exception):  # It may fail, or come before the statement has begun, and is repeated.
                        interrupt()
                self._changed.wait(INTERRUPT_RETRY_SECONDS)
            return not self._interrupts
