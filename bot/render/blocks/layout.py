"""Spreads blocks over messages, each with the plainer messages that replace it where Slack lacks a newer block."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from agents.core.chart import ChartSpec
from bot.render.blocks import kit
from bot.render.blocks.kit import Block, Message, Picture


@dataclass(frozen=True)
class Piece:
    """A block that not every workspace has, and what takes its place there."""

    block: Block
    basic: Sequence[Block] = ()
    chart: ChartSpec | None = None
    """Set for a native chart, which is then drawn and attached."""
    picture: Picture | None = None
    """Set for an image, which is then attached."""


Part = Block | Piece


def lay_out(notification: str, parts: Sequence[Part], *, is_basic: bool = False) -> list[Message]:
    """Return the parts as few messages. With `is_basic`, these hold no newer block and no chart."""
    pieces = [part if isinstance(part, Piece) else Piece(part, [part]) for part in parts]
    if is_basic:
        return kit.messages(notification, [block for piece in pieces for block in piece.basic])
    by_block = {id(piece.block): piece for piece in pieces}
    messages = kit.messages(notification, [piece.block for piece in pieces])
    return [_add_fallback(message, [by_block[id(block)] for block in message.blocks]) for message in messages]


def measure_parts(parts: Sequence[Part]) -> int:
    return sum(kit.measure_block(part.block if isinstance(part, Piece) else part) for part in parts)


def _add_fallback(message: Message, pieces: list[Piece]) -> Message:
    basic = [block for piece in pieces for block in piece.basic]
    if basic == message.blocks:
        return message
    fallback = kit.messages("", basic)
    return replace(
        message,
        fallback=[replace(first, text=message.text) for first in fallback[:1]] + fallback[1:],
        charts=[piece.chart for piece in pieces if piece.chart],
        pictures=[piece.picture for piece in pieces if piece.picture],
    )
