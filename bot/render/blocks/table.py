"""A result's rows as a table that sorts and pages, with a plain table of its first rows to fall back on."""

import math
from dataclasses import replace

from agents.core.answer import QueryResult
from agents.results.formatting import clip, is_number
from agents.results.periods import parse_first_day
from bot.render.blocks import kit
from bot.render.blocks.kit import Block
from bot.render.blocks.layout import Part, Piece
from bot.render.table_preview import TablePreview, build_preview
from data.results import Cell

BASIC_ROWS = 12
MAX_ROWS = 200
PAGE_ROWS = 10
PAGE_ROWS_UNDER_CHART = 5
MAX_CELL_CHARACTERS = 80
MAX_BASIC_SIZE = 7_000
_MAX_CAPTION = 150


def render_table(query: QueryResult, question: str, room: int, *, has_chart: bool) -> list[Part]:
    """Render as many rows as fit in `room` characters of JSON, and at least one."""
    preview = build_preview(query, question, MAX_ROWS)
    while preview:
        page_size = PAGE_ROWS_UNDER_CHART if has_chart and len(preview.rows) > PAGE_ROWS else PAGE_ROWS
        table = _render_data_table(preview, query.subject or question, page_size)
        size = kit.measure_block(table)
        if size <= room or len(preview.rows) == 1:
            extent = "" if preview.is_whole else preview.extent
            return [Piece(table, _render_basic(query, question)), *map(Piece, kit.small_print(extent))]
        preview = build_preview(query, question, max(len(preview.rows) * room // size, 1))
    return []


def _render_data_table(preview: TablePreview, caption: str, page_size: int) -> Block:
    if preview.is_series and len(preview.rows) > page_size:  # The first page then has the latest periods.
        preview = replace(preview, rows=preview.rows[::-1], cells=preview.cells[::-1])
    keys = [
        _list_sort_keys([row[position] for row in preview.cells], is_amount)
        for position, is_amount in enumerate(preview.numeric)
    ]
    rows = [
        [_render_cell(text, column[number]) for text, column in zip(row, keys, strict=True)]
        for number, row in enumerate(preview.rows)
    ]
    return {
        "type": "data_table",
        "caption": clip(" ".join(caption.split()), _MAX_CAPTION) or "Result",
        "page_size": page_size,
        "rows": [[_render_cell(heading) for heading in preview.headings], *rows],
    }


def _list_sort_keys(cells: list[Cell], is_amount: bool) -> list[float | None]:
    """Return what a column's cells sort by, so that $90 comes before $100 and March before April. Text has None."""
    if is_amount:  # Figures that come as text each have their own unit, and so no order.
        return [float(cell) if is_number(cell) and math.isfinite(cell) else None for cell in cells]
    days = [parse_first_day(cell) if isinstance(cell, str) and "-" in cell else None for cell in cells]
    return [day.toordinal() if day and len(set(days)) > 1 else None for day in days]


def _render_basic(query: QueryResult, question: str, max_rows: int = BASIC_ROWS) -> list[Block]:
    preview = build_preview(query, question, max_rows)
    if not preview:
        return []
    table = {
        "type": "table",
        "column_settings": [{"align": "right" if is_numeric else "left"} for is_numeric in preview.numeric],
        "rows": [[_render_cell(text) for text in row] for row in [preview.headings, *preview.rows]],
    }
    if kit.measure_block(table) > MAX_BASIC_SIZE and max_rows > 1:
        return _render_basic(query, question, max_rows - 1)
    return [table, *kit.small_print(preview.extent)]


def _render_cell(text: str, sort_key: float | None = None) -> Block:
    text = clip(" ".join(text.split()), MAX_CELL_CHARACTERS) or "(empty)"
    if sort_key is None:
        return {"type": "raw_text", "text": text}
    return {"type": "raw_number", "value": sort_key, "text": text}
