"""Summarizes a query's result in a sentence or two, with the LLM or from a template."""

from pydantic import BaseModel
from sqlglot import exp

from agents.core.run_context import RunContext
from agents.llm.errors import LLMError
from agents.llm.tool_loop import ToolLoop
from agents.prompts import wrap_data, wrap_question
from agents.results.formatting import clip, format_cell, infer_units
from agents.results.number_check import find_unsourced_numbers
from agents.tools.prompt_context import format_result
from data.results import Cell, Result
from kg.view import View

FEW_ROWS = 5
"""A result with at most this many rows is listed in full in its summary."""
MAX_ROWS_FOR_LLM = 60
"""Longer results get a template summary. An LLM that saw only part of a result would describe it as the whole."""
MAX_LISTED_COLUMNS = 6
MAX_HEADING_LENGTH = 60
MAX_CELL_LENGTH = 100
MAX_FILTER_LENGTH = 500


class SummaryReply(BaseModel):
    text: str


def summarize_result(question: str, sql: str, result: Result, assumptions: list[str], run: RunContext) -> str:
    """Return the LLM's summary where one is worth a call and its numbers check out, or else a template summary."""
    suits_llm = 1 < len(result.rows) <= MAX_ROWS_FOR_LLM and not result.truncated and run.view.shares_values
    if suits_llm and (summary := _summarize_with_llm(question, result, assumptions, run)):
        return summary
    return summarize_from_template(sql, result, run.view)


def summarize_from_template(sql: str, result: Result, view: View) -> str:
    """Summarize a result without an LLM."""
    columns = result.columns
    rows = result.rows
    tree = view.warehouse.parse(sql)
    if not rows or (len(rows) == 1 and all(cell is None for cell in rows[0])):
        return _explain_empty_result(result, tree, view)
    if result.truncated:
        return f"There are more than {len(rows):,} rows, and only the first {len(rows):,} were fetched."

    units = infer_units(columns, tree)
    if len(rows) == 1:
        summary = _list_row(rows[0], columns, units)
    elif len(columns) == 2 and len(rows) <= FEW_ROWS:
        summary = _list_pairs(result, units)
    else:
        summary = f"{len(rows):,} rows. The first has {_list_row(rows[0], columns, units)}."
    return summary[:1].upper() + summary[1:]


def _summarize_with_llm(question: str, result: Result, assumptions: list[str], run: RunContext) -> str | None:
    """Return None if the call fails, or if the summary has a number that is not in the question or the result."""
    run.report_step("putting it in words")
    result_text = format_result(result, run.view)
    try:
        reply = ToolLoop(run, "summary", "summary", SummaryReply).send(
            wrap_data("result", result_text),
            wrap_data("assumptions", "\n".join(assumptions)),
            wrap_question(question),
        )
    except LLMError:
        return None
    if find_unsourced_numbers(reply.text, f"{question}\n{result_text}"):
        return None
    return reply.text.strip() or None


def _explain_empty_result(result: Result, tree: exp.Expr, view: View) -> str:
    text = "There is no figure: nothing matched, or no value is stored." if result.rows else "Nothing matched."
    filters = [where.this.sql(view.warehouse.dialect.name) for where in tree.find_all(exp.Where)]
    if filters:
        text += f" The filter was `{clip('`, `'.join(filters), MAX_FILTER_LENGTH)}`."
    return text


def _list_row(row: list[Cell], columns: list[str], units: dict[str, str]) -> str:
    entries = [
        f"{_format_name(column)}: {_format_value(cell, column, units)}"
        for column, cell in zip(columns[:MAX_LISTED_COLUMNS], row, strict=False)
    ]
    if len(columns) > MAX_LISTED_COLUMNS:
        entries.append("…")
    return "; ".join(entries)


def _list_pairs(result: Result, units: dict[str, str]) -> str:
    """List a result of two columns as "revenue by region — north: 5; south: 3"."""
    label_column, value_column = result.columns
    pairs = [
        f"{_format_value(label, label_column, units)}: {_format_value(value, value_column, units)}"
        for label, value in result.rows
    ]
    return f"{_format_name(value_column)} by {_format_name(label_column)} — {'; '.join(pairs)}"


def _format_value(value: Cell, column: str, units: dict[str, str]) -> str:
    return clip(format_cell(value, column, units.get(column, "")), MAX_CELL_LENGTH)


def _format_name(column: str) -> str:
    return clip(column.replace("_", " "), MAX_HEADING_LENGTH)
