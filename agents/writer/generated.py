"""Step 3: the model writes the query, which is checked, repaired and run."""

from agents.core.answer import Answer, Question
from agents.core.run_context import Run
from agents.llm.errors import ModelError
from agents.llm.tool_loop import Chat
from agents.prompts import as_data, as_question, render
from agents.subtasks.researcher import research
from agents.tools import prompt_context
from agents.tools.execute import TOO_HEAVY, Attempt, attempt
from agents.writer.sql_reply import Draft, briefing, with_query, without_query
from agents.writer.table_selection import select
from kg.search.definitions import notes_for, notes_on
from kg.sql_checks.validate import INVENTED_NAMES
from kg.store.glossary import Definition

MAX_FIXES = 2
MAX_TRIES = 5
_ABOUT_THE_DATA = ("cut_tie", "stale_table", "beyond_the_data")
"""Warnings that no rewrite can mend, so they only go to the asker."""


def ends_in_doubt(answer: Answer) -> bool:
    """Whether looking at the data might settle what is left."""
    left = [it for it in answer.issues if it.severity != "note" and it.code not in _ABOUT_THE_DATA]
    return bool(left) and not any(issue.code in TOO_HEAVY for issue in left)


def answer_generated(question: Question, run: Run) -> Answer:
    view, chat = run.view, Chat(run, "writer", "writer", Draft)
    parts, known = briefing(question, select(question, run), run)
    parts += [as_data("notes", question.notes), run.today, as_question(question.text)]
    fixes, doubted = 0, None
    for number in range(1, MAX_TRIES + 1):
        run.step("writing SQL" if number == 1 else "repairing the SQL")
        try:
            draft = chat.send(*parts)
        except ModelError:
            if not doubted:
                raise
            break
        if draft.outcome != "query":
            return without_query(draft)
        tried = attempt(draft.sql.strip(), run, question.text)
        if tried.result:
            unseen = [note for note in notes_for(tried.sql, view) if note not in known]
            doubts = [] if doubted else [issue for issue in tried.warnings if issue.code not in _ABOUT_THE_DATA]
            if not unseen and (not doubts or number == MAX_TRIES):
                return with_query(question.text, draft, tried, tried.result, known, run)
            known += unseen
            doubted = None if unseen else (draft, tried, tried.result)
            parts = (
                [as_data("definitions", prompt_context.definitions_text(unseen)), render("apply_notes")]
                if unseen
                else []
            )
            parts += (
                [as_data("findings", prompt_context.issues_text(tried.warnings, run.view)), render("reconsider")]
                if doubts
                else []
            )
            continue
        fixes += not tried.reached_warehouse
        if tried.is_too_heavy and not doubted:
            return tried.too_heavy(trust="generated", assumptions=draft.assumptions)
        if doubted or fixes > MAX_FIXES or number == MAX_TRIES:
            break
        run.repairs += 1
        parts = _feedback(question.text, tried, known, run)
    if doubted:  # Reconsidering led nowhere, so the query that ran stands, with its warnings.
        return with_query(question.text, *doubted, known, run)
    text = "I could not get a query to run for this, so I have no number. Try other words, or name the table."
    return Answer("failed", text, sql=tried.sql or None, issues=tried.issues)


def _feedback(question: str, failed: Attempt, known: list[Definition], run: Run) -> list[str]:
    """What the writer needs for its next try. Notes on the tables found are added to `known`."""
    parts = [as_data("findings", prompt_context.issues_text(failed.issues, run.view))]
    if any(issue.code in INVENTED_NAMES for issue in failed.issues):
        tables, advice = research(question, failed, run)
        notes = notes_on(tables, run.view)
        known += notes
        parts += [
            as_data("research", advice),
            as_data("schemas", "\n\n".join(prompt_context.schema_of(table, run.view) for table in tables)),
            as_data("definitions", prompt_context.definitions_text(notes)),
        ]
    return [*parts, render("repair", ran=failed.reached_warehouse)]
