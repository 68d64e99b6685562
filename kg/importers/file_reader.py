"""CSV and JSON Lines files as records with tidy keys."""

import csv
import io
import json
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from pathlib import Path

from charset_normalizer import from_bytes

from kg.text.tokens import split_words

HEADER_WITHIN_LINES = 20
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
"""In order of trust. A guess by language would garble UTF-8 that mixes scripts."""

csv.field_size_limit(10_000_000)


@dataclass(frozen=True, slots=True)
class Record:
    line: int
    cells: dict[str, str]


def read_text(path: Path) -> str:
    readings = from_bytes(path.read_bytes(), cp_isolation=_ENCODINGS, threshold=math.inf)
    decoded = min(readings, key=lambda it: _ENCODINGS.index(it.encoding), default=None)
    if decoded is None:
        raise ValueError("this is not a text file. Save it as UTF-8.")
    return str(decoded)


def read_records(text: str, suffix: str, is_header: Callable[[set[str]], bool]) -> list[Record]:
    """The file's records, without empty ones. Raises `ValueError` with the line at fault."""
    lines = io.StringIO(text, newline=None).readlines()
    first = next((line.strip() for line in lines if line.strip()), "")
    is_json = first.startswith("{") or suffix in (".jsonl", ".ndjson")
    records = _json_lines(lines) if is_json else _table(lines, is_header)
    return [record for record in records if any(record.cells.values())]


@lru_cache(1024)
def _key(heading: str) -> str:
    return "_".join(split_words(heading))


def _json_lines(lines: list[str]) -> Iterable[Record]:
    for number, line in enumerate(lines, 1):
        try:
            entry = json.loads(line.strip() or "{}")
        except json.JSONDecodeError as error:
            raise ValueError(f"line {number} is not JSON ({error.msg}). Write one object a line.") from error
        if not isinstance(entry, dict):
            raise ValueError(f"line {number} is not a JSON object. Write one object a line.")
        yield Record(number, {_key(name): "" if cell is None else str(cell).strip() for name, cell in entry.items()})


def _table(lines: list[str], is_header: Callable[[set[str]], bool]) -> Iterable[Record]:
    for start, line in enumerate(islice(lines, HEADER_WITHIN_LINES)):
        for separator in ",;\t|":
            names = [_key(cell) for cell in next(csv.reader([line], delimiter=separator), [])]
            if is_header(set(names)):
                return _below_header(lines, start + 1, names, separator)
    return []


def _below_header(lines: list[str], start: int, names: list[str], separator: str) -> Iterable[Record]:
    if twice := next((name for name in names if name and names.count(name) > 1), None):
        raise ValueError(f"the column “{twice}” stands twice in line {start}. Keep one.")
    if len(names) == 1:
        separator = "\0"  # With one column, a comma is part of the value.
    reader = csv.reader(lines[start:], delimiter=separator, skipinitialspace=True)
    number = start + 1
    for row in reader:
        cells = [cell.strip() for cell in row]
        if any(cells[len(names) :]):
            raise ValueError(f"line {number} has more cells than the header. Quote text that holds “{separator}”.")
        if "".join(lines[number - 1 : start + reader.line_num]).count('"') % 2 and "\n" in "".join(row):
            raise ValueError(f"line {number} opens a quote that is never closed. Close it.")
        if [_key(cell) for cell in cells[: len(names)]] != names:
            yield Record(number, dict(zip(names, cells, strict=False)))
        number = start + reader.line_num + 1
