"""Exports a result as CSV that is safe to open in a spreadsheet."""

import codecs
import csv
import io
import math
from collections.abc import Sequence
from decimal import Decimal
from typing import NamedTuple

from agents.results.formatting import remove_float_noise
from data.results import Cell, Result

_FORMULA_SIGNS = tuple("=+-@＝＋－＠")


class CsvExport(NamedTuple):
    """A CSV file, and how many of the result's rows it holds."""

    content: bytes
    row_count: int


def export_csv(result: Result, max_bytes: float = math.inf) -> CsvExport:
    """Write as many whole rows as fit, after a byte-order mark, which Excel needs in order to recognise UTF-8."""
    file = io.BytesIO()
    file.write(codecs.BOM_UTF8 + _format_line(result.columns))
    row_count = 0
    for row in result.rows:
        line = _format_line(row)
        if file.tell() + len(line) > max_bytes:
            break
        file.write(line)
        row_count += 1
    return CsvExport(file.getvalue(), row_count)


def _format_line(cells: Sequence[Cell]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerow(map(_format_field, cells))
    return text.getvalue().encode(errors="replace")


def _format_field(cell: Cell) -> Cell:
    if isinstance(cell, str) and _could_be_formula(cell):
        return f"'{cell}"  # The apostrophe makes a spreadsheet treat it as text.
    if isinstance(cell, Decimal):
        return f"{cell:f}"
    return remove_float_noise(cell) if isinstance(cell, float) else cell


def _could_be_formula(text: str) -> bool:
    return text.lstrip().startswith(_FORMULA_SIGNS) or text.startswith(("\t", "\r"))
