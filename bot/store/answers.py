"""The bot's answers, by thread, and what people thought of them."""

import json
from dataclasses import asdict, dataclass, field
from datetime import datetime
from typing import Any, Literal

from kg.store.team_db import TeamStore, now, stamp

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
    is_as_typed: bool = False
    """A question that the bot worded may hold what it read in earlier answers."""
    intent: str = ""
    id: int = 0


class Turns:
    def __init__(self, store: TeamStore) -> None:
        self._store = store

    def add(self, turn: Turn) -> int:
        lists = {name: json.dumps(getattr(turn, name)) for name in _LISTS}
        return self._store.unhurried.insert("turns", asdict(turn) | lists | {"id": None})

    def move(self, number: int, thread: str) -> None:
        """An answer that was posted outside any thread starts its own."""
        self._store.write("UPDATE turns SET thread = ? WHERE id = ?", [thread, number])

    def get(self, number: int) -> Turn | None:
        return next(iter(self._latest("id = ?", number)), None)

    def in_thread(self, channel: str, thread: str) -> list[Turn]:
        return self._latest("channel = ? AND thread = ?", channel, thread)[::-1]

    def since(self, channel: str, time: datetime) -> list[Turn]:
        return self._latest("channel = ? AND time >= ?", channel, stamp(time))[::-1]

    def any_in(self, channel: str) -> bool:
        return bool(self._store.db.execute("SELECT 1 FROM turns WHERE channel = ?", [channel]).fetchone())

    def answered_for(self, user: str) -> list[str]:
        """A person's questions that had a figure for an answer, the latest first."""
        found = self._latest("user = ? AND status = 'answered' AND intent = 'write' AND trust <> ''", user)
        return list(dict.fromkeys(turn.question for turn in found))

    def unanswered(self, since: datetime) -> list[Turn]:
        return self._latest("time >= ? AND status IN ('declined', 'failed') AND intent = 'write'", stamp(since))

    def marked_wrong(self, since: datetime) -> list[tuple[Turn, str]]:
        """Each with what people said of it."""
        query = "SELECT turn, group_concat(comment, ' ') FROM feedback WHERE verdict = 'wrong' AND time >= ? GROUP BY 1"
        rows = self._store.db.execute(f"{query} ORDER BY 1 DESC LIMIT 50", [stamp(since)]).fetchall()
        return [(turn, said.strip()) for number, said in rows if (turn := self.get(number)) and turn.intent == "write"]

    def logins_in(self, channel: str) -> list[str]:
        """Those who have asked in a channel, the latest first."""
        query = "SELECT login FROM turns WHERE channel = ? GROUP BY login ORDER BY max(id) DESC LIMIT 50"
        return [login for (login,) in self._store.db.execute(query, [channel])]

    def rate(self, number: int, user: str, verdict: Literal["helpful", "wrong"], comment: str = "") -> None:
        row = {"turn": number, "user": user, "verdict": verdict, "comment": comment, "time": now()}
        self._store.db.table("feedback").insert(row, replace=True)

    def _latest(self, where: str, *values: object) -> list[Turn]:
        return list(
            map(_turn, self._store.db.query(f"SELECT * FROM turns WHERE {where} ORDER BY id DESC LIMIT 50", values))
        )


def _turn(row: dict[str, Any]) -> Turn:
    return Turn(**row | {name: json.loads(row[name]) for name in _LISTS})
