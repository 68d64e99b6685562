"""Listeners for submitted forms. After a fault the form stays open, so nothing typed is lost."""

from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Any

from slack_bolt import Ack, App

from bot.blocks.definitions import FORM as DEFINE_FORM
from bot.blocks.feedback import VERIFY_FORM, WRONG_FORM
from bot.blocks.kit import Block
from bot.conversation import Conversation
from bot.define import BadInput
from bot.learning import Learning
from bot.person import Person
from bot.slack.commands import explain
from bot.slack.outbox import Outbox
from bot.slack.people import People
from bot.slack.workers import Workers

Handler = Callable[[dict[str, str], str, Person], Block | None]
"""From the inputs, the form's metadata and who sent it, to the view that replaces the form, if any."""


@dataclass(frozen=True)
class Forms:
    workers: Workers
    conversation: Conversation
    learning: Learning
    people: People
    outbox: Outbox
    chores: Executor

    def register(self, app: App) -> None:
        handlers: dict[str, Handler] = {DEFINE_FORM: self._define, WRONG_FORM: self._wrong, VERIFY_FORM: self._verify}
        for form, handler in handlers.items():
            app.view(form)(self._listener(handler))

    def _define(self, inputs: dict[str, str], channel: str, person: Person) -> Block:
        return self.conversation.submit_definition(inputs["term"], inputs["meaning"], person, channel)

    def _wrong(self, inputs: dict[str, str], metadata: str, person: Person) -> None:
        place, _, response_url = metadata.partition("\n")
        self.workers.accept(self.learning.try_again(place, inputs["comment"], person, response_url))

    def _verify(self, inputs: dict[str, str], place: str, person: Person) -> None:
        turn, message = self.learning.verify(place, inputs["question"], inputs.get("sql"), person)
        self.chores.submit(self.outbox.post, turn.channel, turn.thread, [message])

    def _listener(self, handler: Handler) -> Callable[..., None]:
        def listener(ack: Ack, body: dict[str, Any]) -> None:
            view = body["view"]
            inputs = {name: block[name].get("value") or "" for name, block in view["state"]["values"].items()}
            try:
                replacement = handler(inputs, view["private_metadata"], self.people.member(body["user"]["id"]))
            except Exception as error:
                part = error.part if isinstance(error, BadInput) else next(iter(inputs))
                ack(response_action="errors", errors={part: explain(error)})
            else:
                ack(response_action="update" if replacement else None, view=replacement)

        return listener
