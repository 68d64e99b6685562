"""What the model is told before it writes SQL, and how its reply becomes an answer. Steps 3 and 4 share both."""

from collections.abc import Collection, Iterable, Mapping
from typing import Literal

from pydantic import BaseModel

from agents.core.answer import Answer, QueryResult, Status, SuggestedQuestion, Suggestion
from agents.core.question import Question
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

MAX_EXAMPLES = 4
MAX_METRICS = 5
MAX_READINGS = 4
MAX_FOLLOW_UPS = 3


# The model sees this schema, and would see a docstring too.
class SqlReply(BaseModel):
    outcome: Literal["query", "clarify", "cannot_answer"]
    message: str
    assumptions: list[str]
    sql: str
    tables: list[str]
    definitions_used: list[str]
    explanation: str
    suggestions: list[SuggestedQuestion]


def build_briefing(
    question: Question, columns: Mapping[str, Collection[str] | None], run: RunContext
) -> tuple[list[str], list[Definition]]:
    """Return the prompt parts with all that is known of these tables and the question, and the definitions in them."""
    view = run.view
    table_names = set(columns)
    tables = [table for name in columns if (table := view.find_table(name))]
    definitions = [
        *find_definitions(question.text, view),
        *find_table_notes(tables, view),
        *find_mined_definitions(question.text, view, table_names),
    ]
    examples = search_examples(question.text, view, MAX_EXAMPLES, table_names)
    metrics = search_metrics(question.text, view, MAX_METRICS)
    values = find_mentioned_values(question.search_text, view)
    parts = [
        wrap_data("schemas", prompt_context.format_schemas(columns, view)),
        wrap_data("examples", prompt_context.format_examples(examples, view)),
        wrap_data("metrics", MetricTools(view, run.calendar).format_with_sql(metrics)),
        wrap_data("definitions", prompt_context.format_definitions(definitions)),
        wrap_data("values", prompt_context.format_value_matches(values, view, table_names)),
        prompt_context.format_thread(question.history, view),
    ]
    return parts, definitions


def answer_without_query(reply: SqlReply) -> Answer:
    """Pass on the model's question back, or its reason for writing no query."""
    status: Status = "clarify" if reply.outcome == "clarify" else "declined"
    message = reply.message.strip() or "The tables that I found do not hold that."
    return Answer(status, message, suggestions=to_suggestions(reply.suggestions[:MAX_READINGS]))


def answer_with_query(
    question: str, reply: SqlReply, execution: Execution, result: Result, shown: list[Definition], run: RunContext
) -> Answer:
    """Answer with the model's query. `shown` are the definitions that the model was given."""
    summary = summarize_result(question, execution.sql, result, reply.assumptions, run)
    query = to_generated_query(reply, execution)
    query.explanation = reply.explanation
    binding = [*find_definitions(question, run.view, depth=1), *find_query_notes(execution.sql, run.view)]
    cited_terms = {term.lower() for term in reply.definitions_used}
    cited = [definition for definition in shown if definition.term.lower() in cited_terms]

    answer = Answer.from_query("answered", summary, query)
    answer.definitions = list(dict.fromkeys([*binding, *cited]))
    answer.suggestions = to_suggestions(reply.suggestions[:MAX_FOLLOW_UPS])
    return answer


def to_generated_query(reply: SqlReply, execution: Execution) -> QueryResult:
    """Return the model's query with its label and assumptions."""
    query = execution.to_query_result("generated")
    query.assumptions = list(reply.assumptions)
    return query


def to_suggestions(questions: Iterable[SuggestedQuestion]) -> list[Suggestion]:
    """Return the questions that a model suggested as an answer's suggestions."""
    return [Suggestion(suggested.label, suggested.question) for suggested in questions]
