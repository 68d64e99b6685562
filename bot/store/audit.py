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
        """Record how the request ended. A message that was not meant for the bot keeps its cost but loses its text."""
        self.store.write(
            "UPDATE audit SET status = ?1, seconds = ?2, text = iif(?1 = 'ignored', '', text) WHERE id = ?3",
            [status, seconds, self.number],
        )


class UsageTotals(NamedTuple):
    """How much the bot was used in a period."""

    requests: int
    people: int
    llm_calls: int
    tokens: int
    statements: int
    warehouse_seconds: float


class AuditLog:
    """Reads and writes the `audit` and `statements` tables."""

    def __init__(self, store: TeamStore) -> None:
        self._store = store

    def open_entry(self, interface: str, user: str, name: str, channel: str, text: str) -> AuditEntry:
        row = {
            "time": timestamp_now(),
            "way": interface,
            "user": user,
            "name": name,
            "channel": channel,
            "text": text.encode(errors="replace").decode(),  # SQLite cannot store a lone surrogate.
        }
        return AuditEntry(self._store, self._store.insert("audit", row))

    def list_request_times(self, user: str, since: datetime, before: AuditEntry) -> list[datetime]:
        """List the times of a person's requests that were neither ignored nor refused, oldest first."""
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
        """Add up the usage since a time. Builds and ignored messages count as cost, but not as requests."""
        start = format_timestamp(since)
        requests, people, llm_calls, tokens = self._store.db.execute(
            """SELECT count(*) FILTER (WHERE way <> 'build' AND status <> 'ignored'),
                count(DISTINCT nullif(user, '')), coalesce(sum(model_calls), 0),
                coalesce(sum(input_tokens + output_tokens), 0) FROM audit WHERE time >= ?""",
            [start],
        ).fetchone()
        statements, warehouse_seconds = self._store.db.execute(
            "SELECT count(*), total(s.seconds) FROM statements s JOIN audit ON id = entry WHERE time >= ?", [start]
        ).fetchone()
        return UsageTotals(requests, people, llm_calls, tokens, statements, warehouse_seconds)

    def read_entries(self, since: datetime, user: str | None = None) -> Iterator[dict[str, Any]]:
        """Yield each entry with its statements. `user` narrows them to one person, by ID or by name."""
        db = self._store.db
        entries_query = "SELECT * FROM audit WHERE time >= ?1 AND coalesce(?2 IN (user, name), 1)"
        statements_query = "SELECT sql, seconds, rows, estimated_bytes, error FROM statements WHERE entry = ?"
        for entry in db.query(entries_query, [format_timestamp(since), user]):
            yield entry | {"statements": list(db.query(statements_query, [entry["id"]]))}

    def delete_entries(self, before: datetime) -> None:
        self._store.write("DELETE FROM audit WHERE time < ?", [format_timestamp(before)])
