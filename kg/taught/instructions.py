"""Selects the standing instructions for a question, and recognizes those that belong in a setting."""

import re

from kg.store.instructions import Instruction, InstructionStore
from kg.view import View

REACHES_ONLY_THE_MODEL = "Instructions reach only the language model. Verified and governed answers do not follow them."

_SETTINGS = {
    "ASKWELL_WEEK_START": r"\bweeks?\b.*\b(?:start|begin|end|run)\w*\b.*day\b|\b(?:first day|start) of (?:\w+ )?week\b",
    "ASKWELL_FISCAL_YEAR_START": r"\b(?:fiscal|financial) (?:year|quarter|calendar)|\bFY\b"
    r"|\b(?:year|Q1) (?:start|begin|end|run)s?\b",
    "ASKWELL_TIMEZONE": r"\btime ?zones?\b|\b(?:local|pacific|eastern|central|mountain) time\b"
    r"|(?-i:\b(?:UTC|GMT|CES?T|[ECMP][SD]T|BST|IST|JST|AES?T)\b|\b(?:Europe|America|Asia|Africa|Australia)/\w+"
    r"|(?<=\w )[A-Z][a-z]+ time\b)",
}


def list_instructions(view: View, *, in_every_channel: bool = False) -> list[Instruction]:
    """Return the team's instructions and those of the asker's channel, except any that name something hidden."""
    return [
        instruction
        for instruction in InstructionStore(view.sources.queries.store).list_all()
        if (in_every_channel or instruction.channel in ("", view.search_profile.channel))
        and not view.mentions_hidden_name(instruction.text)
    ]


def find_setting(text: str) -> str | None:
    """Return advice to use a setting, if an instruction is about the calendar or the time zone."""
    names = [name for name, pattern in _SETTINGS.items() if re.search(pattern, text, re.IGNORECASE)]
    if not names:
        return None
    return f"The calendar and the time zone come from the settings. Set {' and '.join(names)} instead."
