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
    kind: Literal["ask", "overheard", "click", "fix", "shared"]
    """`overheard` may be meant for someone else; `shared` was asked where another company can read."""
    text: str
    response_url: str = ""


class Inbox:
    def __init__(self, store: TeamStore) -> None:
        self._store = store

    def add(self, request: Request) -> None:
        """Record a request, unless its channel and `ts` are known already."""
        self._store.db.table("inbox").insert({**asdict(request), "state": "waiting", "time": now()}, ignore=True)

    def take(self) -> Request | None:
        """The oldest waiting request whose thread is not busy: a follow-up needs the answer before it."""
        db = self._store.db
        with db.atomic():
            rows = db.execute(
                """UPDATE inbox SET state = 'working' WHERE id = (
                    SELECT min(id) FROM inbox WHERE state = 'waiting'
                    AND (channel, thread) NOT IN (SELECT channel, thread FROM inbox WHERE state = 'working'))
                RETURNING channel, ts, thread, user, kind, text, response_url"""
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
