"""The entry point of the conversation layer, to which a transport hands its events."""

import sqlite3
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from datetime import UTC, datetime

from apscheduler.schedulers.background import BackgroundScheduler

from agents.tools.extract_sql import contains_sql
from bot.app.service import Service
from bot.conversation.buttons import ButtonHandler
from bot.conversation.corrections import CorrectionWatcher
from bot.conversation.define_command import DefineCommand
from bot.conversation.delivery import Delivery
from bot.conversation.forms import FormHandler, FormOrigin
from bot.conversation.home_tab import HomeTab
from bot.conversation.instructions import InstructionCommands
from bot.conversation.notices import describe_error, render_notice
from bot.conversation.onboarding import Onboarding
from bot.conversation.progress import ProgressTracker
from bot.conversation.reply_builder import ReplyBuilder
from bot.conversation.schedules import ScheduleCommands
from bot.conversation.transport import Post, Transport
from bot.conversation.workers import Workers
from bot.render.blocks.kit import Message
from bot.render.blocks.payloads import PageButton
from bot.store.answers import AnswerStore
from bot.store.jobs import Job, JobQueue, make_ts
from bot.store.schedules import ScheduleStore
from bot.store.tasks import Fix, Welcome
from data.errors import AskwellError

FIX_USAGE = "Paste the query after /fix. If you got an error message, put it on the line below."
NO_SQL = "I see no SQL in that message. Use this on one that holds a query, or paste it after /fix."
DRAIN_SECONDS = 30
SCHEDULE_CHECK_SECONDS = 10
BACKGROUND_THREADS = 4
SLOW_WORK_THREADS = 2
_WELCOME_TS = "0.000000"
"""The queue takes one job for each channel and `ts`, so with a fixed `ts` a person is welcomed only once."""


class Dispatcher:
    """Builds the parts of the conversation layer, and passes each event to the part that handles it.

    Messages go to `workers`, clicks to `buttons` and submitted forms to `forms`. Other events have a method here.
    """

    def __init__(self, service: Service, transport: Transport) -> None:
        self._service = service
        self._transport = transport
        self._background = ThreadPoolExecutor(BACKGROUND_THREADS)
        self._slow_work = ThreadPoolExecutor(SLOW_WORK_THREADS)
        self._answers = AnswerStore(service.team_db)
        self._progress = ProgressTracker()
        schedule_store = ScheduleStore(service.team_db, transport.interface)
        self._schedules = ScheduleCommands(service, schedule_store)
        self._onboarding = Onboarding(service, schedule_store)

        self.queue = JobQueue(service.team_db, transport.interface)
        reply_builder = ReplyBuilder(service, transport, self._progress, self._schedules, self._onboarding)
        delivery = Delivery(reply_builder, transport, self.queue, self._answers)
        self.workers = Workers(self.queue, delivery, service.settings.workers)
        self._home = HomeTab(service, transport, self._onboarding)
        self._corrections = CorrectionWatcher(service, transport.interface, self.workers.accept)
        self.buttons = ButtonHandler(
            service=service,
            transport=transport,
            workers=self.workers,
            progress=self._progress,
            schedules=self._schedules,
            background=self._background,
            home=self._home,
        )
        self.forms = FormHandler(
            service=service,
            transport=transport,
            workers=self.workers,
            background=self._background,
            slow_work=self._slow_work,
            home=self._home,
            corrections=self._corrections,
        )
        self.scheduler = BackgroundScheduler(timezone=UTC)
        self.scheduler.add_job(
            self.enqueue_due_schedules, "interval", seconds=SCHEDULE_CHECK_SECONDS, misfire_grace_time=None
        )
        self.scheduler.add_job(
            self.announce_corrections, "interval", seconds=SCHEDULE_CHECK_SECONDS, misfire_grace_time=None
        )

    @contextmanager
    def running(self) -> Iterator[None]:
        """Run the workers and the scheduler.

        On exit, the accepted jobs are answered. Explorations that outlast the first wait are stopped.
        """
        self.workers.start()
        self.scheduler.start()
        try:
            yield
        finally:
            self.scheduler.shutdown()
            self._slow_work.shutdown()
            if not self.workers.drain(DRAIN_SECONDS):
                self._progress.stop_all()
                self.workers.drain(DRAIN_SECONDS)
            self._background.shutdown()

    def enqueue_due_schedules(self, now: datetime | None = None) -> None:
        with suppress(sqlite3.OperationalError):  # On a full disk, a schedule stays due.
            self._schedules.enqueue_due(self.workers.accept, now or datetime.now(UTC))

    def announce_corrections(self) -> None:
        """Pass on what was verified in a terminal or a file."""
        with suppress(sqlite3.OperationalError, AskwellError):  # The next check tries again.
            self._corrections.check()

    def handle_home_opened(self, user: str) -> None:
        self._background.submit(self._home.show, user, PageButton())

    def handle_messages_opened(self, user: str, channel: str) -> None:
        """Welcome someone who opens their DM with the bot and has never asked there."""
        if not self._answers.has_answers(channel):
            self.workers.accept(Job(channel, _WELCOME_TS, None, user, Welcome()))

    def handle_fix_shortcut(
        self, text: str, snippets: tuple[str, ...] = (), *, user: str, channel: str, response_url: str
    ) -> None:
        """Fix the SQL in the message on which the "Fix this SQL" shortcut was used."""
        if snippets or contains_sql(text):
            self._enqueue_fix(Fix(text, snippets), user, channel, response_url)
        else:
            post = Post(channel, None, render_notice(NO_SQL), response_url=response_url)
            self._background.submit(self._transport.post, post)

    def handle_command(
        self, name: str, text: str, *, user: str, channel: str, trigger: str, response_url: str
    ) -> Message | None:
        """Run /fix or /define, and return what to show the person at once, if anything."""
        try:
            if name == "/fix":
                return self._run_fix(text, user, channel, response_url)
            return self._run_define(text, user, channel, trigger)
        except Exception as error:
            return render_notice(describe_error(error))

    def _run_fix(self, text: str, user: str, channel: str, response_url: str) -> Message:
        if not text:
            return render_notice(FIX_USAGE)
        self._enqueue_fix(Fix(text), user, channel, response_url)
        return render_notice("Looking at the query…")

    def _run_define(self, text: str, user: str, channel: str, trigger: str) -> Message | None:
        principal = self._transport.identify(user, channel, is_public=False)
        command = DefineCommand(self._service)
        if text:
            return InstructionCommands(self._service).run(text, principal) or command.run(text, principal)
        self._transport.open_form(trigger, FormOrigin(channel).attach_to(command.make_form("", principal)))
        return None

    def _enqueue_fix(self, task: Fix, user: str, channel: str, response_url: str) -> None:
        self.workers.accept(Job(channel, make_ts(), None, user, task, response_url=response_url))
