"""Schedules, each with the button that stops it."""

from bot.render.blocks import kit
from bot.render.blocks.kit import Block
from bot.render.blocks.payloads import UnscheduleButton


def render_stop_button(schedule_id: int, label: str = "Stop this schedule") -> Block:
    return kit.button(label, UnscheduleButton(schedule_id))


def render_schedule_list(descriptions: dict[int, str]) -> list[Block]:
    """Render one row for each schedule, given their descriptions by ID."""
    return [kit.row(text, render_stop_button(schedule_id, "Stop")) for schedule_id, text in descriptions.items()]
