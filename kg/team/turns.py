"""The bot's answers, by thread, and what people thought of them."""

import json
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from kg.team.store import TeamStore, now

_LISTS = ("tables", "assumptions")


@dataclass(frozen=True)
class Turn:
    channel: str
    thread: str
    ts: str
    """Of the message or click that asked."""
    user: str
    question: str
    status: str
    text: str
    sql: str
    explanation: str
    trace: str
    request: str
    """Of a governed or drafted answer, as JSON. Its period stays as it was said."""
    login: str
    time: str = field(default_factory=now)
    trust: str = ""
    tables: list[str] = field(default_factory=list)
    assumptions: list[str] = field(default_factory=list)


class Turns:
    def __init__(self, store: TeamStore) -> None:
        self._store = store

    def add(self, turn: Turn) -> int:
        return self._store.insert("turns", asdict(turn) | {name: json.dumps(getattr(turn, name)) for name in _LISTS})

    def move(self, number: int, thread: str) -> None:
        """An answer that was posted outside any thread starts its own."""
        self._store.write("UPDATE turns SET thread = ? WHERE id = ?", [thread, number])

    def get(self, number: int, channel: str) -> Turn | None:
        return next(iter(self._latest("id = ? AND channel = ?", [number, channel])), None)

    def in_thread(self, channel: str, thread: str) -> list[Turn]:
        return self._latest("channel = ? AND thread = ?", [channel, thread])

    def since(self, channel: str, time: str) -> list[Turn]:
        return self._latest("channel = ? AND time >= ?", [channel, time])

    def logins_in(self, channel: str) -> list[str]:
        """Those who have asked in a channel, the latest first."""
        query = "SELECT login FROM turns WHERE channel = ? GROUP BY login ORDER BY max(id) DESC LIMIT 50"
        return [login for (login,) in self._store.db.execute(query, [channel])]

    def rate(self, number: int, user: str, verdict: Literal["helpful", "wrong"], comment: str = "") -> None:
        row = {"turn": number, "user": user, "verdict": verdict, "comment": comment, "time": now()}
        self._store.db.table("feedback").insert(row, replace=True)

    def _latest(self, where: str, values: list[object]) -> list[Turn]:
        rows = self._store.db.table("turns").rows_where(where, values, order_by="id DESC", limit=20)
        return [_turn(row) for row in rows][::-1]


def _turn(row: dict[str, Any]) -> Turn:
    return Turn(**{name: json.loads(it) if name in _LISTS else it for name, it in row.items() if name != "id"})
