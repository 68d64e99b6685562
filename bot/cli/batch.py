"""--batch: JSON Lines in, and one reply a line out."""

import json
from collections.abc import Callable, Iterable

import click

from data.errors import AskwellError
from data.results import to_json

Handler = Callable[[str], dict[str, object]]


def serve_batch(lines: Iterable[bytes], field: str, handle: Handler) -> None:
    for number, line in enumerate(lines, 1):
        if line.strip():
            click.echo(to_json(_reply(number, line, field, handle)).encode(errors="replace"))


def _reply(number: int, line: bytes, field: str, handle: Handler) -> dict[str, object]:
    try:
        entry = json.loads(line)
    except (ValueError, RecursionError):
        entry = None
    if not isinstance(entry, dict):
        return {"id": None, "error": f"Line {number} is not a JSON object. Write one with `id` and `{field}`."}
    if not isinstance(entry.get(field), str):
        return {"id": entry.get("id"), "error": f"Line {number} has no `{field}`. Give it as text."}
    try:
        return {"id": entry.get("id"), **handle(entry[field])}
    except AskwellError as error:
        return {"id": entry.get("id"), "error": str(error)}
