"""People's verdicts on answers, and the answers that still wait for a steward."""

from collections import Counter
from datetime import datetime
from typing import Literal, NamedTuple

from bot.store.answers import NAMED_THREADS, AnswerStore, StoredAnswer
from kg.store.team_db import TeamStore, format_timestamp, timestamp_now

MAX_REVIEWED = 2_000
"""A list for stewards is made from the latest answers, up to this many."""


class Origin(NamedTuple):
    """Where an answer was asked for."""

    interface: str
    is_shared: bool


class FeedbackStore:
    """Reads and writes the `feedback` table, and selects answers by it."""

    def __init__(self, store: TeamStore) -> None:
        self._store = store
        self._answers = AnswerStore(store)

    def rate(self, answer_id: int, user: str, verdict: Literal["helpful", "wrong"], comment: str = "") -> None:
        """Record a person's verdict on an answer, in place of their earlier one. What they wrote before is kept."""
        self._store.write(
            """INSERT INTO feedback (turn, user, verdict, comment, time) VALUES (?, ?, ?, ?, ?)
            ON CONFLICT DO UPDATE SET verdict = excluded.verdict, time = excluded.time, is_dismissed = 0,
                comment = iif(instr(comment, excluded.comment), comment, trim(comment || ' ' || excluded.comment))""",
            [answer_id, user, verdict, comment.strip(), timestamp_now()],
        )

    def dismiss(self, answer_id: int) -> None:
        self._store.write("UPDATE feedback SET is_dismissed = 1 WHERE turn = ?", [answer_id])

    def list_comments(self, answer_id: int) -> list[str]:
        """Return what each person who marked an answer as wrong wrote, which may be nothing."""
        query = "SELECT comment FROM feedback WHERE turn = ? AND verdict = 'wrong' AND NOT is_dismissed ORDER BY time"
        return [comment for (comment,) in self._store.db.execute(query, [answer_id])]

    def list_marked_wrong(self, since: datetime) -> list[StoredAnswer]:
        """List the answers that were marked wrong and not dismissed, latest first. A verified one stays listed."""
        return self._answers.select_latest(
            "id IN (SELECT turn FROM feedback WHERE verdict = 'wrong' AND NOT is_dismissed "
            "AND (feedback.time >= ? OR verified_question <> ''))",
            format_timestamp(since),
            limit=MAX_REVIEWED,
        )

    def list_unanswered(self, since: datetime) -> list[StoredAnswer]:
        """List the data questions that were declined or failed in a chat, latest first."""
        condition = "time >= ? AND status IN ('declined', 'failed') AND intent = 'write' AND channel NOT LIKE ?"
        return self._answers.select_latest(condition, format_timestamp(since), f"{NAMED_THREADS}%", limit=MAX_REVIEWED)

    def count_questions(self, since: datetime) -> Counter[str]:
        """Return how often each question was answered or tried, as the bot understood it."""
        query = "SELECT question, count(*) FROM turns WHERE time >= ? GROUP BY question"
        return Counter(dict(self._store.db.execute(query, [format_timestamp(since)]).fetchall()))

    def find_origin(self, answer: StoredAnswer) -> Origin | None:
        query = "SELECT way, shared FROM inbox WHERE channel = ? ORDER BY ts = ? DESC, id DESC LIMIT 1"
        row = self._store.db.execute(query, [answer.channel, answer.ts]).fetchone()
        return Origin(row[0], bool(row[1])) if row else None
