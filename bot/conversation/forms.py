"""Handles submitted forms. After an error the form stays open, so that nothing typed is lost."""

import json
from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import astuple, dataclass, field

from agents.tools.extract_sql import straighten_quotes
from bot.app.access import Principal
from bot.app.definitions import InvalidInput
from bot.app.service import Service
from bot.conversation.answer_history import AnswerHistory
from bot.conversation.define_command import DefineCommand
from bot.conversation.feedback import Feedback
from bot.conversation.notices import describe_error
from bot.conversation.transport import Transport
from bot.conversation.workers import Workers
from bot.render.blocks.definitions import DEFINE_FORM
from bot.render.blocks.feedback import REPAIR_FORM, VERIFY_FORM, WRONG_FORM, render_complaint_noted
from bot.render.blocks.kit import Block
from bot.render.blocks.payloads import RepairButton, SqlButton, VerifyButton, WrongButton
from bot.render.blocks.sql import SQL_FORM, read_sql_form
from bot.store.jobs import Job, make_ts
from bot.store.tasks import RunEditedSql
from data.errors import AskwellError


@dataclass(frozen=True)
class FormOrigin:
    """Where a form was opened. A form has no channel of its own, so this travels in its metadata."""

    channel: str
    button_value: str = ""
    """The encoded payload of the button that opened it."""
    response_url: str | None = None
    """Set if that button was on a message that only one person sees."""
    is_on_home_tab: bool = False

    def attach_to(self, form: Block) -> Block:
        return form | {"private_metadata": json.dumps(astuple(self), ensure_ascii=False)}

    @classmethod
    def from_metadata(cls, metadata: str) -> "FormOrigin":
        return cls(*json.loads(metadata))


@dataclass(frozen=True)
class FormOutcome:
    """What becomes of a submitted form. With neither a replacement nor errors, it closes."""

    replacement: Block | None = None
    errors: dict[str, str] = field(default_factory=dict)
    """By the name of the input."""


@dataclass(frozen=True, kw_only=True)
class FormHandler:
    """Does what a submitted form asks for."""

    service: Service
    transport: Transport
    workers: Workers
    background: Executor
    show_home: Callable[[str], None]

    def submit(self, form_name: str, inputs: dict[str, str], metadata: str, user: str) -> FormOutcome:
        try:
            origin = FormOrigin.from_metadata(metadata)
            replacement = self._handle(form_name, inputs, origin, user)
            if origin.is_on_home_tab:
                self.background.submit(self.show_home, user)
            return FormOutcome(replacement)
        except Exception as error:
            input_name = error.field_name if isinstance(error, InvalidInput) else next(iter(inputs))
            return FormOutcome(errors={input_name: describe_error(error)})

    def _handle(self, form_name: str, inputs: dict[str, str], origin: FormOrigin, user: str) -> Block | None:
        """Act on a form, and return the view that replaces it, if any."""
        is_public = form_name != DEFINE_FORM and not origin.response_url
        principal = self.transport.identify(user, origin.channel, is_public=is_public)
        if form_name == DEFINE_FORM:
            return DefineCommand(self.service).submit_form(inputs["term"], inputs["meaning"], principal)
        if form_name == WRONG_FORM:
            return self._submit_complaint(inputs["comment"], origin, principal)
        if form_name == SQL_FORM:
            self._submit_sql(read_sql_form(inputs), origin, principal)
        elif form_name == VERIFY_FORM:
            answer_id = VerifyButton.decode(origin.button_value).answer_id
            announcement = Feedback(self.service).verify(answer_id, inputs, principal)
            self.background.submit(self.transport.post, announcement)
        elif form_name == REPAIR_FORM:
            question_digest = RepairButton.decode(origin.button_value).text
            Feedback(self.service).repair(question_digest, inputs, principal)
        else:
            raise AskwellError("I do not recognise this form. Close it and open it again.")
        return None

    def _submit_complaint(self, comment: str, origin: FormOrigin, principal: Principal) -> Block | None:
        answer_id = WrongButton.decode(origin.button_value).answer_id
        retry = Feedback(self.service).record_complaint(answer_id, comment, principal, origin.response_url)
        if not retry:
            return render_complaint_noted()
        self.workers.accept(retry)
        return None

    def _submit_sql(self, typed_sql: str, origin: FormOrigin, principal: Principal) -> None:
        answer = AnswerHistory(self.service).load(SqlButton.decode(origin.button_value).answer_id, principal)
        sql = straighten_quotes(typed_sql)
        self.service.connect().parse(sql)  # Refuse bad SQL now, while the form is still open.
        job = Job(
            channel=answer.channel,
            ts=make_ts(),
            thread=answer.thread or None,
            user=principal.person.id,
            task=RunEditedSql(answer.id, sql),
            response_url=origin.response_url,
        )
        self.workers.accept(job)
