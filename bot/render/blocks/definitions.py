"""Definitions as messages, and the form that sets one."""

from agents.results.formatting import clip
from bot.app.definitions import MAX_MEANING_LENGTH, MAX_TERM_LENGTH, DefinitionReply
from bot.render.blocks import kit
from bot.render.blocks.kit import Block, Message

FORM = "define"


def render(outcome: DefinitionReply, term: str) -> Message:
    if outcome.definition:
        stored = outcome.definition.term[: kit.MAX_BUTTON_VALUE]
        elements = [kit.button("Edit", "define", stored), kit.button("Remove", "undefine", stored)]
    else:
        elements = [kit.button("Define it", "define", term[:MAX_TERM_LENGTH])]
    return kit.messages(outcome.text, [*_blocks(outcome), *kit.buttons(elements)])[0]


def form(term: str, meaning: str) -> Block:
    inputs = [
        kit.text_input("term", "Term, table or table.column", "active customer", term, MAX_TERM_LENGTH),
        kit.text_input(
            "meaning", "What it means", "Ordered in the last 90 days, without test orders", meaning, MAX_MEANING_LENGTH
        ),
    ]
    return kit.form(FORM, "Define a term", inputs, "Save")


def saved(outcome: DefinitionReply) -> Block:
    """What the form turns into."""
    return kit.modal("Define a term", _blocks(outcome))


def _blocks(outcome: DefinitionReply) -> list[Block]:
    details = [block for line in outcome.details for block in kit.small_print(clip(line, 1000))]
    return [*kit.paragraph(clip(outcome.text, kit.MAX_TEXT)), *details]
