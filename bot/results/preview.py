"""The first rows of a result as text, the same in a chat and in the terminal."""

from dataclasses import dataclass

from agents.answer import Answer
from agents.formats import heading, is_label, is_number, show, show_column
from data.results import Result

COLUMNS = 8


@dataclass(frozen=True)
class Preview:
    headings: list[str]
    rows: list[list[str]]
    numeric: list[bool]


def preview(result: Result, units: dict[str, str], rows: int) -> Preview:
    columns = list(zip(result.columns[:COLUMNS], zip(*result.rows[:rows], strict=True), strict=False))
    texts = [show_column(cells, name, units.get(name, "")) for name, cells in columns]
    return Preview(
        [heading(name) for name, _ in columns],
        [list(row) for row in zip(*texts, strict=True)],
        [any(is_number(cell) and not is_label(cell, name) for cell in cells) for name, cells in columns],
    )


def single_number(answer: Answer) -> str:
    """As text, if that is all the result holds."""
    result = answer.result
    if not result or len(result.rows) != 1 or len(result.columns) != 1 or not is_number(result.rows[0][0]):
        return ""
    return show(result.rows[0][0], result.columns[0], answer.units.get(result.columns[0], ""))


def extent(result: Result, rows: int) -> str:
    """How much of a result a preview shows."""
    total, width = len(result.rows), len(result.columns)
    if result.truncated:
        text = f"Showing {rows:,} of more than {total:,} rows"
    else:
        text = f"Showing {rows:,} of {total:,} rows" if rows < total else f"{total:,} row{'s' * (total != 1)}"
    return text + (f", {COLUMNS} of {width} columns" if width > COLUMNS else "")
