"""The basic blocks and messages, kept within Slack's limits.

Each builder is named after what it returns. Those that return a list give as many blocks as the text needs, and none
for an empty text.
"""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from agents.core.chart import ChartSpec
from agents.results.formatting import clip
from bot.render.blocks.payloads import FEEDBACK_ACTION, MENU_ACTION, ButtonPayload, encode_action_id, encode_choice

Block = dict[str, Any]

MAX_MESSAGE_BLOCKS = 50
MAX_VIEW_BLOCKS = 100
MAX_MESSAGE_SIZE = 12_000
"""In characters of JSON. Slack refuses a message's blocks from about 13,200."""
MAX_TEXT = 2_900
MAX_BUTTON_LABEL = 75
MAX_BUTTON_VALUE = 2_000
MAX_INPUT = 3_000

_MAX_NOTIFICATION = 600
_MAX_LIST_SIZE = 8_000
_MAX_HEADER = 150
_MAX_ROW_TEXT = 300
_MAX_SMALL_PRINT = 2_000
_MAX_MODAL_LABEL = 24
_MAX_INPUT_LABEL = 150
_MAX_SINGLE_LINE_INPUT = 500
_MAX_BACKTICKS = 40
_MIN_CHUNK = 1_000
_MAX_CHILD_BLOCKS = 10
_MAX_MENU_OPTIONS = 5
_MAX_PER_MESSAGE = {"table": 1, "data_visualization": 2}
_FIGURES = ("table", "data_table", "data_visualization", "image")


@dataclass(frozen=True)
class Picture:
    """A PNG image."""

    title: str
    content: bytes


@dataclass(frozen=True)
class Message:
    """One chat message."""

    text: str
    """What a notification shows, escaped."""
    blocks: list[Block]
    pictures: list[Picture] = field(default_factory=list)
    """One for each image block, in order."""
    fallback: list["Message"] = field(default_factory=list)
    """What replaces it if Slack refuses its newer blocks. Its pictures and charts are then attached as files."""
    charts: list[ChartSpec] = field(default_factory=list)

    def place_pictures(self, sources: Sequence[Block]) -> list[Block]:
        """Return the blocks, with each image given the fields that say where its picture is."""
        remaining = iter(sources)
        return [block | next(remaining) if block["type"] == "image" else block for block in self.blocks]

    def to_plain_text(self) -> str:
        """Return all that the blocks say, to send if Slack refuses them."""
        lines = [" ".join(_find_texts(block)) for block in self.blocks if block["type"] != "actions"]
        return escape(clip("\n".join(lines), MAX_MESSAGE_SIZE))


def escape(text: str) -> str:
    """Escape the characters with which Slack marks mentions and links."""
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def divider() -> Block:
    return {"type": "divider"}


def header(text: str) -> Block:
    return {"type": "header", "text": _plain_text(text, _MAX_HEADER)}


def row(text: str, accessory: Block | None) -> Block:
    """Build a line of text with a button beside it."""
    section = {"type": "section", "text": _plain_text(text, _MAX_ROW_TEXT)}
    return section | {"accessory": accessory} if accessory else section


def paragraph(text: str, *, bold: bool = False) -> list[Block]:
    """Build prose, in which `backticks` mark code."""
    return [_rich_text(_rich_section(chunk, bold=bold)) for chunk in _split_text(text)]


def bullets(lines: Iterable[str], title: str | None = None) -> list[Block]:
    items = [_rich_section(clip(line, _count_fitting(line[:MAX_TEXT]))) for line in lines if line.strip()]
    blocks = [
        _rich_text({"type": "rich_text_list", "style": "bullet", "elements": batch})
        for batch in _batch_blocks(items, _MAX_LIST_SIZE)
    ]
    if blocks and title:
        blocks[0]["elements"].insert(0, _rich_section(title, bold=True))
    return blocks


def code(text: str) -> list[Block]:
    return [
        _rich_text({"type": "rich_text_preformatted", "language": "sql", "elements": [{"type": "text", "text": chunk}]})
        for chunk in _split_text(text)
    ]


def code_sections(text: str) -> list[Block]:
    """Build code for a container, in which Slack has been seen to refuse rich text. Backticks would end the markup."""
    if "```" in text or text.endswith("`") or len(escape(text)) > 2 * len(text):
        return [{"type": "section", "text": _plain_text(chunk, MAX_TEXT)} for chunk in _split_text(text)]
    chunks = (f"```\n{chunk.rstrip()}\n```" for chunk in _split_text(escape(text)))
    return [{"type": "section", "text": {"type": "mrkdwn", "text": chunk, "verbatim": True}} for chunk in chunks]


def folded(title: str, blocks: list[Block]) -> Block:
    """Build a container that shows only its title until it is opened."""
    return {
        "type": "container",
        "title": _plain_text(title, _MAX_HEADER),
        "is_collapsible": True,
        "default_collapsed": True,
        "child_blocks": blocks[:_MAX_CHILD_BLOCKS],
    }


def small_print(*parts: str | None) -> list[Block]:
    """Build one line of small print from the parts that are not empty."""
    text = "  ·  ".join(part for part in parts if part)
    return [{"type": "context", "elements": [_plain_text(text, _MAX_SMALL_PRINT)]}] if text else []


def button(label: str, payload: ButtonPayload, index: int | None = None) -> Block:
    """Build a button. `index` tells apart buttons of one kind within a block."""
    element = {
        "type": "button",
        "text": _plain_text(label, MAX_BUTTON_LABEL),
        "action_id": encode_action_id(payload, index),
    }
    if value := payload.encode():
        element["value"] = value
    return element


def menus(choices: Sequence[tuple[str, ButtonPayload]]) -> list[Block]:
    """Build as many overflow menus as the labelled choices need."""
    return [
        {
            "type": "overflow",
            "action_id": f"{MENU_ACTION}:{start}",
            "options": [_choice(*choice) for choice in choices[start : start + _MAX_MENU_OPTIONS]],
        }
        for start in range(0, len(choices), _MAX_MENU_OPTIONS)
    ]


def thumbs(positive: tuple[str, ButtonPayload], negative: tuple[str, ButtonPayload]) -> Block:
    """Build Slack's own pair of feedback buttons."""
    buttons = {"positive_button": _choice(*positive), "negative_button": _choice(*negative)}
    return {
        "type": "context_actions",
        "elements": [{"type": "feedback_buttons", "action_id": FEEDBACK_ACTION, **buttons}],
    }


def fits_button(payload: ButtonPayload) -> bool:
    return len(payload.encode()) <= MAX_BUTTON_VALUE


def buttons(elements: list[Block]) -> list[Block]:
    return [{"type": "actions", "elements": elements}] if elements else []


def modal(title: str, blocks: list[Block]) -> Block:
    return {
        "type": "modal",
        "title": _plain_text(title, _MAX_MODAL_LABEL),
        "close": _plain_text("Close", _MAX_MODAL_LABEL),
        "blocks": blocks,
    }


def form(name: str, title: str, blocks: list[Block], submit: str) -> Block:
    """Build a modal with a submit button. `name` comes back with the submission."""
    return modal(title, blocks) | {"callback_id": name, "submit": _plain_text(submit, _MAX_MODAL_LABEL)}


def text_input(name: str, label: str, *, example: str, max_length: int, value: str = "") -> Block:
    element = {
        "type": "plain_text_input",
        "action_id": name,
        "max_length": max_length,
        "multiline": max_length > _MAX_SINGLE_LINE_INPUT,
        "placeholder": _plain_text(example, _MAX_INPUT_LABEL),
    }
    if value:
        element["initial_value"] = value[:max_length]
    return {"type": "input", "block_id": name, "label": _plain_text(label, _MAX_INPUT_LABEL), "element": element}


def messages(notification: str, blocks: Sequence[Block]) -> list[Message]:
    """Spread the blocks, in order, over as few messages as Slack accepts."""
    first_text = escape(clip(notification, _MAX_NOTIFICATION))
    return [
        Message(first_text if index == 0 else "(continued)", batch)
        for index, batch in enumerate(_batch_blocks(blocks, MAX_MESSAGE_SIZE))
    ]


def message(notification: str, blocks: Sequence[Block]) -> Message:
    """Build a single message, leaving out the blocks that do not fit."""
    return messages(notification, blocks)[0]


def measure_block(block: Block) -> int:
    """Return a block's size in characters of JSON."""
    return len(json.dumps(block, ensure_ascii=False))


def _batch_blocks(blocks: Sequence[Block], max_size: int) -> list[list[Block]]:
    batches: list[list[Block]] = []
    room = 0
    for block in blocks:
        size = measure_block(block)
        if not batches or size > room or not _has_place_for(block, batches[-1]):
            batches.append(_take_open_part(batches[-1]) if batches and block["type"] in _FIGURES else [])
            room = max_size - sum(map(measure_block, batches[-1]))
            if size > room and batches[-1]:
                batches.append([])
                room = max_size
        batches[-1].append(block)
        room -= size
    return batches


def _take_open_part(batch: list[Block]) -> list[Block]:
    """Remove the blocks from the last divider on, and return those after it, so that a heading stays with its table."""
    start = max((index for index, block in enumerate(batch) if block["type"] == "divider"), default=0)
    part = batch[start + 1 :]
    if not start or any(block["type"] in ("table", "data_table") for block in part):
        return []
    del batch[start:]
    return part


def _has_place_for(block: Block, batch: list[Block]) -> bool:
    """Return whether Slack allows another block in a message. Of some kinds, it allows only one or two."""
    alike = sum(other["type"] == block["type"] for other in batch)
    return len(batch) < MAX_MESSAGE_BLOCKS and alike < _MAX_PER_MESSAGE.get(block["type"], MAX_MESSAGE_BLOCKS)


def _choice(label: str, payload: ButtonPayload) -> Block:
    return {"text": _plain_text(label, MAX_BUTTON_LABEL), "value": encode_choice(payload)}


def _plain_text(text: str, max_length: int) -> Block:
    return {"type": "plain_text", "text": clip(text, max_length), "emoji": False}


def _rich_text(element: Block) -> Block:
    return {"type": "rich_text", "elements": [element]}


def _rich_section(text: str, *, bold: bool = False) -> Block:
    backticks = text.count("`")
    marks_code = backticks % 2 == 0 and backticks <= _MAX_BACKTICKS and text.strip("`")
    parts = text.split("`") if marks_code else [text]
    elements = []
    for index, part in enumerate(parts):
        if not part:
            continue
        element: Block = {"type": "text", "text": part}
        if bold:
            element["style"] = {"bold": True}
        if index % 2 == 1:
            element.setdefault("style", {})["code"] = True
        elements.append(element)
    return {"type": "rich_text_section", "elements": elements}


def _split_text(text: str) -> Iterator[str]:
    """Yield pieces that each fit a block."""
    while text:
        end = _count_fitting(text[: _find_chunk_end(text)])
        if text[:end].strip():
            yield text[:end]
        text = text[end:]


def _count_fitting(text: str) -> int:
    """Return how many of a text's characters fit a block once they are JSON, where a control character takes six."""
    end = len(text)
    while len(json.dumps(text[:end], ensure_ascii=False)) > 2 * MAX_TEXT:
        end //= 2
    return end


def _find_chunk_end(text: str) -> int:
    """Return where to cut a text: after a line if possible, or else after a word."""
    if len(text) <= MAX_TEXT:
        return len(text)
    for separator in ("\n", " "):
        position = text.rfind(separator, _MIN_CHUNK, MAX_TEXT)
        if position >= 0:
            return position + 1
    return MAX_TEXT


def _find_texts(node: object) -> Iterator[str]:
    if isinstance(node, dict):
        if isinstance(node.get("text"), str):
            yield node["text"]
        yield from _find_texts(list(node.values()))
    elif isinstance(node, list):
        for child in node:
            yield from _find_texts(child)
