"""What `askwell export` writes: the model as YAML to edit, then a document of what people taught, a row a line.

The rows are JSON, which is YAML too, and a million of them are read in seconds.
"""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from pydantic import TypeAdapter, ValidationError

from kg.store.export_rows import Row
from kg.text.hashing import digest

FORMAT = 1
_MARKER = re.compile(r"^--- # taught, format (\d+), model (\w+).*$", re.MULTILINE)
_END = "... # end"
_ROW = TypeAdapter(tuple[str, dict[str, str | int]])


@dataclass(frozen=True)
class Export:
    edited_model: str | None
    """If it is as it was written, the rows bring the model back as it was imported."""
    rows: list[Row]


def write_export(model: str, rows: Iterable[Row]) -> Iterator[str]:
    yield model
    yield f"--- # taught, format {FORMAT}, model {digest(model.split())}. Leave what follows as it is.\n"
    yield from (f"- {json.dumps(row, ensure_ascii=False)}\n" for row in rows)
    yield f"{_END}\n"


def read_export(text: str) -> Export | None:
    """None for any other file. Raises `ValueError` with the line at fault."""
    if not (marker := _MARKER.search(text)):
        return None
    if int(marker[1]) > FORMAT:
        raise ValueError("this was exported by a newer askwell. Upgrade askwell to import it.")
    model, (rest, end, _) = text[: marker.start()], text[marker.end() :].rpartition(f"\n{_END}")
    if not end:
        raise ValueError("this export is cut off before its last line. Export again.")
    rows: list[Row] = []
    for number, line in enumerate(rest.split("\n"), model.count("\n") + 1):
        try:
            rows += [_ROW.validate_json(line.removeprefix("- "))] if line.strip() else []
        except ValidationError as error:
            raise ValueError(f"line {number} is not as askwell export wrote it. Export again.") from error
    if digest(model.split()) == marker[2]:
        return Export(None, rows)
    return Export(model, [row for row in rows if row[0] != "models"])
