"""Step 3: the model writes the query, which is checked, repaired and run."""

from typing import Literal

from pydantic import BaseModel

from agents import context
from agents.answer import Answer, Question, Suggestion
from agents.attempt import Attempt, attempt
from agents.loop import Chat
from agents.metric_tools import MetricTools
from agents.model import ModelError
from agents.prompts import as_data, as_question, render
from agents.researcher import research
from agents.run import Run
from agents.summary import in_words
from agents.writer.selection import select
from data.results import Result
from kg.knowledge import definitions_in, mined_in, notes_for, notes_on
from kg.search.examples import search_examples
from kg.search.metrics import search_metrics
from kg.sql.check import INVENTED_NAMES
from kg.team.glossary import Definition
from kg.values import values_in

MAX_FIXES = 2
MAX_TRIES = 5
_ABOUT_THE_DATA = ("cut_tie", "stale_table", "beyond_the_data")
"""Warnings that no rewrite can mend, so they only go to the asker."""


class Draft(BaseModel):
    outcome: Literal["query", "clarify", "cannot_answer"]
    message: str
    assumptions: list[str]
    sql: str
    tables: list[str]
    definitions_used: list[str]
    explanation: str
    suggestions: list[Suggestion]


def answer_generated(question: Question, run: Run) -> Answer:
    view = run.view
    tables, schemas = select(question, run)
    known = [*definitions_in(question.text, view), *notes_on(tables, view)]
    labels = {table.label for table in tables}
    known += mined_in(question.text, view, labels)
    chat = Chat(run, "writer", "writer", Draft)
    parts = [
        as_data("schemas", schemas),
        as_data("examples", context.examples_text(search_examples(question.text, view, 4, labels))),
        as_data("metrics", MetricTools(view, run.calendar).definitions(search_metrics(question.text, view, 5))),
        as_data("definitions", context.definitions_text(known)),
        as_data("values", context.values_text(values_in(question.text, view), labels)),
        context.thread_data(question.earlier),
        run.today,
        as_question(question.text),
    ]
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
            return _without_query(draft)
        tried = attempt(draft.sql.strip(), run, question.text)
        if tried.result:
            unseen = [note for note in notes_for(tried.sql, view) if note not in known]
            doubts = [] if doubted else [issue for issue in tried.warnings if issue.code not in _ABOUT_THE_DATA]
            if not unseen and (not doubts or number == MAX_TRIES):
                return _answer(question.text, draft, tried, tried.result, known, run)
            known += unseen
            doubted = None if unseen else (draft, tried, tried.result)
            parts = [as_data("definitions", context.definitions_text(unseen)), render("apply_notes")] if unseen else []
            parts += [as_data("findings", context.issues_text(tried.warnings)), render("reconsider")] if doubts else []
            continue
        fixes += not tried.reached_warehouse
        if doubted or fixes > MAX_FIXES or number == MAX_TRIES or tried.issues[0].code == "timeout":
            break
        parts = _feedback(question.text, tried, known, run)
    if doubted:  # Reconsidering led nowhere, so the query that ran stands, with its warnings.
        return _answer(question.text, *doubted, known, run)
    text = "I could not get a query to run for this, so I have no number. Try other words, or name the table."
    if tried.issues and tried.issues[0].code == "timeout":
        text = "The query took too long, so I have no number."
    return Answer("failed", text, sql=tried.sql or None, issues=tried.issues)


def _feedback(question: str, failed: Attempt, known: list[Definition], run: Run) -> list[str]:
    """What the writer needs for its next try. Notes on the tables found are added to `known`."""
    parts = [as_data("findings", context.issues_text(failed.issues))]
    if any(issue.code in INVENTED_NAMES for issue in failed.issues):
        tables, advice = research(question, failed, run)
        notes = notes_on(tables, run.view)
        known += notes
        parts += [
            as_data("research", advice),
            as_data("schemas", "\n\n".join(context.schema_of(table, run.view) for table in tables)),
            as_data("definitions", context.definitions_text(notes)),
        ]
    return [*parts, render("repair", ran=failed.reached_warehouse)]


def _without_query(draft: Draft) -> Answer:
    message = draft.message.strip() or "The tables that I found do not hold that."
    status: Literal["clarify", "declined"] = "clarify" if draft.outcome == "clarify" else "declined"
    return Answer(status, message, suggestions=draft.suggestions[:4])


def _answer(question: str, draft: Draft, tried: Attempt, result: Result, known: list[Definition], run: Run) -> Answer:
    named = {term.lower() for term in draft.definitions_used}
    binding = [*definitions_in(question, run.view, depth=1), *notes_for(tried.sql, run.view)]
    return tried.answer(
        in_words(question, tried.sql, result, draft.assumptions, run),
        trust="generated",
        assumptions=draft.assumptions,
        explanation=draft.explanation,
        definitions=[it for it in dict.fromkeys(known) if it in binding or it.term.lower() in named],
        suggestions=draft.suggestions[:3],
    )
