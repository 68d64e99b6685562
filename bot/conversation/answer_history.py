"""Stores answers, and decides who may use a stored answer's buttons."""

from agents.core.answer import Answer, QueryResult
from bot.app.access import NotAllowed, Principal
from bot.app.service import Service
from bot.store.answers import AnswerStore, StoredAnswer
from bot.store.jobs import Job
from bot.store.tasks import Ask
from data.errors import AskwellError, QueryError


class AnswerHistory:
    """The stored answers, as far as today's policies let a person see them."""

    def __init__(self, service: Service) -> None:
        self._service = service
        self._answers = AnswerStore(service.team_db)

    def add(self, answer: Answer, job: Job, principal: Principal) -> int:
        """Store the answer to a job, and return its ID."""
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
            supporting_sql=[query.sql for query in answer.queries[1:] if query.sql],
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
        )
        return self._answers.add(stored)

    def load(self, answer_id: int, principal: Principal) -> StoredAnswer:
        """Return the answer that a button refers to, if the person may see it. Only stewards reach other channels."""
        answer = self._answers.get(answer_id)
        if not answer or (answer.channel != principal.channel and not principal.person.is_steward):
            raise AskwellError("I no longer have that answer. Ask the question again.")
        is_own_attempt = answer.user == principal.person.id and answer.status != "answered"
        if (is_own_attempt and principal.audience_scope) or self.is_visible_to(answer, principal):
            return answer
        raise NotAllowed("That answer uses data that you may not see here. Ask a steward if you need access.")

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


def _format_for_follow_ups(answer: Answer) -> str:
    """Return all that an answer said which a later message in its thread could refer to."""
    lines = [answer.summary]
    lines += [section.text for section in answer.sections if section.text != answer.summary]
    lines += answer.assumptions
    lines += [table.name for table in answer.found]
    if answer.status == "clarify":
        lines += [reading.question for reading in answer.suggestions]
    return "\n".join(lines)
