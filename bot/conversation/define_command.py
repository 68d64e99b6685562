"""/define and its form."""

from bot.app import definitions as define
from bot.app.access import NotAllowed, Visitor
from bot.app.service import Service
from bot.render.blocks import definitions, kit
from bot.render.blocks.kit import Block, Message


class Defining:
    def __init__(self, service: Service) -> None:
        self._service = service

    def command(self, text: str, visitor: Visitor) -> Message:
        term, meaning = define.parse(text)
        view, (verb, _, rest) = self._service.view(visitor), term.partition(" ")
        try:
            if meaning is not None:
                return definitions.render(self._teach(term, meaning, visitor), term)
            shown, verb = define.show(term, view), verb.lower()
            if shown.found or not rest or verb not in ("remove", "lock", "unlock"):
                return definitions.render(shown, term)
            if verb == "remove":
                return self.remove(rest, visitor)
            return definitions.render(define.lock(rest, verb == "lock", view, visitor.person.is_steward), rest)
        except define.BadInput as error:
            typed = kit.code(text)  # Slack has cleared the message box.
            return kit.messages(str(error), [*kit.paragraph(f"{error} You typed:"), *typed])[0]

    def remove(self, term: str, visitor: Visitor) -> Message:
        _require_member(visitor)
        person = visitor.person
        outcome = define.remove(term, person.name, person.id, self._service.view(visitor), person.is_steward)
        return definitions.render(outcome, term)

    def form(self, term: str, visitor: Visitor) -> Block:
        entry = define.show(term, self._service.view(visitor)).in_force if term else None
        return definitions.form(term, entry.meaning if entry else "")

    def submit(self, term: str, meaning: str, visitor: Visitor) -> Block:
        """The view that replaces the form. Raises `BadInput`."""
        return definitions.saved(self._teach(term, meaning, visitor))

    def _teach(self, term: str, meaning: str, visitor: Visitor) -> define.Outcome:
        _require_member(visitor)
        person = visitor.person
        return define.teach(term, meaning, person.name, person.id, self._service.view(visitor), person.is_steward)


def _require_member(visitor: Visitor) -> None:
    if not visitor.person.is_member:
        raise NotAllowed("Definitions hold for everyone, so only full members of this workspace can change them.")
