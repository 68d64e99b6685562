"""What people say of an answer: helpful, wrong, verified, or one for the data team."""

from collections.abc import Callable

from agents.tools.extract_sql import straighten_quotes
from bot.app.access import NotAllowed, Principal
from bot.app.definitions import InvalidInput
from bot.app.service import Service
from bot.conversation.answer_history import AnswerHistory
from bot.conversation.notices import notice
from bot.conversation.transport import Post
from bot.render.blocks import feedback
from bot.render.blocks.kit import Block, Message
from bot.store.answers import AnswerStore
from bot.store.jobs import Job, make_ts
from data.errors import AskwellError
from kg.schema.issues import select_errors
from kg.search.verified import list_broken_queries
from kg.sql_checks.validate import validate_sql
from kg.store.sources import PastQuery
from kg.store.team_db import timestamp_now
from kg.text.hashing import digest
from kg.text.normalize import find_frozen_period


class Feedback:
    """An answer is named by its turn's number."""

    def __init__(self, service: Service) -> None:
        self._service, self._turns, self._past = service, AnswerStore(service.team_db), AnswerHistory(service)

    def helpful(self, number: int, visitor: Principal) -> Message:
        self._past.turn(number, visitor)
        self._turns.rate(number, visitor.person.id, "helpful")
        return notice("Thanks, noted.")

    def wrong_form(self, number: int, visitor: Principal) -> Block:
        """The verdict counts even if the form is closed."""
        self._past.turn(number, visitor)
        self._turns.rate(number, visitor.person.id, "wrong")
        return feedback.wrong_form(can_retry=bool(self._service.llm))

    def try_again(self, number: int, comment: str, visitor: Principal, response_url: str) -> Job | None:
        """The complaint as a request in the answer's thread, if there is a model to read it."""
        turn = self._past.turn(number, visitor)
        self._turns.rate(number, visitor.person.id, "wrong", comment)
        if not self._service.llm:
            return None
        place = (turn.channel, make_ts(), turn.thread, visitor.person.id)
        if response_url:  # An answer to /fix has no thread.
            return Job(*place, "fix", f"```{turn.sql}``` {comment}", response_url)
        return Job(*place, "ask", f"{turn.question}\nYour earlier answer to this was wrong: {comment}")

    def verify_form(self, number: int, visitor: Principal) -> Block:
        _require_steward(visitor)
        turn = self._past.turn(number, visitor)
        return feedback.verify_form(turn.question, turn.sql)

    def verify(self, number: int, question: str, sql: str | None, visitor: Principal) -> Post:
        """What to tell the answer's thread. Raises `InvalidInput` for SQL that cannot be trusted."""
        turn = self._past.turn(number, visitor)
        is_corrected = sql is not None and sql.split() != turn.sql.split()
        self._vouch(PastQuery(turn.sql, question, request="" if is_corrected else turn.request), sql, visitor)
        corrected = " with corrected SQL. Ask again for the right figures" * is_corrected
        return Post(
            turn.channel, turn.thread, notice(f"{visitor.person.name} verified “{question.strip()}”{corrected}.")
        )

    def repair_form(self, key: str, visitor: Principal) -> Block:
        broken = self._broken(key, visitor)
        return feedback.verify_form(broken.question, broken.sql, feedback.REPAIR_FORM)

    def repair(self, key: str, question: str, sql: str | None, visitor: Principal) -> None:
        self._vouch(PastQuery(self._broken(key, visitor).sql, question), sql, visitor)

    def _broken(self, key: str, visitor: Principal) -> PastQuery:
        _require_steward(visitor)
        for query in list_broken_queries(self._service.open_view(visitor)):
            if digest(query.question) == key:
                return query
        raise AskwellError("That query has been repaired already.")

    def _vouch(self, query: PastQuery, typed_sql: str | None, visitor: Principal) -> None:
        _require_steward(visitor)
        view, person = self._service.open_view(visitor), visitor.person
        part, sql = ("question", query.sql) if typed_sql is None else ("sql", straighten_quotes(typed_sql.strip()))
        if faults := select_errors(validate_sql(sql, view)):
            raise InvalidInput(part, " ".join(fault.message for fault in faults))
        if not query.request and (period := find_frozen_period(query.question, view.warehouse.parse(sql))):
            raise InvalidInput(part, f"The SQL has fixed dates for “{period}”. Use CURRENT_DATE, so that it moves on.")
        view.sources.add_verified(
            PastQuery(sql, query.question.strip(), person.login, timestamp_now(), person.name, query.request)
        )

    def escalate(
        self, number: int, visitor: Principal, channel: str, identify: Callable[[str, str], Principal]
    ) -> list[Post]:
        """The attempt goes along only if the data team's channel may see all that its maker could."""
        turn, view = self._past.turn(number, visitor), self._service.open_view
        here, there = identify(turn.user, turn.channel), identify(turn.user, channel)
        is_open = bool(here.audience_scope and there.audience_scope) and view(
            there, there.audience_scope
        ).shows_at_least(view(here, here.audience_scope))
        if not is_open and not turn.is_as_typed:
            raise NotAllowed("That rests on data that is not open to the data team's channel. Write to them yourself.")
        return [Post(channel, None, it) for it in feedback.for_the_team(turn, visitor.person.name, is_open)]


def _require_steward(visitor: Principal) -> None:
    if not visitor.person.is_steward:
        raise NotAllowed("Only a steward can verify an answer. If it looks right to you, press Helpful.")
