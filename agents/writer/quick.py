"""Step 3 at effort `quick`: the model writes one query without seeing its result. It is checked, repaired and run."""

from typing import NamedTuple

from agents.core.answer import Answer
from agents.core.question import Question
from agents.core.run_context import RunContext
from agents.llm.errors import LLMError
from agents.llm.tool_loop import ToolLoop
from agents.prompts import render_prompt, wrap_data, wrap_question
from agents.subtasks.researcher import research_invented_names
from agents.tools import prompt_context
from agents.tools.execute import Execution, answer_over_limit, validate_and_run
from agents.writer.briefing import build_briefing
from agents.writer.sql_reply import (
    SqlReply,
    answer_with_failure,
    answer_with_query,
    answer_without_query,
    select_fixable,
    to_generated_query,
)
from agents.writer.table_selection import select_tables
from data.results import Result
from kg.schema.issues import Issue
from kg.search.definitions import find_query_notes, find_table_notes
from kg.sql_checks.validate import UNKNOWN_NAME_CODES
from kg.store.glossary import Definition

MAX_TRIES = 5
MAX_REPAIRS_OF_INVALID_SQL = 2


class _WorkingQuery(NamedTuple):
    reply: SqlReply
    execution: Execution
    result: Result


def answer_quickly(question: Question, run: RunContext) -> Answer:
    """Have the model write a query, and send back errors, warnings and unseen notes until one can stand."""
    writer = ToolLoop(run, "writer", "quick_writer", SqlReply)
    prompt, shown = build_briefing(question, select_tables(question, run), run)
    prompt += [wrap_data("notes", question.notes), run.date_context, wrap_question(question.text)]
    invalid_queries = 0
    fallback: _WorkingQuery | None = None  # A query that ran, while the model reconsiders its warnings.

    for attempt in range(1, MAX_TRIES + 1):
        is_last = attempt == MAX_TRIES
        run.report_step("writing SQL" if attempt == 1 else "repairing the SQL")
        try:
            reply = writer.send(*prompt)
        except LLMError:
            if not fallback:
                raise
            break
        if reply.outcome != "query":
            return answer_without_query(reply.outcome, reply.message, reply.suggestions)

        execution = validate_and_run(reply.sql.strip(), run, question.text)
        if execution.result:
            unseen_notes = [note for note in find_query_notes(execution.sql, run.view) if note not in shown]
            should_reconsider = not fallback and bool(select_fixable(execution.warnings))
            if not unseen_notes and (is_last or not should_reconsider):
                return answer_with_query(question.text, reply, execution, execution.result, shown, run)
            shown += unseen_notes
            fallback = None if unseen_notes else _WorkingQuery(reply, execution, execution.result)
            prompt = _ask_to_revise(unseen_notes, execution.warnings if should_reconsider else [], run)
            continue

        if fallback:
            break
        if execution.is_over_limit:
            return answer_over_limit(execution, to_generated_query(reply, execution))
        if not execution.reached_warehouse:
            invalid_queries += 1
        if is_last or invalid_queries > MAX_REPAIRS_OF_INVALID_SQL:
            break
        run.repairs += 1
        prompt = _ask_to_repair(question.text, execution, shown, run)

    if fallback:  # Reconsidering led nowhere, so the query that ran stands, with its warnings.
        return answer_with_query(question.text, fallback.reply, fallback.execution, fallback.result, shown, run)
    return answer_with_failure(execution)


def _ask_to_revise(unseen_notes: list[Definition], warnings: list[Issue], run: RunContext) -> list[str]:
    """Return the prompt for a query that ran, but has warnings or reads tables whose notes the model has not seen."""
    prompt = []
    if unseen_notes:
        prompt.append(wrap_data("definitions", prompt_context.format_definitions(unseen_notes)))
        prompt.append(render_prompt("apply_notes"))
    if warnings:
        prompt.append(wrap_data("findings", prompt_context.format_issues(warnings, run.view)))
        prompt.append(render_prompt("reconsider"))
    return prompt


def _ask_to_repair(question: str, failed: Execution, shown: list[Definition], run: RunContext) -> list[str]:
    """Return the prompt for a query that did not run. Notes on the tables that it brings in are added to `shown`."""
    prompt = [wrap_data("findings", prompt_context.format_issues(failed.issues, run.view))]
    if any(issue.code in UNKNOWN_NAME_CODES for issue in failed.issues):
        tables, advice = research_invented_names(question, failed, run)
        notes = find_table_notes(tables, run.view)
        shown += notes
        prompt += [
            wrap_data("research", advice),
            wrap_data("schemas", "\n\n".join(prompt_context.format_schema(table, run.view) for table in tables)),
            wrap_data("definitions", prompt_context.format_definitions(notes)),
        ]
    return [*prompt, render_prompt("repair", ran=failed.reached_warehouse)]
