"""Sets an alert that a message asks for, after trying it on the recent past."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import datetime

from agents.core.run_context import RunContext
from agents.watch.alerts.answer import describe_trial, list_current_issues
from agents.watch.alerts.parse import AsksAboutPresent, parse_alert, refresh_rule
from agents.watch.alerts.phrases import AlertRequest, read_alert_request
from agents.watch.alerts.rule import AlertRule
from agents.watch.alerts.series import AlertSeries, fetch_alert_series
from bot.app.access import NotAllowed, Principal
from bot.app.service import Service
from bot.conversation.answer_history import AnswerHistory
from bot.conversation.notices import render_notice
from bot.conversation.parse_recurrence import find_ambiguous_hour, parse_recurrence
from bot.conversation.schedules import ScheduleCommands
from bot.conversation.transport import Post, Transport
from bot.render.blocks.kit import Message
from bot.render.blocks.schedules import render_alert_confirmation
from bot.store.alerts import Alert, AlertState
from bot.store.answers import AnswerStore, StoredAnswer
from bot.store.jobs import Job
from bot.store.schedules import Recurrence, Schedule
from bot.store.tasks import Overheard
from data.errors import AskwellError, format_gigabytes
from kg.semantic.query import MetricQuery, Unanswerable
from kg.taught.matching import VerifiedQueries

NOT_OPEN_TO_CHANNEL = "No data is open to this channel, so I cannot post an alert here. Say “tell me if …” instead."
_ONLY_HERE = (
    "I can alert you by direct message, or the channel in which you ask. Say “tell me” or “alert this channel”."
)
_CHANNEL_SEES_LESS = " For data that is not open to this channel, say “tell me”."
_SENT_PRIVATELY = "That may use data that is not open to this channel, so I sent the reply as a direct message."
_CHECK_TIME = re.compile(r",? (?:and )?check(?:ed|ing)?(?: it)?(?: daily| every day)? (?P<time>at [\w:. ]+)$", re.I)


class AlertTooExpensive(Unanswerable):
    """Each check of an alert would be billed for more than the scan limit."""

    def __init__(self, needed_bytes: float) -> None:
        super().__init__(
            f"Each check would read {format_gigabytes(needed_bytes)} GB or more, and an alert never goes over "
            "ASKWELL_SCAN_LIMIT_GB. Use a metric on a smaller or partitioned table, or raise that setting."
        )


@contextmanager
def open_alert_run(service: Service, principal: Principal, text: str) -> Iterator[RunContext]:
    """Yield a run without the LLM, which sees only what the principal's whole audience may. Raises `NotAllowed`."""
    if not principal.audience_scope:
        raise NotAllowed(NOT_OPEN_TO_CHANNEL)
    with service.open_run(replace(principal, scope=principal.audience_scope), text) as run:
        try:
            yield replace(run, llm=None)
        except AskwellError as error:
            if run.cost_refusal:
                raise AlertTooExpensive(run.cost_refusal.needed_bytes) from error
            raise


@dataclass(frozen=True)
class AlertCommands:
    """Acts on messages such as "tell me if daily revenue drops below 3,000"."""

    service: Service
    transport: Transport
    schedules: ScheduleCommands

    def run(
        self, job: Job, text: str, earlier_answers: list[StoredAnswer], principal: Principal, *, is_for_bot: bool
    ) -> list[Post] | None:
        """Set the alert and return the reply, or return None if the message asks the bot for no alert."""
        check_time = _CHECK_TIME.search(text)
        request = read_alert_request(text[: check_time.start()] if check_time else text)
        if not request:
            return None
        is_clear = (request.trigger and request.audience != "others") or (is_for_bot and "alert" in text.lower())
        if isinstance(job.task, Overheard) and not is_clear:
            return None  # "Let me know if this changes" is as likely meant for a colleague.
        is_private = request.audience == "me" or principal.is_direct_message
        reader = replace(principal, audience_scope=principal.scope) if is_private else principal
        try:
            recurrence = self._read_check_time(check_time["time"].lower() if check_time else "")
            last = self._find_last_query(earlier_answers, reader)
            message = self._set(job, text, request, last, recurrence, reader, is_private=is_private)
        except AsksAboutPresent:
            return None
        except Unanswerable as error:
            if not is_for_bot and "alert" not in text.lower():
                return None
            sees_less = reader.audience_scope != reader.scope
            message = render_notice(f"No alert was set. {error}{_CHANNEL_SEES_LESS if sees_less else ''}")
        if reader.audience_scope == principal.audience_scope:
            return [Post.reply_to(job, message)]
        in_dm = Post(self.transport.open_direct_message(job.user), None, message)
        return [in_dm, Post.reply_to(job, render_notice(_SENT_PRIVATELY))]

    def _read_check_time(self, words: str) -> Recurrence:
        """Return when to check, in the team's time zone, as that is where a period ends."""
        recurrence = parse_recurrence(f"daily {words}", self.service.settings.timezone.key)
        if not recurrence or find_ambiguous_hour(words):
            raise Unanswerable("I could not read that time. End with “check at 11am” or “check at 17:30”.")
        return recurrence

    def _find_last_query(self, earlier_answers: list[StoredAnswer], reader: Principal) -> MetricQuery | None:
        latest = next((answer for answer in reversed(earlier_answers) if answer.intent != "other"), None)
        if not latest or not AnswerHistory(self.service).is_visible_to(latest, reader):
            return None
        is_alert_post = any(
            schedule.has_posted(latest) for schedule in self.schedules.store.list_by_channel(latest.channel)
        )
        query = latest.asked_query or (latest.metric_query if is_alert_post else None)
        return query.model_copy(update={"dimensions": []}) if query and latest.explain_change else query

    def _set(
        self,
        job: Job,
        text: str,
        request: AlertRequest,
        last: MetricQuery | None,
        recurrence: Recurrence,
        reader: Principal,
        *,
        is_private: bool,
    ) -> Message:
        if request.audience == "others":
            raise Unanswerable(_ONLY_HERE)
        with open_alert_run(self.service, reader, text) as run:
            rule = parse_alert(request, last, run.view, run.calendar)
            series = fetch_alert_series(refresh_rule(rule, run), run)
            description = series.rule.describe(run.view.semantic_model)
            channel = self.transport.open_direct_message(job.user) if is_private else job.channel
            with self.schedules.adding:
                schedule = self._find_same(series.rule, channel, run)
                if not schedule:
                    if refusal := self.schedules.check_limit(job.user):
                        return refusal
                    alert = Alert(rule=rule, description=description, is_private=is_private, state=_make_state(series))
                    schedule = self._add(job, text, alert, channel, recurrence, reader, run.calendar.now)
            trial = describe_trial(series, run)
        request_turn = AnswerStore(self.service.team_db).get(schedule.latest_answer_id)
        is_new = request_turn is not None and request_turn.ts == job.ts
        when = schedule.recurrence
        lead = f"I will watch {description}." if is_new else f"That alert is set already, for {description}."
        plan = (
            f"Every day at {when.hour:02}:{when.minute:02} ({when.zone}) I check each {rule.grain} that is over. "
            f"I post {'here' if channel == job.channel else 'to you by direct message'} "
            "once when the condition begins, and once when it ends."
        )
        query = replace(series.query, issues=list_current_issues(series.query))
        return render_alert_confirmation(schedule.id, lead, [plan, " ".join(trial)], query)

    def _find_same(self, rule: AlertRule, channel: str, run: RunContext) -> Schedule | None:
        """Return the alert that posts the same in a channel, whoever set it and in whatever words."""
        verified = VerifiedQueries(run.view, run.calendar)
        for schedule in self.schedules.store.list_by_channel(channel):
            if schedule.alert and schedule.alert.rule.trigger == rule.trigger:
                with suppress(Unanswerable):
                    if verified.is_same(rule.query, refresh_rule(schedule.alert.rule, run).query):
                        return schedule
        return None

    def _add(
        self, job: Job, text: str, alert: Alert, channel: str, recurrence: Recurrence, reader: Principal, now: datetime
    ) -> Schedule:
        """Store the alert, with the request as a turn of its thread, where "stop this alert" then finds it."""
        request_turn = StoredAnswer(
            channel=job.channel,
            thread=job.thread or "",
            ts=job.ts,
            user=job.user,
            question=text.strip(),
            status="answered",
            text="The alert is set.",
            sql="",
            explanation="",
            trace="",
            request="",
            login=reader.person.login,
            is_as_typed=True,
            intent="other",
        )
        answer_id = AnswerStore(self.service.team_db).add(request_turn)
        return self.schedules.store.add(answer_id, job.user, recurrence, now, alert, channel)


def _make_state(series: AlertSeries) -> AlertState:
    """Return the state in which all that the confirmation says counts as told."""
    return AlertState(
        is_met=bool(series.judged and series.judged[-1].is_met),
        judged_until=series.observations[-1].start if series.observations else None,
        late_checks=int(bool(series.lateness)),
    )
