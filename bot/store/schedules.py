"""Answers that are posted again at set times."""

import json
from dataclasses import asdict, dataclass
from datetime import UTC, datetime, time
from typing import Any
from zoneinfo import ZoneInfo

from dateutil import rrule

from kg.store.team_db import TeamStore, format_timestamp


@dataclass(frozen=True)
class Recurrence:
    weekdays: list[int]
    """Monday is 0. Empty for once a month."""
    monthday: int
    hour: int
    minute: int
    zone: str

    def find_next_run(self, moment: datetime) -> datetime:
        """Days are counted on the wall clock, so that a change of the clocks neither skips nor doubles one."""
        zone = ZoneInfo(self.zone)
        start = datetime.combine(moment.astimezone(zone), time(self.hour, self.minute))
        days = rrule.rrule(rrule.DAILY, start, byweekday=self.weekdays or None, bymonthday=self.monthday or None)
        return next(due for day in days if (due := day.replace(tzinfo=zone).astimezone(UTC)) > moment)


@dataclass(frozen=True)
class Schedule:
    id: int
    turn: int
    question: str
    user: str
    channel: str
    timing: Recurrence
    due: datetime


class ScheduleStore:
    def __init__(self, store: TeamStore, way: str) -> None:
        """Each chat posts only its own."""
        self._store, self._way = store, way

    def add(self, turn: int, user: str, timing: Recurrence, now: datetime) -> Schedule:
        """Asking for the same again gives the one that exists."""
        row = {"way": self._way, "turn": turn, "user": user, "timing": json.dumps(asdict(timing))}
        self._store.insert("schedules", row | {"due": format_timestamp(timing.find_next_run(now))}, ignore=True)
        return self._where("s.turn = ? AND s.user = ? AND timing = ?", turn, user, row["timing"])[0]

    def get(self, number: int) -> Schedule | None:
        return next(iter(self._where("s.id = ?", number)), None)

    def list_by_user(self, user: str) -> list[Schedule]:
        return self._where("s.user = ?", user)

    def list_by_channel(self, channel: str) -> list[Schedule]:
        return self._where("channel = ?", channel)

    def list_due(self, now: datetime) -> list[Schedule]:
        return self._where("due <= ?", format_timestamp(now))

    def advance(self, schedule: Schedule, now: datetime) -> None:
        self._store.write(
            "UPDATE schedules SET due = ? WHERE id = ?",
            [format_timestamp(schedule.timing.find_next_run(now)), schedule.id],
        )

    def remove(self, number: int) -> None:
        self._store.write("DELETE FROM schedules WHERE id = ?", [number])

    def _where(self, condition: str, *values: object) -> list[Schedule]:
        rows = self._store.db.query(
            "SELECT s.id, turn, question, s.user, channel, timing, due FROM schedules s JOIN turns t ON t.id = turn "
            f"WHERE way = ? AND {condition} ORDER BY s.id",
            [self._way, *values],
        )
        return list(map(_schedule, rows))


def _schedule(row: dict[str, Any]) -> Schedule:
    timing, due = Recurrence(**json.loads(row.pop("timing"))), datetime.fromisoformat(row.pop("due"))
    return Schedule(**row, timing=timing, due=due)
