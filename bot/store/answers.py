"""The bot's past answers."""

import json
from dataclasses import asdict, dataclass, field
from datetime import datetime
from typing import Any

from kg.metric_questions.change_questions import is_change_question
from kg.semantic.query import MetricQuery
from kg.store.sections import SavedSection, decode_sections, encode_sections
from kg.store.team_db import TeamStore, format_timestamp, timestamp_now

MAX_LISTED = 50
"""Every list here holds only the latest entries, up to this many."""
NAMED_THREADS = "named:"
"""The start of the `channel` under which the threads of the terminal and MCP are kept."""
_JSON_COLUMNS = ("tables", "assumptions")


@dataclass(frozen=True)
class StoredAnswer:
    """A row of the `turns` table. A text that does not apply is empty."""

    channel: str
    thread: str
    ts: str
    """The timestamp of the message or click that asked."""
    user: str
    question: str
    status: str
    text: str
    sql: str
    """The first section's SQL."""
    explanation: str
    trace: str
    request: str
    """The first section's metric query as JSON, if it has one. A relative period stays relative."""
    login: str
    time: str = field(default_factory=timestamp_now)
    trust: str = ""
    tables: list[str] = field(default_factory=list)
    """The tables of all sections."""
    assumptions: list[str] = field(default_factory=list)
    is_as_typed: bool = False
    """The question is in the asker's own words. One that the bot worded may reveal earlier answers."""
    intent: str = ""
    explain_change: bool = False
    """It analysed why the metric changed, and did not just run the metric query."""
    sections: tuple[SavedSection, ...] = ()
    """Empty without a query, and in what an older askwell stored."""
    doubt: str = ""
    """The point that the answer left open."""
    typed: str = ""
    """What the asker typed. It is empty for a button that carries a query."""
    stands_alone: bool = False
    """`typed` means the same outside its thread."""
    meanings: str = ""
    """The team's terms in the question and what each meant then, as JSON."""
    verified_question: str = ""
    """The question of the verified query that gave the answer."""
    asked_request: str = ""
    """The metric query in whose place a verified query ran, as JSON."""
    id: int = 0

    @property
    def metric_query(self) -> MetricQuery | None:
        return MetricQuery.model_validate_json(self.request) if self.request else None

    @property
    def asked_query(self) -> MetricQuery | None:
        """The one metric query that the question was read as, whatever ran for it."""
        if self.asked_request:
            return MetricQuery.model_validate_json(self.asked_request)
        return self.metric_query if len(self.sections) <= 1 else None

    @property
    def has_query(self) -> bool:
        return bool(self.sql or self.request)

    @property
    def is_overview(self) -> bool:
        """Whether it is worked out anew from its words, so that its SQL cannot stand for its question."""
        return any(section.overview_day for section in self.sections)

    @property
    def all_sql(self) -> list[str]:
        """The SQL of every section that has any."""
        return [section.sql for section in self.list_sections() if section.sql]

    def list_sections(self) -> tuple[SavedSection, ...]:
        """Return the sections, of which there is always at least one."""
        only = SavedSection(
            self.sql, self.request, self.explain_change, "", self.trust, self.explanation, tuple(self.assumptions)
        )
        return self.sections or (only,)


class AnswerStore:
    """Reads and writes the `turns` table."""

    def __init__(self, store: TeamStore) -> None:
        self._store = store

    def add(self, answer: StoredAnswer) -> int:
        """Store an answer and return its ID."""
        row = asdict(answer) | {"id": None, "sections": encode_sections(answer.sections)}
        for column in _JSON_COLUMNS:
            row[column] = json.dumps(row[column])
        return self._store.with_relaxed_sync.insert("turns", row)

    def move_to_thread(self, answer_id: int, thread: str) -> None:
        """Record the thread that an answer started by being posted outside any."""
        self._store.write("UPDATE turns SET thread = ? WHERE id = ?", [thread, answer_id])

    def detach(self, user: str, ts: str) -> None:
        """Take the answer to a message or click out of its channel, so that no follow-up builds on it."""
        self._store.write("UPDATE turns SET channel = '', thread = '' WHERE user = ? AND ts = ?", [user, ts])

    def find(self, user: str, ts: str) -> StoredAnswer | None:
        """Return the latest answer to a person's message or click."""
        return next(iter(self.select_latest("user = ? AND ts = ?", user, ts)), None)

    def get(self, answer_id: int) -> StoredAnswer | None:
        answers = self.select_latest("id = ?", answer_id)
        return answers[0] if answers else None

    def list_in_thread(self, channel: str, thread: str) -> list[StoredAnswer]:
        """List a thread's answers, oldest first."""
        return self.select_latest("channel = ? AND thread = ?", channel, thread)[::-1]

    def list_since(self, channel: str, since: datetime) -> list[StoredAnswer]:
        """List a channel's recent answers, oldest first."""
        return self.select_latest("channel = ? AND time >= ?", channel, format_timestamp(since))[::-1]

    def has_answers(self, channel: str) -> bool:
        return bool(self._store.db.execute("SELECT 1 FROM turns WHERE channel = ?", [channel]).fetchone())

    def list_answered_questions(self, user: str) -> list[str]:
        """List a person's questions that were answered with a figure, latest first."""
        answers = self.select_latest("user = ? AND status = 'answered' AND intent = 'write' AND trust <> ''", user)
        return list(dict.fromkeys(answer.question for answer in answers))

    def list_channel_logins(self, channel: str) -> list[str]:
        """List the logins of those who have asked in a channel, latest first."""
        query = f"SELECT login FROM turns WHERE channel = ? GROUP BY login ORDER BY max(id) DESC LIMIT {MAX_LISTED}"
        return [login for (login,) in self._store.db.execute(query, [channel])]

    def select_latest(self, condition: str, *values: object, limit: int = MAX_LISTED) -> list[StoredAnswer]:
        query = f"SELECT * FROM turns WHERE {condition} ORDER BY id DESC LIMIT {limit}"
        return [_read_answer(row) for row in self._store.db.query(query, values)]


def _read_answer(row: dict[str, Any]) -> StoredAnswer:
    for column in _JSON_COLUMNS:
        row[column] = json.loads(row[column])
    if row["explain_change"] is None:  # An older askwell stored this, and only its wording can tell.
        row["explain_change"] = row["request"] and is_change_question(row["question"])
    row["explain_change"] = bool(row["explain_change"])
    row["sections"] = decode_sections(row["sections"])
    return StoredAnswer(**row)
