"""The conversation layer put together, as a transport uses it."""

import sqlite3
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from datetime import UTC, datetime

from apscheduler.schedulers.background import BackgroundScheduler

from agents.tools.extract_sql import contains_sql
from bot.app.service import Service
from bot.conversation.buttons import Buttons
from bot.conversation.define_command import DefineCommand
from bot.conversation.delivery import Delivery
from bot.conversation.forms import Forms, Origin
from bot.conversation.notices import explain, notice
from bot.conversation.reply_builder import ReplyBuilder
from bot.conversation.transport import Post, Transport
from bot.conversation.workers import Workers
from bot.render.blocks import home
from bot.render.blocks.kit import Message
from bot.store.answers import AnswerStore
from bot.store.jobs import Job, JobQueue, make_ts

FIX_USAGE = "Paste the query after /fix. If you got an error message, put it on the line below."
DRAIN_SECONDS, TICK_SECONDS = 30, 10


class Dispatcher:
    def __init__(self, service: Service, transport: Transport) -> None:
        self._service, self._transport, self._chores = service, transport, ThreadPoolExecutor(4)
        self._conversation, self.inbox = ReplyBuilder(service, transport), JobQueue(service.team_db, transport.way)
        responder = Delivery(self._conversation, transport, self.inbox, AnswerStore(service.team_db))
        self.workers = Workers(self.inbox, responder, service.settings.workers)
        self.buttons = Buttons(service, transport, self.workers, self._conversation, self._chores, self._show_home)
        self.forms = Forms(service, transport, self.workers, self._chores, self._show_home)
        self.scheduler = BackgroundScheduler(timezone=UTC)
        self.scheduler.add_job(self.enqueue_due_schedules, "interval", seconds=TICK_SECONDS, misfire_grace_time=None)

    @contextmanager
    def running(self) -> Iterator[None]:
        """At the end, what was accepted is answered. Explorations that outlast the first wait are stopped."""
        self.workers.start()
        self.scheduler.start()
        try:
            yield
        finally:
            self.scheduler.shutdown()
            if not self.workers.drain(DRAIN_SECONDS):
                self._conversation.watches.stop_all()
                self.workers.drain(DRAIN_SECONDS)
            self._chores.shutdown()

    def enqueue_due_schedules(self, now: datetime | None = None) -> None:
        with suppress(sqlite3.OperationalError):  # On a full disk it stays due.
            self._conversation.scheduling.hand_over(self.workers.accept, now or datetime.now(UTC))

    def opened_home(self, user: str) -> None:
        self._chores.submit(self._show_home, user)

    def opened_messages(self, user: str, channel: str) -> None:
        """Someone who has never asked is welcomed, and by the request's fixed key only once."""
        if not AnswerStore(self._service.team_db).has_answers(channel):
            self.workers.accept(Job(channel, "0.000000", "", user, "click", "What can I ask?"))

    def fix_message(self, text: str, user: str, channel: str, response_url: str) -> None:
        """The shortcut on a message."""
        if contains_sql(text):
            self._fix(text, user, channel, response_url)
        else:
            told = notice("I see no SQL in that message. Use this on one that holds a query, or paste it after /fix.")
            self._chores.submit(self._transport.post, Post(channel, None, told, response_url=response_url))

    def command(self, name: str, text: str, user: str, channel: str, trigger: str, response_url: str) -> Message | None:
        """What to show the person at once."""
        try:
            if name == "/fix":
                return self._fix(text, user, channel, response_url)
            visitor, defining = self._transport.identify(user, channel, public=False), DefineCommand(self._service)
            if text:
                return defining.command(text, visitor)
            self._transport.open_form(trigger, Origin(channel).attached_to(defining.form("", visitor)))
        except Exception as error:
            return notice(explain(error))
        return None

    def _fix(self, text: str, user: str, channel: str, response_url: str) -> Message:
        if not text:
            return notice(FIX_USAGE)
        self.workers.accept(Job(channel, make_ts(), "", user, "fix", text, response_url))
        return notice("Looking at the query…")

    def _show_home(self, user: str) -> None:
        try:
            visitor = self._transport.identify(user, self._transport.direct_channel(user), public=False)
            view = self._conversation.welcoming.home(visitor)
        except Exception as error:
            view = home.closed(explain(error))
        self._transport.show_home(user, view)
