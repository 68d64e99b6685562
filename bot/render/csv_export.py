"""A result as CSV that a spreadsheet opens rightly."""

import csv
import io
from decimal import Decimal

from data.results import Cell, Result


def export_csv(result: Result) -> bytes:
    """The byte-order mark is how Excel knows UTF-8."""
    text = io.StringIO()
    csv.writer(text).writerows([map(_field, result.columns), *(map(_field, row) for row in result.rows)])
    return text.getvalue().encode("utf-8-sig", errors="replace")


def _field(cell: Cell) -> Cell:
    if isinstance(cell, str) and (cell.lstrip().startswith(tuple("=+-@＝＋－＠")) or cell.startswith(("\t", "\r"))):
        return f"'{cell}"  # Text, and no formula.
    return f"{cell:f}" if isinstance(cell, Decimal) else cell
