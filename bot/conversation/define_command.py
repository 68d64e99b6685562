"""/define and its form."""

from bot.app import definitions as define
from bot.app.access import NotAllowed, Principal
from bot.app.service import Service
from bot.render.blocks import definitions, kit
from bot.render.blocks.kit import Block, Message


class DefineCommand:
    def __init__(self, service: Service) -> None:
        self._service = service

    def command(self, text: str, visitor: Principal) -> Message:
        term, meaning = define.parse_definition(text)
        view, (verb, _, rest) = self._service.open_view(visitor), term.partition(" ")
        try:
            if meaning is not None:
                return definitions.render(self._teach(term, meaning, visitor), term)
            shown, verb = define.show_definition(term, view), verb.lower()
            if shown.found or not rest or verb not in ("remove", "lock", "unlock"):
                return definitions.render(shown, term)
            if verb == "remove":
                return self.remove(rest, visitor)
            return definitions.render(
                define.set_definition_lock(rest, verb == "lock", view, visitor.person.is_steward), rest
            )
        except define.InvalidInput as error:
            typed = kit.code(text)  # Slack has cleared the message box.
            return kit.messages(str(error), [*kit.paragraph(f"{error} You typed:"), *typed])[0]

    def remove(self, term: str, visitor: Principal) -> Message:
        _require_member(visitor)
        person = visitor.person
        outcome = define.remove_definition(
            term, person.name, person.id, self._service.open_view(visitor), person.is_steward
        )
        return definitions.render(outcome, term)

    def form(self, term: str, visitor: Principal) -> Block:
        entry = define.show_definition(term, self._service.open_view(visitor)).definition if term else None
        return definitions.form(term, entry.meaning if entry else "")

    def submit(self, term: str, meaning: str, visitor: Principal) -> Block:
        """The view that replaces the form. Raises `BadInput`."""
        return definitions.saved(self._teach(term, meaning, visitor))

    def _teach(self, term: str, meaning: str, visitor: Principal) -> define.DefinitionReply:
        _require_member(visitor)
        person = visitor.person
        return define.save_definition(
            term, meaning, person.name, person.id, self._service.open_view(visitor), person.is_steward
        )


def _require_member(visitor: Principal) -> None:
    if not visitor.person.is_member:
        raise NotAllowed("Definitions hold for everyone, so only full members of this workspace can change them.")
