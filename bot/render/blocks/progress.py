"""The message that shows what an exploration is checking."""

from bot.render.blocks import kit
from bot.render.blocks.kit import Message

SHOWN_STEPS = 5


def exploring(steps: list[str], request: str) -> Message:
    """`request` is what the Stop button refers back to."""
    lead = "Digging deeper: I am checking the data before I answer. This can take a few minutes."
    listed = kit.bullets("", (step[:1].upper() + step[1:] for step in steps[-SHOWN_STEPS:]))
    return kit.messages(lead, [*kit.paragraph(lead), *listed, *kit.buttons([kit.button("Stop", "stop", request)])])[0]


def explored(was_stopped: bool) -> Message:
    text = "Stopped digging." if was_stopped else "Finished digging."
    return kit.messages(text, kit.small_print(text))[0]
