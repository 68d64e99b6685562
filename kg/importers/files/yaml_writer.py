"""Write plain data as YAML with short lines, in a form that never varies and is fast to write and to read back."""

import json
import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from json.encoder import encode_basestring
from typing import Any

LINE_WIDTH = 120
MAX_CODE_WIDTH = 200
"""Indented text, such as SQL, keeps its own lines as long as none is wider than this."""
_TEXT_WIDTH = 100

_UNPRINTABLE = re.compile(r"[^\n\t\x20-\x7e\xa0-\u2027\u202a-\ud7ff\ue000-\ufefe\uff00-\ufffd\U00010000-\U0010ffff]")
_FLOW_WORDS = re.compile(r"[\w .%/-]+")
_KEYWORDS = {"true", "false", "null", "yes", "no", "on", "off", "y", "n"}
_FOLDED_LINE = re.compile(rf"(\S.{{0,{_TEXT_WIDTH - 2}}}\S|\S.*?(?<=\S))(?: (?=\S)|$)")
_EDGE_SPACE = re.compile(r"^[^\S\n]|[^\S\n]$|\A\n", re.MULTILINE)
_QUOTED_PIECE = re.compile(rf"[^\n]{{0,{_TEXT_WIDTH - 20}}}\n|[^\n]{{1,{_TEXT_WIDTH - 20}}}")


def write_yaml(document: Mapping[Any, Any]) -> Iterator[str]:
    """Yield the text of a mapping, piece by piece."""
    for key, value in document.items():
        if isinstance(value, list) and value and isinstance(value[0], dict):
            yield f"{key}:\n"
            yield from (_write_item(item, "  ") for item in value)
        else:
            yield _write_entry(f"{key}:", value, "")


def is_plain(text: str) -> bool:
    """Return whether every YAML reader takes the text, without quotes, for that same text."""
    if not text[:1].isalpha() or not text.isprintable() or text[-1] in ": ":
        return False
    return ": " not in text and " #" not in text and text.lower() not in _KEYWORDS


def _write_entry(head: str, value: object, indent: str) -> str:
    """Write a value after its key or its dash."""
    inner = f"{indent}  "
    room = LINE_WIDTH - len(indent) - len(head) - 1
    if isinstance(value, str):
        return f"{indent}{head} {_write_text(value, room, inner)}\n"
    if isinstance(value, dict):
        return f"{indent}{head}\n{_write_mapping(value, inner)}" if value else f"{indent}{head} {{}}\n"
    if isinstance(value, list | tuple):
        if not any(isinstance(item, dict | list | tuple) or "\n" in str(item) for item in value):
            line = f"[{', '.join(map(_write_flow_scalar, value))}]"
            if len(line) <= room:
                return f"{indent}{head} {line}\n"
        return f"{indent}{head}\n" + "".join(_write_item(item, inner) for item in value)
    if value is None or isinstance(value, int | float):
        return f"{indent}{head} {json.dumps(value)}\n"
    return _write_entry(head, str(value), indent)


def _write_mapping(mapping: dict[Any, Any], indent: str) -> str:
    return "".join([_write_entry(f"{_write_flow_scalar(key)}:", value, indent) for key, value in mapping.items()])


def _write_item(item: object, indent: str) -> str:
    if isinstance(item, dict) and item:
        return f"{indent}- {_write_mapping(item, f'{indent}  ')[len(indent) + 2 :]}"
    return _write_entry("-", item, indent)


@lru_cache(1024, typed=True)
def _write_flow_scalar(value: object) -> str:
    if not isinstance(value, str):
        return json.dumps(value)
    return value if _FLOW_WORDS.fullmatch(value) and is_plain(value) else _quote(value)


def _write_text(text: str, room: int, indent: str) -> str:
    if "\n" not in text:
        line = text if is_plain(text) else _quote(text)
        if len(line) <= room or len(text) < _TEXT_WIDTH // 2:
            return line
    if not _UNPRINTABLE.search(text) and text.strip() and (block := _write_block(text, indent)):
        return block
    first, *others = [_quote(piece)[1:-1] for piece in _QUOTED_PIECE.findall(text)]
    others = [f"\\{piece}" if piece[0] == " " else piece for piece in others]  # Else it would count as indent.
    return '"' + f"\\\n{indent}".join([first, *others]) + '"'


def _write_block(text: str, indent: str) -> str | None:
    """Write text as a literal block or, if its lines are long, as a folded one. Return None if neither suits it."""
    body = text.removesuffix("\n")
    lines = body.split("\n")
    ending = "-" if body == text else "+" if body.endswith("\n") else ""
    is_long = max(map(len, lines)) + len(indent) > LINE_WIDTH
    if (is_long or "\n" not in text) and ending != "+" and not _EDGE_SPACE.search(body):
        # In a folded block, a single line break stands for a space, and each empty line for a line break.
        lines = [folded for line in lines for folded in [*_FOLDED_LINE.findall(line), ""]][:-1]
        header = f">{ending}"
    else:
        header = f"|2{ending}" if text[0].isspace() else f"|{ending}"
    if max(map(len, lines)) + len(indent) > MAX_CODE_WIDTH:
        return None
    return "\n".join([header, *(line and indent + line for line in lines)])


def _quote(text: str) -> str:
    return _UNPRINTABLE.sub(lambda match: f"\\u{ord(match[0]):04x}", encode_basestring(text))
