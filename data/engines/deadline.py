"""When a statement must end: at its time limit, or once the asker no longer wants it."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from data.errors import QueryCancelled, QueryTimeout

POLL_SECONDS, INSIST_SECONDS = 0.05, 0.5


class Deadline:
    def __init__(self, seconds: float, stop: threading.Event | None = None) -> None:
        self.seconds, self._stop, self._deadline = seconds, stop, time.monotonic() + seconds

    def is_reached(self) -> bool:
        return self._is_stopped() or time.monotonic() > self._deadline

    def error(self) -> QueryCancelled | QueryTimeout:
        return QueryCancelled() if self._is_stopped() else QueryTimeout(self.seconds)

    def check(self) -> None:
        if self.is_reached():
            raise self.error()

    @contextmanager
    def enforced(self, interrupt: Callable[[], object]) -> Iterator[None]:
        """Call `interrupt` from another thread at the limit. What the block then gives may be partial, so it raises."""
        self.check()
        done, interrupted = threading.Event(), threading.Event()

        def watch() -> None:
            while not done.wait(INSIST_SECONDS if interrupted.is_set() else POLL_SECONDS):
                if self.is_reached():
                    interrupted.set()
                    with suppress(Exception):  # It may fail, or come before the statement has begun: so it is repeated.
                        interrupt()

        watcher = threading.Thread(target=watch, name="query limit", daemon=True)
        watcher.start()
        try:
            yield
        except Exception:
            self.check()
            raise
        finally:
            done.set()
            watcher.join()
        if interrupted.is_set():
            raise self.error()

    def _is_stopped(self) -> bool:
        return bool(self._stop and self._stop.is_set())
