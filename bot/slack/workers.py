"""A bounded pool that answers the requests in the inbox."""

import logging
import threading
from collections.abc import Callable
from contextlib import suppress

from kg.team.inbox import Inbox, Request

log = logging.getLogger(__name__)

POLL_SECONDS = 5


class Workers:
    def __init__(self, inbox: Inbox, handle: Callable[[Request], bool], count: int) -> None:
        """`handle` says whether the request was one for the bot."""
        self._inbox, self._handle = inbox, handle
        self._work, self._stopping = threading.Semaphore(0), threading.Event()
        self._threads = [threading.Thread(target=self._serve, name=f"worker-{at}", daemon=True) for at in range(count)]

    def start(self) -> None:
        self._inbox.resume()
        for thread in self._threads:
            thread.start()

    def accept(self, request: Request) -> None:
        """Record the request. Once this returns, it is safe to ack."""
        self._inbox.add(request)
        self._work.release()

    def stop(self) -> None:
        """Finish what is under way. What waits stays in the inbox for the next start."""
        self._stopping.set()
        self._work.release(len(self._threads))
        for thread in self._threads:
            with suppress(RuntimeError):  # Never started.
                thread.join()

    def _serve(self) -> None:
        while not self._stopping.is_set():
            try:
                if request := self._inbox.take():
                    self._settle(request)
                    continue
            except Exception:
                log.exception("A request could not be answered")
            self._work.acquire(timeout=POLL_SECONDS)

    def _settle(self, request: Request) -> None:
        was_ours = True
        try:
            was_ours = self._handle(request)
        finally:
            (self._inbox.finish if was_ours else self._inbox.forget)(request)
