"""Handles button clicks. One that asks for an answer becomes a job; the others are handled in the background."""

import logging
from collections.abc import Hashable
from concurrent.futures import Executor
from dataclasses import dataclass, field

from bot.app.access import Principal
from bot.app.service import Service
from bot.conversation.answer_history import AnswerHistory
from bot.conversation.define_command import DefineCommand
from bot.conversation.feedback import Feedback
from bot.conversation.forms import FormOrigin
from bot.conversation.home_tab import HomeTab
from bot.conversation.instructions import InstructionCommands
from bot.conversation.notices import describe_error, render_notice
from bot.conversation.progress import ProgressTracker
from bot.conversation.repeats import RecentActions
from bot.conversation.review_queue import ReviewQueue
from bot.conversation.save_metric import MetricForm
from bot.conversation.schedules import ScheduleCommands
from bot.conversation.transport import PermanentPostError, Post, TransientPostError, Transport
from bot.conversation.verify_form import Verification
from bot.conversation.workers import Workers
from bot.render.blocks import payloads
from bot.render.blocks.answer import render_explanation
from bot.render.blocks.kit import Block, Message
from bot.render.blocks.payloads import ButtonPayload, MalformedPayload, decode_payload
from bot.render.blocks.sql import render_sql_form
from bot.store import tasks
from bot.store.jobs import Job, JobQueue
from data.errors import AskwellError

log = logging.getLogger(__name__)

_REPEATABLE = (
    payloads.DefineButton,
    payloads.PageButton,
    payloads.ReadComplaintButton,
    payloads.RepairButton,
    payloads.SaveAnswerButton,
    payloads.SaveProposalButton,
    payloads.SqlButton,
    payloads.VerifyButton,
    payloads.WrongButton,
)
"""The buttons that only show a form or a page, which someone may close and open again at once."""


@dataclass(frozen=True, kw_only=True)
class Click:
    """A press of a button, as a transport reports it."""

    action_id: str
    value: str
    user: str
    channel: str
    """On the Home tab, this is the person's DM."""
    thread: str | None
    """None on the Home tab, and on a message that only the clicker sees."""
    ts: str
    trigger: str
    """What a form must be opened with."""
    response_url: str | None
    """None on the Home tab."""
    source: str | None = None
    """The ID of the message or view that holds the button. For a message, that is its `ts`."""

    @property
    def identity(self) -> Hashable:
        """What the two halves of a double click have in common."""
        return self.user, self.channel, self.source or self.ts, self.action_id, self.value

    @property
    def private_response_url(self) -> str | None:
        """Where to reply, if only the clicker sees the button's message."""
        return None if self.thread else self.response_url

    @property
    def is_on_home_tab(self) -> bool:
        return not self.response_url


@dataclass(frozen=True, kw_only=True)
class ButtonHandler:
    """Does what a button's payload asks for."""

    service: Service
    transport: Transport
    workers: Workers
    progress: ProgressTracker
    schedules: ScheduleCommands
    background: Executor
    home: HomeTab
    _recent: RecentActions = field(default_factory=RecentActions, init=False)

    def press(self, click: Click) -> None:
        """Accept a click. Once this returns, it is safe to ack."""
        try:
            payload = decode_payload(click.action_id, click.value)
        except MalformedPayload as error:
            self.background.submit(self._tell_clicker, click, render_notice(str(error)))
            return
        if not isinstance(payload, _REPEATABLE) and not self._recent.begin(click.identity):
            return
        if task := _make_task(payload):
            self._enqueue(click, task)
        else:
            self.background.submit(self._handle, click, payload)

    def stop_thread(self, channel: str, thread: str, user: str) -> None:
        """Stop the work in a thread, for the chat's own Stop button."""
        for job_ts in self.progress.find_running(channel, thread):
            self.background.submit(self._stop_job, channel, thread, job_ts, user)

    def _stop_job(self, channel: str, thread: str, job_ts: str, user: str) -> None:
        """Stop a job, whose reply then says so. Only a refusal needs a message."""
        try:
            self.progress.stop(channel, job_ts, self.transport.identify(user, channel, is_public=False).person)
        except Exception as error:
            # The thread may have no reply yet, and then cannot show a private message.
            self.transport.post_ephemeral(channel, None, user, render_notice(describe_error(error)))

    def _enqueue(self, click: Click, task: tasks.Task) -> None:
        job = Job(click.channel, click.ts, click.thread, click.user, task, response_url=click.private_response_url)
        succeeded = False
        try:
            if not JobQueue(self.service.team_db, self.transport.interface).has_unfinished_twin(job):
                self.workers.accept(job)
            succeeded = True
        finally:
            self._recent.end(click.identity, succeeded=succeeded)

    def _handle(self, click: Click, payload: ButtonPayload) -> None:
        succeeded = False
        try:
            principal = self.transport.identify(click.user, click.channel, is_public=bool(click.thread))
            message = self._act(click, payload, principal)
            succeeded = True
        except Exception as error:
            message = render_notice(describe_error(error))
        self._recent.end(click.identity, succeeded=succeeded)
        if message:
            self._tell_clicker(click, message)

    def _act(self, click: Click, payload: ButtonPayload, principal: Principal) -> Message | None:
        """Do what a button that needs no job is for, and return what to tell the clicker, if anything."""
        feedback = Feedback(self.service)
        match payload:
            case payloads.HelpfulButton(answer_id):
                return feedback.mark_helpful(answer_id, principal)
            case payloads.EscalateButton(answer_id):
                return self._escalate(answer_id, principal)
            case payloads.UndefineButton(term):
                return DefineCommand(self.service).remove(term, principal)
            case payloads.UnscheduleButton(schedule_id):
                return self.schedules.stop(schedule_id, principal)
            case payloads.StopExploringButton(job_ts):
                self.progress.stop(click.channel, job_ts, principal.person)
                return render_notice("Stopping. If a query has run by now, you get the best one.")
            case payloads.ExplainButton(answer_id):
                self._post_explanation(click, answer_id, principal)
            case payloads.DefineButton(term):
                self._open_form(click, DefineCommand(self.service).make_form(term, principal))
            case payloads.WrongButton(answer_id):
                self._open_form(click, feedback.mark_wrong(answer_id, principal))
            case payloads.VerifyButton() | payloads.RepairButton():
                self._open_form(click, Verification.load(payload, self.service, principal).render_form())
            case payloads.TakeBackButton() | payloads.TakeBackQueryButton():
                notice = feedback.take_back(payload, principal)
                if not click.thread:
                    return notice
                self.transport.post(Post(click.channel, click.thread, notice))
            case payloads.SaveAnswerButton() | payloads.SaveProposalButton():
                self._open_form(click, MetricForm.load(payload, self.service, principal).render_form())
            case payloads.ReadComplaintButton(answer_id):
                self._open_form(click, feedback.show_complaint(answer_id, principal))
            case payloads.DismissButton(subject):
                ReviewQueue(self.service, principal).dismiss(subject)
                self.home.show(click.user)
            case payloads.PageButton():
                self.home.show(click.user, payload)
            case payloads.RemoveInstructionButton(instruction_id):
                return InstructionCommands(self.service).remove(instruction_id, principal)
            case payloads.SqlButton(answer_id, position):
                all_sql = AnswerHistory(self.service).load(answer_id, principal).all_sql
                if position >= len(all_sql):
                    raise payloads.MalformedPayload
                self._open_form(click, render_sql_form(all_sql[position]))
        return None

    def _tell_clicker(self, click: Click, message: Message) -> None:
        try:
            if click.thread:
                # A top-level message is read in the channel, and its thread may not exist.
                thread = None if click.source == click.thread else click.thread
                self.transport.post_ephemeral(click.channel, thread, click.user, message)
            else:
                self.transport.post(Post(click.channel, None, message, response_url=click.response_url))
        except (PermanentPostError, TransientPostError) as error:
            log.warning("The reply to a click in %s could not be shown: %s", click.channel, error)
        if click.is_on_home_tab:
            self.home.show(click.user)

    def _open_form(self, click: Click, form: Block) -> None:
        value = decode_payload(click.action_id, click.value).encode()  # A menu's value also names its action.
        origin = FormOrigin(click.channel, value, click.private_response_url, click.is_on_home_tab)
        self.transport.open_form(click.trigger, origin.attach_to(form))

    def _post_explanation(self, click: Click, answer_id: int, principal: Principal) -> None:
        answer = AnswerHistory(self.service).load(answer_id, principal)
        for message in render_explanation(answer.question, answer.list_sections()):
            self.transport.post(Post(click.channel, click.thread, message, response_url=click.private_response_url))

    def _escalate(self, answer_id: int, principal: Principal) -> Message:
        data_channel = self.service.settings.data_channel
        if not data_channel:
            raise AskwellError("No channel is set for the data team. Set ASKWELL_DATA_CHANNEL.")
        try:
            for post in Feedback(self.service).escalate(answer_id, principal, data_channel, self.transport):
                self.transport.post(post)
        except PermanentPostError as error:
            raise AskwellError("I cannot post in the data team's channel. Invite me to it, and press again.") from error
        return render_notice("I have passed it on to the data team.")


def _make_task(payload: ButtonPayload) -> tasks.Task | None:
    """Return the task that a button asks the workers for, or None if it needs no job."""
    match payload:
        case payloads.AskButton(question):
            return tasks.AskSuggestion(question)
        case payloads.MetricQueryButton():
            return tasks.RunMetricQuery(payload.question, payload.metric_query, payload.explain_change)
        case payloads.WelcomeButton():
            return tasks.Welcome()
        case payloads.ExploreButton(answer_id):
            return tasks.Explore(answer_id)
        case payloads.ExportAnywayButton(answer_id, agreed_bytes):
            return tasks.ExportCsv(answer_id, may_scan=True, agreed_bytes=agreed_bytes)
        case payloads.RunAnywayButton(answer_id, agreed_bytes):
            return tasks.RunAnyway(answer_id, agreed_bytes)
        case payloads.CsvButton(answer_id):
            return tasks.ExportCsv(answer_id)
    return None
