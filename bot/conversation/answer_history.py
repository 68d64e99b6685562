"""Stores answers, and decides who may follow up on a stored answer or use its buttons."""

from dataclasses import replace
from datetime import date

from agents.core.answer import Answer, QueryResult
from agents.core.question import Overview, Question, ThreadMessage
from agents.writer.saved_sections import save_sections
from bot.app.access import NotAllowed, Principal
from bot.app.service import Service
from bot.store.answers import AnswerStore, StoredAnswer
from bot.store.jobs import Job
from bot.store.tasks import Ask
from data.errors import AskwellError, QueryError
from kg.store.queries import encode_pairs
from kg.taught.matching import VerifiedQueries
from kg.taught.meanings import read_meanings

_WITHHELD = ThreadMessage("askwell", "(This answer is not shown here.)", by_bot=True, is_withheld=True)


class AnswerHistory:
    """The stored answers, as far as today's policies let a person see them."""

    def __init__(self, service: Service) -> None:
        self._service = service
        self._answers = AnswerStore(service.team_db)

    def add(self, answer: Answer, question: Question, job: Job, principal: Principal) -> int:
        """Store the answer to a job's question, and return its ID."""
        view = self._service.open_view(principal)
        saved = question.saved_query
        has_words = not question.metric_question and (not saved or saved.stands_alone)
        typed = question.text.strip() if has_words and answer.intent == "write" else ""
        stands_alone = bool(typed) and _stands_alone(question, answer, VerifiedQueries(view, self._service.calendar()))
        meanings = read_meanings(typed if stands_alone else answer.question, view) if answer.sql else ()
        main = answer.query or QueryResult()
        stored = StoredAnswer(
            channel=job.channel,
            thread=job.thread or "",
            ts=job.ts,
            user=job.user,
            question=answer.question,
            status=answer.status,
            text=_format_for_follow_ups(answer),
            sql=main.sql or "",
            sections=save_sections(answer, self._service.connect()),
            doubt=answer.doubt.message.partition("\n")[0] if answer.doubt else "",
            explanation=main.explanation,
            trace="\n".join(answer.trace),
            request=main.metric_query.model_dump_json() if main.metric_query else "",
            explain_change=main.is_change_analysis,
            login=principal.person.login,
            trust=answer.trust or "",
            tables=answer.tables,
            assumptions=answer.assumptions,
            is_as_typed=isinstance(job.task, Ask) and answer.question == job.task.text.strip(),
            intent=answer.intent,
            typed=typed,
            stands_alone=stands_alone,
            meanings=encode_pairs(meanings),
            verified_question=answer.verified_question,
            asked_request=answer.asked_query.model_dump_json() if answer.asked_query else "",
        )
        return self._answers.add(stored)

    def load(self, answer_id: int, principal: Principal) -> StoredAnswer:
        """Return the answer that a button refers to, if the person may see it. Only stewards reach other channels."""
        answer = self._answers.get(answer_id)
        if not answer or (answer.channel != principal.channel and not principal.person.is_steward):
            raise AskwellError("I no longer have that answer. Ask the question again.")
        if (_is_own_attempt(answer, principal) and principal.audience_scope) or self.is_visible_to(answer, principal):
            return answer
        raise NotAllowed("That answer uses data that you may not see here. Ask a steward if you need access.")

    def build_thread(
        self, answers: list[StoredAnswer], messages_by_ts: dict[str, list[ThreadMessage]], principal: Principal
    ) -> tuple[ThreadMessage, ...]:
        """Merge a thread's stored answers with people's messages, oldest first.

        A query that the asker may not see, or that went by DM, leaves a mark, so that no follow-up edits an older one.
        """
        thread = dict(messages_by_ts)
        for ts in messages_by_ts.keys() - {answer.ts for answer in answers}:
            sent_elsewhere = self._answers.find(messages_by_ts[ts][0].speaker, ts)
            if sent_elsewhere and sent_elsewhere.has_query:
                thread[ts] = [*thread[ts], _WITHHELD]
        for answer in answers:
            if self._may_follow_up(answer, principal):
                thread[answer.ts] = _to_messages(answer)
            elif answer.has_query or answer.is_overview:
                thread[answer.ts] = [*thread.get(answer.ts, []), _WITHHELD]
        return tuple(message for ts in sorted(thread, key=float) for message in thread[ts])

    def is_visible_to(self, answer: StoredAnswer, principal: Principal) -> bool:
        """Return whether the principal's audience may see the tables and SQL of every section."""
        scope = principal.audience_scope
        if not scope:
            return False
        if not scope.policy.clauses:
            return True
        view = self._service.open_view(principal, scope)
        try:
            return view.can_read_tables(*answer.tables) and all(view.can_show_sql(sql) for sql in answer.all_sql)
        except QueryError:
            return False

    def _may_follow_up(self, answer: StoredAnswer, principal: Principal) -> bool:
        if _is_own_attempt(answer, principal):
            return True
        asker_alone = replace(principal, audience_scope=principal.scope)
        return self.is_visible_to(answer, asker_alone) or self.is_visible_to(answer, principal)


def _stands_alone(question: Question, answer: Answer, verified: VerifiedQueries) -> bool:
    """Return whether a question's words ask the same without their thread."""
    text = question.text.strip()
    if not question.history:
        return True
    if answer.overview_day:
        return answer.question == text
    if asked := answer.asked_query or (answer.query.metric_query if answer.query else None):
        return verified.is_same(asked, verified.read_question(text)) or answer.question == text
    # With no model, a follow-up that is declined keeps its words too.
    return answer.question == text and (answer.status == "answered" or not question.last_query_answer)


def _is_own_attempt(answer: StoredAnswer, principal: Principal) -> bool:
    return answer.user == principal.person.id and answer.status != "answered"


def _to_messages(answer: StoredAnswer) -> list[ThreadMessage]:
    verified_question = answer.question if answer.trust == "verified" else ""
    reply = ThreadMessage(
        "askwell",
        answer.text,
        answer.sql,
        by_bot=True,
        metric_query=answer.metric_query,
        verified_question=verified_question,
        later_sections=answer.sections[1:],
        doubt=answer.doubt,
    )
    if answer.is_overview:
        overview = Overview(answer.question, date.fromisoformat(answer.sections[0].overview_day))
        reply = replace(reply, metric_query=None, verified_question="", overview=overview)
    return [ThreadMessage(answer.user, answer.question), reply]


def _format_for_follow_ups(answer: Answer) -> str:
    """Return all that an answer said which a later message in its thread could refer to."""
    lines = [answer.text]
    lines += [section.text for section in answer.sections if section.text != answer.summary]
    lines += answer.assumptions
    lines += [table.name for table in answer.found]
    if answer.status == "clarify":
        lines += [reading.question for reading in answer.suggestions]
    return "\n".join(lines)
