"""Schedules, each with the button that stops it."""

from bot.render.blocks import kit
from bot.render.blocks.kit import Block, Message
from bot.render.blocks.payloads import UnscheduleButton


def render_stop_button(schedule_id: int, label: str = "Stop this schedule") -> Block:
    return kit.button(label, UnscheduleButton(schedule_id))


def render_schedule_list(descriptions: dict[int, str]) -> list[Block]:
    """Render one row for each schedule, given their descriptions by ID."""
    return [kit.row(text, render_stop_button(schedule_id, "Stop")) for schedule_id, text in descriptions.items()]


def render_lost_access(schedule_id: int) -> Message:
    """Render what is posted in place of a scheduled answer once its owner may no longer ask."""
    text = "A scheduled answer was not sent, as the person who set it no longer has access. Stop it, or set it anew."
    return kit.message(text, [*kit.paragraph(text), *kit.buttons([render_stop_button(schedule_id)])])
