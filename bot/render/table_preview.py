"""A few rows of a result as text, the same in a chat and in the terminal."""

from dataclasses import dataclass

from agents.core.answer import Answer
from agents.results.formatting import format_cell, format_column, format_heading, is_label_number, is_number
from data.results import Result
from kg.semantic.units import LABEL

COLUMNS = 8


@dataclass(frozen=True)
class TablePreview:
    headings: list[str]
    rows: list[list[str]]
    numeric: list[bool]
    extent: str
    """How much of the result this is."""


def build_preview(answer: Answer, result: Result, most: int) -> TablePreview:
    """Of a series, the latest rows."""
    request = answer.request
    is_series = bool(request and request.grain and not (request.order or request.limit or result.truncated))
    rows = result.rows[-most:] if is_series else result.rows[:most]
    columns = list(zip(result.columns[:COLUMNS], zip(*rows, strict=True), strict=False))
    texts = [format_column(cells, name, answer.units.get(name, "")) for name, cells in columns]
    return TablePreview(
        [format_heading(name, answer.question) for name, _ in columns],
        [list(row) for row in zip(*texts, strict=True)],
        [
            answer.units.get(name) != LABEL
            and any(is_number(cell) and not is_label_number(cell, name) for cell in cells)
            for name, cells in columns
        ],
        _extent(result, len(rows), "the last " * is_series),
    )


def format_single_number(answer: Answer) -> str:
    """As text, if that is all the result holds."""
    result = answer.result
    if not result or len(result.rows) != 1 or len(result.columns) != 1 or not is_number(result.rows[0][0]):
        return ""
    return format_cell(result.rows[0][0], result.columns[0], answer.units.get(result.columns[0], ""))


def _extent(result: Result, rows: int, which: str) -> str:
    total, width = len(result.rows), len(result.columns)
    if result.truncated:
        text = f"Showing {rows:,} of more than {total:,} rows"
    else:
        text = f"Showing {which}{rows:,} of {total:,} rows" if rows < total else f"{total:,} row{'s' * (total != 1)}"
    return text + (f", {COLUMNS} of {width} columns" if width > COLUMNS else "")
