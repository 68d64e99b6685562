"""Read text files in common encodings, and parse CSV and JSON Lines into records with normalized column names."""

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

MAX_HEADER_LINE = 20
"""A CSV file may have a title or notes above its header, which must be within this many lines."""
_SEPARATORS = ",;\t|"
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
"""In order of preference. Guessing the encoding from the language would garble UTF-8 that mixes scripts."""

csv.field_size_limit(10_000_000)

HeaderTest = Callable[[set[str]], bool]
"""Tells from a line's normalized cells whether it is the header."""


@dataclass(frozen=True, slots=True)
class Record:
    """One row of a file: the number of its first line, and its cells by snake_case column name."""

    line: int
    cells: dict[str, str]


def read_text(path: Path) -> str:
    """Decode a file with the first encoding that fits. Raises `ValueError` if none does."""
    decodings = from_bytes(path.read_bytes(), cp_isolation=_ENCODINGS, threshold=math.inf)
    preferred = min(decodings, key=lambda decoding: _ENCODINGS.index(decoding.encoding), default=None)
    if preferred is None:
        raise ValueError("this is not a text file. Save it as UTF-8.")
    return str(preferred)


def read_records(text: str, suffix: str, is_header: HeaderTest) -> list[Record]:
    """Parse CSV or JSON Lines, skipping empty records. Raises `ValueError`, naming the line that is wrong."""
    lines = io.StringIO(text, newline=None).readlines()
    first_line = next((line.strip() for line in lines if line.strip()), "")
    is_json = first_line.startswith("{") or suffix in (".jsonl", ".ndjson")
    records = _parse_json_lines(lines) if is_json else _parse_csv(lines, is_header)
    return [record for record in records if any(record.cells.values())]


@lru_cache(1024)
def _normalize_heading(heading: str) -> str:
    return "_".join(split_words(heading))


def _parse_json_lines(lines: list[str]) -> Iterable[Record]:
    for line_number, line in enumerate(lines, 1):
        try:
            entry = json.loads(line.strip() or "{}")
        except json.JSONDecodeError as error:
            raise ValueError(f"line {line_number} is not JSON ({error.msg}). Write one object per line.") from error
        if not isinstance(entry, dict):
            raise ValueError(f"line {line_number} is not a JSON object. Write one object per line.")
        cells = {_normalize_heading(key): "" if value is None else str(value).strip() for key, value in entry.items()}
        yield Record(line_number, cells)


def _parse_csv(lines: list[str], is_header: HeaderTest) -> Iterable[Record]:
    """Find the header and its separator, and parse the rows below it. A file without a header has no records."""
    for line_number, line in enumerate(islice(lines, MAX_HEADER_LINE), 1):
        for separator in _SEPARATORS:
            headings = next(csv.reader([line], delimiter=separator), [])
            columns = [_normalize_heading(heading) for heading in headings]
            if is_header(set(columns)):
                return _parse_csv_rows(lines, line_number, columns, separator)
    return []


def _parse_csv_rows(lines: list[str], header_line: int, columns: list[str], separator: str) -> Iterable[Record]:
    for column in columns:
        if column and columns.count(column) > 1:
            raise ValueError(f"the column “{column}” appears twice in line {header_line}. Keep one.")
    if len(columns) == 1:
        separator = "\0"  # With one column, a comma is part of the value.
    reader = csv.reader(lines[header_line:], delimiter=separator, skipinitialspace=True)
    first_line = header_line + 1
    for row in reader:
        last_line = header_line + reader.line_num  # A quoted cell may span several lines.
        cells = [cell.strip() for cell in row]
        if any(cells[len(columns) :]):
            raise ValueError(
                f"line {first_line} has more cells than the header. Put quotes around text that contains “{separator}”."
            )
        has_unpaired_quote = "".join(lines[first_line - 1 : last_line]).count('"') % 2 == 1
        if has_unpaired_quote and "\n" in "".join(row):
            raise ValueError(f"line {first_line} opens a quote that is never closed. Close it.")
        repeats_header = [_normalize_heading(cell) for cell in cells[: len(columns)]] == columns
        if not repeats_header:
            yield Record(first_line, dict(zip(columns, cells, strict=False)))
        first_line = last_line + 1
