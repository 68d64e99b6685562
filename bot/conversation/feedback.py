"""What people say of an answer: helpful, wrong, verified, or one for the data team."""

from collections.abc import Callable

from agents.tools.extract_sql import straighten
from bot.app.access import NotAllowed, Visitor
from bot.app.definitions import BadInput
from bot.app.service import Service
from bot.conversation.answer_history import Past
from bot.conversation.notices import notice
from bot.conversation.transport import Post
from bot.render.blocks import feedback
from bot.render.blocks.kit import Block, Message
from bot.store.answers import Turns
from bot.store.jobs import Request, new_ts
from data.errors import AskwellError
from kg.schema.issues import errors
from kg.search.verified import broken_queries
from kg.sql_checks.validate import check
from kg.store.sources import PastQuery
from kg.store.team_db import now
from kg.text.hashing import digest
from kg.text.normalize import frozen_period


class Learning:
    """An answer is named by its turn's number."""

    def __init__(self, service: Service) -> None:
        self._service, self._turns, self._past = service, Turns(service.team), Past(service)

    def helpful(self, number: int, visitor: Visitor) -> Message:
        self._past.turn(number, visitor)
        self._turns.rate(number, visitor.person.id, "helpful")
        return notice("Thanks, noted.")

    def wrong_form(self, number: int, visitor: Visitor) -> Block:
        """The verdict counts even if the form is closed."""
        self._past.turn(number, visitor)
        self._turns.rate(number, visitor.person.id, "wrong")
        return feedback.wrong_form(can_retry=bool(self._service.model))

    def try_again(self, number: int, comment: str, visitor: Visitor, response_url: str) -> Request | None:
        """The complaint as a request in the answer's thread, if there is a model to read it."""
        turn = self._past.turn(number, visitor)
        self._turns.rate(number, visitor.person.id, "wrong", comment)
        if not self._service.model:
            return None
        place = (turn.channel, new_ts(), turn.thread, visitor.person.id)
        if response_url:  # An answer to /fix has no thread.
            return Request(*place, "fix", f"```{turn.sql}``` {comment}", response_url)
        return Request(*place, "ask", f"{turn.question}\nYour earlier answer to this was wrong: {comment}")

    def verify_form(self, number: int, visitor: Visitor) -> Block:
        _require_steward(visitor)
        turn = self._past.turn(number, visitor)
        return feedback.verify_form(turn.question, turn.sql)

    def verify(self, number: int, question: str, sql: str | None, visitor: Visitor) -> Post:
        """What to tell the answer's thread. Raises `BadInput` for SQL that cannot be trusted."""
        turn = self._past.turn(number, visitor)
        is_corrected = sql is not None and sql.split() != turn.sql.split()
        self._vouch(PastQuery(turn.sql, question, request="" if is_corrected else turn.request), sql, visitor)
        corrected = " with corrected SQL. Ask again for the right figures" * is_corrected
        return Post(
            turn.channel, turn.thread, notice(f"{visitor.person.name} verified “{question.strip()}”{corrected}.")
        )

    def repair_form(self, key: str, visitor: Visitor) -> Block:
        broken = self._broken(key, visitor)
        return feedback.verify_form(broken.question, broken.sql, feedback.REPAIR_FORM)

    def repair(self, key: str, question: str, sql: str | None, visitor: Visitor) -> None:
        self._vouch(PastQuery(self._broken(key, visitor).sql, question), sql, visitor)

    def _broken(self, key: str, visitor: Visitor) -> PastQuery:
        _require_steward(visitor)
        for query in broken_queries(self._service.view(visitor)):
            if digest(query.question) == key:
                return query
        raise AskwellError("That query has been repaired already.")

    def _vouch(self, query: PastQuery, typed_sql: str | None, visitor: Visitor) -> None:
        _require_steward(visitor)
        view, person = self._service.view(visitor), visitor.person
        part, sql = ("question", query.sql) if typed_sql is None else ("sql", straighten(typed_sql.strip()))
        if faults := errors(check(sql, view)):
            raise BadInput(part, " ".join(fault.message for fault in faults))
        if not query.request and (period := frozen_period(query.question, view.warehouse.parse(sql))):
            raise BadInput(part, f"The SQL has fixed dates for “{period}”. Use CURRENT_DATE, so that it moves on.")
        view.sources.verify(PastQuery(sql, query.question.strip(), person.login, now(), person.name, query.request))

    def escalate(
        self, number: int, visitor: Visitor, channel: str, identify: Callable[[str, str], Visitor]
    ) -> list[Post]:
        """The attempt goes along only if the data team's channel may see all that its maker could."""
        turn, view = self._past.turn(number, visitor), self._service.view
        here, there = identify(turn.user, turn.channel), identify(turn.user, channel)
        is_open = bool(here.audience and there.audience) and view(there, there.audience).covers(
            view(here, here.audience)
        )
        if not is_open and not turn.is_as_typed:
            raise NotAllowed("That rests on data that is not open to the data team's channel. Write to them yourself.")
        return [Post(channel, None, it) for it in feedback.for_the_team(turn, visitor.person.name, is_open)]


def _require_steward(visitor: Visitor) -> None:
    if not visitor.person.is_steward:
        raise NotAllowed("Only a steward can verify an answer. If it looks right to you, press Helpful.")
