"""Blocks and messages that stay inside Slack's limits."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from agents.results.formatting import clip

Block = dict[str, Any]

MAX_BLOCKS = 50
MAX_MESSAGE_SIZE = 12_000
"""Characters of JSON. Slack refuses a message's blocks from about 13,200."""
MAX_TEXT = 2_900
MAX_BUTTON_VALUE, MAX_INPUT = 2_000, 3_000


@dataclass(frozen=True)
class Message:
    text: str
    """What a notification shows, escaped."""
    blocks: list[Block]

    def as_plain_text(self) -> str:
        """All that the blocks say, for when Slack refuses them."""
        lines = [" ".join(_texts(block)) for block in self.blocks if block["type"] != "actions"]
        return escape(clip("\n".join(lines), MAX_MESSAGE_SIZE))


def escape(text: str) -> str:
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def plain(text: str, limit: int) -> Block:
    return {"type": "plain_text", "text": clip(text, limit), "emoji": False}


def header(text: str) -> Block:
    return {"type": "header", "text": plain(text, 150)}


def row(text: str, accessory: Block) -> Block:
    return {"type": "section", "text": plain(text, 300), "accessory": accessory}


def paragraph(text: str, bold: bool = False) -> list[Block]:
    """Prose, in which `backticks` mark code."""
    return [_rich(_section(part, bold)) for part in _chunks(text)]


def bullets(title: str, lines: Iterable[str]) -> list[Block]:
    items = [_section(clip(line, MAX_TEXT)) for line in lines if line.strip()]
    blocks = [_rich({"type": "rich_text_list", "style": "bullet", "elements": run}) for run in _runs(items, 8000)]
    if blocks and title:
        blocks[0]["elements"].insert(0, _section(title, bold=True))
    return blocks


def code(text: str) -> list[Block]:
    return [
        _rich({"type": "rich_text_preformatted", "language": "sql", "elements": [{"type": "text", "text": part}]})
        for part in _chunks(text)
    ]


def small_print(*lines: str) -> list[Block]:
    text = "  ·  ".join(filter(None, lines))
    return [{"type": "context", "elements": [plain(text, 2000)]}] if text else []


def button(label: str, action: str, value: str = "") -> Block:
    return {"type": "button", "text": plain(label, 75), "action_id": action} | ({"value": value} if value else {})


def buttons(elements: list[Block]) -> list[Block]:
    return [{"type": "actions", "elements": elements}] if elements else []


def modal(title: str, blocks: list[Block]) -> Block:
    return {"type": "modal", "title": plain(title, 24), "close": plain("Close", 24), "blocks": blocks}


def form(name: str, title: str, blocks: list[Block], submit: str) -> Block:
    return modal(title, blocks) | {"callback_id": name, "submit": plain(submit, 24)}


def text_input(name: str, label: str, example: str, value: str, limit: int) -> Block:
    element = {
        "type": "plain_text_input",
        "action_id": name,
        "max_length": limit,
        "multiline": limit > 500,
        "placeholder": plain(example, 150),
    }
    filled = element | ({"initial_value": value[:limit]} if value else {})
    return {"type": "input", "block_id": name, "label": plain(label, 150), "element": filled}


def messages(lead: str, blocks: Sequence[Block]) -> list[Message]:
    """The blocks in order, in as few messages as Slack accepts."""
    runs = _runs(blocks, MAX_MESSAGE_SIZE)
    return [Message("(continued)" if at else escape(clip(lead, 600)), run) for at, run in enumerate(runs)]


def size_of(block: Block) -> int:
    return len(json.dumps(block, ensure_ascii=False))


def _runs(blocks: Sequence[Block], limit: int) -> list[list[Block]]:
    runs: list[list[Block]] = []
    room = 0
    for block in blocks:
        if not runs or size_of(block) > room or len(runs[-1]) == MAX_BLOCKS:
            runs.append([])
            room = limit
        runs[-1].append(block)
        room -= size_of(block)
    return runs


def _rich(element: Block) -> Block:
    return {"type": "rich_text", "elements": [element]}


def _section(text: str, bold: bool = False) -> Block:
    ticks = text.count("`")
    parts = text.split("`") if ticks % 2 == 0 and ticks <= 40 and text.strip("`") else [text]
    elements = []
    for at, part in enumerate(parts):
        style = {name: True for name, applies in (("bold", bold), ("code", at % 2)) if applies}
        if part:
            elements.append({"type": "text", "text": part} | ({"style": style} if style else {}))
    return {"type": "rich_text_section", "elements": elements}


def _chunks(text: str) -> Iterator[str]:
    """Pieces that fit a block, cut after a line or a word where there is one."""
    while text:
        end = len(text) if len(text) <= MAX_TEXT else 0
        end = end or text.rfind("\n", 1000, MAX_TEXT) + 1 or text.rfind(" ", 1000, MAX_TEXT) + 1 or MAX_TEXT
        while len(json.dumps(text[:end], ensure_ascii=False)) > 2 * MAX_TEXT:  # Control characters take six each.
            end //= 2
        if text[:end].strip():
            yield text[:end]
        text = text[end:]


def _texts(node: object) -> Iterator[str]:
    if isinstance(node, dict):
        if isinstance(node.get("text"), str):
            yield node["text"]
        node = list(node.values())
    for child in node if isinstance(node, list) else []:
        yield from _texts(child)
