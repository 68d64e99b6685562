"""Shortens a long result for a prompt, so that the LLM does not take its first rows for the whole."""

from collections.abc import Sequence
from decimal import Decimal

from agents.results.formatting import clip, is_number
from agents.tools.prompt_context import format_result
from data.results import Cell, Result, to_json
from kg.view import View

MAX_ROWS_SHOWN_IN_FULL = 30
SAMPLE_ROWS = 10
MAX_RANGE_LENGTH = 200


def condense_result(result: Result, view: View, max_rows: int = MAX_ROWS_SHOWN_IN_FULL) -> str:
    """Format a short result in full, and a long one as its first rows and statistics for each column."""
    if len(result.rows) <= max_rows or not view.shares_values:
        return format_result(result, view)
    sample = Result(result.columns, result.rows[:SAMPLE_ROWS], truncated=True)
    extent = "the first" if result.truncated else "all"
    lines = [format_result(sample, view), f"Over {extent} {len(result.rows)} rows:"]
    for name, cells in zip(result.columns, zip(*result.rows, strict=True), strict=True):
        lines.append(f"{name}: {_describe_cells(cells)}")
    return "\n".join(lines)


def _describe_cells(cells: Sequence[Cell]) -> str:
    values = [cell for cell in cells if cell is not None]
    is_numeric = all(is_number(value) for value in values)
    if is_numeric:
        kind = "numbers"
    elif any(is_number(value) for value in values):
        kind = "numbers and text"
    else:
        kind = "text"
    text = f"{kind}, {len(set(values))} distinct, {len(cells) - len(values)} NULL"
    if values:
        ordered = sorted(values, key=Decimal if is_numeric else str)
        text += clip(f"; from {to_json(ordered[0])} to {to_json(ordered[-1])}", MAX_RANGE_LENGTH)
    return text
