"""Exports a result as CSV that is safe to open in a spreadsheet."""

import csv
import io
from decimal import Decimal

from agents.results.formatting import remove_float_noise
from data.results import Cell, Result

_FORMULA_SIGNS = tuple("=+-@＝＋－＠")


def export_csv(result: Result) -> bytes:
    """Return a CSV file that starts with a byte-order mark, which Excel needs in order to recognise UTF-8."""
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(map(_format_field, result.columns))
    for row in result.rows:
        writer.writerow(map(_format_field, row))
    return text.getvalue().encode("utf-8-sig", errors="replace")


def _format_field(cell: Cell) -> Cell:
    if isinstance(cell, str) and _could_be_formula(cell):
        return f"'{cell}"  # The apostrophe makes a spreadsheet treat it as text.
    if isinstance(cell, Decimal):
        return f"{cell:f}"
    return remove_float_noise(cell) if isinstance(cell, float) else cell


def _could_be_formula(text: str) -> bool:
    return text.lstrip().startswith(_FORMULA_SIGNS) or text.startswith(("\t", "\r"))
