"""The reply in which a model gives one query, and how it becomes an answer. Quick answers and step 4 share it."""

from collections.abc import Iterable
from typing import Literal

from pydantic import BaseModel

from agents.core.answer import Answer, QueryResult, Status, SuggestedQuestion, Suggestion
from agents.core.run_context import RunContext
from agents.subtasks.summarizer import summarize_result
from agents.tools.execute import Execution
from data.results import Result
from kg.search.definitions import find_definitions, find_query_notes
from kg.store.glossary import Definition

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
