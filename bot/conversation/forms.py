"""Handles submitted forms. After an error the form stays open, so that nothing typed is lost."""

import json
from concurrent.futures import Executor
from dataclasses import astuple, dataclass, field, replace
from uuid import uuid4

from agents.tools.extract_sql import straighten_quotes
from bot.app.access import Principal
from bot.app.definitions import InvalidInput
from bot.app.service import Service
from bot.conversation.answer_history import AnswerHistory
from bot.conversation.corrections import CorrectionWatcher
from bot.conversation.define_command import DefineCommand
from bot.conversation.feedback import Feedback
from bot.conversation.home_tab import HomeTab
from bot.conversation.notices import describe_error
from bot.conversation.save_metric import MetricForm
from bot.conversation.slow_forms import Outcome, SlowForm
from bot.conversation.transport import PermanentPostError, Post, TransientPostError, Transport
from bot.conversation.verify_form import Verification
from bot.conversation.workers import Workers
from bot.render.blocks import kit
from bot.render.blocks.definitions import DEFINE_FORM
from bot.render.blocks.feedback import WRONG_FORM, render_complaint_noted
from bot.render.blocks.kit import Block
from bot.render.blocks.payloads import (
    RepairButton,
    SaveAnswerButton,
    SaveProposalButton,
    SqlButton,
    VerifyButton,
    WrongButton,
)
from bot.render.blocks.save_metric import ANSWER_METRIC_FORM, PROPOSED_METRIC_FORM
from bot.render.blocks.sql import SQL_FORM, read_sql_form
from bot.render.blocks.verify import REPAIR_FORM, VERIFY_FORM
from bot.store.jobs import Job, make_ts
from bot.store.tasks import RunEditedSql
from data.errors import AskwellError

_SLOW_FORMS = (VERIFY_FORM, REPAIR_FORM, ANSWER_METRIC_FORM, PROPOSED_METRIC_FORM)


@dataclass(frozen=True)
class FormOrigin:
    """Where a form was opened. A form has no channel of its own, so this travels in its metadata."""

    channel: str
    button_value: str = ""
    """The encoded payload of the button that opened it."""
    response_url: str | None = None
    """Set if that button was on a message that only one person sees."""
    is_on_home_tab: bool = False
    confirmation: str = ""
    """That of the `Outcome` which showed the form."""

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
    slow_work: Executor
    """Kept apart from `background`, where a click must open its form within seconds."""
    home: HomeTab
    corrections: CorrectionWatcher

    def submit(self, form_name: str, inputs: dict[str, str], metadata: str, user: str) -> FormOutcome:
        try:
            origin = FormOrigin.from_metadata(metadata)
            replacement = self._handle(form_name, inputs, origin, user)
            if origin.is_on_home_tab and form_name not in _SLOW_FORMS:
                self.background.submit(self.home.show, user)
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
        if form_name in _SLOW_FORMS:
            form = self._load_slow_form(form_name, origin.button_value, principal)
            view_name = uuid4().hex
            self.slow_work.submit(self._finish_slow_form, form, inputs, origin, user, view_name)
            return form.render_waiting(inputs) | {"external_id": view_name}
        if form_name == SQL_FORM:
            self._submit_sql(read_sql_form(inputs), origin, principal)
        else:
            raise AskwellError("I do not recognise this form. Close it and open it again.")
        return None

    def _load_slow_form(self, form_name: str, button_value: str, principal: Principal) -> SlowForm:
        if form_name == VERIFY_FORM:
            return Verification.load(VerifyButton.decode(button_value), self.service, principal)
        if form_name == REPAIR_FORM:
            return Verification.load(RepairButton.decode(button_value), self.service, principal)
        if form_name == ANSWER_METRIC_FORM:
            return MetricForm.load(SaveAnswerButton.decode(button_value), self.service, principal)
        return MetricForm.load(SaveProposalButton.decode(button_value), self.service, principal)

    def _finish_slow_form(
        self, form: SlowForm, inputs: dict[str, str], origin: FormOrigin, user: str, view_name: str
    ) -> None:
        """Do a form's work, and show the outcome in the form or, if that has been closed, in a direct message."""
        try:
            outcome = form.submit(inputs, origin.confirmation)
        except Exception as error:
            text = describe_error(error)
            outcome = Outcome(kit.modal("Nothing was saved", kit.paragraph(text)), text)
        try:
            view = replace(origin, confirmation=outcome.confirmation).attach_to(outcome.view)
            self.transport.update_form(view_name, view)
        except (PermanentPostError, TransientPostError):
            blocks = [*kit.paragraph(outcome.notice), *(block for sql in outcome.typed_sql for block in kit.code(sql))]
            for message in kit.messages(outcome.notice, blocks):
                self.transport.post(Post(self.transport.open_direct_message(user), None, message))
        if outcome.announcement:
            self.transport.post(outcome.announcement)
        self.corrections.check()
        if origin.is_on_home_tab:
            self.home.show(user)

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
