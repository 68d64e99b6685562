"""Implements `--batch`: reads JSON Lines, and prints one reply for each line."""

import json
from collections.abc import Callable, Iterable

import click

from bot.app.json_api import Fields
from data.errors import AskwellError
from data.results import to_json

Handler = Callable[..., Fields]


def run_batch(lines: Iterable[bytes], field: str, options: tuple[str, ...], handle: Handler) -> None:
    """Pass each line's `field` to `handle`, with those `options` that the line sets, and print the reply.

    A bad line gets an error, and the batch continues.
    """
    for number, line in enumerate(lines, 1):
        if line.strip():
            reply = _reply_to_line(number, line, field, options, handle)
            click.echo(to_json(reply).encode(errors="replace"))


def _reply_to_line(number: int, line: bytes, field: str, options: tuple[str, ...], handle: Handler) -> Fields:
    try:
        entry = json.loads(line)
    except (ValueError, RecursionError):
        entry = None
    if not isinstance(entry, dict):
        return {"id": None, "error": f"Line {number} is not a JSON object. Each line needs `id` and `{field}`."}
    if not isinstance(entry.get(field), str):
        return {"id": entry.get("id"), "error": f"Line {number} needs `{field}`, as a string."}
    given = {name: entry[name] for name in options if entry.get(name) is not None}
    for name, value in given.items():
        if not isinstance(value, str | int):
            return {"id": entry.get("id"), "error": f"On line {number}, `{name}` must be a string or a whole number."}
    try:
        return {"id": entry.get("id"), **handle(entry[field], **{name: str(value) for name, value in given.items()})}
    except AskwellError as error:
        return {"id": entry.get("id"), "error": str(error)}
    except UnicodeEncodeError:  # JSON can hold half of a surrogate pair, which no store takes.
        return {"id": entry.get("id"), "error": f"Line {number} holds a character that is not valid text."}
