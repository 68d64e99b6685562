"""Definitions as messages, and the form that sets one."""

from agents.results.formatting import clip
from bot.app.definitions import DefinitionReply
from bot.render.blocks import kit
from bot.render.blocks.kit import Block, Message
from bot.render.blocks.payloads import DefineButton, UndefineButton
from kg.store.glossary import MAX_MEANING_LENGTH, MAX_TERM_LENGTH

DEFINE_FORM = "define"
_FORM_TITLE = "Define a term"
_MAX_DETAIL_LENGTH = 1_000


def render_definition(reply: DefinitionReply, term: str) -> Message:
    """Render a reply about a term, with buttons to edit and remove its definition or to add one."""
    if reply.is_withheld:
        return kit.message(reply.text, _render_reply(reply))
    if reply.definition:
        stored_term = reply.definition.term[: kit.MAX_BUTTON_VALUE]
        buttons = [kit.button("Edit", DefineButton(stored_term)), kit.button("Remove", UndefineButton(stored_term))]
    else:
        buttons = [kit.button("Define it", DefineButton(term[:MAX_TERM_LENGTH]))]
    return kit.message(reply.text, [*_render_reply(reply), *kit.buttons(buttons)])


def render_define_form(term: str, meaning: str) -> Block:
    term_input = kit.text_input(
        "term", "Term, table or table.column", example="active customer", max_length=MAX_TERM_LENGTH, value=term
    )
    meaning_input = kit.text_input(
        "meaning",
        "What it means",
        example="Ordered in the last 90 days, without test orders",
        max_length=MAX_MEANING_LENGTH,
        value=meaning,
    )
    return kit.form(DEFINE_FORM, _FORM_TITLE, [term_input, meaning_input], submit="Save")


def render_saved_definition(reply: DefinitionReply) -> Block:
    """Render the view that replaces the form once it is saved."""
    return kit.modal(_FORM_TITLE, _render_reply(reply))


def _render_reply(reply: DefinitionReply) -> list[Block]:
    blocks = kit.paragraph(clip(reply.text, kit.MAX_TEXT))
    for detail in reply.details:
        blocks += kit.small_print(clip(detail, _MAX_DETAIL_LENGTH))
    return blocks
