"""What each submitted form does. After a fault the form stays open, so nothing typed is lost."""

import json
from concurrent.futures import Executor
from dataclasses import astuple, dataclass, field

from bot.blocks.definitions import FORM as DEFINE_FORM
from bot.blocks.feedback import WRONG_FORM
from bot.blocks.kit import Block
from bot.define import BadInput
from bot.service import Service
from bot.talk.defining import Defining
from bot.talk.learning import Learning
from bot.talk.notices import explain
from bot.talk.transport import Transport
from bot.talk.workers import Workers


@dataclass(frozen=True)
class Origin:
    """Where a form was opened. It travels with the form, which has no channel of its own."""

    channel: str
    value: str = ""
    response_url: str = ""
    """Set if that was a message that only one person sees."""

    def attached_to(self, form: Block) -> Block:
        return form | {"private_metadata": json.dumps(astuple(self), ensure_ascii=False)}


@dataclass(frozen=True)
class Outcome:
    replacement: Block | None = None
    errors: dict[str, str] = field(default_factory=dict)
    """By input. With neither, the form closes."""


@dataclass(frozen=True)
class Forms:
    service: Service
    transport: Transport
    workers: Workers
    chores: Executor

    def submit(self, form: str, inputs: dict[str, str], metadata: str, user: str) -> Outcome:
        try:
            return Outcome(self._handle(form, inputs, Origin(*json.loads(metadata)), user))
        except Exception as error:
            return Outcome(errors={error.part if isinstance(error, BadInput) else next(iter(inputs)): explain(error)})

    def _handle(self, form: str, inputs: dict[str, str], origin: Origin, user: str) -> Block | None:
        visitor = self.transport.identify(user, origin.channel, public=form != DEFINE_FORM and not origin.response_url)
        if form == DEFINE_FORM:
            return Defining(self.service).submit(inputs["term"], inputs["meaning"], visitor)
        learning, number = Learning(self.service), int(origin.value)
        if form == WRONG_FORM:
            self.workers.accept(learning.try_again(number, inputs["comment"], visitor, origin.response_url))
        else:
            self.chores.submit(
                self.transport.post, learning.verify(number, inputs["question"], inputs.get("sql"), visitor)
            )
        return None
