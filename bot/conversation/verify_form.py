"""The form in which a steward verifies or corrects an answer. Its query runs after the form's ack."""

from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date, datetime

from bot.app.access import Principal
from bot.app.service import Service
from bot.app.verification import describe_entry, describe_reach, list_history, require_steward, save_trial, try_draft
from bot.app.verified_drafts import QUESTION_FIELD, Draft, correct_section, name_sql_field
from bot.conversation.answer_history import AnswerHistory
from bot.conversation.build_question import EDITED_SQL
from bot.conversation.notices import describe_error, render_notice
from bot.conversation.slow_forms import Outcome
from bot.conversation.transport import Post
from bot.render.blocks.kit import Block
from bot.render.blocks.payloads import RepairButton, VerifyButton
from bot.render.blocks.verify import (
    REPAIR_FORM,
    VERIFY_FORM,
    VerifyForm,
    render_running,
    render_verified,
    render_verify_form,
)
from bot.render.labels import list_warnings
from bot.store.answers import StoredAnswer
from bot.store.feedback import FeedbackStore
from data.errors import AskwellError
from kg.metric_questions.to_text import query_to_text
from kg.search.verified import list_visible_queries
from kg.semantic.compiler import compile_query
from kg.semantic.query import Unanswerable
from kg.store.queries import PastQuery, decode_pairs
from kg.store.sections import SavedSection
from kg.taught.matching import VerifiedQueries
from kg.taught.meanings import find_changed_terms
from kg.taught.term_uses import apply_current_meanings, has_changed_terms
from kg.text.hashing import digest
from kg.text.normalize import normalize_question
from kg.text.periods import Calendar
from kg.view import View

MAX_HISTORY = 3


@dataclass(frozen=True)
class Verification:
    """One form: for an answer, or for a verified query that needs repair."""

    service: Service
    principal: Principal
    draft: Draft
    answer: StoredAnswer | None = None

    @classmethod
    def load(cls, button: VerifyButton | RepairButton, service: Service, principal: Principal) -> "Verification":
        require_steward(principal)
        view = service.open_view(principal)
        calendar = service.calendar()
        if isinstance(button, RepairButton):
            entry = find_entry(button.text, view)
            terms = VerifiedQueries(view, calendar).find_changed_terms(entry)
            return cls(service, principal, _follow_terms(_draft_from_entry(entry), terms, view, calendar))
        answer = AnswerHistory(service).load(button.answer_id, principal)
        written_on = datetime.fromisoformat(answer.time).astimezone(service.settings.timezone).date()
        draft = _draft_from_answer(answer, written_on, view)
        terms = find_changed_terms(draft.question, decode_pairs(answer.meanings), answer.time, view)
        return cls(service, principal, _follow_terms(draft, terms, view, calendar), answer)

    def render_form(self) -> Block:
        return render_verify_form(self._make_form(self.draft))

    def render_waiting(self, inputs: dict[str, str]) -> Block:
        return render_running([section.sql for section in self._apply(inputs).sections])

    def submit(self, inputs: dict[str, str], confirmation: str) -> Outcome:
        """Run the query as the form left it, and save it unless it has errors or warnings that the steward must see."""
        draft = self._apply(inputs)
        typed_sql = tuple(section.sql for section in draft.sections)
        confirmed_inputs, _, offer = confirmation.partition(" ")  # The offer's bytes are 0 if it named no amount.
        is_confirmed = confirmed_inputs == digest(inputs)
        may_scan = is_confirmed and offer.isdecimal()
        try:
            agreed_bytes = int(offer) if may_scan else 0
            trial = try_draft(draft, self.service, self.principal, may_scan=may_scan, agreed_bytes=agreed_bytes)
        except Exception as error:
            text = describe_error(error)
            form = replace(self._make_form(draft), error=text)
            return Outcome(render_verify_form(form), f"“{draft.question}” was not verified. {text}", typed_sql)

        warnings = list_warnings(trial.answer)
        if trial.is_over_limit or (warnings and not is_confirmed):
            form = replace(self._make_form(draft), trial=trial.answer)
            reasons = " ".join(issue.message for issue in warnings) or trial.answer.summary
            notice = f"“{draft.question}” was not verified yet. {reasons} Press Verify again, and keep the form open."
            confirmation = digest(inputs)
            if trial.is_over_limit:
                confirmation += f" {trial.cost_refusal.offered_bytes if trial.cost_refusal else 0}"
            return Outcome(render_verify_form(form), notice, typed_sql, confirmation=confirmation)

        answers_asker = not draft.wordings or normalize_question(draft.wordings[0]) in trial.entry.keys
        is_corrected = answers_asker and draft.sections != self.draft.sections
        if self.answer and is_corrected and self.answer.status == "answered":
            FeedbackStore(self.service.team_db).rate(self.answer.id, self.principal.person.id, "wrong")
        save_trial(trial, self.service.open_view(self.principal))
        notice = f"{self.principal.person.name} verified “{trial.entry.plain_question}”."
        view = render_verified(notice, trial.answer, describe_reach(trial.entry, draft))
        return Outcome(view, notice, announcement=self._announce(notice, answers_asker=answers_asker))

    def _announce(self, notice: str, *, answers_asker: bool) -> Post | None:
        """Return the post that tells the answer's thread. Where it was marked wrong, the new answer does that."""
        answer = self.answer
        if not answer or answer.status != "answered" or not answer.thread:
            return None
        if answers_asker and FeedbackStore(self.service.team_db).list_comments(answer.id):
            return None
        return Post(answer.channel, answer.thread, render_notice(notice))

    def _apply(self, inputs: dict[str, str]) -> Draft:
        """Return the draft as the form left it. SQL that was too long for the form is not among the inputs."""
        sections = []
        for position, section in enumerate(self.draft.sections):
            sql = inputs.get(name_sql_field(position), section.sql)
            if sql.strip() or not position:
                sections.append(correct_section(section, sql))
        return replace(self.draft, question=inputs[QUESTION_FIELD].strip(), sections=tuple(sections))

    def _make_form(self, draft: Draft) -> VerifyForm:
        view = self.service.open_view(self.principal)
        answer = self.answer
        comments = FeedbackStore(self.service.team_db).list_comments(answer.id) if answer else []
        tables = answer.tables if answer else []
        history = list_history(self.draft.question, VerifiedQueries(view, self.service.calendar()))
        is_follow_up = answer and answer.typed and not answer.stands_alone and answer.typed != answer.question
        return VerifyForm(
            name=VERIFY_FORM if answer else REPAIR_FORM,
            question=draft.question,
            sections=draft.sections,
            follow_up=answer.typed if answer and is_follow_up else "",
            complaints=[text for text in comments if text and not view.mentions_hidden_name(text, tables)],
            history=[describe_entry(entry) for entry in history[:MAX_HISTORY]],
        )


def find_entry(question_digest: str, view: View) -> PastQuery:
    """Return the verified query that a button on the Home tab refers to."""
    for entry in list_visible_queries(view):
        if digest(entry.question) == question_digest:
            return entry
    raise AskwellError("That query has been replaced or taken back already.")


def _follow_terms(draft: Draft, changed_terms: list[str], view: View, calendar: Calendar) -> Draft:
    """Bring a draft up to date with the terms that have changed since. Written SQL is left for the steward to check."""
    first, *later = draft.sections
    stale = [query for query in (draft.asked_query, first.metric_query) if query and has_changed_terms(query, view)]
    terms = [*changed_terms, *(term for query in stale for use in query.term_uses for term in use.terms)]
    if not terms:
        return draft
    # The bot's wording spells out the old meaning.
    wordings = tuple(text for text in draft.wordings if any(term.lower() in text.lower() for term in terms))
    draft = replace(draft, question=draft.question if wordings else "", wordings=wordings, asked_query=None)
    if first.metric_query in stale and first.metric_query and not later:
        with suppress(Unanswerable):
            query = apply_current_meanings(first.metric_query, view, calendar)
            section = SavedSection(compile_query(query, view.semantic_model, calendar).sql, query.model_dump_json())
            question = draft.question or query_to_text(query, view.semantic_model)
            return replace(draft, question=question, sections=(section,), written_on=None)
    sections = draft.sections if later else (SavedSection(first.sql),)
    return replace(draft, sections=sections, changed_terms=tuple(dict.fromkeys(terms)))


def _draft_from_entry(entry: PastQuery) -> Draft:
    written_on = date.fromisoformat(entry.as_of) if entry.as_of else None
    wordings = (entry.plain_question, *entry.wordings)
    return Draft(entry.question, entry.list_sections(), wordings, units=entry.units, written_on=written_on)


def _draft_from_answer(answer: StoredAnswer, written_on: date, view: View) -> Draft:
    """Return an answer as a draft, under the question as it was typed, unless that was only a follow-up."""
    own_words = [answer.typed] if answer.stands_alone else []
    is_question = answer.question != EDITED_SQL and answer.intent == "write"
    wordings = tuple(dict.fromkeys([*own_words, answer.question])) if is_question else ()
    draft = Draft(wordings[0] if wordings else "", answer.list_sections(), wordings, answer.asked_query, written_on)
    for entry in view.sources.queries.list_verified():
        if entry.question == answer.verified_question:
            has_same_words = normalize_question(draft.question) in entry.keys
            return replace(draft, units=entry.units, question=entry.question if has_same_words else draft.question)
    return draft
