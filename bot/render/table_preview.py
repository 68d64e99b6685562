"""A few rows of a result as text, the same in a chat and in the terminal."""

from dataclasses import dataclass
from itertools import islice

from agents.core.answer import QueryResult
from agents.results.formatting import (
    format_cell,
    format_column,
    format_heading,
    format_label,
    is_label_number,
    is_number,
)
from data.results import Cell, Result
from kg.semantic.columns import OutputColumn, find_metric_columns
from kg.semantic.units import LABEL

MAX_COLUMNS = 8
_SHORT_HEADINGS = {"previous": "Before", "change": "Change", "change_percent": "Change %", "share": "Share"}


@dataclass(frozen=True)
class TablePreview:
    """The formatted cells of a preview."""

    headings: list[str]
    rows: list[list[str]]
    numeric: list[bool]
    """For each column, whether it holds amounts, which are aligned to the right."""
    extent: str
    """How much of the result this is."""
    cells: list[list[Cell]]
    """The values behind `rows`."""
    is_whole: bool
    is_series: bool


def build_preview(query: QueryResult, question: str, max_rows: int) -> TablePreview | None:
    """Return a result's first rows, the latest of a series, or all of its `display`. None if it has no rows."""
    result = query.result
    if not result or not result.rows:
        return None
    if display := query.display:
        shown = [list(map(str, row)) for row in display.rows]
        is_figure = [position > 0 for position in range(len(display.columns))]
        extent = _describe_extent(display, len(shown), from_end=False)
        return TablePreview(display.columns, shown, is_figure, extent, display.rows, is_whole=True, is_series=False)
    metric_query = query.metric_query
    has_times = any(column.role == "time" for column in query.columns)
    is_series = bool(
        metric_query and metric_query.grain and has_times and not (metric_query.order or metric_query.limit)
    )
    from_end = is_series and not result.truncated
    positions = range(len(result.rows))
    preferred = dict.fromkeys([*query.notable_rows, *(reversed(positions) if from_end else positions)])
    chosen = list(islice(preferred, max_rows))
    rows = [result.rows[position] for position in (chosen if query.notable_rows else sorted(chosen))]
    from_end = from_end and not query.notable_rows

    columns = {position: query.columns[position] for position in _choose_columns(query)}
    texts = []
    numeric = []
    for position, column in columns.items():
        cells = [row[position] for row in rows]
        if column.is_group_key or column.grain:
            texts.append([format_label(cell, column, query.year_start) for cell in cells])
        else:
            texts.append(format_column(cells, column.name, column.unit))
        has_amounts = any(is_number(cell) and not is_label_number(cell, column.name) for cell in cells)
        numeric.append(has_amounts and column.unit != LABEL and not column.is_group_key)
    return TablePreview(
        headings=[_choose_heading(column, query, question) for column in columns.values()],
        rows=[list(row) for row in zip(*texts, strict=True)],
        numeric=numeric,
        extent=_describe_extent(result, len(rows), from_end=from_end),
        cells=[[row[position] for position in columns] for row in rows],
        is_whole=len(rows) == len(result.rows) and not result.truncated and len(columns) == len(query.columns),
        is_series=from_end,
    )


def format_single_number(query: QueryResult) -> str | None:
    """Return the result as text if it is one number, and otherwise None."""
    result = query.result
    if not result or len(result.rows) != 1 or len(query.columns) != 1 or not is_number(result.rows[0][0]):
        return None
    [column] = query.columns
    return format_cell(result.rows[0][0], column.name, column.unit)


def _choose_heading(column: OutputColumn, query: QueryResult, question: str) -> str:
    """Return a column's heading. Beside a single metric, its change and share need not repeat its name."""
    heading = format_heading(column.name, question)
    has_one_metric = len(find_metric_columns(query.columns)) == 1 and not query.is_change_analysis
    return _SHORT_HEADINGS.get(column.role, heading) if has_one_metric else heading


def _choose_columns(query: QueryResult) -> list[int]:
    """Return the positions of the columns that fit. Of records, those that the question names are never left out."""
    named = query.find_asked_columns()
    positions = sorted(range(len(query.columns)), key=lambda position: position > 0 and position not in named)
    return sorted(positions[:MAX_COLUMNS])


def _describe_extent(result: Result, shown: int, *, from_end: bool) -> str:
    total = len(result.rows)
    if result.truncated:
        text = f"Showing {shown:,} of more than {total:,} rows"
    elif shown == total:
        text = "1 row" if total == 1 else f"{total:,} rows"
    elif from_end:
        text = f"Showing the last {shown:,} of {total:,} rows"
    else:
        text = f"Showing {shown:,} of {total:,} rows"
    if len(result.columns) > MAX_COLUMNS:
        text += f", {MAX_COLUMNS} of {len(result.columns)} columns"
    return text
