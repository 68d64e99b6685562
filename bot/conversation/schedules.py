"""Sets, lists and stops schedules, and queues a job for each one that is due."""

import re
from collections.abc import Callable, Sequence
from datetime import datetime
from zoneinfo import ZoneInfo

from sqlglot import exp

from agents.writer.choices import describe_fixed_values
from bot.app.access import NotAllowed, Principal
from bot.app.service import Service
from bot.conversation.answer_history import AnswerHistory
from bot.conversation.notices import render_notice
from bot.conversation.parse_recurrence import describe_recurrence, find_ambiguous_hour, parse_recurrence
from bot.render.blocks import kit
from bot.render.blocks.kit import Message
from bot.render.blocks.schedules import render_schedule_list, render_stop_button
from bot.store.answers import AnswerStore, StoredAnswer
from bot.store.jobs import Job
from bot.store.schedules import Recurrence, Schedule, ScheduleStore
from bot.store.tasks import Scheduled
from kg.store.sections import SavedSection, find_frozen_section
from kg.text.normalize import reads_clock, strip_courtesies

MAX_SCHEDULES_PER_PERSON = 20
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


class ScheduleCommands:
    """Acts on messages such as "send this every Monday", "list schedules" and "stop sending this"."""

    def __init__(self, service: Service, store: ScheduleStore) -> None:
        self._service = service
        self.store = store

    def run(self, text: str, earlier_answers: list[StoredAnswer], principal: Principal) -> Message | None:
        """Act on a message and return the reply, or return None if the message is not about schedules."""
        command = strip_courtesies(text)
        set_match = _SET.fullmatch(command)
        if set_match and _REPEATS.search(command):
            return self._set(set_match["when"], earlier_answers, principal)
        if _STOP.fullmatch(command):
            return self._stop_in_thread(earlier_answers, principal)
        if _LIST.fullmatch(command):
            return self._list(principal.channel)
        return None

    def stop(self, schedule_id: int, principal: Principal) -> Message:
        schedule = self.store.get(schedule_id)
        if not schedule:
            return render_notice("That schedule was stopped already.")
        if schedule.user != principal.person.id and not principal.person.is_steward:
            raise NotAllowed("Only the person who set a schedule, or a steward, can stop it.")
        self.store.remove(schedule_id)
        return render_notice(f"Stopped. I will no longer post “{schedule.question}”.")

    def enqueue_due(self, accept: Callable[[Job], None], now: datetime) -> None:
        """Queue one job for each schedule that is due. Several missed runs become one."""
        for schedule in self.store.list_due(now):
            # The queue takes a `ts` only once, so a crash before `advance` does not repeat the run.
            ts = f"{schedule.due.timestamp():.0f}.{schedule.id:06}"
            accept(Job(schedule.channel, ts, None, schedule.user, Scheduled(schedule.id)))
            self.store.advance(schedule, now)

    def keep_rewritten_query(self, schedule: Schedule, job: Job) -> None:
        """Run the query that the model has just written from now on, if its dates will move along."""
        answer = AnswerStore(self._service.team_db).find(job.user, job.ts)
        if answer and not find_frozen_section(answer.question, answer.list_sections(), self._service.connect().parse):
            self.store.set_latest_answer(schedule.id, answer.id)

    def _list(self, channel: str) -> Message:
        schedules = self.store.list_by_channel(channel)
        if not schedules:
            return render_notice("Nothing is scheduled here. My Home tab lists any schedules that you have elsewhere.")
        lead = "These are posted here:"
        return kit.message(lead, [*kit.paragraph(lead), *render_schedule_list(describe_schedules(schedules))])

    def _stop_in_thread(self, earlier_answers: list[StoredAnswer], principal: Principal) -> Message:
        """Stop the schedule of the thread's question. If there is not exactly one, list those of the channel."""
        questions = {answer.question for answer in earlier_answers}
        schedules = self.store.list_by_channel(principal.channel)
        matching = [schedule for schedule in schedules if schedule.question in questions]
        if len(matching) == 1:
            return self.stop(matching[0].id, principal)
        return self._list(principal.channel)

    def _set(self, when: str, earlier_answers: list[StoredAnswer], principal: Principal) -> Message:
        if hour := find_ambiguous_hour(when):
            return render_notice(f"Is “{hour}” in the morning or the afternoon? Say it again with “am” or “pm”.")
        recurrence = parse_recurrence(when, principal.person.timezone or self._service.settings.timezone.key)
        if not recurrence:
            return render_notice(_USAGE)
        latest = next((answer for answer in reversed(earlier_answers) if answer.intent != "other"), None)
        if not latest or latest.status != "answered" or not latest.sql:
            return render_notice(
                "Nothing was scheduled. Ask a data question first, then say this in the answer's thread."
            )
        return self._add(AnswerHistory(self._service).load(latest.id, principal), recurrence, principal.person.id)

    def _add(self, answer: StoredAnswer, recurrence: Recurrence, user: str) -> Message:
        parse = self._service.connect().parse
        # A verified query is looked up at each run, and its dates are bound then.
        sections = () if answer.verified_question else answer.list_sections()
        if frozen := find_frozen_section(answer.question, sections, parse):
            position, period = frozen
            subject = f"Section {position + 1}" if len(sections) > 1 else "That query"
            return render_notice(
                f"{subject} has fixed dates for “{period}”, so it would not move on. "
                "Ask again, for SQL that uses CURRENT_DATE."
            )
        if len(self.store.list_by_user(user)) >= MAX_SCHEDULES_PER_PERSON:
            return render_notice(
                f"You have {MAX_SCHEDULES_PER_PERSON} schedules, which is the limit. Stop one on my Home tab first."
            )
        now = self._service.calendar().now
        return _render_confirmation(self.store.add(answer.id, user, recurrence, now), sections, parse, now)


def describe_schedules(schedules: list[Schedule]) -> dict[int, str]:
    """Return each schedule's question and time in words, by its ID."""
    return {schedule.id: f"“{schedule.question}”, {describe_recurrence(schedule.recurrence)}" for schedule in schedules}


def _render_confirmation(
    schedule: Schedule, sections: Sequence[SavedSection], parse: Callable[[str], exp.Expr], team_now: datetime
) -> Message:
    """Confirm a new schedule, and warn if its dates or values may not be those that the person expects."""
    first_run = schedule.due.astimezone(ZoneInfo(schedule.recurrence.zone))
    first_run_for_team = schedule.due.astimezone(team_now.tzinfo)
    lead = (
        f"I will post “{schedule.question}” here {describe_recurrence(schedule.recurrence)}, "
        f"starting {first_run:%A} {first_run.day} {first_run:%B}."
    )
    sentences = [lead]
    written = [parse(section.sql) for section in sections if not section.request]
    if any(map(_has_date_literal, written)):
        sentences.append("Its SQL names fixed dates, which will not move along.")
    for number, section in enumerate(sections, 1):
        sentences += [f"Section {number} {describe_fixed_values(choice)}" for choice in section.choices]
    has_period = any(section.metric_query and section.metric_query.period for section in sections)
    depends_on_date = has_period or any(map(reads_clock, written))
    if depends_on_date and first_run.date() != first_run_for_team.date():
        sentences.append(
            f"Periods follow the team's time zone, {team_now.tzinfo}, where it is {first_run_for_team:%A} at that hour."
        )
    return kit.message(lead, [*kit.paragraph(" ".join(sentences)), *kit.buttons([render_stop_button(schedule.id)])])


def _has_date_literal(tree: exp.Expr) -> bool:
    return any(literal.is_string and _DATE.match(literal.name) for literal in tree.find_all(exp.Literal))
