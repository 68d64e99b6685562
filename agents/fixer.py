"""The fixer: a repaired query, what changed and why. It returns only SQL that it saw run."""

from pydantic import BaseModel

from agents.core.answer import Answer
from agents.core.run_context import Run
from agents.llm.errors import NO_KEY, ModelError
from agents.llm.tool_loop import Chat
from agents.prompts import as_data, render
from agents.results.number_check import grounded
from agents.tools import extract_sql, prompt_context
from agents.tools.execute import Attempt, attempt
from agents.tools.schema_tools import Toolbox
from data.errors import QueryError
from kg.schema.issues import errors
from kg.search.definitions import notes_on
from kg.sql_checks.repairs import sure_repair

ROUNDS = 3
_BEYOND_REPAIR = ("not_read_only", "too_complex", "empty")


class Change(BaseModel):
    what: str
    why: str


class Repair(BaseModel):
    sql: str
    changes: list[Change]
    message: str


def fix(message: str, run: Run) -> Answer:
    typed, remark = extract_sql.split(message)
    sql = extract_sql.straighten(typed)
    changes = ["Replaced curly quotes and fixed spaces, which SQL does not read."] if sql != typed else []
    run.step("checking the query")
    if repaired := sure_repair(sql, run.view):
        sql, changes = repaired[0], [*changes, *repaired[1]]
    first = attempt(sql, run)
    if any(issue.code in _BEYOND_REPAIR for issue in first.issues):
        return Answer("declined", first.issues[0].message, issues=first.issues)
    if first.is_too_heavy and first.issues[0].code == "expensive":
        return first.too_heavy(changes=changes)
    # A remark beside a query that ran all along says that its result is wrong, which takes the model.
    if first.result and (changes or not (remark and run.model)):
        text = "The query runs now" if changes else "The query runs as it is"
        text += ", but its result may be wrong." if first.warnings else "." if first.result.rows else ", with no rows."
        return first.answer(text, changes=changes)
    if not run.model:
        return _unmended(f"To have the query repaired for you, {NO_KEY}.", first)
    try:
        return _repair(first, remark, changes, run)
    except ModelError as error:
        return _unmended(str(error), first)


def _repair(first: Attempt, remark: str, changes: list[str], run: Run) -> Answer:
    run.step("repairing the query")
    chat = Chat(run, "fixer", "fixer", Repair, Toolbox(run.view, run.calendar).all_tools())
    parts = [
        run.today,
        as_data("query", first.sql),
        as_data("remark", remark),
        as_data("findings", prompt_context.issues_text(first.issues, run.view) or "The query runs without an error."),
        as_data("schemas", _schemas(first.sql, run)),
    ]
    for _ in range(ROUNDS):
        repair = chat.send(*parts)
        if not repair.sql.strip():
            return Answer("declined", repair.message or "I cannot tell what was meant.", issues=first.issues)
        tried = attempt(repair.sql.strip(), run)
        if tried.result:
            changes += [f"{change.what.rstrip('.')}: {change.why}" for change in repair.changes]
            trust = "generated" if tried.sql != first.sql else None
            seen = "\n".join(
                [first.sql, remark, tried.sql, *chat.tool_results, prompt_context.result_text(tried.result, run.view)]
            )
            return tried.answer(grounded(repair.message, seen) or "The query runs now.", changes=changes, trust=trust)
        parts = [as_data("findings", prompt_context.issues_text(tried.issues, run.view)), render("still_broken")]
    return _unmended("None of my repairs ran. Tell me what the query should return, and I will write it.", first)


def _schemas(sql: str, run: Run) -> str:
    try:
        tables = run.view.tables_in(run.view.warehouse.parse(sql))
    except QueryError:
        return ""
    notes = prompt_context.definitions_text(notes_on(tables, run.view))
    return "\n\n".join(filter(None, [*(prompt_context.schema_of(table, run.view) for table in tables), notes]))


def _unmended(way_out: str, first: Attempt) -> Answer:
    count = len(errors(first.issues))
    found = f"I found {count} fault{'s' * (count > 1)}. " if count else ""
    return Answer("failed", found + way_out, issues=first.issues)
