"""Write and read the file format of `askwell export`.

An export has two YAML documents: the semantic model, for people to edit, and then what people taught askwell, one
row per line. The rows are written as JSON, which is valid YAML, so that a million of them can be read in seconds.
"""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from pydantic import TypeAdapter, ValidationError

from kg.semantic.spec import ModelSpec
from kg.store.export_rows import ExportRow
from kg.text.hashing import digest

EXPORT_FORMAT = 2
"""Format 2 adds the sections of a verified analysis."""
_ROWS_MARKER = re.compile(r"^--- # taught, format (?P<format>\d+), model (?P<digest>\w+).*$", re.MULTILINE)
_END_MARKER = "... # end"
_ROW_ADAPTER = TypeAdapter(tuple[str, dict[str, str | int]])


@dataclass(frozen=True)
class Export:
    """The contents of an export file."""

    edited_model: str | None
    """The model's YAML if someone edited it. Otherwise None, and `rows` restores the model as it was imported."""
    rows: list[ExportRow]


def write_export(model_yaml: str, rows: Iterable[ExportRow]) -> Iterator[str]:
    """Yield the text of an export, piece by piece, in the oldest format that holds it."""
    rows = list(rows)
    export_format = 2 if any("sections" in row for _, row in rows) else 1
    yield model_yaml
    yield f"--- # taught, format {export_format}, model {_digest_model(model_yaml)}. Leave what follows as it is.\n"
    for row in rows:
        yield f"- {json.dumps(row, ensure_ascii=False)}\n"
    yield f"{_END_MARKER}\n"


def read_export(text: str) -> Export | None:
    """Parse an export, or return None if the text is not one. Raises `ValueError` if it is damaged or too new."""
    marker = _ROWS_MARKER.search(text)
    if not marker:
        return None
    if int(marker["format"]) > EXPORT_FORMAT:
        raise ValueError("this was exported by a newer askwell. Upgrade askwell to import it.")
    model_yaml = text[: marker.start()]
    rows_text, end_marker, _ = text[marker.end() :].rpartition(f"\n{_END_MARKER}")
    if not end_marker:
        raise ValueError("this export is cut off before its last line. Export again.")
    rows = _parse_rows(rows_text, first_line_number=model_yaml.count("\n") + 1)
    if _digest_model(model_yaml) == marker["digest"]:
        return Export(edited_model=None, rows=rows)
    return Export(edited_model=model_yaml, rows=list(_drop_edited_models(rows)))


def _drop_edited_models(rows: list[ExportRow]) -> Iterator[ExportRow]:
    """Leave out the models that the edited YAML replaces. It has no place for omitted metrics, so they stay."""
    for table, row in rows:
        if table != "models":
            yield table, row
        elif omitted := ModelSpec.model_validate_json(str(row.get("json"))).omitted_metrics:
            yield table, {"json": ModelSpec(omitted_metrics=omitted).to_json()}


def _digest_model(model_yaml: str) -> str:
    """Hash the model's text, ignoring changes to whitespace."""
    return digest(model_yaml.split())


def _parse_rows(text: str, first_line_number: int) -> list[ExportRow]:
    rows: list[ExportRow] = []
    for line_number, line in enumerate(text.split("\n"), first_line_number):
        if not line.strip():
            continue
        try:
            rows.append(_ROW_ADAPTER.validate_json(line.removeprefix("- ")))
        except ValidationError as error:
            raise ValueError(f"line {line_number} has changed since it was exported. Export again.") from error
    return rows
