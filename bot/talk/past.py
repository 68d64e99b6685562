"""Earlier answers, for whoever presses their buttons."""

from bot.access import NotAllowed, Visitor
from bot.service import Service
from data.errors import AskwellError, QueryError
from kg.team.turns import Turn, Turns


class Past:
    def __init__(self, service: Service) -> None:
        self._service, self._turns = service, Turns(service.team)

    def turn(self, number: int, visitor: Visitor) -> Turn:
        """A button opens no more than the policies that hold now would."""
        if not (turn := self._turns.get(number, visitor.channel)):
            raise AskwellError("I no longer have that answer. Ask the question again.")
        is_own_attempt = visitor.audience and turn.user == visitor.person.id and turn.status != "answered"
        if not is_own_attempt and not self.is_open_to(visitor, turn):
            raise NotAllowed("That answer rests on data that is not open to you here.")
        return turn

    def is_open_to(self, visitor: Visitor, turn: Turn) -> bool:
        if not visitor.audience or not visitor.audience.policy.clauses:
            return bool(visitor.audience)
        view = self._service.view(visitor, visitor.audience)
        try:
            return view.sees(*turn.tables) and (not turn.sql or view.may_show(turn.sql))
        except QueryError:
            return False
