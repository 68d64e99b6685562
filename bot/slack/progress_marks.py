"""What a job's progress has put into a Slack thread, and how that is taken away again, even after a crash."""

import logging
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from bot.slack.optional_calls import Failure, OptionalCalls

log = logging.getLogger(__name__)

SESSION_STATUS = "agents.sessions.setStatus"
STATUS_LINE = "assistant.threads.setStatus"
"""The older method, for an app that is not declared as an agent."""


@dataclass
class ProgressMarks:
    """All that shows in one thread while a job runs, and must not outlast it."""

    channel: str
    thread: str | None
    is_processing: bool = False
    has_status_line: bool = False
    stream_ts: str | None = None
    """The message that lists the steps."""
    exploration_ts: str | None = None
    """The message with the Stop button, until it says that the exploration has ended."""

    def remove_stream(self, calls: OptionalCalls, session_status: str) -> None:
        if not self.stream_ts:
            return
        calls.call("chat.stopStream", channel=self.channel, ts=self.stream_ts, session_status=session_status)
        if calls.call("chat.delete", channel=self.channel, ts=self.stream_ts) is not Failure.NOT_NOW:
            self.stream_ts = None

    def remove_all(self, calls: OptionalCalls) -> bool:
        """Remove what is still shown, and return False if some of it needs another try."""
        self.remove_stream(calls, "active")
        place = {"channel_id": self.channel, "thread_ts": self.thread}
        if self.has_status_line:
            self.has_status_line = calls.call(STATUS_LINE, **place, status="") is Failure.NOT_NOW
        if self.is_processing:
            self.is_processing = calls.call(SESSION_STATUS, **place, status="active") is Failure.NOT_NOW
        if self.exploration_ts:
            outcome = calls.call("chat.delete", channel=self.channel, ts=self.exploration_ts)
            self.exploration_ts = self.exploration_ts if outcome is Failure.NOT_NOW else None
        return self == ProgressMarks(self.channel, self.thread)


_MARKS = TypeAdapter(ProgressMarks)


class MarkFolder:
    """Keeps each job's marks in a file while they show, so that the next process can remove what a crash left."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def save(self, name: str, marks: ProgressMarks) -> None:
        with suppress(OSError):  # A full disk is reported by the job queue.
            self._folder.mkdir(exist_ok=True)
            draft = self._folder / f"{name}.new"
            draft.write_bytes(_MARKS.dump_json(marks))
            draft.replace(self._folder / f"{name}.json")

    def delete(self, name: str) -> None:
        with suppress(OSError):
            (self._folder / f"{name}.json").unlink()

    def iter_saved(self) -> Iterator[tuple[str, ProgressMarks]]:
        for path in sorted(self._folder.glob("*.json")):
            try:
                yield path.stem, _MARKS.validate_json(path.read_bytes())
            except (OSError, ValidationError):
                log.warning("%s cannot be read, so a status may still show in Slack.", path)
                self.delete(path.stem)
