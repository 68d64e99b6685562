"""Handles what people say about an answer: helpful, wrong, verified, or one for the data team."""

from collections.abc import Sequence
from dataclasses import replace

from agents.tools.extract_sql import straighten_quotes
from bot.app.access import NotAllowed, Principal
from bot.app.definitions import InvalidInput
from bot.app.service import Service
from bot.conversation.answer_history import AnswerHistory
from bot.conversation.build_question import EDITED_SQL
from bot.conversation.notices import render_notice
from bot.conversation.transport import Post, Transport
from bot.render.blocks.feedback import (
    REPAIR_FORM,
    name_sql_input,
    render_escalation,
    render_verify_form,
    render_wrong_form,
)
from bot.render.blocks.kit import Block, Message
from bot.store.answers import AnswerStore
from bot.store.jobs import Job, make_ts
from bot.store.tasks import Ask, Fix, Task
from data.errors import AskwellError
from kg.schema.issues import select_errors
from kg.search.verified import list_broken_queries
from kg.sql_checks.validate import validate_sql
from kg.store.queries import PastQuery
from kg.store.sections import SavedSection, find_frozen_section
from kg.store.team_db import timestamp_now
from kg.text.hashing import digest


class Feedback:
    """Records feedback on answers, after checking that the person may use the answer's buttons.

    Where a method takes a form's `inputs`, SQL that was too long for the form is not among them and stays as it is.
    """

    def __init__(self, service: Service) -> None:
        self._service = service
        self._answers = AnswerStore(service.team_db)
        self._history = AnswerHistory(service)

    def mark_helpful(self, answer_id: int, principal: Principal) -> Message:
        answer = self._history.load(answer_id, principal)
        self._answers.rate(answer.id, principal.person.id, "helpful")
        return render_notice("Thanks, noted.")

    def mark_wrong(self, answer_id: int, principal: Principal) -> Block:
        """Record the verdict, and return the form that asks why. The verdict counts even if the form is closed."""
        answer = self._history.load(answer_id, principal)
        self._answers.rate(answer.id, principal.person.id, "wrong")
        return render_wrong_form(can_retry=bool(self._service.llm))

    def record_complaint(
        self, answer_id: int, comment: str, principal: Principal, response_url: str | None
    ) -> Job | None:
        """Record what was wrong, and return a job that tries again, if there is an LLM to read the comment."""
        answer = self._history.load(answer_id, principal)
        user = principal.person.id
        self._answers.rate(answer.id, user, "wrong", comment)
        if not self._service.llm:
            return None
        task: Task
        if response_url:  # An answer to /fix has no thread.
            task = Fix(f"```{answer.sql}``` {comment}")
        else:
            task = Ask(f"{answer.question}\nYour earlier answer to this was wrong: {comment}")
        return Job(answer.channel, make_ts(), answer.thread or None, user, task, response_url=response_url)

    def make_verify_form(self, answer_id: int, principal: Principal) -> Block:
        _require_steward(principal)
        answer = self._history.load(answer_id, principal)
        return render_verify_form("" if answer.question == EDITED_SQL else answer.question, answer.list_sections())

    def verify(self, answer_id: int, inputs: dict[str, str], principal: Principal) -> Post:
        """Save all of an answer's sections as verified, and return the post that tells its thread.

        Raises `InvalidInput` for SQL that fails the checks.
        """
        answer = self._history.load(answer_id, principal)
        sections = answer.list_sections()
        is_corrected = self._save_verified(sections, inputs, principal) != sections
        text = f"{principal.person.name} verified “{inputs['question'].strip()}”"
        text += " with corrected SQL. Ask again for the right figures." if is_corrected else "."
        return Post(answer.channel, answer.thread, render_notice(text))

    def make_repair_form(self, question_digest: str, principal: Principal) -> Block:
        broken = self._find_broken_query(question_digest, principal)
        return render_verify_form(broken.question, broken.list_sections(), REPAIR_FORM)

    def repair(self, question_digest: str, inputs: dict[str, str], principal: Principal) -> None:
        """Save a new version of a verified query that no longer runs. Raises `InvalidInput`, as `verify` does."""
        broken = self._find_broken_query(question_digest, principal)
        self._save_verified(broken.sections or (SavedSection(broken.sql),), inputs, principal)

    def escalate(self, answer_id: int, principal: Principal, data_channel: str, transport: Transport) -> list[Post]:
        """Return the posts that pass a question on to the data team.

        The bot's attempt is included only if their channel may see all the data that it could have been made from.
        """
        answer = self._history.load(answer_id, principal)
        where_asked = transport.identify(answer.user, answer.channel, is_public=True)
        in_data_channel = transport.identify(answer.user, data_channel, is_public=True)
        include_attempt = self._audience_sees_as_much(in_data_channel, where_asked)
        if not include_attempt and not answer.is_as_typed:
            raise NotAllowed("That uses data that is not open to the data team's channel. Write to them yourself.")
        messages = render_escalation(answer, principal.person.name, include_attempt=include_attempt)
        return [Post(data_channel, None, message) for message in messages]

    def _audience_sees_as_much(self, principal: Principal, other: Principal) -> bool:
        if not principal.audience_scope or not other.audience_scope:
            return False
        view = self._service.open_view(principal, principal.audience_scope)
        return view.shows_at_least(self._service.open_view(other, other.audience_scope))

    def _find_broken_query(self, question_digest: str, principal: Principal) -> PastQuery:
        _require_steward(principal)
        for query in list_broken_queries(self._service.open_view(principal)):
            if digest(query.question) == question_digest:
                return query
        raise AskwellError("That query has been repaired already.")

    def _save_verified(
        self, shown: Sequence[SavedSection], inputs: dict[str, str], principal: Principal
    ) -> tuple[SavedSection, ...]:
        """Check and save the sections as the form left them, and return them."""
        _require_steward(principal)
        view = self._service.open_view(principal)
        question = inputs["question"].strip()
        kept: list[SavedSection] = []
        input_names = []
        for position, section in enumerate(shown):
            name = name_sql_input(position)
            sql = inputs.get(name, section.sql)
            if position and not sql.strip():
                continue
            kept.append(_correct_section(section, sql))
            input_names.append(name if name in inputs else "question")  # An error needs an input to be shown under.
            if errors := select_errors(validate_sql(kept[-1].sql, view)):
                raise InvalidInput(input_names[-1], " ".join(error.message for error in errors))
        if frozen := find_frozen_section(question, kept, view.warehouse.parse):
            position, period = frozen
            raise InvalidInput(
                input_names[position],
                f"The SQL has fixed dates for “{period}”. Use CURRENT_DATE, so that the period moves on.",
            )
        # The form shows no assumptions, so the steward does not vouch for them.
        sections = tuple(replace(section, trust="", explanation="", assumptions=()) for section in kept)
        view.sources.queries.add_verified(
            PastQuery(
                kept[0].sql,
                question,
                user=principal.person.login,
                time=timestamp_now(),
                verified_by=principal.person.name,
                request=kept[0].request,
                sections=sections if len(sections) > 1 else (),
            )
        )
        return tuple(kept)


def _correct_section(section: SavedSection, typed_sql: str) -> SavedSection:
    """Return a section with the SQL from its input. Once that differs, its metric query and title no longer hold."""
    if typed_sql.split() == section.sql.split():
        return section
    sql = straighten_quotes(typed_sql.strip())
    choices = tuple(
        choice for choice in section.choices if all(value in sql or value not in section.sql for value in choice.values)
    )
    return SavedSection(sql, choices=choices)


def _require_steward(principal: Principal) -> None:
    if not principal.person.is_steward:
        raise NotAllowed("Only a steward can verify an answer. If it looks right to you, press Helpful.")
