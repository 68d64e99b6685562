"""Schedules, each with the button that stops it."""

from bot.render.blocks import kit
from bot.render.blocks.kit import Block


def stop_button(number: int, label: str = "Stop this schedule") -> Block:
    return kit.button(label, "unschedule", str(number))


def listed(described: dict[int, str]) -> list[Block]:
    return [kit.row(text, stop_button(number, "Stop")) for number, text in described.items()]
