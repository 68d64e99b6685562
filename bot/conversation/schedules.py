"""Sets schedules, lists and stops them and alerts, and queues a job for each one that is due."""

import re
import threading
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from sqlglot import exp

from agents.writer.choices import describe_fixed_values
from bot.app.access import NotAllowed, Principal
from bot.app.service import Service
from bot.conversation.answer_history import AnswerHistory
from bot.conversation.notices import render_notice
from bot.conversation.parse_recurrence import (
    can_only_be_schedule,
    describe_recurrence,
    find_ambiguous_hour,
    names_repetition,
    parse_recurrence,
)
from bot.render.blocks import kit
from bot.render.blocks.kit import Message
from bot.render.blocks.schedules import render_schedule_list, render_stop_button
from bot.store.answers import AnswerStore, StoredAnswer
from bot.store.jobs import Job
from bot.store.schedules import Recurrence, Schedule, ScheduleStore
from bot.store.tasks import Scheduled
from kg.store.sections import SavedSection, find_frozen_section
from kg.taught.matching import VerifiedQueries
from kg.text.normalize import normalize_question, reads_clock, strip_courtesies

MAX_SCHEDULES_PER_PERSON = 20
_SET = re.compile(
    r"(?:send|post|repeat|schedule|run|share)(?: me| us)? (?:this|that|it)"
    r"(?: (?:answer|report|again|here|to me))*(?P<when>(?: .*)?)"
)
_LIST = re.compile(
    r"(?:list |what |which )?(?:all )?(?:my |the |our )?(?:active )?(?P<kind>schedules|alerts)"
    r"(?: and (?P<both>schedules|alerts))?(?: do (?:i|we) have| are (?:there|set))?(?: here| in this channel)?"
)
_STOP_VERB = r"(?:stop|cancel|delete|remove|turn off|disable)"
_STOP_ALERT = re.compile(
    rf"{_STOP_VERB} (?:all )?(?:(?:this|that|the|my|our|these) )?(?:(?P<before>.+) )?alerts?"
    r"(?: (?:for|on|about) (?P<after>.+))?"
    r"|stop (?:alerting|notifying|telling|watching)(?: me| us)?(?: about)?(?: this| that| it| (?P<watched>.+))?"
)
_STOP = re.compile(
    r"(?:stop|cancel) (?:sending|posting) (?:this|that|it)"
    r"|(?:stop|cancel) (?:this|that|the|my) schedules?|unschedule(?: this| it)?"
)
_MUCH_LATER = timedelta(days=400)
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
        self.adding = threading.Lock()
        """Held from looking for a duplicate until the new schedule is stored."""

    def run(
        self, text: str, earlier_answers: list[StoredAnswer], principal: Principal, *, is_for_bot: bool
    ) -> Message | None:
        """Act on a message and return the reply, or return None if the message is not about schedules.

        Without `is_for_bot`, a bare time such as "Monday 9am" may be the reply to a colleague.
        """
        command = strip_courtesies(text)
        set_match = _SET.fullmatch(command)
        if set_match and (
            names_repetition(command)
            or command.startswith("schedule")
            or can_only_be_schedule(set_match["when"].strip())
        ):
            return self._set(set_match["when"], earlier_answers, principal)
        if is_for_bot and can_only_be_schedule(command):
            return self._set(command, earlier_answers, principal)
        if _STOP.fullmatch(command):
            return self._stop_in_thread(earlier_answers, principal)
        if match := _STOP_ALERT.fullmatch(command):
            words = match["before"] or match["after"] or match["watched"] or ""
            # With no alert to stop, "remove critical alerts" is about the data.
            may_name_one = not words or any(schedule.alert for schedule in self._list_nearby(principal))
            if may_name_one and (is_for_bot or "alert" in command):
                return self._stop_alert(words, earlier_answers, principal)
        if match := _LIST.fullmatch(command):
            return self._list(principal, only_alerts=match["kind"] == "alerts" and not match["both"])
        return None

    def set_for_job(self, when: str, job: Job, principal: Principal) -> Message:
        """Schedule the answer that a job has just given."""
        answer = AnswerStore(self._service.team_db).find(job.user, job.ts)
        if not answer or answer.status != "answered" or answer.channel != job.channel:
            return render_notice(f"Nothing was scheduled. Once you have the answer, reply “send this {when}” to it.")
        return self._set(when, [answer], principal)

    def check_limit(self, user: str) -> Message | None:
        """Return the refusal for someone who may set no more."""
        if len(self.store.list_by_user(user)) < MAX_SCHEDULES_PER_PERSON:
            return None
        return render_notice(
            f"You have {MAX_SCHEDULES_PER_PERSON} schedules and alerts, which is the limit. "
            "Stop one on my Home tab first."
        )

    def stop(self, schedule_id: int, principal: Principal) -> Message:
        schedule = self.store.get(schedule_id)
        if not schedule:
            return render_notice("That was stopped already.")
        if schedule.user != principal.person.id and not principal.person.is_steward:
            kind = "an alert" if schedule.alert else "a schedule"
            raise NotAllowed(f"Only the person who set {kind}, or a steward, can stop it.")
        self.store.remove(schedule_id)
        if schedule.alert:
            subject = schedule.alert.description if _may_name(schedule, principal) else "that"
            return render_notice(f"Stopped. I will no longer watch {subject}.")
        return render_notice(f"Stopped. I will no longer post “{schedule.question}”.")

    def enqueue_due(self, accept: Callable[[Job], None], now: datetime) -> None:
        """Queue one job for each schedule that is due. Several missed runs become one."""
        for schedule in self.store.list_due(now):
            # The queue takes a `ts` only once, so a crash before `advance` does not repeat the run.
            ts = f"{schedule.due.timestamp():.0f}.{schedule.id:06}"
            lane = f"alert {schedule.id}" if schedule.alert else None  # A check builds on the one before it.
            accept(Job(schedule.channel, ts, None, schedule.user, Scheduled(schedule.id), lane=lane))
            self.store.advance(schedule, now)

    def keep_rewritten_query(self, schedule: Schedule, job: Job) -> None:
        """Run the query that the model has just written from now on, if its dates will move along."""
        answer = AnswerStore(self._service.team_db).find(job.user, job.ts)
        if answer and not find_frozen_section(answer.question, answer.list_sections(), self._service.connect().parse):
            self.store.set_latest_answer(schedule.id, answer.id)

    def _list_nearby(self, principal: Principal) -> list[Schedule]:
        """List what posts in the channel, and the person's own alerts that may be named there."""
        own = [
            schedule
            for schedule in self.store.list_by_user(principal.person.id)
            if schedule.alert and schedule.channel != principal.channel and _may_name(schedule, principal)
        ]
        return [*self.store.list_by_channel(principal.channel), *own]

    def _list(self, principal: Principal, *, only_alerts: bool = False) -> Message:
        schedules = [schedule for schedule in self._list_nearby(principal) if schedule.alert or not only_alerts]
        if not schedules:
            nothing, kind = ("No alert is set", "alerts") if only_alerts else ("Nothing is scheduled", "schedules")
            return render_notice(f"{nothing} here. My Home tab lists any {kind} that you have elsewhere.")
        is_all_here = all(schedule.channel == principal.channel for schedule in schedules)
        lead = "These are posted here:" if is_all_here else "These are set:"
        shown = describe_schedules(schedules)
        return kit.message(lead, [*kit.paragraph(lead), *render_schedule_list(shown)])

    def _stop_in_thread(self, earlier_answers: list[StoredAnswer], principal: Principal) -> Message:
        """Stop the schedule or alert of the thread. If there is not exactly one, list those of the channel."""
        matching = [
            schedule
            for schedule in self.store.list_by_channel(principal.channel)
            if not schedule.alert
            and any(
                answer.question == schedule.question or self._posts_the_same(schedule, answer, principal)
                for answer in earlier_answers
            )
        ] or self._find_thread_alerts(earlier_answers)
        return self.stop(matching[0].id, principal) if len(matching) == 1 else self._list(principal)

    def _stop_alert(self, words: str, earlier_answers: list[StoredAnswer], principal: Principal) -> Message:
        """Stop the alert that some words name, or else the thread's. If there is not exactly one, list them."""
        if named := set(normalize_question(words)):
            matching = [
                schedule
                for schedule in self._list_nearby(principal)
                if schedule.alert
                and named <= set(normalize_question(f"{schedule.alert.description} {schedule.alert.rule.words}"))
            ]
        else:
            matching = self._find_thread_alerts(earlier_answers)
        return self.stop(matching[0].id, principal) if len(matching) == 1 else self._list(principal, only_alerts=True)

    def _find_thread_alerts(self, earlier_answers: list[StoredAnswer]) -> list[Schedule]:
        """Return the alerts that were set in a thread, or that began it."""
        users = dict.fromkeys(answer.user for answer in earlier_answers)
        return [
            schedule
            for user in users
            for schedule in self.store.list_by_user(user)
            if schedule.alert
            and any(answer.id == schedule.latest_answer_id or schedule.has_posted(answer) for answer in earlier_answers)
        ]

    def _posts_the_same(self, schedule: Schedule, answer: StoredAnswer, principal: Principal) -> bool:
        """Return whether a schedule asks what an answer did, in whatever words."""
        scheduled = None if schedule.alert else AnswerStore(self._service.team_db).get(schedule.latest_answer_id)
        if not scheduled or not answer.has_query:
            return False
        asked, other = answer.asked_query, scheduled.asked_query
        if not asked or not other:
            has_same_words = normalize_question(answer.question) == normalize_question(scheduled.question)
            return answer.all_sql == scheduled.all_sql or (
                has_same_words and answer.stands_alone and scheduled.stands_alone
            )
        view = self._service.open_view(principal)
        calendar = self._service.calendar()
        # "Last month" and "February" are the same days in March alone.
        calendars = [calendar, replace(calendar, now=calendar.now + _MUCH_LATER)]
        is_same = all(VerifiedQueries(view, then).is_same(asked, other) for then in calendars)
        return is_same and answer.explain_change == scheduled.explain_change

    def _set(self, when: str, earlier_answers: list[StoredAnswer], principal: Principal) -> Message:
        if hour := find_ambiguous_hour(when):
            return render_notice(f"Is “{hour}” in the morning or the afternoon? Say it again with “am” or “pm”.")
        recurrence = parse_recurrence(when, principal.person.timezone or self._service.settings.timezone.key)
        if not recurrence:
            return render_notice(_USAGE)
        latest = next((answer for answer in reversed(earlier_answers) if answer.intent != "other"), None)
        if not latest or latest.status != "answered" or not (latest.sql or latest.is_overview):
            return render_notice(
                "Nothing was scheduled. Ask a data question first, then say this in the answer's thread."
            )
        return self._add(AnswerHistory(self._service).load(latest.id, principal), recurrence, principal)

    def _add(self, answer: StoredAnswer, recurrence: Recurrence, principal: Principal) -> Message:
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
        now = self._service.calendar().now
        with self.adding:
            for schedule in self.store.list_by_channel(answer.channel):
                if schedule.recurrence == recurrence and self._posts_the_same(schedule, answer, principal):
                    lead = f"That is scheduled here already: {_describe(schedule)}."
                    return kit.message(lead, [*kit.paragraph(lead), *kit.buttons([render_stop_button(schedule.id)])])
            if refusal := self.check_limit(principal.person.id):
                return refusal
            schedule = self.store.add(answer.id, principal.person.id, recurrence, now)
        return _render_confirmation(schedule, sections, parse, now)


def describe_schedules(schedules: list[Schedule]) -> dict[int, str]:
    """Return each schedule's question and time, or an alert's rule, in words, by its ID."""
    return {schedule.id: _describe(schedule) for schedule in schedules}


def _describe(schedule: Schedule) -> str:
    alert = schedule.alert
    if not alert:
        return f"“{schedule.question}”, {describe_recurrence(schedule.recurrence)}"
    status = " (cannot run)" if alert.state.has_told_failure else " (holds now)" if alert.state.is_met else ""
    return (
        f"Alert {'by direct message ' if schedule.channel != schedule.asked_in else ''}for {alert.description}{status}"
    )


def _may_name(schedule: Schedule, principal: Principal) -> bool:
    """Return whether an alert's rule may be shown to a principal's audience, if it posts elsewhere."""
    is_set_here = schedule.asked_in == principal.channel and principal.audience_scope == principal.scope
    is_own = schedule.user == principal.person.id
    return schedule.channel == principal.channel or (is_own and (is_set_here or principal.is_direct_message))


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
    written = [parse(section.sql) for section in sections if not section.request and not section.overview_day]
    if any(map(_has_date_literal, written)):
        sentences.append("Its SQL names fixed dates, which will not move along.")
    for number, section in enumerate(sections, 1):
        sentences += [f"Section {number} {describe_fixed_values(choice)}" for choice in section.choices]
    has_period = any(section.metric_query and section.metric_query.period for section in sections)
    depends_on_date = has_period or any(section.overview_day for section in sections) or any(map(reads_clock, written))
    if depends_on_date and first_run.date() != first_run_for_team.date():
        sentences.append(
            f"Periods follow the team's time zone, {team_now.tzinfo}, where it is {first_run_for_team:%A} at that hour."
        )
    return kit.message(lead, [*kit.paragraph(" ".join(sentences)), *kit.buttons([render_stop_button(schedule.id)])])


def _has_date_literal(tree: exp.Expr) -> bool:
    return any(literal.is_string and _DATE.match(literal.name) for literal in tree.find_all(exp.Literal))
