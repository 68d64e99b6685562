"""The conversation layer put together, as a transport uses it."""

import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from bot.blocks.kit import Message
from bot.service import Service
from bot.talk.buttons import Buttons
from bot.talk.conversation import Conversation
from bot.talk.defining import Defining
from bot.talk.forms import Forms, Origin
from bot.talk.notices import explain, notice
from bot.talk.responder import Responder
from bot.talk.transport import Transport
from bot.talk.workers import Workers
from kg.team.inbox import Inbox, Request
from kg.team.turns import Turns

FIX_USAGE = "Paste the query after /fix. If you got an error message, put it on the line below."
DRAIN_SECONDS = 30


class Desk:
    def __init__(self, service: Service, transport: Transport) -> None:
        self._service, self._transport, self._chores = service, transport, ThreadPoolExecutor(4)
        self._conversation, self.inbox = Conversation(service, transport), Inbox(service.team)
        responder = Responder(self._conversation, transport, self.inbox, Turns(service.team))
        self.workers = Workers(self.inbox, responder, service.settings.workers)
        self.buttons = Buttons(service, transport, self.workers, self._conversation.watches, self._chores)
        self.forms = Forms(service, transport, self.workers, self._chores)

    @contextmanager
    def open(self) -> Iterator[None]:
        """At the end, what was accepted is answered. Explorations that outlast the first wait are stopped."""
        self.workers.start()
        try:
            yield
        finally:
            if not self.workers.drain(DRAIN_SECONDS):
                self._conversation.watches.stop_all()
                self.workers.drain(DRAIN_SECONDS)
            self._chores.shutdown()

    def command(self, name: str, text: str, user: str, channel: str, trigger: str, response_url: str) -> Message | None:
        """What to show the person at once."""
        try:
            if name == "/fix":
                return self._fix(text, user, channel, response_url)
            visitor, defining = self._transport.identify(user, channel, public=False), Defining(self._service)
            if text:
                return defining.command(text, visitor)
            self._transport.open_form(trigger, Origin(channel).attached_to(defining.form("", visitor)))
        except Exception as error:
            return notice(explain(error))
        return None

    def _fix(self, text: str, user: str, channel: str, response_url: str) -> Message:
        if not text:
            return notice(FIX_USAGE)
        ts = f"{time.time():.6f}"  # A command has none.
        self.workers.accept(Request(channel, ts, ts, user, "fix", text, response_url))
        return notice("Looking at the query…")
