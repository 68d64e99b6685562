"""The fixer: a repaired query, what changed and why. It returns only SQL that it saw run."""

from pydantic import BaseModel

from agents.core.answer import Answer
from agents.core.run_context import RunContext
from agents.llm.errors import SET_KEY_ADVICE, LLMError
from agents.llm.tool_loop import ToolLoop
from agents.prompts import render_prompt, wrap_data
from agents.results.number_check import strip_unsourced_numbers
from agents.tools import extract_sql, prompt_context
from agents.tools.execute import Execution, validate_and_run
from agents.tools.schema_tools import SchemaTools
from data.errors import QueryError
from kg.schema.issues import select_errors
from kg.search.definitions import find_table_notes
from kg.sql_checks.repairs import repair_without_llm

ROUNDS = 3
_BEYOND_REPAIR = ("not_read_only", "too_complex", "empty")


class Change(BaseModel):
    what: str
    why: str


class Repair(BaseModel):
    sql: str
    changes: list[Change]
    message: str


def fix_query(message: str, run: RunContext) -> Answer:
    typed, remark = extract_sql.split_sql_and_remark(message)
    sql = extract_sql.straighten_quotes(typed)
    changes = ["Replaced curly quotes and fixed spaces, which SQL does not read."] if sql != typed else []
    run.report_step("checking the query")
    if repaired := repair_without_llm(sql, run.view):
        sql, changes = repaired[0], [*changes, *repaired[1]]
    first = validate_and_run(sql, run)
    if any(issue.code in _BEYOND_REPAIR for issue in first.issues):
        return Answer("declined", first.issues[0].message, issues=first.issues)
    if first.is_over_limit and first.issues[0].code == "expensive":
        return first.to_over_limit_answer(changes=changes)
    # A remark beside a query that ran all along says that its result is wrong, which takes the model.
    if first.result and (changes or not (remark and run.llm)):
        text = "The query runs now" if changes else "The query runs as it is"
        text += ", but its result may be wrong." if first.warnings else "." if first.result.rows else ", with no rows."
        return first.to_answer(text, changes=changes)
    if not run.llm:
        return _unmended(f"To have the query repaired for you, {SET_KEY_ADVICE}.", first)
    try:
        return _repair(first, remark, changes, run)
    except LLMError as error:
        return _unmended(str(error), first)


def _repair(first: Execution, remark: str, changes: list[str], run: RunContext) -> Answer:
    run.report_step("repairing the query")
    chat = ToolLoop(run, "fixer", "fixer", Repair, SchemaTools(run.view, run.calendar).all_tools())
    parts = [
        run.date_context,
        wrap_data("query", first.sql),
        wrap_data("remark", remark),
        wrap_data(
            "findings", prompt_context.format_issues(first.issues, run.view) or "The query runs without an error."
        ),
        wrap_data("schemas", _schemas(first.sql, run)),
    ]
    for _ in range(ROUNDS):
        repair = chat.send(*parts)
        if not repair.sql.strip():
            return Answer("declined", repair.message or "I cannot tell what was meant.", issues=first.issues)
        tried = validate_and_run(repair.sql.strip(), run)
        if tried.result:
            changes += [f"{change.what.rstrip('.')}: {change.why}" for change in repair.changes]
            trust = "generated" if tried.sql != first.sql else None
            seen = "\n".join(
                [first.sql, remark, tried.sql, *chat.tool_results, prompt_context.format_result(tried.result, run.view)]
            )
            return tried.to_answer(
                strip_unsourced_numbers(repair.message, seen) or "The query runs now.", changes=changes, trust=trust
            )
        parts = [
            wrap_data("findings", prompt_context.format_issues(tried.issues, run.view)),
            render_prompt("still_broken"),
        ]
    return _unmended("None of my repairs ran. Tell me what the query should return, and I will write it.", first)


def _schemas(sql: str, run: RunContext) -> str:
    try:
        tables = run.view.find_referenced_tables(run.view.warehouse.parse(sql))
    except QueryError:
        return ""
    notes = prompt_context.format_definitions(find_table_notes(tables, run.view))
    return "\n\n".join(filter(None, [*(prompt_context.format_schema(table, run.view) for table in tables), notes]))


def _unmended(way_out: str, first: Execution) -> Answer:
    count = len(select_errors(first.issues))
    found = f"I found {count} fault{'s' * (count > 1)}. " if count else ""
    return Answer("failed", found + way_out, issues=first.issues)
