"""The fixer agent: repairs a query, and shows what changed. It returns only SQL that it saw run."""

from dataclasses import replace

from pydantic import BaseModel

from agents.core.answer import Answer, Trust
from agents.core.run_context import RunContext
from agents.llm.errors import LLMError
from agents.llm.tool_loop import ToolLoop
from agents.prompts import render_prompt, wrap_data
from agents.results.number_check import strip_unsourced_numbers
from agents.tools import prompt_context
from agents.tools.execute import Execution, answer_over_limit, validate_and_run
from agents.tools.extract_sql import split_sql_and_remark, straighten_quotes
from agents.tools.schema_tools import SchemaTools
from data.errors import QueryError
from data.results import Result
from kg.schema.issues import Issue, select_errors
from kg.search.definitions import find_table_notes
from kg.sql_checks.repairs import puts_text_in_double_quotes, repair_without_llm
from kg.sql_checks.repairs.difference import describe_difference
from kg.sql_checks.repairs.edit import apply_edits
from kg.sql_checks.repairs.functions import explain_foreign_function
from kg.sql_checks.repairs.quoted_text import warn_of_text_read_as_column
from kg.sql_checks.repairs.templates import find_placeholders, find_template_tags, resolve_dbt_tags
from kg.view import View

MAX_ROUNDS = 3
NEEDS_LLM = "I cannot repair it without a language model."
_UNREPAIRABLE_CODES = ("not_read_only", "too_complex", "empty")


class Repair(BaseModel):
    sql: str
    message: str


def fix_query(message: str, run: RunContext) -> Answer:
    """Repair the query in a message: by rule where the repair is certain, and otherwise with the model."""
    typed, remark = split_sql_and_remark(message)
    run.report_step("checking the query")
    sql, changes = _prepare_paste(typed, run.view)
    if tags := find_template_tags(sql, run.view):
        return _decline_template(tags + find_placeholders(sql))
    repaired = repair_without_llm(sql, run.view)
    if not repaired.is_valid and (placeholders := find_placeholders(sql)):
        return _decline_template(placeholders)
    changes += repaired.changes
    execution = _run_and_review(repaired.sql, run, quotes_text=puts_text_in_double_quotes(sql, changes))
    if any(issue.code in _UNREPAIRABLE_CODES for issue in execution.issues):
        return Answer("declined", execution.issues[0].message, general_issues=execution.issues)
    if execution.is_over_scan_limit:
        return replace(answer_over_limit(execution, execution.to_query_result()), changes=changes)

    # A remark beside a query that ran all along says that its result is wrong, which takes the model.
    doubts_result = bool(remark and run.llm and not changes)
    if execution.result and not doubts_result:
        summary = _describe_outcome(execution, execution.result, was_changed=bool(changes))
        return replace(Answer.from_query("answered", summary, execution.to_query_result()), changes=changes)
    if not run.llm:
        return _report_failure(execution, NEEDS_LLM)
    try:
        return _repair_with_llm(execution, typed, remark, run)
    except LLMError as error:
        return _report_failure(execution, str(error))


def _prepare_paste(typed: str, view: View) -> tuple[str, list[str]]:
    """Return a pasted query with plain quotes and without dbt's tags, and a line for each change."""
    straightened = straighten_quotes(typed)
    sql, changes = apply_edits(straightened, resolve_dbt_tags(straightened, view))
    if straightened != typed:
        changes.insert(0, "Replaced curly quotes and non-breaking spaces, which SQL does not accept.")
    return sql.strip(), changes


def _decline_template(issues: list[Issue]) -> Answer:
    """Name what only the template's owner can fill in. The model is not asked, because it could only guess."""
    return Answer("declined", issues[0].message, general_issues=issues)


def _run_and_review(sql: str, run: RunContext, *, quotes_text: bool) -> Execution:
    """Run a query, and add what there is to say about one that may come from another engine."""
    execution = validate_and_run(sql, run)
    issues = [explain_foreign_function(issue, run.view) for issue in execution.issues]
    if execution.result and '"' in sql:
        issues += dict.fromkeys(warn_of_text_read_as_column(sql, run.view, quotes_text=quotes_text))
    return replace(execution, issues=issues)


def _describe_outcome(execution: Execution, result: Result, *, was_changed: bool) -> str:
    text = "The query runs now" if was_changed else "The query runs as it is"
    if execution.warnings:
        return f"{text}, but its result may be wrong."
    return f"{text}." if result.rows else f"{text}, with no rows."


def _repair_with_llm(original: Execution, typed: str, remark: str, run: RunContext) -> Answer:
    run.report_step("repairing the query")
    view = run.view
    fixer = ToolLoop(run, "fixer", "fixer", Repair, SchemaTools(view, run.calendar).all_tools())
    findings = prompt_context.format_issues(original.issues, view) or "The query runs without an error."
    prompt = [
        run.date_context,
        wrap_data("query", original.sql),
        wrap_data("remark", remark),
        wrap_data("findings", findings),
        wrap_data("schemas", _format_schemas(original.sql, view)),
    ]
    for _ in range(MAX_ROUNDS):
        repair = fixer.send(*prompt)
        if not repair.sql.strip():
            text = repair.message or "I cannot tell what the query should do. Tell me what it should return."
            return Answer("declined", text, general_issues=original.issues)
        execution = _run_and_review(repair.sql.strip(), run, quotes_text=False)
        if execution.result:
            rows = prompt_context.format_result(execution.result, view)
            seen = "\n".join([original.sql, remark, execution.sql, *fixer.tool_results, rows])
            summary = strip_unsourced_numbers(repair.message, seen) or "The query runs now."
            trust: Trust | None = "generated" if execution.sql != original.sql else None
            answer = Answer.from_query("answered", summary, execution.to_query_result(trust))
            answer.changes = describe_difference(typed, execution.sql)
            return answer
        findings = prompt_context.format_issues(execution.issues, view)
        prompt = [wrap_data("findings", findings), render_prompt("still_broken")]
    advice = "None of my repairs ran. Tell me what the query should return, and I will write it."
    return _report_failure(original, advice)


def _format_schemas(sql: str, view: View) -> str:
    """Return the schemas and notes of the tables that a query reads, or nothing if it cannot be parsed."""
    try:
        tables = view.find_referenced_tables(view.warehouse.parse(sql))
    except QueryError:
        return ""
    parts = [prompt_context.format_schema(table, view) for table in tables]
    if notes := find_table_notes(tables, view):
        parts.append(prompt_context.format_definitions(notes))
    return "\n\n".join(parts)


def _report_failure(execution: Execution, advice: str) -> Answer:
    count = len(select_errors(execution.issues))
    if count:
        advice = f"I found {count} {'error' if count == 1 else 'errors'}. {advice}"
    return Answer("failed", advice, general_issues=execution.issues)
