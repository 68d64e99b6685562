"""What each submitted form does. After a fault the form stays open, so nothing typed is lost."""

import json
from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import astuple, dataclass, field

from agents.tools.extract_sql import straighten_quotes
from bot.app.definitions import InvalidInput
from bot.app.service import Service
from bot.conversation.answer_history import AnswerHistory
from bot.conversation.define_command import DefineCommand
from bot.conversation.feedback import Feedback
from bot.conversation.notices import explain
from bot.conversation.transport import Transport
from bot.conversation.workers import Workers
from bot.render.blocks import sql
from bot.render.blocks.definitions import FORM as DEFINE_FORM
from bot.render.blocks.feedback import REPAIR_FORM, WRONG_FORM, noted
from bot.render.blocks.kit import Block
from bot.store.jobs import Job, make_ts


@dataclass(frozen=True)
class Origin:
    """Where a form was opened. It travels with the form, which has no channel of its own."""

    channel: str
    value: str = ""
    response_url: str = ""
    """Set if that was a message that only one person sees."""
    is_home: bool = False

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
    show_home: Callable[[str], None]

    def submit(self, form: str, inputs: dict[str, str], metadata: str, user: str) -> Outcome:
        try:
            origin = Origin(*json.loads(metadata))
            replacement = self._handle(form, inputs, origin, user)
            if origin.is_home:
                self.chores.submit(self.show_home, user)
            return Outcome(replacement)
        except Exception as error:
            return Outcome(
                errors={error.field_name if isinstance(error, InvalidInput) else next(iter(inputs)): explain(error)}
            )

    def _handle(self, form: str, inputs: dict[str, str], origin: Origin, user: str) -> Block | None:
        visitor = self.transport.identify(user, origin.channel, public=form != DEFINE_FORM and not origin.response_url)
        if form == DEFINE_FORM:
            return DefineCommand(self.service).submit(inputs["term"], inputs["meaning"], visitor)
        learning = Feedback(self.service)
        if form == REPAIR_FORM:
            learning.repair(origin.value, inputs["question"], inputs.get("sql"), visitor)
        elif form == WRONG_FORM:
            if not (retry := learning.try_again(int(origin.value), inputs["comment"], visitor, origin.response_url)):
                return noted()
            self.workers.accept(retry)
        elif form == sql.FORM:
            turn, typed = (
                AnswerHistory(self.service).turn(int(origin.value), visitor),
                straighten_quotes(sql.typed_in(inputs)),
            )
            self.service.connect().parse(typed)
            self.workers.accept(
                Job(turn.channel, make_ts(), turn.thread, user, "sql", f"{turn.id}\n{typed}", origin.response_url)
            )
        else:
            told = learning.verify(int(origin.value), inputs["question"], inputs.get("sql"), visitor)
            self.chores.submit(self.transport.post, told)
        return None
