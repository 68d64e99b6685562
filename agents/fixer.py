"""The fixer agent: repairs a query, and says what changed and why. It returns only SQL that it saw run."""

from dataclasses import replace

from pydantic import BaseModel

from agents.core.answer import Answer, Trust
from agents.core.run_context import RunContext
from agents.llm.errors import SET_KEY_ADVICE, LLMError
from agents.llm.tool_loop import ToolLoop
from agents.prompts import render_prompt, wrap_data
from agents.results.number_check import strip_unsourced_numbers
from agents.tools import prompt_context
from agents.tools.execute import Execution, answer_over_limit, validate_and_run
from agents.tools.extract_sql import split_sql_and_remark, straighten_quotes
from agents.tools.schema_tools import SchemaTools
from data.errors import QueryError
from data.results import Result
from kg.schema.issues import select_errors
from kg.search.definitions import find_table_notes
from kg.sql_checks.repairs import repair_without_llm
from kg.view import View

MAX_ROUNDS = 3
_UNREPAIRABLE_CODES = ("not_read_only", "too_complex", "empty")


class Change(BaseModel):
    what: str
    why: str


class Repair(BaseModel):
    sql: str
    changes: list[Change]
    message: str


def fix_query(message: str, run: RunContext) -> Answer:
    """Repair the query in a message: by rule where the repair is certain, and otherwise with the model."""
    typed, remark = split_sql_and_remark(message)
    run.report_step("checking the query")
    sql, changes = _repair_by_rules(typed, run.view)
    execution = validate_and_run(sql, run)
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
        return _report_failure(execution, f"To have the query repaired for you, {SET_KEY_ADVICE}.")
    try:
        return _repair_with_llm(execution, remark, changes, run)
    except LLMError as error:
        return _report_failure(execution, str(error))


def _repair_by_rules(typed: str, view: View) -> tuple[str, list[str]]:
    """Return the query with the repairs that are certain, and a line for each."""
    sql = straighten_quotes(typed)
    changes = []
    if sql != typed:
        changes.append("Replaced curly quotes and non-breaking spaces, which SQL does not accept.")
    if repaired := repair_without_llm(sql, view):
        sql, rule_changes = repaired
        changes += rule_changes
    return sql, changes


def _describe_outcome(execution: Execution, result: Result, *, was_changed: bool) -> str:
    text = "The query runs now" if was_changed else "The query runs as it is"
    if execution.warnings:
        return f"{text}, but its result may be wrong."
    return f"{text}." if result.rows else f"{text}, with no rows."


def _repair_with_llm(original: Execution, remark: str, changes: list[str], run: RunContext) -> Answer:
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
        execution = validate_and_run(repair.sql.strip(), run)
        if execution.result:
            rows = prompt_context.format_result(execution.result, view)
            seen = "\n".join([original.sql, remark, execution.sql, *fixer.tool_results, rows])
            summary = strip_unsourced_numbers(repair.message, seen) or "The query runs now."
            trust: Trust | None = "generated" if execution.sql != original.sql else None
            answer = Answer.from_query("answered", summary, execution.to_query_result(trust))
            answer.changes = [*changes, *(f"{change.what.rstrip('.')}: {change.why}" for change in repair.changes)]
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
