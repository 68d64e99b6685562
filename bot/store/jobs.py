"""Requests that were accepted, so that each is answered once, even after a restart."""

from dataclasses import asdict, dataclass
from datetime import UTC, datetime, timedelta
from typing import Literal

from kg.store.team_db import TeamStore, format_timestamp, timestamp_now

_FIELDS = "channel, ts, thread, user, kind, text, response_url, lane, shared"


@dataclass(frozen=True)
class Job:
    channel: str
    ts: str
    thread: str
    """Empty where the reply starts one."""
    user: str
    kind: Literal["ask", "overheard", "click", "fix", "dig", "scan", "csv", "sql", "schedule"]
    """`overheard` may be for someone else. From `dig` on, the text starts with a turn's or a schedule's number."""
    text: str
    response_url: str = ""
    lane: str = ""
    """Within a channel, requests of one lane are answered in turn. By default it is the thread."""
    shared: bool = False
    """The event said that another company can read the channel."""


@dataclass(frozen=True)
class ClaimedJob:
    request: Job
    tries: int
    """With this one."""
    crashes: int
    """Tries that the process did not survive."""
    reply: str
    """What an earlier try meant to post."""


class JobQueue:
    def __init__(self, store: TeamStore, way: str) -> None:
        """Only a new request waits for the disk. If a power cut undoes a later step, that step is taken again."""
        self._durable, self._store, self._way = store, store.with_relaxed_sync, way

    def add(self, request: Job) -> bool:
        """Record a request, unless its channel and `ts` are known already."""
        row = asdict(request) | {
            "lane": request.lane or request.thread or request.ts,
            "state": "waiting",
            "time": timestamp_now(),
            "way": self._way,
        }
        known = "SELECT 1 FROM inbox WHERE channel = ? AND ts = ?"  # A read does not queue behind the writers.
        is_known = self._durable.db.execute(known, [request.channel, request.ts]).fetchone()
        return not is_known and bool(self._durable.insert("inbox", row, ignore=True))

    def claim(self) -> ClaimedJob | None:
        """The oldest request that is due and heads its lane: a follow-up needs the answer before it."""
        rows = self._store.write(
            f"""UPDATE inbox SET state = 'working', tries = tries + 1 WHERE id = (
                SELECT min(id) FROM inbox WHERE state = 'waiting' AND way = ? AND not_before <= ? AND id IN (
                    SELECT min(id) FROM inbox WHERE state IN ('waiting', 'working') GROUP BY channel, lane))
            RETURNING {_FIELDS}, tries, crashes, reply""",
            [self._way, timestamp_now()],
        )
        return ClaimedJob(Job(*rows[0][:-3]), *rows[0][-3:]) if rows else None

    def list_waiting(self) -> list[Job]:
        query = f"SELECT {_FIELDS} FROM inbox WHERE state = 'waiting' AND way = ?"
        return [Job(*row) for row in self._store.db.execute(query, [self._way])]

    def save_reply(self, request: Job, reply: str) -> None:
        self._change(request, "UPDATE inbox SET reply = ?", reply)

    def postpone(self, request: Job, seconds: float) -> None:
        due = format_timestamp(datetime.now(UTC) + timedelta(seconds=seconds))
        self._change(request, "UPDATE inbox SET state = 'waiting', not_before = ?", due)

    def finish(self, request: Job) -> None:
        """Only its key stays, by which a repeated event is known."""
        self._change(request, "UPDATE inbox SET state = 'done', response_url = '', text = '', reply = ''")

    def discard(self, request: Job) -> None:
        """Drop a message that was not for the bot. An edit that adds a mention is then answered."""
        self._change(request, "DELETE FROM inbox")

    def requeue_unfinished(self) -> None:
        """Put back what an earlier process took and never finished."""
        taken = "state = 'working' AND way = ?"
        self._store.write(f"UPDATE inbox SET state = 'waiting', crashes = crashes + 1 WHERE {taken}", [self._way])

    def has_thread(self, channel: str, thread: str) -> bool:
        here = "WHERE channel = ?1 AND thread = ?2"
        query = f"SELECT 1 FROM inbox {here} UNION ALL SELECT 1 FROM turns {here}"
        return self._store.db.execute(query, [channel, thread]).fetchone() is not None

    def _change(self, request: Job, statement: str, *values: object) -> None:
        self._store.write(f"{statement} WHERE channel = ? AND ts = ?", [*values, request.channel, request.ts])


def make_ts() -> str:
    """For a request that came with none, as a command or a form does."""
    return f"{datetime.now(UTC).timestamp():.6f}"
