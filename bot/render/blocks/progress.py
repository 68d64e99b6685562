"""The message that shows what an exploration is checking."""

from bot.render.blocks import kit
from bot.render.blocks.kit import Message
from bot.render.blocks.payloads import StopExploringButton

MAX_STEPS = 5


def render_exploration(steps: list[str], job_ts: str) -> Message:
    """Render an exploration's latest steps, with the button that stops its job."""
    lead = "Digging deeper: I am checking the data before I answer. This can take a few minutes."
    latest_steps = [step[:1].upper() + step[1:] for step in steps[-MAX_STEPS:]]
    stop_button = kit.button("Stop", StopExploringButton(job_ts))
    return kit.message(lead, [*kit.paragraph(lead), *kit.bullets(latest_steps), *kit.buttons([stop_button])])


def render_exploration_end(*, was_stopped: bool) -> Message:
    text = "Stopped digging." if was_stopped else "Finished digging."
    return kit.message(text, kit.small_print(text))
