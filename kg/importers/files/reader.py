"""Read text files in common encodings, and parse CSV and JSON Lines into records with normalized column names."""

import csv
import math
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from charset_normalizer import from_bytes
from pydantic_core import from_json

from kg.text.tokens import split_words

BYTES_PER_MB = 1_000_000
MAX_CELL_LENGTH = 2_000_000
MAX_JSON_DEPTH = 200
"""The limit of pydantic's parser."""
MAX_HEADER_LINE = 20
"""A CSV file may have a title or notes above its header, which must be within this many lines."""
_SEPARATORS = ",;\t|"
_MAX_HEADING_LENGTH = 200
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
"""In order of preference. Guessing the encoding from the language would garble UTF-8 that mixes scripts."""
_ENCODING_NAMES = {"utf_8": "UTF-8", "utf_16": "UTF-16", "cp1252": "Windows-1252"}

csv.field_size_limit(MAX_CELL_LENGTH)

HeaderTest = Callable[[set[str]], bool]
"""Tells from a line's normalized cells whether it is the header."""


class UnknownKind(ValueError):
    """A file is of no kind that askwell imports."""


@dataclass(frozen=True, slots=True)
class Record:
    """One row of a file: the number of its first line, and its cells by snake_case column name."""

    line: int
    cells: dict[str, str]


class DecodedFile(NamedTuple):
    """A file's text, and the usual name of its encoding."""

    text: str
    encoding: str


def read_text(path: Path) -> str:
    return decode_file(path).text


def decode_file(path: Path) -> DecodedFile:
    return decode_content(path.read_bytes())


def decode_content(content: bytes) -> DecodedFile:
    """Decode a file's bytes with the first encoding that fits. Raises `ValueError` if none does."""
    decodings = from_bytes(content, cp_isolation=_ENCODINGS, threshold=math.inf)
    preferred = min(decodings, key=lambda decoding: _ENCODINGS.index(decoding.encoding), default=None)
    if preferred is None:
        raise ValueError("this is not a text file. Save it as UTF-8.")
    return DecodedFile(str(preferred), _ENCODING_NAMES[preferred.encoding])


def parse_json(text: str) -> Any:
    """Parse JSON. Raises `ValueError` with the cause and its position."""
    try:
        return from_json(text)
    except ValueError as error:
        cause = str(error).replace("recursion limit exceeded", f"it is nested more than {MAX_JSON_DEPTH} levels deep")
        raise ValueError(cause) from error


def read_records(text: str, suffix: str, is_header: HeaderTest) -> list[Record]:
    """Parse CSV or JSON Lines, skipping empty records. Raises `ValueError`, naming the line that is wrong."""
    lines = text.replace("\r\n", "\n").replace("\r", "\n").split("\n")
    first_line = next((line.strip() for line in lines if line.strip()), "")
    is_json = first_line.startswith("{") or suffix in (".jsonl", ".ndjson")
    records = _parse_json_lines(lines) if is_json else _parse_csv(lines, is_header)
    return [record for record in records if any(record.cells.values())]


def _normalize_heading(heading: str) -> str:
    return _join_words(heading[:_MAX_HEADING_LENGTH])


@lru_cache(1024)
def _join_words(heading: str) -> str:
    return "_".join(split_words(heading))


def _describe_long_cell(line_number: int) -> str:
    return f"line {line_number} has a value of over {MAX_CELL_LENGTH:,} characters. Shorten it, or close its quote."


def _parse_json_lines(lines: list[str]) -> Iterable[Record]:
    for line_number, line in enumerate(lines, 1):
        try:
            entry = parse_json(line.strip() or "{}")
        except ValueError as error:
            cause = str(error).replace("line 1 ", "")
            raise ValueError(f"line {line_number} is not JSON ({cause}). Write one object per line.") from error
        if not isinstance(entry, dict):
            raise ValueError(f"line {line_number} is not a JSON object. Write one object per line.")
        cells = {_normalize_heading(key): "" if value is None else str(value).strip() for key, value in entry.items()}
        if any(len(cell) > MAX_CELL_LENGTH for cell in cells.values()):
            raise ValueError(_describe_long_cell(line_number))
        yield Record(line_number, cells)


def _parse_csv(lines: list[str], is_header: HeaderTest) -> Iterable[Record]:
    """Find the header and its separator, and parse the rows below it. A file without a header has no records."""
    for line_number, line in enumerate(islice(lines, MAX_HEADER_LINE), 1):
        if len(line) > MAX_CELL_LENGTH:
            raise ValueError(_describe_long_cell(line_number))
        for separator in _SEPARATORS:
            headings = next(csv.reader([line], delimiter=separator), [])
            columns = [_normalize_heading(heading) for heading in headings]
            if is_header(set(columns)):
                return _parse_csv_rows(lines, line_number, columns, separator)
    return []


def _parse_csv_rows(lines: list[str], header_line: int, columns: list[str], separator: str) -> Iterable[Record]:
    for column, count in Counter(columns).items():
        if column and count > 1:
            raise ValueError(f"the column “{column}” appears twice in line {header_line}. Keep one.")
    if len(columns) == 1:
        separator = "\0"  # With one column, a comma is part of the value.
    for first_line, last_line, row in _iter_csv_rows(lines, header_line, separator):
        cells = [cell.strip() for cell in row]
        if any(cells[len(columns) :]):
            raise ValueError(
                f"line {first_line} has more cells than the header. Put quotes around text that contains “{separator}”."
            )
        has_unpaired_quote = "".join(lines[first_line - 1 : last_line]).count('"') % 2 == 1
        if has_unpaired_quote and "\n" in "".join(row):
            raise ValueError(f"line {first_line} opens a quote that is never closed. Close it.")
        cells_by_column = dict(zip(columns, cells, strict=False))
        repeats_header = all(_normalize_heading(cell) == column for column, cell in cells_by_column.items())
        if not repeats_header:
            yield Record(first_line, cells_by_column)


def _iter_csv_rows(lines: list[str], header_line: int, separator: str) -> Iterable[tuple[int, int, list[str]]]:
    """Yield each row below the header, after its first and last line. A quoted cell may span several."""
    reader = csv.reader((f"{line}\n" for line in lines[header_line:]), delimiter=separator, skipinitialspace=True)
    first_line = header_line + 1
    try:
        for row in reader:
            last_line = header_line + reader.line_num
            yield first_line, last_line, row
            first_line = last_line + 1
    except csv.Error as error:
        raise ValueError(_describe_long_cell(first_line)) from error
