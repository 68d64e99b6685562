"""What a model is told before it writes a query, and how its draft becomes an answer. Steps 3 and 4 share both."""

from collections.abc import Collection, Mapping
from typing import Literal

from pydantic import BaseModel

from agents.core.answer import Answer, Question, Suggestion
from agents.core.run_context import RunContext
from agents.prompts import wrap_data
from agents.subtasks.summarizer import summarize_result
from agents.tools import prompt_context
from agents.tools.execute import Execution
from agents.tools.metric_tools import MetricTools
from data.results import Result
from kg.search.definitions import find_definitions, find_mined_definitions, find_query_notes, find_table_notes
from kg.search.examples import search_examples
from kg.search.metrics import search_metrics
from kg.search.values import find_mentioned_values
from kg.store.glossary import Definition


class SqlReply(BaseModel):
    outcome: Literal["query", "clarify", "cannot_answer"]
    message: str
    assumptions: list[str]
    sql: str
    tables: list[str]
    definitions_used: list[str]
    explanation: str
    suggestions: list[Suggestion]


def build_briefing(
    question: Question, columns: Mapping[str, Collection[str] | None], run: RunContext
) -> tuple[list[str], list[Definition]]:
    """All that the graph knows of these tables and the question's words, and the definitions among it."""
    view, text, labels = run.view, question.text, set(columns)
    tables = list(filter(None, map(view.find_table, columns)))
    known = [
        *find_definitions(text, view),
        *find_table_notes(tables, view),
        *find_mined_definitions(text, view, labels),
    ]
    parts = [
        wrap_data("schemas", prompt_context.format_schemas(columns, view)),
        wrap_data("examples", prompt_context.format_examples(search_examples(text, view, 4, labels), view)),
        wrap_data("metrics", MetricTools(view, run.calendar).format_with_sql(search_metrics(text, view, 5))),
        wrap_data("definitions", prompt_context.format_definitions(known)),
        wrap_data(
            "values",
            prompt_context.format_value_matches(find_mentioned_values(question.search_text, view), view, labels),
        ),
        prompt_context.format_thread(question.history, view),
    ]
    return parts, known


def answer_without_query(draft: SqlReply) -> Answer:
    message = draft.message.strip() or "The tables that I found do not hold that."
    status: Literal["clarify", "declined"] = "clarify" if draft.outcome == "clarify" else "declined"
    return Answer(status, message, suggestions=draft.suggestions[:4])


def answer_with_query(
    question: str, draft: SqlReply, tried: Execution, result: Result, known: list[Definition], run: RunContext
) -> Answer:
    named = {term.lower() for term in draft.definitions_used}
    binding = [*find_definitions(question, run.view, depth=1), *find_query_notes(tried.sql, run.view)]
    return tried.to_answer(
        summarize_result(question, tried.sql, result, draft.assumptions, run),
        trust="generated",
        assumptions=draft.assumptions,
        explanation=draft.explanation,
        definitions=list(dict.fromkeys([*binding, *(it for it in known if it.term.lower() in named)])),
        suggestions=draft.suggestions[:3],
    )
