"""What a model is told before it writes a query, and how its draft becomes an answer. Steps 3 and 4 share both."""

from collections.abc import Collection, Mapping
from typing import Literal

from pydantic import BaseModel

from agents.core.answer import Answer, Question, Suggestion
from agents.core.run_context import Run
from agents.prompts import as_data
from agents.subtasks.summarizer import in_words
from agents.tools import prompt_context
from agents.tools.execute import Attempt
from agents.tools.metric_tools import MetricTools
from data.results import Result
from kg.search.definitions import definitions_in, mined_in, notes_for, notes_on
from kg.search.examples import search_examples
from kg.search.metrics import search_metrics
from kg.search.values import values_in
from kg.store.glossary import Definition


class Draft(BaseModel):
    outcome: Literal["query", "clarify", "cannot_answer"]
    message: str
    assumptions: list[str]
    sql: str
    tables: list[str]
    definitions_used: list[str]
    explanation: str
    suggestions: list[Suggestion]


def briefing(
    question: Question, columns: Mapping[str, Collection[str] | None], run: Run
) -> tuple[list[str], list[Definition]]:
    """All that the graph knows of these tables and the question's words, and the definitions among it."""
    view, text, labels = run.view, question.text, set(columns)
    tables = list(filter(None, map(view.named, columns)))
    known = [*definitions_in(text, view), *notes_on(tables, view), *mined_in(text, view, labels)]
    parts = [
        as_data("schemas", prompt_context.schemas_text(columns, view)),
        as_data("examples", prompt_context.examples_text(search_examples(text, view, 4, labels), view)),
        as_data("metrics", MetricTools(view, run.calendar).definitions(search_metrics(text, view, 5))),
        as_data("definitions", prompt_context.definitions_text(known)),
        as_data("values", prompt_context.values_text(values_in(question.subject, view), view, labels)),
        prompt_context.thread_data(question.earlier, view),
    ]
    return parts, known


def without_query(draft: Draft) -> Answer:
    message = draft.message.strip() or "The tables that I found do not hold that."
    status: Literal["clarify", "declined"] = "clarify" if draft.outcome == "clarify" else "declined"
    return Answer(status, message, suggestions=draft.suggestions[:4])


def with_query(
    question: str, draft: Draft, tried: Attempt, result: Result, known: list[Definition], run: Run
) -> Answer:
    named = {term.lower() for term in draft.definitions_used}
    binding = [*definitions_in(question, run.view, depth=1), *notes_for(tried.sql, run.view)]
    return tried.answer(
        in_words(question, tried.sql, result, draft.assumptions, run),
        trust="generated",
        assumptions=draft.assumptions,
        explanation=draft.explanation,
        definitions=list(dict.fromkeys([*binding, *(it for it in known if it.term.lower() in named)])),
        suggestions=draft.suggestions[:3],
    )
