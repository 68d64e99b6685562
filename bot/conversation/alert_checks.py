"""Checks an alert that is due, and decides what is news since its last check."""

import logging
from dataclasses import dataclass, field, replace
from datetime import timedelta

from agents.core.answer import Answer
from agents.core.run_context import RunContext
from agents.watch.alerts.answer import answer_turn, describe_lateness
from agents.watch.alerts.parse import refresh_rule
from agents.watch.alerts.rule import AlertRule
from agents.watch.alerts.series import fetch_alert_series
from bot.app.access import IdentityUnavailable, NotAllowed, Principal
from bot.app.service import Service
from bot.conversation.alerts import AlertTooExpensive, open_alert_run
from bot.conversation.notices import describe_error
from bot.conversation.transport import TransientPostError, Transport
from bot.store.alerts import Alert, AlertState
from bot.store.jobs import Job
from bot.store.schedules import Schedule, ScheduleStore
from data.policy import Policy
from kg.semantic.compiler import compile_query
from kg.semantic.model import SemanticModel
from kg.semantic.query import Unanswerable, WarehouseDiffers
from kg.text.periods import Calendar, make_duration

log = logging.getLogger(__name__)

RETRY_DELAY = timedelta(hours=1)
QUIET_FAILURES = 5
"""How many checks in a row may fail before the owner hears of it."""
MAX_RETRIES = 48
"""After this many late or failed checks in a row, an alert is checked only at its usual time."""
MAX_TURNS = 3
"""After a long pause, only the latest beginnings and ends are posted."""
_KEPT_POSTS = 20


@dataclass(frozen=True)
class AlertNews:
    """What one check has to tell. It is empty on most days."""

    answers: list[Answer] = field(default_factory=list)
    lateness: str = ""
    failure: str = ""
    """For the owner alone."""
    principal: Principal | None = None
    """The access under which the check ran, if it did."""


class _CannotRun(Exception):
    """Trying again will not help until someone changes a policy, a term or a metric."""


@dataclass(frozen=True)
class AlertChecker:
    """Runs the alerts' checks. A job that is tried again starts from the same state, so it finds the same news."""

    service: Service
    transport: Transport
    store: ScheduleStore

    def check(self, job: Job, schedule: Schedule, alert: Alert) -> AlertNews:
        """Return the news, and record it as told. Raises `IdentityUnavailable` or `TransientPostError`."""
        state = alert.read_state(job.ts)
        try:
            news, description = self._look(job, schedule, alert, state)
            alert = alert.model_copy(update={"description": description})
            state.failed_checks = 0
            state.has_told_failure = False
        except (IdentityUnavailable, TransientPostError):
            raise
        except Exception as error:
            state = alert.read_state(job.ts)
            news = _note_failure(error, alert, state)
        self.store.set_alert(schedule.id, alert.record_check(job.ts, state))
        if 0 < (state.failed_checks or state.late_checks) <= MAX_RETRIES:
            self.store.run_early(schedule, self.service.calendar().now + RETRY_DELAY)
        return news

    def _look(self, job: Job, schedule: Schedule, alert: Alert, state: AlertState) -> tuple[AlertNews, str]:
        """Return the news and today's wording of the rule, and bring `state` up to date."""
        try:
            # The channel in which it was set decides what the team's terms mean, even for an alert that goes by DM.
            principal = self.transport.identify(job.user, schedule.asked_in, is_public=not alert.is_private)
        except IdentityUnavailable:
            raise
        except NotAllowed as error:
            raise _CannotRun(str(error)) from error
        if not principal.audience_scope:
            raise _CannotRun("No data is open to its channel any more.")
        with open_alert_run(self.service, principal, f"Alert: {alert.description}") as run:
            if not _compiles(alert.rule, run.view.semantic_model, run.calendar):
                whole = self.service.open_view(principal, replace(principal.audience_scope, policy=Policy()))
                if _compiles(alert.rule, whole.semantic_model, run.calendar):
                    audience = "you" if alert.is_private else "its channel"
                    raise _CannotRun(f"Its data is no longer open to {audience}. Ask a steward for access.")
            try:
                rule = refresh_rule(alert.rule, run)
            except Unanswerable as error:
                raise _CannotRun(str(error)) from error
            news = _find_news(rule, state, job, run)
            return replace(news, principal=principal), rule.describe(run.view.semantic_model)


def _compiles(rule: AlertRule, model: SemanticModel, calendar: Calendar) -> bool:
    try:
        compile_query(rule.query, model, calendar)
    except Unanswerable:
        return False
    return True


def _find_news(rule: AlertRule, state: AlertState, job: Job, run: RunContext) -> AlertNews:
    last_start = run.calendar.truncate(run.calendar.now.date(), rule.grain) - make_duration(rule.grain, 1)
    if state.judged_until and state.judged_until >= last_start:
        return AlertNews()
    series = fetch_alert_series(rule, run)
    turns = series.list_turns(state.judged_until, was_met=state.is_met)
    while len(turns) > MAX_TURNS:
        del turns[:2]
    answers = [answer_turn(turn, series, run) for turn in turns]
    if turns:
        state.is_met = bool(turns[-1].is_met)
        state.posted = [*state.posted, job.ts][-_KEPT_POSTS:]
    if series.observations:
        state.judged_until = max(series.observations[-1].start, state.judged_until or series.observations[-1].start)
    state.late_checks = state.late_checks + 1 if series.lateness else 0
    if state.late_checks != 1:
        return AlertNews(answers)
    description = rule.describe(run.view.semantic_model)
    return AlertNews(answers, f"I cannot check the alert “{description}” yet. {describe_lateness(series)}")


def _note_failure(error: Exception, alert: Alert, state: AlertState) -> AlertNews:
    """Count a failed check, and tell the owner once if it will not pass or has not."""
    is_lasting = isinstance(error, _CannotRun | WarehouseDiffers | AlertTooExpensive)
    reason = str(error) if is_lasting else describe_error(error)
    log.warning("An alert could not be checked: %s", reason)
    state.failed_checks = MAX_RETRIES + 1 if is_lasting else state.failed_checks + 1
    if state.has_told_failure or state.failed_checks <= QUIET_FAILURES:
        return AlertNews()
    state.has_told_failure = True
    return AlertNews(
        failure=f"I can no longer check your alert “{alert.description}”. {reason} "
        "It goes on by itself once that is mended, or you can stop it."
    )
