"""Schedules: answers that are posted again, and alerts that are checked, at set times."""

import json
from dataclasses import asdict, dataclass
from datetime import UTC, datetime, time
from typing import Any
from zoneinfo import ZoneInfo

from dateutil import rrule

from bot.store.alerts import Alert
from bot.store.answers import StoredAnswer
from kg.store.team_db import TeamStore, format_timestamp

_CHANNEL = "coalesce(nullif(posts_in, ''), t.channel)"


@dataclass(frozen=True)
class Recurrence:
    """When a schedule runs: on some weekdays, or on one day of each month. It is stored as JSON."""

    weekdays: list[int]
    """Monday is 0. Empty for a monthly schedule."""
    monthday: int
    """The day of the month, with -1 for the last. 0 for a weekly schedule."""
    hour: int
    minute: int
    zone: str

    def find_next_run(self, after: datetime) -> datetime:
        """Return the time of the first run after a moment, in UTC.

        Days are counted on the wall clock, so that daylight saving time neither skips nor doubles a run.
        """
        zone = ZoneInfo(self.zone)
        start = datetime.combine(after.astimezone(zone), time(self.hour, self.minute))
        days = rrule.rrule(rrule.DAILY, start, byweekday=self.weekdays or None, bymonthday=self.monthday or None)
        runs = (day.replace(tzinfo=zone).astimezone(UTC) for day in days)
        return next(run for run in runs if run > after)


@dataclass(frozen=True)
class Schedule:
    """A stored answer that is run again and posted in its channel, or an alert that is checked."""

    id: int
    latest_answer_id: int
    """The answer that was scheduled or, if the model has had to write its query anew, the one that holds that."""
    question: str
    user: str
    channel: str
    """Where it posts."""
    asked_in: str
    recurrence: Recurrence
    due: datetime
    alert: Alert | None

    def has_posted(self, answer: StoredAnswer) -> bool:
        """Return whether an answer is one that this alert posted."""
        return self.alert is not None and answer.ts in self.alert.state.posted


class ScheduleStore:
    """One interface's schedules. Slack and the local chat each post only their own."""

    def __init__(self, store: TeamStore, interface: str) -> None:
        self._store = store
        self._interface = interface

    def add(
        self,
        answer_id: int,
        user: str,
        recurrence: Recurrence,
        now: datetime,
        alert: Alert | None = None,
        posts_in: str = "",
    ) -> Schedule:
        """Add a schedule, which by default posts in its answer's channel."""
        timing = json.dumps(asdict(recurrence))
        due = format_timestamp(recurrence.find_next_run(now))
        row = {"way": self._interface, "turn": answer_id, "user": user, "timing": timing, "due": due}
        row |= {"alert": alert.model_dump_json() if alert else "", "posts_in": posts_in}
        self._store.insert("schedules", row, ignore=True)
        return self._select("s.turn = ? AND s.user = ? AND timing = ?", answer_id, user, timing)[0]

    def get(self, schedule_id: int) -> Schedule | None:
        schedules = self._select("s.id = ?", schedule_id)
        return schedules[0] if schedules else None

    def list_by_user(self, user: str) -> list[Schedule]:
        return self._select("s.user = ?", user)

    def list_by_channel(self, channel: str) -> list[Schedule]:
        return self._select(f"{_CHANNEL} = ?", channel)

    def list_due(self, now: datetime) -> list[Schedule]:
        return self._select("due <= ?", format_timestamp(now))

    def advance(self, schedule: Schedule, now: datetime) -> None:
        """Make a schedule due at its first run after `now`, unless the run has asked for an earlier one."""
        due = format_timestamp(schedule.recurrence.find_next_run(now))
        self._store.write(
            "UPDATE schedules SET due = ? WHERE id = ? AND due <= ?", [due, schedule.id, format_timestamp(now)]
        )

    def run_early(self, schedule: Schedule, moment: datetime) -> None:
        """Make a schedule due at a moment. Its usual times go on after that."""
        self._store.write("UPDATE schedules SET due = ? WHERE id = ?", [format_timestamp(moment), schedule.id])

    def set_alert(self, schedule_id: int, alert: Alert) -> None:
        self._store.write("UPDATE schedules SET alert = ? WHERE id = ?", [alert.model_dump_json(), schedule_id])

    def set_latest_answer(self, schedule_id: int, answer_id: int) -> None:
        self._store.write("UPDATE schedules SET latest_turn = ? WHERE id = ?", [answer_id, schedule_id])

    def remove(self, schedule_id: int) -> None:
        self._store.write("DELETE FROM schedules WHERE id = ?", [schedule_id])

    def _select(self, condition: str, *values: object) -> list[Schedule]:
        rows = self._store.db.query(
            "SELECT s.id, coalesce(latest_turn, turn) AS turn, question, s.user, timing, due, alert, "
            f"{_CHANNEL} AS destination, channel "
            f"FROM schedules s JOIN turns t ON t.id = s.turn WHERE way = ? AND {condition} ORDER BY s.id",
            [self._interface, *values],
        )
        return [_read_schedule(row) for row in rows]


def _read_schedule(row: dict[str, Any]) -> Schedule:
    return Schedule(
        id=row["id"],
        latest_answer_id=row["turn"],
        question=row["question"],
        user=row["user"],
        channel=row["destination"],
        asked_in=row["channel"],
        recurrence=Recurrence(**json.loads(row["timing"])),
        due=datetime.fromisoformat(row["due"]),
        alert=Alert.model_validate_json(row["alert"]) if row["alert"] else None,
    )
