"""The audit log: who asked what and where, each statement that ran for it, and what it cost."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

from data.warehouse import ExecutedStatement
from kg.store.team_db import TeamStore, format_timestamp, timestamp_now


@dataclass(frozen=True)
class AuditEntry:
    """One request's row. It is written as the work goes on, so that a crash loses nothing that has run."""

    store: TeamStore
    number: int

    def record_statement(self, statement: ExecutedStatement) -> None:
        self.store.insert("statements", {"entry": self.number, **vars(statement)})

    def record_llm_call(self, input_tokens: int, output_tokens: int) -> None:
        self.store.write(
            "UPDATE audit SET model_calls = model_calls + 1, input_tokens = input_tokens + ?, "
            "output_tokens = output_tokens + ? WHERE id = ?",
            [input_tokens, output_tokens, self.number],
        )

    def close(self, status: str, seconds: float) -> None:
        """People's talk that was not meant for the bot keeps its cost and loses its text."""
        self.store.write(
            "UPDATE audit SET status = ?1, seconds = ?2, text = iif(?1 = 'ignored', '', text) WHERE id = ?3",
            [status, seconds, self.number],
        )


class UsageTotals(NamedTuple):
    requests: int
    people: int
    calls: int
    tokens: int
    statements: int
    seconds: float


class AuditLog:
    def __init__(self, store: TeamStore) -> None:
        self._store = store

    def open_entry(self, way: str, user: str, name: str, channel: str, text: str) -> AuditEntry:
        row = {"time": timestamp_now(), "way": way, "user": user, "name": name, "channel": channel}
        return AuditEntry(
            self._store, self._store.insert("audit", row | {"text": text.encode(errors="replace").decode()})
        )

    def list_request_times(self, user: str, since: datetime, before: AuditEntry) -> list[datetime]:
        """Of a person's requests that were taken on, the oldest first."""
        rows = self._store.db.execute(
            "SELECT time FROM audit WHERE time >= ? AND user = ? AND id < ? AND status NOT IN ('ignored', 'refused') "
            "ORDER BY time",
            [format_timestamp(since), user, before.number],
        )
        return [datetime.fromisoformat(time) for (time,) in rows]

    def count_tokens(self, since: datetime) -> int:
        query = "SELECT total(input_tokens + output_tokens) FROM audit WHERE time >= ?"
        return int(self._store.db.execute(query, [format_timestamp(since)]).fetchone()[0])

    def sum_usage(self, since: datetime) -> UsageTotals:
        query = """SELECT count(*) FILTER (WHERE way <> 'build' AND status <> 'ignored'),
            count(DISTINCT nullif(user, '')), coalesce(sum(model_calls), 0),
            coalesce(sum(input_tokens + output_tokens), 0) FROM audit WHERE time >= ?"""
        ran = "SELECT count(*), total(s.seconds) FROM statements s JOIN audit ON id = entry WHERE time >= ?"
        return UsageTotals(
            *(it for sql in (query, ran) for it in self._store.db.execute(sql, [format_timestamp(since)]).fetchone())
        )

    def read_entries(self, since: datetime, user: str | None = None) -> Iterator[dict[str, Any]]:
        db = self._store.db
        for row in db.query(
            "SELECT * FROM audit WHERE time >= ?1 AND coalesce(?2 IN (user, name), 1)", [format_timestamp(since), user]
        ):
            query = "SELECT sql, seconds, rows, estimated_bytes, error FROM statements WHERE entry = ?"
            yield row | {"statements": list(db.query(query, [row["id"]]))}

    def delete_entries(self, before: datetime) -> None:
        self._store.write("DELETE FROM audit WHERE time < ?", [format_timestamp(before)])
