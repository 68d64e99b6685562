"""Requests that were accepted, so that each is answered once, even after a restart."""

from dataclasses import asdict, dataclass
from typing import Literal

from kg.team.store import TeamStore, now


@dataclass(frozen=True)
class Request:
    channel: str
    ts: str
    thread: str
    user: str
    kind: Literal["ask", "overheard", "click", "dig", "fix", "shared"]
    """`overheard` may be meant for someone else; `shared` was asked where another company can read."""
    text: str
    response_url: str = ""
    lane: str = ""
    """Within a channel, requests of one lane are answered in turn. By default it is the thread."""


class Inbox:
    def __init__(self, store: TeamStore) -> None:
        self._store = store

    def add(self, request: Request) -> None:
        """Record a request, unless its channel and `ts` are known already."""
        row = asdict(request) | {"lane": request.lane or request.thread, "state": "waiting", "time": now()}
        self._store.db.table("inbox").insert(row, ignore=True)

    def take(self) -> Request | None:
        """The oldest waiting request whose lane is free: a follow-up needs the answer before it."""
        db = self._store.db
        with db.atomic():
            rows = db.execute(
                """UPDATE inbox SET state = 'working' WHERE id = (
                    SELECT min(id) FROM inbox WHERE state = 'waiting'
                    AND (channel, lane) NOT IN (SELECT channel, lane FROM inbox WHERE state = 'working'))
                RETURNING channel, ts, thread, user, kind, text, response_url, lane"""
            ).fetchall()
        return Request(*rows[0]) if rows else None

    def finish(self, request: Request) -> None:
        self._store.db.execute(
            "UPDATE inbox SET state = 'done', response_url = '' WHERE channel = ? AND ts = ?",
            [request.channel, request.ts],
        )

    def forget(self, request: Request) -> None:
        """Drop a message that was not for the bot. An edit that adds a mention is then answered."""
        self._store.db.table("inbox").delete_where("channel = ? AND ts = ?", [request.channel, request.ts])

    def resume(self) -> None:
        """Put back what an earlier process took and never finished."""
        self._store.db.execute("UPDATE inbox SET state = 'waiting' WHERE state = 'working'")

    def has_thread(self, channel: str, thread: str) -> bool:
        return self._store.db.table("inbox").count_where("channel = ? AND thread = ?", [channel, thread]) > 0
