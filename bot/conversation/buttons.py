"""What each button does. One that asks for an answer is recorded for the workers; the rest are chores."""

from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from typing import Literal

from bot.app.access import Principal
from bot.app.service import Service
from bot.conversation.answer_history import AnswerHistory
from bot.conversation.define_command import DefineCommand
from bot.conversation.feedback import Feedback
from bot.conversation.forms import Origin
from bot.conversation.notices import explain, notice
from bot.conversation.reply_builder import ReplyBuilder
from bot.conversation.transport import PermanentPostError, Post, Transport
from bot.conversation.workers import Workers
from bot.render.blocks import kit, sql
from bot.render.blocks.kit import Block, Message
from bot.store.jobs import Job
from data.errors import AskwellError

_REQUESTS: dict[str, Literal["click", "dig", "scan", "csv"]] = {
    "ask": "click",
    "dig": "dig",
    "scan": "scan",
    "csv": "csv",
}


@dataclass(frozen=True)
class Click:
    action: str
    value: str
    user: str
    channel: str
    thread: str
    """Empty on a message that only the clicker sees."""
    ts: str
    trigger: str
    response_url: str
    """Empty on the Home tab, whose channel is the person's DM."""


@dataclass(frozen=True)
class Buttons:
    service: Service
    transport: Transport
    workers: Workers
    conversation: ReplyBuilder
    chores: Executor
    show_home: Callable[[str], None]

    def press(self, click: Click) -> None:
        """Once this returns, it is safe to ack."""
        action = click.action.partition(":")[0]
        if kind := _REQUESTS.get(action):
            url = "" if click.thread else click.response_url
            self.workers.accept(Job(click.channel, click.ts, click.thread, click.user, kind, click.value, url))
        elif handler := self._handlers().get(action):
            self.chores.submit(self._handle, handler, click)

    def _handlers(self) -> dict[str, Callable[[Click, Principal], Message | None]]:
        """Each gives what to tell the clicker."""
        learning, defining, past = Feedback(self.service), DefineCommand(self.service), AnswerHistory(self.service)
        return {
            "explain": self._explain,
            "stop": self._stop,
            "escalate": self._escalate,
            "helpful": lambda click, visitor: learning.helpful(int(click.value), visitor),
            "undefine": lambda click, visitor: defining.remove(click.value, visitor),
            "define": lambda click, visitor: self._open(click, defining.form(click.value, visitor)),
            "wrong": lambda click, visitor: self._open(click, learning.wrong_form(int(click.value), visitor)),
            "verify": lambda click, visitor: self._open(click, learning.verify_form(int(click.value), visitor)),
            "repair": lambda click, visitor: self._open(click, learning.repair_form(click.value, visitor)),
            "sql": lambda click, visitor: self._open(click, sql.form(past.turn(int(click.value), visitor).sql)),
            "unschedule": lambda click, visitor: self.conversation.scheduling.stop(int(click.value), visitor),
        }

    def _handle(self, handler: Callable[[Click, Principal], Message | None], click: Click) -> None:
        try:
            message = handler(click, self.transport.identify(click.user, click.channel, bool(click.thread)))
        except Exception as error:
            message = notice(explain(error))
        if message and click.thread:
            self.transport.whisper(click.channel, click.thread, click.user, message)
        elif message:
            self.transport.post(Post(click.channel, None, message, response_url=click.response_url))
            if not click.response_url:
                self.show_home(click.user)

    def _open(self, click: Click, form: Block) -> None:
        origin = Origin(click.channel, click.value, "" if click.thread else click.response_url, not click.response_url)
        self.transport.open_form(click.trigger, origin.attached_to(form))

    def _explain(self, click: Click, visitor: Principal) -> None:
        turn = AnswerHistory(self.service).turn(int(click.value), visitor)
        lines = kit.bullets("How I got this", turn.explanation.splitlines())
        messages = kit.messages("How I got this", [*lines, *kit.small_print(turn.question)])
        for message in messages:
            url = "" if click.thread else click.response_url
            self.transport.post(Post(click.channel, click.thread or None, message, response_url=url))

    def _stop(self, click: Click, visitor: Principal) -> Message:
        self.conversation.watches.stop(click.channel, click.value, visitor.person)
        return notice("Stopping. If a query has run by now, you get the best one.")

    def _escalate(self, click: Click, visitor: Principal) -> Message:
        if not (channel := self.service.settings.data_channel):
            raise AskwellError("No channel is set for the data team. Set ASKWELL_DATA_CHANNEL.")
        identify = partial(self.transport.identify, public=True)
        try:
            for post in Feedback(self.service).escalate(int(click.value), visitor, channel, identify):
                self.transport.post(post)
        except PermanentPostError as error:
            raise AskwellError("I cannot post in the data team's channel. Invite me to it, and press again.") from error
        return notice("I have passed it on to the data team.")
