"""Showing a thread how its question is coming along, and letting it be stopped."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from agents.llm.budget import ProgressListener
from bot.app.person import Person
from bot.conversation.transport import Display
from bot.render.blocks import progress
from bot.store.jobs import Job
from data.errors import AskwellError

REDRAW_SECONDS = 3.0
"""Slack allows 50 updates a minute."""


class Watches:
    def __init__(self) -> None:
        self._running: dict[tuple[str, str], tuple[str, threading.Event]] = {}

    @contextmanager
    def watch(self, request: Job, display: Display) -> Iterator[ProgressListener]:
        watch = _Watch(request, display)
        watcher = ProgressListener(watch.on_step, watch.on_explore)
        self._running[request.channel, request.ts] = request.user, watcher.stop
        try:
            yield watcher
        finally:
            del self._running[request.channel, request.ts]
            if watch.steps is not None:
                display.progress(progress.explored(watcher.stop.is_set()))

    def stop(self, channel: str, ts: str, person: Person) -> None:
        if not (found := self._running.get((channel, ts))):
            raise AskwellError("I am no longer working on that.")
        if person.id != found[0] and not person.is_steward:
            raise AskwellError("Only the person who asked, or a steward, can stop this.")
        found[1].set()

    def stop_all(self) -> None:
        for _, stop in list(self._running.values()):
            stop.set()


class _Watch:
    def __init__(self, request: Job, display: Display) -> None:
        self._request, self._display = request, display
        self.steps: list[str] | None = None
        self._drawn, self._lock = 0.0, threading.Lock()

    def on_explore(self) -> None:
        self.steps = []
        self._display.progress(progress.exploring([], self._request.ts))

    def on_step(self, doing: str) -> None:
        with self._lock:
            if self.steps is None:
                self._display.status(doing)
            elif doing not in self.steps:
                self.steps.append(doing)
                if time.monotonic() - self._drawn >= REDRAW_SECONDS:
                    self._drawn = time.monotonic()
                    self._display.progress(progress.exploring(self.steps, self._request.ts))
