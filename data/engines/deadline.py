"""Stop a statement when it reaches its time limit, or when the user cancels it."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from data.errors import QueryCancelled, QueryTimeout

POLL_SECONDS = 0.05
INTERRUPT_RETRY_SECONDS = 0.5


class Deadline:
    """The moment when a statement must stop: `seconds` from now, or as soon as `cancel_event` is set."""

    def __init__(self, seconds: float, cancel_event: threading.Event | None = None) -> None:
        self.seconds = seconds
        self._cancel_event = cancel_event
        self._expires_at = time.monotonic() + seconds

    def is_reached(self) -> bool:
        return self._is_cancelled() or time.monotonic() > self._expires_at

    def make_error(self) -> QueryCancelled | QueryTimeout:
        """Build the error that says why the statement was stopped."""
        return QueryCancelled() if self._is_cancelled() else QueryTimeout(self.seconds)

    def raise_if_reached(self) -> None:
        if self.is_reached():
            raise self.make_error()

    @contextmanager
    def enforce(self, interrupt: Callable[[], object]) -> Iterator[None]:
        """Call `interrupt` from another thread if the deadline is reached while the block runs.

        After an interrupt this raises even if the block finished, because its result may be partial.
        """
        self.raise_if_reached()
        finished = threading.Event()
        interrupted = threading.Event()

        def watch() -> None:
            while not finished.wait(INTERRUPT_RETRY_SECONDS if interrupted.is_set() else POLL_SECONDS):
                if self.is_reached():
                    interrupted.set()
                    # An interrupt may fail, or arrive before the statement has begun, so it is repeated.
                    with suppress(Exception):
                        interrupt()

        watcher = threading.Thread(target=watch, name="query limit", daemon=True)
        watcher.start()
        try:
            yield
        except Exception:
            self.raise_if_reached()
            raise
        finally:
            finished.set()
            watcher.join()
        if interrupted.is_set():
            raise self.make_error()

    def _is_cancelled(self) -> bool:
        return self._cancel_event is not None and self._cancel_event.is_set()
