"""Summarizes a query's result in a sentence or two, with the LLM or from a template."""

from pydantic import BaseModel
from sqlglot import exp

from agents.core.run_context import RunContext
from agents.llm.errors import LLMError
from agents.llm.tool_loop import ToolLoop
from agents.prompts import wrap_data, wrap_question
from agents.results.formatting import clip, format_cell, infer_units
from agents.results.number_check import Evidence
from agents.results.row_names import group_columns, name_rows
from agents.tools.prompt_context import format_result
from data.results import Cell, Result
from kg.semantic.columns import OutputColumn
from kg.view import View

Field = tuple[str, list[str]]
"""A heading, and the text of each cell under it."""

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
    """Return the LLM's summary where one is worth a call, or else a template summary."""
    tree = run.view.warehouse.parse(sql)
    units = infer_units(result.columns, tree)
    columns = [OutputColumn(name, unit=units.get(name, "")) for name in result.columns]
    plain = summarize_from_template(tree, result, columns, run)
    if 1 < len(result.rows) <= MAX_ROWS_FOR_LLM and not result.truncated and run.view.shares_values:
        return _summarize_with_llm(question, result, assumptions, plain, run)
    return plain


def summarize_from_template(tree: exp.Expr, result: Result, columns: list[OutputColumn], run: RunContext) -> str:
    """Summarize the result of written SQL without an LLM."""
    rows = result.rows
    if not rows or (len(rows) == 1 and all(cell is None for cell in rows[0])):
        return _explain_empty_result(result, tree, run.view)
    if result.truncated:
        return f"There are more than {len(rows):,} rows, and only the first {len(rows):,} were fetched."

    fields = _format_fields(rows[:FEW_ROWS], columns, run.calendar.year_start)
    if len(rows) == 1:
        summary = _list_first_row(fields)
    elif len(fields) == 2 and len(rows) <= FEW_ROWS:
        [(label_name, labels), (value_name, values)] = fields
        pairs = [f"{label}: {value}" for label, value in zip(labels, values, strict=True)]
        summary = f"{value_name} by {label_name} — {'; '.join(pairs)}"
    else:
        summary = f"{len(rows):,} rows. The first has {_list_first_row(fields)}."
    return summary[:1].upper() + summary[1:]


def _summarize_with_llm(question: str, result: Result, assumptions: list[str], plain: str, run: RunContext) -> str:
    """Return the LLM's sentences whose numbers check out. `plain` stands in if the call or the first one fails."""
    run.report_step("putting it in words")
    result_text = format_result(result, run.view)
    try:
        reply = ToolLoop(run, "summary", "summary", SummaryReply).send(
            wrap_data("result", result_text),
            wrap_data("assumptions", "\n".join(assumptions)),
            wrap_question(question),
        )
    except LLMError:
        return plain
    evidence = Evidence(question, run.calendar.now.date())
    evidence.add(result, result_text)
    return evidence.mend(reply.text, plain)


def _explain_empty_result(result: Result, tree: exp.Expr, view: View) -> str:
    text = "There is no figure: nothing matched, or no value is stored." if result.rows else "Nothing matched."
    filters = [where.this.sql(view.warehouse.dialect.name) for where in tree.find_all(exp.Where)]
    if filters:
        text += f" The filter was `{clip('`, `'.join(filters), MAX_FILTER_LENGTH)}`."
    return text


def _format_fields(rows: list[list[Cell]], columns: list[OutputColumn], year_start: int) -> list[Field]:
    """Format the rows column by column, with a person's name as one."""
    fields = []
    for grouping in group_columns(range(len(columns)), columns):
        position = grouping.labels[0]
        column = columns[position]
        if column.grain or len(grouping.labels) > 1:
            texts = name_rows(rows, [grouping], columns, year_start)
        else:
            texts = [format_cell(row[position], column.name, column.unit) for row in rows]
        name = clip(grouping.name.replace("_", " "), MAX_HEADING_LENGTH)
        fields.append((name, [clip(text, MAX_CELL_LENGTH) for text in texts]))
    return fields


def _list_first_row(fields: list[Field]) -> str:
    entries = [f"{name}: {texts[0]}" for name, texts in fields[:MAX_LISTED_COLUMNS]]
    if len(fields) > MAX_LISTED_COLUMNS:
        entries.append("…")
    return "; ".join(entries)
