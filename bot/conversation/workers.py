"""A fixed pool of threads that work through the job queue."""

import logging
import sqlite3
import threading
import time
from collections.abc import Callable, Hashable
from typing import TypeVar

from bot.conversation.delivery import Delivery
from bot.conversation.notices import CANNOT_WRITE
from bot.conversation.transport import TransientPostError
from bot.store.jobs import ClaimedJob, Job, JobQueue
from kg.store.damage import StoreDamaged

T = TypeVar("T")

log = logging.getLogger(__name__)

POLL_SECONDS = 1
ACK_YIELD_SECONDS = 0.04
MAX_ACK_YIELDS = 8
MAX_RETRY_DELAY_SECONDS = 60
MAX_TRIES = 1500
"""With the delays between them, about a day."""


class Workers:
    """Accepts jobs into the queue, and runs the threads that answer them."""

    def __init__(self, queue: JobQueue, delivery: Delivery, count: int) -> None:
        self._queue = queue
        self._delivery = delivery
        self._new_jobs = threading.Semaphore(0)
        self._draining = threading.Event()
        self._threads = [
            threading.Thread(target=self._run, name=f"worker-{index}", daemon=True) for index in range(count)
        ]
        self._last_arrival = 0.0
        self._reported: dict[Hashable, object] = {}

    def start(self) -> None:
        self._queue.requeue_unfinished()
        for thread in self._threads:
            thread.start()

    def accept(self, job: Job) -> None:
        """Record a job on disk. Once this returns, it is safe to ack."""
        self._last_arrival = time.monotonic()
        try:
            if self._queue.add(job):
                self._new_jobs.release()
        except sqlite3.OperationalError as error:
            text = _describe_outage(error, "Ask again if I have not answered within a few minutes of that.")
            threading.Thread(target=self._notify_once, args=(job, text)).start()
            raise

    def drain(self, seconds: float) -> bool:
        """Finish the jobs that are due and stop, and return whether that was done in time.

        What is left stays in the queue for the next start.
        """
        self._draining.set()
        self._new_jobs.release(len(self._threads))
        deadline = time.monotonic() + seconds
        for thread in self._threads:
            if thread.is_alive():
                thread.join(deadline - time.monotonic())
        return not any(thread.is_alive() for thread in self._threads)

    def _run(self) -> None:
        while True:
            if claimed := self._retry_while_disk_full(self._queue.claim):
                self._yield_to_acks()
                record_outcome = self._process(claimed)
                self._retry_while_disk_full(record_outcome)
            elif self._draining.is_set():
                return
            else:
                self._new_jobs.acquire(timeout=POLL_SECONDS)

    def _yield_to_acks(self) -> None:
        """Wait briefly during a burst of events, because an ack has a deadline and an answer does not."""
        for _ in range(MAX_ACK_YIELDS):
            if time.monotonic() - self._last_arrival < ACK_YIELD_SECONDS:
                time.sleep(ACK_YIELD_SECONDS)

    def _process(self, claimed: ClaimedJob) -> Callable[[], None]:
        """Answer a job, and return the write that records the outcome, which can then be retried on its own."""
        job = claimed.job
        try:
            was_for_bot = self._delivery.deliver(claimed)
            if not was_for_bot:
                return lambda: self._queue.discard(job)
        except (TransientPostError, sqlite3.OperationalError) as error:
            log.warning("A reply in %s is postponed: %s", job.channel, error)
            if claimed.tries < MAX_TRIES:
                delay = min(claimed.tries**2 / 2, MAX_RETRY_DELAY_SECONDS)
                return lambda: self._queue.postpone(job, delay)
        except Exception:
            log.exception("A reply could not be sent")
        return lambda: self._queue.finish(job)

    def _retry_while_disk_full(self, write: Callable[[], T]) -> T | None:
        """Repeat a write until there is room for it, and tell those who wait. Give up with None when draining."""
        while True:
            try:
                return write()
            except sqlite3.OperationalError as error:
                if self._is_first_report(str(error)):
                    log.error("team.db cannot be written, so questions wait: %s", error)
                self._notify_waiting(_describe_outage(error, "I will answer once there is room."))
                if self._draining.wait(POLL_SECONDS):
                    return None

    def _notify_waiting(self, text: str) -> None:
        try:
            waiting = self._queue.list_waiting()
        except sqlite3.Error:
            return
        for job in waiting:
            self._notify_once(job, text)

    def _notify_once(self, job: Job, text: str) -> None:
        if self._is_first_report((job.channel, job.ts)):
            self._delivery.notify(job, text)

    def _is_first_report(self, key: Hashable) -> bool:
        """Return True only once for each key, whichever thread asks: `setdefault` is atomic."""
        token = object()
        return self._reported.setdefault(key, token) is token


def _describe_outage(error: sqlite3.OperationalError, full_disk_advice: str) -> str:
    return str(error) if isinstance(error, StoreDamaged) else f"{CANNOT_WRITE} {full_disk_advice}"
