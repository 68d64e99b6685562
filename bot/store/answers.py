"""The bot's answers, by thread, and what people thought of them."""

import json
from dataclasses import asdict, dataclass, field
from datetime import datetime
from typing import Any, Literal

from kg.store.team_db import TeamStore, format_timestamp, timestamp_now

_LISTS = ("tables", "assumptions")


@dataclass(frozen=True)
class StoredAnswer:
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
    time: str = field(default_factory=timestamp_now)
    trust: str = ""
    tables: list[str] = field(default_factory=list)
    assumptions: list[str] = field(default_factory=list)
    is_as_typed: bool = False
    """A question that the bot worded may hold what it read in earlier answers."""
    intent: str = ""
    id: int = 0


class AnswerStore:
    def __init__(self, store: TeamStore) -> None:
        self._store = store

    def add(self, turn: StoredAnswer) -> int:
        lists = {name: json.dumps(getattr(turn, name)) for name in _LISTS}
        return self._store.with_relaxed_sync.insert("turns", asdict(turn) | lists | {"id": None})

    def move_to_thread(self, number: int, thread: str) -> None:
        """An answer that was posted outside any thread starts its own."""
        self._store.write("UPDATE turns SET thread = ? WHERE id = ?", [thread, number])

    def get(self, number: int) -> StoredAnswer | None:
        return next(iter(self._latest("id = ?", number)), None)

    def list_in_thread(self, channel: str, thread: str) -> list[StoredAnswer]:
        return self._latest("channel = ? AND thread = ?", channel, thread)[::-1]

    def list_since(self, channel: str, time: datetime) -> list[StoredAnswer]:
        return self._latest("channel = ? AND time >= ?", channel, format_timestamp(time))[::-1]

    def has_answers(self, channel: str) -> bool:
        return bool(self._store.db.execute("SELECT 1 FROM turns WHERE channel = ?", [channel]).fetchone())

    def list_answered_questions(self, user: str) -> list[str]:
        """A person's questions that had a figure for an answer, the latest first."""
        found = self._latest("user = ? AND status = 'answered' AND intent = 'write' AND trust <> ''", user)
        return list(dict.fromkeys(turn.question for turn in found))

    def list_unanswered(self, since: datetime) -> list[StoredAnswer]:
        return self._latest(
            "time >= ? AND status IN ('declined', 'failed') AND intent = 'write'", format_timestamp(since)
        )

    def list_marked_wrong(self, since: datetime) -> list[tuple[StoredAnswer, str]]:
        """Each with what people said of it."""
        query = "SELECT turn, group_concat(comment, ' ') FROM feedback WHERE verdict = 'wrong' AND time >= ? GROUP BY 1"
        rows = self._store.db.execute(f"{query} ORDER BY 1 DESC LIMIT 50", [format_timestamp(since)]).fetchall()
        return [(turn, said.strip()) for number, said in rows if (turn := self.get(number)) and turn.intent == "write"]

    def list_channel_logins(self, channel: str) -> list[str]:
        """Those who have asked in a channel, the latest first."""
        query = "SELECT login FROM turns WHERE channel = ? GROUP BY login ORDER BY max(id) DESC LIMIT 50"
        return [login for (login,) in self._store.db.execute(query, [channel])]

    def rate(self, number: int, user: str, verdict: Literal["helpful", "wrong"], comment: str = "") -> None:
        row = {"turn": number, "user": user, "verdict": verdict, "comment": comment, "time": timestamp_now()}
        self._store.db.table("feedback").insert(row, replace=True)

    def _latest(self, where: str, *values: object) -> list[StoredAnswer]:
        return list(
            map(_turn, self._store.db.query(f"SELECT * FROM turns WHERE {where} ORDER BY id DESC LIMIT 50", values))
        )


def _turn(row: dict[str, Any]) -> StoredAnswer:
    return StoredAnswer(**row | {name: json.loads(row[name]) for name in _LISTS})
