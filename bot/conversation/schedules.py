"""Setting, listing and stopping schedules, and handing those that are due to the workers."""

import re
from collections.abc import Callable
from datetime import datetime
from zoneinfo import ZoneInfo

from sqlglot import exp

from bot.app.access import NotAllowed, Principal
from bot.app.service import Service
from bot.conversation.answer_history import AnswerHistory, request_of
from bot.conversation.notices import notice
from bot.conversation.parse_recurrence import describe_recurrence, find_ambiguous_hour, parse_recurrence
from bot.render.blocks import kit, schedules
from bot.render.blocks.kit import Message
from bot.store.answers import StoredAnswer
from bot.store.jobs import Job
from bot.store.schedules import Recurrence, Schedule, ScheduleStore
from kg.text.normalize import find_frozen_period, reads_clock, strip_courtesies

MAX_EACH = 20
_SET = re.compile(
    r"(?:send|post|repeat|schedule|run|share)(?: me| us)? (?:this|that|it)"
    r"(?: (?:answer|report|again|here|to me))*(?P<when>(?: .*)?)"
)
_REPEATS = re.compile(r"\b(?:every|each|daily|weekly|monthly|\w+days)\b|^schedule")
_LIST = re.compile(r"(?:list )?(?:my |the |all |our )?schedules")
_STOP = re.compile(
    r"(?:stop|cancel) (?:sending|posting) (?:this|that|it)"
    r"|(?:stop|cancel) (?:this|that|the|my) schedules?|unschedule(?: this| it)?"
)
_DATE = re.compile(r"\d{4}-\d\d")
_USAGE = (
    "I could not read that time. Try “send this every Monday at 9”, “every weekday at 17:30” "
    "or “on the 1st of each month”."
)


class Scheduling:
    def __init__(self, service: Service, way: str) -> None:
        self._service, self.schedules = service, ScheduleStore(service.team_db, way)

    def command(self, text: str, earlier: list[StoredAnswer], visitor: Principal) -> Message | None:
        """None if the text is not about schedules. `earlier` are the thread's answers."""
        said = strip_courtesies(text)
        if (found := _SET.fullmatch(said)) and _REPEATS.search(said):
            if hour := find_ambiguous_hour(found["when"]):
                return notice(f"Is “{hour}” in the morning or the afternoon? Say it again with “am” or “pm”.")
            timing = parse_recurrence(found["when"], visitor.person.timezone or self._service.settings.timezone.key)
            return self._add(timing, earlier, visitor) if timing else notice(_USAGE)
        if not _LIST.fullmatch(said) and not _STOP.fullmatch(said):
            return None
        here = self.schedules.list_by_channel(visitor.channel)
        meant = [it for it in here if it.question in {turn.question for turn in earlier}]
        if _STOP.fullmatch(said) and len(meant) == 1:
            return self.stop(meant[0].id, visitor)
        lead = (
            "These are posted here:" if here else "Nothing is scheduled here. Your other schedules are on my Home tab."
        )
        return kit.messages(lead, [*kit.paragraph(lead), *schedules.listed(described(here))])[0]

    def stop(self, number: int, visitor: Principal) -> Message:
        if not (schedule := self.schedules.get(number)):
            return notice("That schedule was stopped already.")
        if schedule.user != visitor.person.id and not visitor.person.is_steward:
            raise NotAllowed("Only the person who set a schedule, or a steward, can stop it.")
        self.schedules.remove(number)
        return notice(f"Stopped. I will no longer post “{schedule.question}”.")

    def hand_over(self, accept: Callable[[Job], None], now: datetime) -> None:
        """A run's key is its time and number, which the inbox takes only once. Runs that were missed become one."""
        for due in self.schedules.list_due(now):
            accept(Job(due.channel, f"{due.due.timestamp():.0f}.{due.id:06}", "", due.user, "schedule", str(due.id)))
            self.schedules.advance(due, now)

    def _add(self, timing: Recurrence, earlier: list[StoredAnswer], visitor: Principal) -> Message:
        if not earlier or earlier[-1].status != "answered" or not earlier[-1].sql:
            return notice("Say that right after an answer with a query, in its thread, and I will post it again.")
        turn, now = AnswerHistory(self._service).turn(earlier[-1].id, visitor), self._service.calendar().now
        tree, request = self._service.connect().parse(turn.sql), request_of(turn)
        if not request and (period := find_frozen_period(turn.question, tree)):
            return notice(
                f"That query has fixed dates for “{period}”, so it would not move on. "
                "Ask again, for SQL that uses CURRENT_DATE."
            )
        if len(self.schedules.list_by_user(visitor.person.id)) >= MAX_EACH:
            return notice(f"You have {MAX_EACH} schedules, which is the most. Stop one on my Home tab first.")
        schedule = self.schedules.add(turn.id, visitor.person.id, timing, now)
        theirs, teams = schedule.due.astimezone(ZoneInfo(timing.zone)), schedule.due.astimezone(now.tzinfo)
        lines = [
            f"I will post “{turn.question}” here {describe_recurrence(timing)}, starting {theirs:%A} {theirs.day} {theirs:%B}."
        ]
        if not request and any(_DATE.match(it.name) for it in tree.find_all(exp.Literal) if it.is_string):
            lines.append("Its SQL names fixed dates, which will not move along.")
        if theirs.date() != teams.date() and (request.period if request else reads_clock(tree)):
            lines.append(f"Periods follow the team's time zone, {now.tzinfo}, where it is {teams:%A} at that hour.")
        return kit.messages(
            lines[0], [*kit.paragraph(" ".join(lines)), *kit.buttons([schedules.stop_button(schedule.id)])]
        )[0]


def described(found: list[Schedule]) -> dict[int, str]:
    return {it.id: f"“{it.question}”, {describe_recurrence(it.timing)}" for it in found}
