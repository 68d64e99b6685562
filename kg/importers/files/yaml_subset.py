"""Read the YAML that `yaml_writer` writes, a hundred times faster than the full parser, which reads all the rest."""

import json
import re
from functools import lru_cache
from typing import Any

from kg.importers.files.yaml_reader import iter_yaml_documents
from kg.importers.files.yaml_writer import is_plain

_QUOTED = r'"[^"\\]*(?:\\.[^"\\]*)*"'
_ENTRY = re.compile(rf"({_QUOTED}|[\w.][\w .%/-]*):(?: (.+))?")
_FLOW_ITEM = re.compile(rf"({_QUOTED}|[\w .%/-]+)(?:, (?=\S)|$)")
_BLOCK_HEADER = re.compile(r"([|>])(2?)([+-]?)")
_LITERAL = re.compile(rf"{_QUOTED}|true|false|null|\{{\}}|-?\d+(?:\.\d+)?")
_FOLD = re.compile(r"\n(\n*)")


def read_document(text: str) -> Any:
    """Parse one document into plain data. Raises `YAMLError`."""
    try:
        return _SubsetReader(text).read()
    except (ValueError, RecursionError):
        return _to_plain(next(iter_yaml_documents(text), None))


def _to_plain(node: Any) -> Any:
    if isinstance(node, dict):
        return {_to_plain(key): _to_plain(value) for key, value in node.items()}
    if isinstance(node, list):
        return [_to_plain(item) for item in node]
    return next((kind(node) for kind in (bool, int, float, str) if isinstance(node, kind)), None)


class _SubsetReader:
    """Reads lines from the top. Each method raises `ValueError` at anything that the writer does not write."""

    def __init__(self, text: str) -> None:
        self._lines = [*text.removesuffix("\n").split("\n"), "\0"]
        self._position = 0

    def read(self) -> dict[Any, Any]:
        document = self._read_mapping("")
        if self._position != len(self._lines) - 1:
            raise ValueError
        return document

    def _read_mapping(self, indent: str) -> dict[Any, Any]:
        mapping = {}
        while (line := self._lines[self._position]).startswith(indent) and (
            entry := _ENTRY.fullmatch(line, len(indent))
        ):
            self._position += 1
            key = _read_key(entry[1])
            if key in mapping:
                raise ValueError
            mapping[key] = self._read_value(entry[2], f"{indent}  ")
        if not mapping:
            raise ValueError
        return mapping

    def _read_sequence(self, indent: str) -> list[Any]:
        items = []
        inner = f"{indent}  "
        while (line := self._lines[self._position]).startswith(f"{indent}- ") or line == f"{indent}-":
            rest = line[len(inner) :]
            if _ENTRY.fullmatch(rest):
                self._lines[self._position] = inner + rest
                items.append(self._read_mapping(inner))
            else:
                self._position += 1
                items.append(self._read_value(rest, inner))
        return items

    def _read_value(self, text: str | None, indent: str) -> Any:
        """Read the value that starts with `text`, and may go on in the lines that have this indent."""
        if not text:
            return self._read_sequence(indent) or self._read_mapping(indent)
        if text[0] in "|>" and (header := _BLOCK_HEADER.fullmatch(text)):
            return self._read_block(header, indent)
        if text[0] == "[" and text[-1] == "]":
            items = _FLOW_ITEM.findall(text[1:-1])
            if ", ".join(items) != text[1:-1]:
                raise ValueError
            return [_read_scalar(item) for item in items]
        if text[0] == '"' and text[-1] == "\\":
            return self._read_quoted_lines(text, indent)
        return _read_scalar(text)

    def _read_block(self, header: re.Match[str], indent: str) -> str:
        style, given_indent, ending = header.groups()
        lines = []
        while not (line := self._lines[self._position]) or line.startswith(indent):
            lines.append(line[len(indent) :])
            self._position += 1
        text = "\n".join(lines)
        body = text.rstrip("\n")
        if not body or (body[0].isspace() and not given_indent):
            raise ValueError
        if style == ">":
            if "\n " in body or "\n\t" in body or given_indent or ending == "+":
                raise ValueError
            body = _FOLD.sub(lambda fold: fold[1] or " ", body)
        return {"-": body, "": f"{body}\n", "+": f"{text}\n"}[ending]

    def _read_quoted_lines(self, first_line: str, indent: str) -> Any:
        pieces = [first_line]
        while pieces[-1].endswith("\\") and self._lines[self._position].startswith(indent):
            pieces.append(self._lines[self._position].lstrip(" "))
            self._position += 1
        pieces = [re.sub(r"^\\ ", " ", piece).removesuffix("\\") for piece in pieces]
        return json.loads("".join(pieces))


def _read_scalar(text: str) -> Any:
    if is_plain(text):
        return text
    if not _LITERAL.fullmatch(text):
        raise ValueError
    return text[1:-1] if text[0] == '"' and "\\" not in text else json.loads(text)


_read_key = lru_cache(1024)(_read_scalar)
