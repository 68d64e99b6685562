"""Gives, lists and removes standing instructions, through `/define instruct` and `/define instructions`."""

import re

from bot.app.access import NotAllowed, Principal
from bot.app.service import Service
from bot.conversation.notices import render_notice
from bot.render.blocks import kit
from bot.render.blocks.kit import Message
from bot.render.blocks.payloads import RemoveInstructionButton
from bot.render.blocks.review import ReviewItem, render_items
from kg.store.instructions import MAX_INSTRUCTION_LENGTH, Instruction, InstructionStore
from kg.taught.instructions import REACHES_ONLY_THE_MODEL, find_setting, list_instructions

_INSTRUCT = re.compile(r"instruct\b(?P<here>\s+here\b)?[\s:=,]*(?P<text>.*)", re.IGNORECASE | re.DOTALL)
_USAGE = "A steward gives one with `/define instruct …` for the team, or `/define instruct here …` for this channel."


class InstructionCommands:
    """Acts on the standing instructions for someone in a chat. Only stewards change them."""

    def __init__(self, service: Service) -> None:
        self._service = service
        self._store = InstructionStore(service.team_db)

    def run(self, text: str, principal: Principal) -> Message | None:
        """Act on the text after /define and return the reply, or return None if it is not about instructions."""
        match = _INSTRUCT.fullmatch(text.strip())
        if text.strip().lower() == "instructions" or (match and not match["text"]):
            return self._list(principal)
        if not match:
            return None
        reply = self._add(" ".join(match["text"].split()), principal, is_for_channel=bool(match["here"]))
        return kit.message(reply, [*kit.paragraph(reply), *kit.code(match["text"])])

    def remove(self, instruction_id: int, principal: Principal) -> Message:
        if not principal.person.is_steward:
            raise NotAllowed("Only a steward can remove an instruction.")
        for instruction in list_instructions(self._service.open_view(principal), in_every_channel=True):
            if instruction.id == instruction_id:
                self._store.remove(instruction_id)
                return render_notice(f"Removed the instruction: {instruction.text}")
        return render_notice("That instruction was removed already.")

    def _add(self, text: str, principal: Principal, *, is_for_channel: bool) -> str:
        channel = principal.search_profile.channel if is_for_channel else ""
        if not principal.person.is_steward:
            return "Only a steward can give a standing instruction. Ask one to give this:"
        if len(text) > MAX_INSTRUCTION_LENGTH:
            return f"Nothing was saved. Shorten it to {MAX_INSTRUCTION_LENGTH:,} characters. You typed:"
        if is_for_channel and not channel:
            return "Nothing was saved, because this is no channel. Say it in the channel, or leave out “here”:"
        self._store.add(text, channel, principal.person.name)
        sentences = [f"Saved for {'this channel' if channel else 'the whole team'}.", REACHES_ONLY_THE_MODEL]
        if not self._service.llm:
            sentences.append("No language model is set up, so it has no effect yet.")
        return " ".join(filter(None, [*sentences, find_setting(text)]))

    def _list(self, principal: Principal) -> Message:
        instructions = list_instructions(self._service.open_view(principal))
        lead = "These instructions hold here:" if instructions else "No instructions hold here."
        items = render_items([make_instruction_item(instruction) for instruction in instructions])
        return kit.message(lead, [*kit.paragraph(lead), *items, *kit.paragraph(f"{REACHES_ONLY_THE_MODEL} {_USAGE}")])


def make_instruction_item(instruction: Instruction) -> ReviewItem:
    """Return an instruction as a row. One from a file has no button, because only an import removes it."""
    place = f"in the channel {instruction.channel}" if instruction.channel else "for the team"
    text = f"{instruction.text} (from {instruction.author or 'a file'}, {place})"
    return ReviewItem(text, "Remove", RemoveInstructionButton(instruction.id) if instruction.id else None)
