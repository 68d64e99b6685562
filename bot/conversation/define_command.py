"""The /define command and its form."""

from bot.app.access import NotAllowed, Principal
from bot.app.definitions import (
    DefinitionReply,
    InvalidInput,
    parse_definition,
    remove_definition,
    save_definition,
    set_definition_lock,
    show_definition,
)
from bot.app.service import Service
from bot.render.blocks import kit
from bot.render.blocks.definitions import render_define_form, render_definition, render_saved_definition
from bot.render.blocks.kit import Block, Message
from kg.search.definitions import look_up_term, resolve_term_subject
from kg.view import WITHHELD_MEANING

_SUBCOMMANDS = ("remove", "lock", "unlock")


class DefineCommand:
    """Shows, sets, removes and locks definitions for someone in a chat."""

    def __init__(self, service: Service) -> None:
        self._service = service

    def run(self, text: str, principal: Principal) -> Message:
        """Run the command with the text that was typed after it."""
        term, meaning = parse_definition(text)
        try:
            if meaning is None:
                return self._show_or_run_subcommand(term, principal)
            first_word, _, subject = term.partition(" ")
            adds = first_word.lower() == "add" and self._is_known(subject, principal)  # "Add on" may be a term.
            term = subject if adds else term
            return render_definition(self._save(term, meaning, principal, adds=adds), term)
        except InvalidInput as error:
            # Slack has cleared the message box, so show the text for the person to copy.
            return kit.message(str(error), [*kit.paragraph(f"{error} You typed:"), *kit.code(text)])

    def remove(self, term: str, principal: Principal) -> Message:
        _require_member(principal)
        person = principal.person
        view = self._service.open_view(principal)
        reply = remove_definition(term, person.name, person.id, view, is_steward=person.is_steward)
        return render_definition(reply, term)

    def make_form(self, term: str, principal: Principal) -> Block:
        """Return the form, filled in with the term and its current meaning if a term is given."""
        current = look_up_term(term, self._service.open_view(principal)) if term else []
        shown = current[::-1] if current and current[0].table else current[:1]  # Saving replaces all the notes.
        return render_define_form(
            term, "\n".join(entry.meaning for entry in shown if entry.meaning != WITHHELD_MEANING)
        )

    def submit_form(self, term: str, meaning: str, principal: Principal) -> Block:
        """Save a definition, and return the view that replaces the form. Raises `InvalidInput`."""
        return render_saved_definition(self._save(term, meaning, principal))

    def _show_or_run_subcommand(self, text: str, principal: Principal) -> Message:
        """Show a term, or run `remove`, `lock` or `unlock`. A defined term such as "lock rate" comes first."""
        view = self._service.open_view(principal)
        shown = show_definition(text, view)
        first_word, _, term = text.partition(" ")
        subcommand = first_word.lower()
        if shown.found or not term or subcommand not in _SUBCOMMANDS:
            return render_definition(shown, text)
        if subcommand == "remove":
            return self.remove(term, principal)
        should_lock = subcommand == "lock"
        reply = set_definition_lock(term, should_lock, view, is_steward=principal.person.is_steward)
        return render_definition(reply, term)

    def _is_known(self, term: str, principal: Principal) -> bool:
        view = self._service.open_view(principal)
        return bool(term and (resolve_term_subject(term, view).table or look_up_term(term, view)))

    def _save(self, term: str, meaning: str, principal: Principal, *, adds: bool = False) -> DefinitionReply:
        _require_member(principal)
        person = principal.person
        view = self._service.open_view(principal)
        return save_definition(term, meaning, person.name, person.id, view, is_steward=person.is_steward, adds=adds)


def _require_member(principal: Principal) -> None:
    if not principal.person.is_member:
        raise NotAllowed("Definitions apply to everyone, so only full members of this workspace can change them.")
