"""Shows a thread how its question is coming along, and lets it be stopped."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from agents.llm.budget import ProgressListener
from bot.app.person import Person
from bot.conversation.transport import ProgressDisplay
from bot.render.blocks.progress import render_exploration, render_exploration_end
from bot.store.jobs import Job
from data.errors import AskwellError

REDRAW_SECONDS = 3.0
"""Slack allows 50 updates a minute."""


class _RunningJob(NamedTuple):
    user: str
    thread: str | None
    stop_event: threading.Event


class ProgressTracker:
    """Knows which jobs are being answered, by channel and `ts`."""

    def __init__(self) -> None:
        self._running: dict[tuple[str, str], _RunningJob] = {}

    @contextmanager
    def track(self, job: Job, display: ProgressDisplay) -> Iterator[ProgressListener]:
        """Yield a listener that shows a job's steps on `display`, and through which the job can be stopped."""
        reporter = _StepReporter(job, display)
        listener = ProgressListener(reporter.on_step, reporter.on_explore)
        self._running[job.channel, job.ts] = _RunningJob(job.user, job.thread, listener.stop)
        try:
            yield listener
        finally:
            del self._running[job.channel, job.ts]
            if reporter.is_exploring:
                display.show_message(render_exploration_end(was_stopped=listener.stop.is_set()))
            display.close()

    def find_running(self, channel: str, thread: str) -> list[str]:
        """Return the `ts` of the jobs that are being answered in a thread."""
        running = self._running.copy()
        return [ts for (where, ts), job in running.items() if (where, job.thread) == (channel, thread)]

    def stop(self, channel: str, job_ts: str, person: Person) -> None:
        running = self._running.get((channel, job_ts))
        if not running:
            raise AskwellError("I am no longer working on that.")
        if person.id != running.user and not person.is_steward:
            raise AskwellError("Only the person who asked, or a steward, can stop this.")
        running.stop_event.set()

    def stop_all(self) -> None:
        for running in list(self._running.values()):
            running.stop_event.set()


class _StepReporter:
    """Shows each step as a status or, once an exploration has begun, in a message with a Stop button."""

    def __init__(self, job: Job, display: ProgressDisplay) -> None:
        self.is_exploring = False
        self._job = job
        self._display = display
        self._steps: list[str] = []
        self._last_drawn = 0.0
        self._lock = threading.Lock()

    def on_explore(self) -> None:
        self._steps = []
        self.is_exploring = True
        self._display.show_message(render_exploration([], self._job.ts))

    def on_step(self, step: str) -> None:
        with self._lock:
            if not self.is_exploring:
                self._display.show_status(step)
            elif step not in self._steps:
                self._steps.append(step)
                if time.monotonic() - self._last_drawn >= REDRAW_SECONDS:
                    self._last_drawn = time.monotonic()
                    self._display.show_message(render_exploration(self._steps, self._job.ts))
