"""Shows a job's progress in its Slack thread, from a background thread, so that no answer waits for it.

An agent app gets a session status with Slack's own Stop button. If the job takes a while, its steps are streamed into a
message that is deleted when it ends. Where Slack refuses either, the current step shows as a status line.
"""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any
from uuid import uuid4

from agents.results.formatting import clip
from bot.render.blocks.kit import Message
from bot.slack.optional_calls import Failure, OptionalCalls
from bot.slack.progress_marks import SESSION_STATUS, STATUS_LINE, MarkFolder, ProgressMarks
from bot.store.jobs import Job
from bot.store.tasks import Ask

STATUS_DELAY_SECONDS = 0.3
"""An answer that is ready by then shows no status."""
STREAM_DELAY_SECONDS = 3.0
REDRAW_SECONDS = 1.0
REMOVAL_DELAYS = (0, 1, 5, 20, 60)
"""The seconds before each try to remove a job's marks. What is left after the last is removed at the next start."""
SHUTDOWN_SECONDS = 5
_MAX_TITLE = 80
_MAX_STEP = 200
_MAX_STEPS = 30


class ProgressBoard:
    """The progress of all jobs. What is done in one Slack thread is done in order."""

    def __init__(self, calls: OptionalCalls, folder: Path, team_id: str) -> None:
        self.calls = calls
        self.folder = MarkFolder(folder)
        self.team_id = team_id
        self.shutting_down = threading.Event()
        self._latest: dict[tuple[str, str | None], threading.Thread] = {}
        self._lock = threading.Lock()

    @contextmanager
    def running(self) -> Iterator[None]:
        """Remove what an earlier process left on show, and on exit wait for this one's marks to go."""
        for name, marks in self.folder.iter_saved():
            self.run_in_turn(marks, partial(self.remove, name, marks))
        try:
            yield
        finally:
            self.shutting_down.set()
            deadline = time.monotonic() + SHUTDOWN_SECONDS
            with self._lock:
                threads = list(self._latest.values())
            for thread in threads:
                thread.join(deadline - time.monotonic())

    def end_idle_session(self, channel: str, thread: str) -> None:
        """Turn a session's status off unless a job is using it. Slack leaves it on when Stop is pressed."""
        if (channel, thread) not in self._latest:
            marks = ProgressMarks(channel, thread, is_processing=True)
            self.run_in_turn(marks, partial(self.remove, uuid4().hex, marks))

    def run_in_turn(self, marks: ProgressMarks, work: Callable[[], None]) -> None:
        """Do work in the background, after the earlier work for the same Slack thread."""
        place = marks.channel, marks.thread

        def run(earlier: threading.Thread | None) -> None:
            try:
                if earlier:
                    earlier.join()
                work()
            finally:
                with self._lock:
                    if self._latest[place] is threading.current_thread():
                        del self._latest[place]

        with self._lock:
            self._latest[place] = threading.Thread(target=run, args=[self._latest.get(place)], daemon=True)
            self._latest[place].start()

    def remove(self, name: str, marks: ProgressMarks) -> None:
        for delay in REMOVAL_DELAYS:
            is_last_try = self.shutting_down.wait(delay)
            if marks.remove_all(self.calls):
                self.folder.delete(name)
                return
            self.folder.save(name, marks)
            if is_last_try:
                return


class SlackProgressDisplay:
    """A `ProgressDisplay` for Slack. It shows nothing for a job whose reply only the asker sees."""

    def __init__(self, board: ProgressBoard, job: Job, *, may_be_private: bool) -> None:
        """`may_be_private` says that the answer may go by DM, so the thread gets no title."""
        self._title = None if may_be_private else _make_title(job)
        self._board = board
        self._calls = board.calls
        self._job = job
        self._name = uuid4().hex
        self._marks = ProgressMarks(job.channel, job.thread)
        self._steps: list[str] = []
        self._drawn_steps = 0
        self._has_session = False
        self._can_stream = not board.calls.is_refused("chat.delete")
        self._is_exploring = False
        self._is_message_stale = False
        self._is_started = False
        self._closed = threading.Event()
        self._saving = threading.Lock()

    def show_status(self, step: str) -> None:
        if self._steps[-1:] != [step]:
            self._steps.append(step)
        self._start()

    def show_message(self, message: Message) -> None:
        job = self._job
        if job.response_url:
            return
        content = {"channel": job.channel, "text": message.text, "blocks": message.blocks}
        if self._marks.exploration_ts:
            updated = self._calls.call("chat.update", ts=self._marks.exploration_ts, **content)
            self._is_message_stale = isinstance(updated, Failure)
        elif not isinstance(posted := self._calls.call("chat.postMessage", thread_ts=job.thread, **content), Failure):
            self._marks.exploration_ts = posted["ts"]
            self._save()
        self._is_exploring = True
        self._start()

    def close(self) -> None:
        if not self._is_message_stale:  # One that still says that the work goes on is deleted.
            self._marks.exploration_ts = None
        self._closed.set()
        if not self._is_started:
            self._board.folder.delete(self._name)

    def _start(self) -> None:
        if self._job.thread and not self._job.response_url and not self._is_started:
            self._is_started = True
            self._board.run_in_turn(self._marks, self._run)

    def _run(self) -> None:
        stream_from = time.monotonic() + STREAM_DELAY_SECONDS
        try:
            if self._closed.wait(STATUS_DELAY_SECONDS):
                if self._title:  # The session is listed under its title, however quick the answer.
                    self._set_session_status("active")
                return
            self._begin_session()
            while not self._closed.is_set() and not self._board.shutting_down.is_set():
                self._draw(may_start_stream=time.monotonic() >= stream_from)
                self._closed.wait(REDRAW_SECONDS)
        finally:
            self._board.remove(self._name, self._marks)

    def _begin_session(self) -> None:
        if self._calls.is_refused(SESSION_STATUS):
            return
        self._marks.is_processing = True  # A call that fails may still take effect.
        self._save()
        failure = self._set_session_status("processing")
        self._marks.is_processing = failure is not Failure.REFUSED
        self._has_session = not failure

    def _set_session_status(self, status: str) -> Failure | None:
        job = self._job
        outcome = self._calls.call(
            SESSION_STATUS,
            channel_id=job.channel,
            thread_ts=job.thread,
            status=status,
            title=self._title,
            initiator_user_id=job.user,
        )
        return outcome if isinstance(outcome, Failure) else None

    def _draw(self, *, may_start_stream: bool) -> None:
        steps = list(self._steps)
        if self._is_exploring:  # Its own message lists the steps from here on.
            self._marks.remove_stream(self._calls, "processing")
        elif len(steps) == self._drawn_steps:
            return
        elif not self._has_session or not self._can_stream:
            self._show_status_line(steps)
        elif self._marks.stream_ts:
            self._append_to_stream(steps[:_MAX_STEPS])
        elif may_start_stream:
            self._start_stream(steps[:_MAX_STEPS])

    def _show_status_line(self, steps: list[str]) -> None:
        self._marks.has_status_line = True
        self._save()
        job = self._job
        self._calls.call(STATUS_LINE, channel_id=job.channel, thread_ts=job.thread, status=f"is {steps[-1]}…")
        self._drawn_steps = len(steps)

    def _start_stream(self, steps: list[str]) -> None:
        job = self._job
        started = self._calls.call(
            "chat.startStream",
            channel=job.channel,
            thread_ts=job.thread,
            recipient_user_id=job.user,
            recipient_team_id=self._board.team_id,
            task_display_mode="plan",
            chunks=[{"type": "plan_update", "title": "Working on it"}, *_make_task_chunks(steps, 0)],
        )
        if isinstance(started, Failure):
            self._can_stream = False
            return
        self._marks.stream_ts = started["ts"]
        self._save()
        self._drawn_steps = len(steps)

    def _append_to_stream(self, steps: list[str]) -> None:
        if len(steps) == self._drawn_steps:
            return
        chunks = _make_task_chunks(steps, self._drawn_steps - 1)
        outcome = self._calls.call(
            "chat.appendStream", channel=self._job.channel, ts=self._marks.stream_ts, chunks=chunks
        )
        if outcome is Failure.REFUSED:
            self._can_stream = False
        elif outcome is not Failure.NOT_NOW:
            self._drawn_steps = len(steps)

    def _save(self) -> None:
        with self._saving:
            self._board.folder.save(self._name, self._marks)


def _make_title(job: Job) -> str | None:
    """Return the first line that the asker typed."""
    typed = job.task.text.partition("```")[0].strip() if isinstance(job.task, Ask) else ""
    return clip(typed.splitlines()[0], _MAX_TITLE) if typed else None


def _make_task_chunks(steps: list[str], start: int) -> list[dict[str, Any]]:
    """Describe the steps from `start` on. Only the last is still in progress."""
    return [
        {
            "type": "task_update",
            "id": f"step-{index}",
            "title": clip(step[:1].upper() + step[1:], _MAX_STEP),
            "status": "in_progress" if index == len(steps) - 1 else "complete",
        }
        for index, step in enumerate(steps[start:], start)
    ]
