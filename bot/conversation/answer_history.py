"""Answers as they are kept, and who may use their buttons."""

from agents.core.answer import Answer
from bot.app.access import NotAllowed, Principal
from bot.app.service import Service
from bot.store.answers import AnswerStore, StoredAnswer
from bot.store.jobs import Job
from data.errors import AskwellError, QueryError
from kg.semantic.query import MetricQuery as MetricRequest


class AnswerHistory:
    def __init__(self, service: Service) -> None:
        self._service, self._turns = service, AnswerStore(service.team_db)

    def turn(self, number: int, visitor: Principal) -> StoredAnswer:
        """A button opens no more than the policies that hold now would. Only a steward reaches other channels."""
        turn = self._turns.get(number)
        if not turn or (turn.channel != visitor.channel and not visitor.person.is_steward):
            raise AskwellError("I no longer have that answer. Ask the question again.")
        is_own_attempt = visitor.audience_scope and turn.user == visitor.person.id and turn.status != "answered"
        if not is_own_attempt and not self.is_open_to(visitor, turn):
            raise NotAllowed("That answer rests on data that is not open to you here.")
        return turn

    def is_open_to(self, visitor: Principal, turn: StoredAnswer) -> bool:
        if not visitor.audience_scope or not visitor.audience_scope.policy.clauses:
            return bool(visitor.audience_scope)
        view = self._service.open_view(visitor, visitor.audience_scope)
        try:
            return view.can_read_tables(*turn.tables) and (not turn.sql or view.can_show_sql(turn.sql))
        except QueryError:
            return False


def as_turn(request: Job, visitor: Principal, answer: Answer) -> StoredAnswer:
    readings = [it.question for it in answer.suggestions] if answer.status == "clarify" else []
    return StoredAnswer(
        request.channel,
        request.thread,
        request.ts,
        request.user,
        question=answer.question,
        status=answer.status,
        text="\n".join([answer.summary, *answer.assumptions, *(table.name for table in answer.found), *readings]),
        sql=answer.sql or "",
        explanation=answer.query.explanation if answer.query else "",
        trace="\n".join(answer.trace),
        request=answer.query.metric_query.model_dump_json() if answer.query and answer.query.metric_query else "",
        login=visitor.person.login,
        trust=answer.trust or "",
        tables=answer.tables,
        assumptions=answer.assumptions,
        is_as_typed=request.kind == "ask" and answer.question == request.text.strip(),
        intent=answer.intent,
    )


def request_of(turn: StoredAnswer) -> MetricRequest | None:
    return MetricRequest.model_validate_json(turn.request) if turn.request else None
