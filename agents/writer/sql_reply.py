"""How a model's reply becomes an answer. A quick answer and step 4 share the reply that holds one query."""

from collections.abc import Iterable
from typing import Literal

from pydantic import BaseModel

from agents.core.answer import DOUBT, Answer, QueryResult, Status, SuggestedQuestion, Suggestion
from agents.core.run_context import RunContext
from agents.subtasks.summarizer import summarize_result
from agents.tools.execute import Execution
from data.results import Result
from kg.schema.issues import Issue
from kg.search.definitions import find_definitions, find_query_notes
from kg.store.glossary import Definition
from kg.view import View

MAX_READINGS = 4
MAX_FOLLOW_UPS = 3
_DATA_WARNING_CODES = ("cut_tie", "stale_table", "beyond_the_data")
"""Warnings that no rewrite can remove, so they only go to the asker."""


# The model sees this schema, and would see a docstring too.
class SqlReply(BaseModel):
    outcome: Literal["query", "clarify", "cannot_answer"]
    message: str
    assumptions: list[str]
    sql: str
    tables: list[str]
    doubt: str
    definitions_used: list[str]
    explanation: str
    suggestions: list[SuggestedQuestion]


def select_fixable(issues: list[Issue]) -> list[Issue]:
    """Return the errors and warnings that another query might not have."""
    return [issue for issue in issues if issue.severity != "note" and issue.code not in _DATA_WARNING_CODES]


def answer_without_query(outcome: str, message: str, suggestions: list[SuggestedQuestion]) -> Answer:
    """Pass on the model's question back, or its reason for writing no query."""
    status: Status = "clarify" if outcome == "clarify" else "declined"
    text = message.strip() or "The tables that I found do not hold that."
    return Answer(status, text, suggestions=to_suggestions(suggestions[:MAX_READINGS]))


def answer_with_failure(last_try: Execution | None) -> Answer:
    """Say that no query ran, and show the last one that was tried."""
    text = "I could not get a query to run for this, so I have no number. Try other words, or name the table."
    if not last_try:
        return Answer("failed", text)
    return Answer.from_query("failed", text, QueryResult(last_try.sql or None, issues=last_try.issues))


def answer_with_query(
    question: str, reply: SqlReply, execution: Execution, result: Result, shown: list[Definition], run: RunContext
) -> Answer:
    """Answer with the model's query. `shown` are the definitions that the model was given."""
    summary = summarize_result(question, execution.sql, result, reply.assumptions, run)
    query = to_generated_query(reply, execution)
    query.explanation = reply.explanation
    answer = Answer.from_query("answered", summary, query)
    answer.definitions = list_applied_definitions(question, [execution.sql], reply.definitions_used, shown, run.view)
    answer.suggestions = to_suggestions(reply.suggestions[:MAX_FOLLOW_UPS])
    if reply.doubt.strip():
        answer.general_issues.append(Issue("warning", DOUBT, " ".join(reply.doubt.split())))
    return answer


def list_applied_definitions(
    question: str, queries: list[str], cited_terms: list[str], shown: list[Definition], view: View
) -> list[Definition]:
    """Return the definitions that bind the question, and those that the model says it applied."""
    terms = {term.lower() for term in cited_terms}
    notes = [note for sql in queries for note in find_query_notes(sql, view)]
    cited = [definition for definition in [*shown, *notes] if definition.term.lower() in terms]
    return list(dict.fromkeys([*find_definitions(question, view, depth=1), *cited]))


def to_generated_query(reply: SqlReply, execution: Execution) -> QueryResult:
    """Return the model's query with its label and assumptions."""
    query = execution.to_query_result("generated")
    query.assumptions = list(reply.assumptions)
    return query


def to_suggestions(questions: Iterable[SuggestedQuestion]) -> list[Suggestion]:
    """Return the questions that a model suggested as an answer's suggestions."""
    return [Suggestion(suggested.label, suggested.question) for suggested in questions]
