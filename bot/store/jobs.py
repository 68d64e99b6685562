"""The queue of accepted jobs, kept on disk so that each is answered once, even after a restart."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

from bot.store.tasks import Ask, Overheard, Task, decode_legacy_task, decode_task, encode_task
from kg.store.team_db import TeamStore, format_timestamp, timestamp_now

_JOB_COLUMNS = "channel, ts, thread, user, kind, task, text, response_url, lane, shared"
_DONE = "state = 'done', response_url = '', task = '', text = '', reply = ''"


@dataclass(frozen=True)
class Job:
    """A task, with who asked for it and where the reply goes."""

    channel: str
    ts: str
    """The timestamp of the message or click. With `channel`, it identifies the job."""
    thread: str | None
    """None if the reply starts a thread."""
    user: str
    task: Task
    response_url: str | None = None
    """Set if the reply is for the asker's eyes only."""
    lane: str | None = None
    """Within a channel, the jobs of one lane are answered in order. The default is the thread."""
    is_shared: bool = False
    """The event said that another company can read the channel."""

    @property
    def asked_at(self) -> str:
        """The job's place in its conversation. An edited message keeps the place that it had."""
        return (isinstance(self.task, Ask | Overheard) and self.task.edit_of) or self.ts

    @property
    def parent_thread(self) -> str | None:
        """The thread that this job continues, or None if it has none or its message starts one."""
        return self.thread if self.thread != self.asked_at else None


@dataclass(frozen=True)
class ClaimedJob:
    """A job that a worker has taken, with what is known of earlier tries."""

    job: Job
    tries: int
    """Including this one."""
    crashes: int
    """How many tries the process did not survive."""
    saved_reply: str | None
    """What an earlier try meant to post."""


class JobQueue:
    """One interface's jobs, in the `inbox` table.

    Only adding a job waits for the disk. If a power cut undoes a later step, that step is taken again.
    """

    def __init__(self, store: TeamStore, interface: str) -> None:
        self._durable_store = store
        self._store = store.with_relaxed_sync
        self._interface = interface

    def add(self, job: Job) -> bool:
        """Record a job, and return whether it was new: one with the same channel and `ts` is ignored."""
        # Look before inserting, because a read does not queue behind the writers.
        query = "SELECT 1 FROM inbox WHERE channel = ? AND ts = ?"
        if self._durable_store.db.execute(query, [job.channel, job.ts]).fetchone():
            return False
        row = {
            "channel": job.channel,
            "ts": job.ts,
            "thread": job.thread or "",
            "user": job.user,
            "kind": job.task.kind,
            "task": encode_task(job.task),
            "text": "",
            "response_url": job.response_url or "",
            "lane": job.lane or job.thread or job.ts,
            "shared": job.is_shared,
            "state": "waiting",
            "time": timestamp_now(),
            "way": self._interface,
        }
        return bool(self._durable_store.insert("inbox", row, ignore=True))

    def claim(self) -> ClaimedJob | None:
        """Take the oldest job that is due and first in its lane, since a follow-up needs the answer before it."""
        rows = self._store.write(
            f"""UPDATE inbox SET state = 'working', tries = tries + 1 WHERE id = (
                SELECT min(id) FROM inbox WHERE state = 'waiting' AND way = ? AND not_before <= ? AND id IN (
                    SELECT min(id) FROM inbox WHERE state IN ('waiting', 'working') GROUP BY channel, lane))
            RETURNING {_JOB_COLUMNS}, tries, crashes, reply""",
            [self._interface, timestamp_now()],
        )
        if not rows:
            return None
        *job_columns, tries, crashes, reply = rows[0]
        return ClaimedJob(_read_job(job_columns), tries, crashes, reply or None)

    def list_waiting(self) -> list[Job]:
        query = f"SELECT {_JOB_COLUMNS} FROM inbox WHERE state = 'waiting' AND way = ?"
        return [_read_job(row) for row in self._store.db.execute(query, [self._interface])]

    def save_reply(self, job: Job, reply: str) -> None:
        self._change(job, "UPDATE inbox SET reply = ?", reply)

    def postpone(self, job: Job, seconds: float) -> None:
        due = format_timestamp(datetime.now(UTC) + timedelta(seconds=seconds))
        self._change(job, "UPDATE inbox SET state = 'waiting', not_before = ?", due)

    def finish(self, job: Job) -> None:
        """Mark a job as done and erase its content. The row stays, so that a repeated event is recognised."""
        self._change(job, f"UPDATE inbox SET {_DONE}")

    def discard(self, job: Job) -> None:
        """Delete a message that was not for the bot, so that an edit which adds a mention is answered."""
        self._change(job, "DELETE FROM inbox")

    def withdraw(self, channel: str, ts: str) -> None:
        """Drop a job unless work on it has begun."""
        self._store.write(
            f"UPDATE inbox SET {_DONE} WHERE channel = ? AND ts = ? AND state = 'waiting' AND tries = 0", [channel, ts]
        )

    def has_unfinished_twin(self, job: Job) -> bool:
        """Return whether the same person is still waiting for the same task in the same place."""
        query = """SELECT 1 FROM inbox WHERE channel = ? AND thread = ? AND user = ? AND kind = ? AND task = ?
            AND state IN ('waiting', 'working') AND reply = ''"""
        values = [job.channel, job.thread or "", job.user, job.task.kind, encode_task(job.task)]
        return self._store.db.execute(query, values).fetchone() is not None

    def requeue_unfinished(self) -> None:
        """Put back the jobs that an earlier process claimed and never finished."""
        self._store.write(
            "UPDATE inbox SET state = 'waiting', crashes = crashes + 1 WHERE state = 'working' AND way = ?",
            [self._interface],
        )

    def has_thread(self, channel: str, thread: str) -> bool:
        """Return whether the bot has a job or an answer in a thread."""
        where = "WHERE channel = ?1 AND thread = ?2"
        query = f"SELECT 1 FROM inbox {where} UNION ALL SELECT 1 FROM turns {where}"
        return self._store.db.execute(query, [channel, thread]).fetchone() is not None

    def _change(self, job: Job, statement: str, *values: object) -> None:
        self._store.write(f"{statement} WHERE channel = ? AND ts = ?", [*values, job.channel, job.ts])


def make_ts() -> str:
    """Make a Slack-style timestamp for a job that came without one, as a command or a form does."""
    return f"{datetime.now(UTC).timestamp():.6f}"


def _read_job(row: Sequence[Any]) -> Job:
    channel, ts, thread, user, kind, task_json, legacy_text, response_url, lane, shared = row
    task = decode_task(kind, task_json) if task_json else decode_legacy_task(kind, legacy_text)
    return Job(channel, ts, thread or None, user, task, response_url or None, lane, is_shared=bool(shared))
