"""Runs `ask`, `find`, `check` and `fix`, and gives their replies as JSON fields. Those fields are public."""

from dataclasses import asdict, dataclass

from agents.core.answer import Answer, QueryResult, Section
from agents.core.question import Question
from agents.finder import find_tables
from agents.llm.budget import ProgressListener
from bot.app.access import Principal
from bot.app.service import Service
from kg.schema.issues import select_errors
from kg.sql_checks.review import review_sql

Fields = dict[str, object]


@dataclass(frozen=True)
class CommandReply:
    """A command's answer for people, and its fields for programs."""

    answer: Answer
    fields: Fields


def ask(
    service: Service, question: Question, principal: Principal, listener: ProgressListener | None = None
) -> CommandReply:
    """Answer a question."""
    answer = service.answer(question, principal, listener)
    return CommandReply(answer, serialize_answer(answer))


def find(service: Service, question: str, principal: Principal, limit: int) -> CommandReply:
    """List the tables for a question."""
    with service.open_run(principal, question) as run:
        answer = find_tables(question, run, limit)
    return CommandReply(answer, {"tables": [asdict(table) for table in answer.found]})


def check(service: Service, sql: str, principal: Principal) -> CommandReply:
    """List a query's errors, or else its warnings."""
    with service.open_run(principal, sql) as run:
        issues = review_sql(sql, run.view, run.calendar)
    is_valid = not select_errors(issues)
    if is_valid:
        answer = Answer("answered", "The query is valid.", general_issues=issues)
    else:
        answer = Answer("failed", "The query is not valid.", general_issues=issues)
    return CommandReply(answer, {"valid": is_valid, "issues": _serialize_issues(answer)})


def fix(service: Service, sql: str, principal: Principal) -> CommandReply:
    """Repair a query."""
    answer = service.answer(Question(sql, intent="fix"), principal)
    fields: Fields = {
        "sql": answer.sql,
        "changes": answer.changes,
        "issues": _serialize_issues(answer),
        "text": answer.summary,
    }
    return CommandReply(answer, fields)


def serialize_answer(answer: Answer) -> Fields:
    """Return the fields of `ask`. The top-level SQL and rows are those of the section that answers most directly."""
    return {
        "status": answer.status,
        "intent": answer.intent,
        "text": _format_whole_text(answer),
        **_serialize_query(answer.query),
        "tables": answer.tables,
        "trust": answer.trust,
        "assumptions": answer.assumptions,
        "checked": answer.checked,
        "definitions": [
            {"term": entry.term, "meaning": entry.meaning, "author": entry.author} for entry in answer.definitions
        ],
        "issues": _serialize_issues(answer),
        "sections": [_serialize_section(section) for section in answer.sections],
        "suggestions": [
            {"label": suggestion.label, "question": suggestion.question} for suggestion in answer.suggestions
        ],
        "usage": asdict(answer.usage),
    }


def _serialize_section(section: Section) -> Fields:
    trust = section.query.trust if section.query else None
    return {"text": section.text, **_serialize_query(section.query), "trust": trust}


def _serialize_query(query: QueryResult | None) -> Fields:
    sql = query.sql if query else None
    if not query or not query.result:
        return {"sql": sql, "columns": [], "rows": [], "truncated": False}
    result = query.result
    return {"sql": sql, "columns": result.columns, "rows": result.rows, "truncated": result.truncated}


def _serialize_issues(answer: Answer) -> list[dict[str, str]]:
    return [issue.to_dict() for issue in answer.issues]


def _format_whole_text(answer: Answer) -> str:
    """Return the summary with the lists that complete it: tables found, changes made, or questions to choose from."""
    lines = [*(f"{table.name}: {table.why}" for table in answer.found), *answer.changes]
    if answer.status == "clarify" or answer.intent == "other":
        lines += [suggestion.question for suggestion in answer.suggestions]
    return "\n- ".join([answer.text, *lines])
