"""What people say of an answer: helpful, wrong, verified, or one for the data team. It knows no transport."""

import time

from agents.paste import straighten
from bot.blocks import feedback
from bot.blocks.kit import Block, Message
from bot.conversation import notice
from bot.define import BadInput
from bot.person import Person
from bot.service import Service
from data.errors import AskwellError
from kg.questions import frozen_period
from kg.sql.check import check
from kg.sql.issues import errors
from kg.team.inbox import Request
from kg.team.sources import PastQuery
from kg.team.store import now
from kg.team.turns import Turn, Turns


class Learning:
    """An answer is named by its place: its turn's number and its channel, as "12 C1"."""

    def __init__(self, service: Service) -> None:
        self._service, self._turns = service, Turns(service.home.team)

    def helpful(self, place: str, person: Person) -> Message:
        self._turns.rate(self._find(place)[0], person.id, "helpful")
        return notice("Thanks, noted.")

    def wrong_form(self, place: str, person: Person) -> Block:
        """The verdict counts even if the form is closed."""
        self._turns.rate(self._find(place)[0], person.id, "wrong")
        return feedback.wrong_form(place)

    def try_again(self, place: str, comment: str, person: Person, response_url: str) -> Request:
        """The complaint as a request in the answer's thread. An answer to /fix has only its `response_url`."""
        number, turn = self._find(place)
        self._turns.rate(number, person.id, "wrong", comment)
        if response_url:
            text = f"```{turn.sql}``` {comment}"
            return Request(turn.channel, f"{time.time():.6f}", turn.thread, person.id, "fix", text, response_url)
        text = f"{turn.question}\nYour earlier answer to this was wrong: {comment}"
        return Request(turn.channel, f"{time.time():.6f}", turn.thread, person.id, "ask", text)

    def dig_deeper(self, place: str, ts: str, user: str) -> Request:
        turn = self._find(place)[1]
        return Request(turn.channel, ts, turn.thread, user, "dig", turn.question)

    def verify_form(self, place: str, person: Person) -> Block:
        _require_steward(person)
        return feedback.verify_form(self._find(place)[1], place)

    def verify(self, place: str, question: str, sql: str | None, person: Person) -> tuple[Turn, Message]:
        """The answer's turn, and what to tell its thread. Raises `BadInput` for SQL that cannot be trusted."""
        _require_steward(person)
        turn, view = self._find(place)[1], self._service.view()
        part, sql = ("question", turn.sql) if sql is None else ("sql", straighten(sql.strip()))
        request = turn.request if sql.split() == turn.sql.split() else ""
        if faults := errors(check(sql, view)):
            raise BadInput(part, " ".join(fault.message for fault in faults))
        if not request and (period := frozen_period(question, view.warehouse.parse(sql))):
            raise BadInput(part, f"The SQL has fixed dates for “{period}”. Use CURRENT_DATE, so that it moves on.")
        view.sources.verify(PastQuery(sql, question.strip(), person.login, now(), person.name, request))
        corrected = " with corrected SQL. Ask again for the right figures" if sql.split() != turn.sql.split() else ""
        return turn, notice(f"{person.name} verified “{question.strip()}”{corrected}.")

    def escalate(self, place: str, person: Person) -> tuple[str, list[Message]]:
        """The data team's channel, and what to post there."""
        if not (channel := self._service.settings.data_channel):
            raise AskwellError("No channel is set for the data team. Set ASKWELL_DATA_CHANNEL.")
        return channel, feedback.for_the_team(self._find(place)[1], person.name)

    def _find(self, place: str) -> tuple[int, Turn]:
        number, _, channel = place.partition(" ")
        if not (turn := self._turns.get(int(number), channel)):
            raise AskwellError("I no longer have that answer. Ask the question again.")
        return int(number), turn


def _require_steward(person: Person) -> None:
    if not person.is_steward:
        raise AskwellError("Only a steward can verify an answer. If it looks right to you, press Helpful.")
