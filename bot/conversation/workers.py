"""A bounded pool that answers the requests in the inbox."""

import logging
import sqlite3
import threading
import time
from collections.abc import Callable
from functools import partial
from typing import TypeVar

from bot.conversation.delivery import Delivery
from bot.conversation.notices import CANNOT_WRITE
from bot.conversation.transport import TransientPostError
from bot.store.jobs import ClaimedJob, Job, JobQueue

Made = TypeVar("Made")

log = logging.getLogger(__name__)

POLL_SECONDS = 1
LULL_SECONDS, LULL_WAITS = 0.04, 8
LONGEST_PAUSE_SECONDS = 60
MAX_TRIES = 1500
"""About a day of pauses."""


class Workers:
    def __init__(self, inbox: JobQueue, responder: Delivery, count: int) -> None:
        self._inbox, self._responder = inbox, responder
        self._work, self._draining = threading.Semaphore(0), threading.Event()
        self._threads = [threading.Thread(target=self._serve, name=f"worker-{at}", daemon=True) for at in range(count)]
        self._last_arrival = 0.0
        self._told: dict[tuple[str, str], object] = {}

    def start(self) -> None:
        self._inbox.requeue_unfinished()
        for thread in self._threads:
            thread.start()

    def accept(self, request: Job) -> None:
        """Record the request. Once this returns, it is safe to ack."""
        self._last_arrival = time.monotonic()
        try:
            if self._inbox.add(request):
                self._work.release()
        except sqlite3.OperationalError:
            text = f"{CANNOT_WRITE} Ask again if I have not answered within a few minutes of that."
            threading.Thread(target=self._tell_once, args=(request, text)).start()
            raise

    def drain(self, seconds: float) -> bool:
        """Whether all that was accepted and due got done in time. The rest stays in the inbox for the next start."""
        self._draining.set()
        self._work.release(len(self._threads))
        deadline = time.monotonic() + seconds
        for thread in filter(threading.Thread.is_alive, self._threads):
            thread.join(deadline - time.monotonic())
        return not any(map(threading.Thread.is_alive, self._threads))

    def _serve(self) -> None:
        while True:
            if taken := self._insist(self._inbox.claim):
                self._await_a_lull()
                self._insist(self._settle(taken))
            elif self._draining.is_set():
                return
            else:
                self._work.acquire(timeout=POLL_SECONDS)

    def _await_a_lull(self) -> None:
        """In a burst, the acks get the processor first: they have a deadline, and an answer has none."""
        for _ in range(LULL_WAITS):
            if time.monotonic() - self._last_arrival < LULL_SECONDS:
                time.sleep(LULL_SECONDS)

    def _settle(self, taken: ClaimedJob) -> Callable[[], None]:
        """Answer, and return what is then to be written to the inbox."""
        request = taken.request
        try:
            if not self._responder(taken):
                return partial(self._inbox.discard, request)
        except (TransientPostError, sqlite3.OperationalError) as error:
            log.warning("A reply in %s is put off: %s", request.channel, error)
            if taken.tries < MAX_TRIES:
                return partial(self._inbox.postpone, request, min(taken.tries**2 / 2, LONGEST_PAUSE_SECONDS))
        except Exception:
            log.exception("A reply could not be sent")
        return partial(self._inbox.finish, request)

    def _insist(self, write: Callable[[], Made]) -> Made | None:
        """Wait for room on the disk, and tell those who wait meanwhile."""
        while True:
            try:
                made = write()
            except sqlite3.OperationalError as error:
                if self._is_first(("", str(error))):
                    log.error("team.db cannot be written, so questions wait: %s", error)
                self._tell_the_waiting()
                if self._draining.wait(POLL_SECONDS):
                    return None
            else:
                return made

    def _tell_the_waiting(self) -> None:
        try:
            waiting = self._inbox.list_waiting()
        except sqlite3.Error:
            return
        for request in waiting:
            self._tell_once(request, f"{CANNOT_WRITE} I will answer once there is room.")

    def _tell_once(self, request: Job, text: str) -> None:
        if self._is_first((request.channel, request.ts)):
            self._responder.tell(request, text)

    def _is_first(self, key: tuple[str, str]) -> bool:
        mine = object()
        return self._told.setdefault(key, mine) is mine
