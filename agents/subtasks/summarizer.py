"""A result in a sentence or two."""

from contextlib import suppress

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
MAX_ROWS = 60
"""A model that saw only part of a result would describe it as the whole."""


class Summary(BaseModel):
    text: str


def summarize_result(question: str, sql: str, result: Result, assumptions: list[str], run: RunContext) -> str:
    """The model's sentence, if every number in it is in the result; otherwise a plain one."""
    if 1 < len(result.rows) <= MAX_ROWS and not result.truncated and run.view.shares_values:
        run.report_step("putting it in words")
        table = format_result(result, run.view)
        with suppress(LLMError):
            parts = [
                wrap_data("result", table),
                wrap_data("assumptions", "\n".join(assumptions)),
                wrap_question(question),
            ]
            text = ToolLoop(run, "summary", "summary", Summary).send(*parts).text
            if text.strip() and not find_unsourced_numbers(text, f"{question}\n{table}"):
                return text.strip()
    return summarize_from_template(sql, result, run.view)


def summarize_from_template(sql: str, result: Result, view: View) -> str:
    columns, rows = result.columns, result.rows
    units = infer_units(columns, view.warehouse.parse(sql))

    def cell(value: Cell, column: str) -> str:
        return clip(format_cell(value, column, units.get(column, "")), 100)

    def listed(row: list[Cell]) -> str:
        shown = "; ".join(f"{_heading(name)}: {cell(it, name)}" for name, it in zip(columns[:6], row, strict=False))
        return shown + ("; …" if len(columns) > 6 else "")

    if not rows or (len(rows) == 1 and all(it is None for it in rows[0])):
        filters = [
            where.this.sql(view.warehouse.dialect.name) for where in view.warehouse.parse(sql).find_all(exp.Where)
        ]
        lead = "There is no figure: nothing matched, or no value is stored." if rows else "Nothing matched."
        return lead + (f" The filter was `{clip('`, `'.join(filters), 500)}`." if filters else "")
    if result.truncated:
        return f"There are more than {len(rows):,} rows, and only the first {len(rows):,} were fetched."
    if len(rows) == 1:
        text = listed(rows[0])
    elif len(columns) == 2 and len(rows) <= FEW_ROWS:
        pairs = "; ".join(f"{cell(label, columns[0])}: {cell(value, columns[1])}" for label, value in rows)
        text = f"{_heading(columns[1])} by {_heading(columns[0])} — {pairs}"
    else:
        return f"{len(rows):,} rows. The first has {listed(rows[0])}."
    return text[:1].upper() + text[1:]


def _heading(name: str) -> str:
    return clip(name.replace("_", " "), 60)
