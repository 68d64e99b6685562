"""Step 3: the model writes the query, which is checked, repaired and run."""

from agents.core.answer import Answer, Question
from agents.core.run_context import RunContext
from agents.llm.errors import LLMError
from agents.llm.tool_loop import ToolLoop
from agents.prompts import render_prompt, wrap_data, wrap_question
from agents.subtasks.researcher import research_invented_names
from agents.tools import prompt_context
from agents.tools.execute import OVER_LIMIT_CODES, Execution, validate_and_run
from agents.writer.sql_reply import SqlReply, answer_with_query, answer_without_query, build_briefing
from agents.writer.table_selection import select_tables
from kg.search.definitions import find_query_notes, find_table_notes
from kg.sql_checks.validate import UNKNOWN_NAME_CODES
from kg.store.glossary import Definition

MAX_FIXES = 2
MAX_TRIES = 5
_ABOUT_THE_DATA = ("cut_tie", "stale_table", "beyond_the_data")
"""Warnings that no rewrite can mend, so they only go to the asker."""


def has_unresolved_issues(answer: Answer) -> bool:
    """Whether looking at the data might settle what is left."""
    left = [it for it in answer.issues if it.severity != "note" and it.code not in _ABOUT_THE_DATA]
    return bool(left) and not any(issue.code in OVER_LIMIT_CODES for issue in left)


def answer_with_generated_sql(question: Question, run: RunContext) -> Answer:
    view, chat = run.view, ToolLoop(run, "writer", "writer", SqlReply)
    parts, known = build_briefing(question, select_tables(question, run), run)
    parts += [wrap_data("notes", question.notes), run.date_context, wrap_question(question.text)]
    fixes, doubted = 0, None
    for number in range(1, MAX_TRIES + 1):
        run.report_step("writing SQL" if number == 1 else "repairing the SQL")
        try:
            draft = chat.send(*parts)
        except LLMError:
            if not doubted:
                raise
            break
        if draft.outcome != "query":
            return answer_without_query(draft)
        tried = validate_and_run(draft.sql.strip(), run, question.text)
        if tried.result:
            unseen = [note for note in find_query_notes(tried.sql, view) if note not in known]
            doubts = [] if doubted else [issue for issue in tried.warnings if issue.code not in _ABOUT_THE_DATA]
            if not unseen and (not doubts or number == MAX_TRIES):
                return answer_with_query(question.text, draft, tried, tried.result, known, run)
            known += unseen
            doubted = None if unseen else (draft, tried, tried.result)
            parts = (
                [wrap_data("definitions", prompt_context.format_definitions(unseen)), render_prompt("apply_notes")]
                if unseen
                else []
            )
            parts += (
                [
                    wrap_data("findings", prompt_context.format_issues(tried.warnings, run.view)),
                    render_prompt("reconsider"),
                ]
                if doubts
                else []
            )
            continue
        fixes += not tried.reached_warehouse
        if tried.is_over_limit and not doubted:
            return tried.to_over_limit_answer(trust="generated", assumptions=draft.assumptions)
        if doubted or fixes > MAX_FIXES or number == MAX_TRIES:
            break
        run.repairs += 1
        parts = _feedback(question.text, tried, known, run)
    if doubted:  # Reconsidering led nowhere, so the query that ran stands, with its warnings.
        return answer_with_query(question.text, *doubted, known, run)
    text = "I could not get a query to run for this, so I have no number. Try other words, or name the table."
    return Answer("failed", text, sql=tried.sql or None, issues=tried.issues)


def _feedback(question: str, failed: Execution, known: list[Definition], run: RunContext) -> list[str]:
    """What the writer needs for its next try. Notes on the tables found are added to `known`."""
    parts = [wrap_data("findings", prompt_context.format_issues(failed.issues, run.view))]
    if any(issue.code in UNKNOWN_NAME_CODES for issue in failed.issues):
        tables, advice = research_invented_names(question, failed, run)
        notes = find_table_notes(tables, run.view)
        known += notes
        parts += [
            wrap_data("research", advice),
            wrap_data("schemas", "\n\n".join(prompt_context.format_schema(table, run.view) for table in tables)),
            wrap_data("definitions", prompt_context.format_definitions(notes)),
        ]
    return [*parts, render_prompt("repair", ran=failed.reached_warehouse)]
