"""Listeners for buttons. A question is recorded for the workers; the rest is done after the ack."""

import re
from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Any

from slack_bolt import Ack, App
from slack_sdk import WebClient
from slack_sdk.errors import SlackApiError

from bot.blocks.kit import Message
from bot.conversation import Conversation, notice
from bot.learning import Learning
from bot.person import Person
from bot.slack.commands import explain
from bot.slack.outbox import Outbox
from bot.slack.people import People
from bot.slack.workers import Workers
from data.errors import AskwellError
from kg.team.inbox import Request


@dataclass(frozen=True)
class Click:
    channel: str
    thread: str
    """Empty on a message that only the clicker sees."""
    ts: str
    user: str
    value: str
    trigger: str
    response_url: str

    @property
    def place(self) -> str:
        """The answer that the button is under."""
        return f"{self.value} {self.channel}"

    @classmethod
    def of(cls, body: dict[str, Any]) -> "Click":
        action, message = body["actions"][0], body.get("message") or {}
        thread = message.get("thread_ts") or message.get("ts", "")
        place = (body["container"]["channel_id"], thread, action["action_ts"], body["user"]["id"])
        return cls(*place, action.get("value", ""), body["trigger_id"], body["response_url"])


@dataclass(frozen=True)
class Buttons:
    workers: Workers
    conversation: Conversation
    learning: Learning
    people: People
    outbox: Outbox
    quick: WebClient
    chores: Executor

    def register(self, app: App) -> None:
        app.action(re.compile(r"^ask:\d+$"))(self._ask)
        handlers = {"explain": self._explain, "define": self._open_form, "undefine": self._undefine}
        handlers |= {"helpful": self._helpful, "wrong": self._wrong, "verify": self._verify, "escalate": self._escalate}
        handlers |= {"dig": self._dig, "stop": self._stop}
        for action, handler in handlers.items():
            app.action(action)(self._after_ack(handler))

    def _ask(self, ack: Ack, body: dict[str, Any]) -> None:
        click = Click.of(body)
        thread, url = click.thread or click.ts, "" if click.thread else click.response_url
        self.workers.accept(Request(click.channel, click.ts, thread, click.user, "click", click.value, url))
        ack()

    def _dig(self, click: Click, person: Person) -> None:
        self.workers.accept(self.learning.dig_deeper(click.place, click.ts, person.id))

    def _stop(self, click: Click, person: Person) -> None:
        self.conversation.watches.stop(click.channel, click.value, person)
        self._tell(click, notice("Stopping. If a query has run by now, you get the best one."))

    def _explain(self, click: Click, _: Person) -> None:
        messages = self.conversation.explain(int(click.value), click.channel)
        if click.thread:
            self.outbox.post(click.channel, click.thread, messages)
        else:
            self.outbox.respond(click.response_url, messages)

    def _open_form(self, click: Click, person: Person) -> None:
        self.quick.views_open(
            trigger_id=click.trigger, view=self.conversation.definition_form(person, click.channel, click.value)
        )

    def _undefine(self, click: Click, person: Person) -> None:
        self._tell(click, self.conversation.undefine(click.value, person, click.channel))

    def _helpful(self, click: Click, person: Person) -> None:
        self._tell(click, self.learning.helpful(click.place, person))

    def _wrong(self, click: Click, person: Person) -> None:
        form = self.learning.wrong_form(click.place, person)
        form["private_metadata"] += "" if click.thread else f"\n{click.response_url}"
        self.quick.views_open(trigger_id=click.trigger, view=form)

    def _verify(self, click: Click, person: Person) -> None:
        self.quick.views_open(trigger_id=click.trigger, view=self.learning.verify_form(click.place, person))

    def _escalate(self, click: Click, person: Person) -> None:
        channel, messages = self.learning.escalate(click.place, person)
        try:
            self.outbox.post(channel, None, messages)
        except SlackApiError as error:
            raise AskwellError("I cannot post in the data team's channel. Invite me to it, and press again.") from error
        self._tell(click, notice("I have passed the question and my attempt to the data team."))

    def _tell(self, click: Click, message: Message) -> None:
        if click.thread:
            self.outbox.whisper(click.channel, click.thread, click.user, message)
        else:
            self.outbox.respond(click.response_url, [message])

    def _after_ack(self, handler: Callable[[Click, Person], None]) -> Callable[..., None]:
        def handle(click: Click) -> None:
            try:
                handler(click, self.people.member(click.user))
            except Exception as error:
                self._tell(click, notice(explain(error)))

        def listener(ack: Ack, body: dict[str, Any]) -> None:
            self.chores.submit(handle, Click.of(body))
            ack()

        return listener
