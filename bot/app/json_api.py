"""What ask, find, check and fix reply. The JSON fields are public."""

from dataclasses import asdict, dataclass

from agents import finder
from agents.core.answer import Answer, Question
from agents.llm.budget import ProgressListener
from bot.app.access import Principal
from bot.app.service import Service
from kg.schema.issues import select_errors
from kg.sql_checks.review import review_sql


@dataclass(frozen=True)
class CommandReply:
    answer: Answer
    fields: dict[str, object]


def ask(
    service: Service, question: Question, visitor: Principal, watcher: ProgressListener | None = None
) -> CommandReply:
    answer = service.answer(question, visitor, watcher)
    result = answer.result
    fields = {
        "status": answer.status,
        "intent": answer.intent,
        "text": _whole_text(answer),
        "sql": answer.sql,
        "columns": result.columns if result else [],
        "rows": result.rows if result else [],
        "truncated": bool(result and result.truncated),
        "tables": answer.tables,
        "trust": answer.trust,
        "assumptions": answer.assumptions,
        "checked": answer.checked,
        "definitions": [{"term": it.term, "meaning": it.meaning, "author": it.author} for it in answer.definitions],
        "issues": _issues(answer),
        "usage": asdict(answer.usage),
    }
    return CommandReply(answer, {**fields})


def find(service: Service, question: str, visitor: Principal, limit: int) -> CommandReply:
    with service.open_run(visitor, question) as run:
        answer = finder.find_tables(question, run, limit)
    return CommandReply(answer, {"tables": [asdict(table) for table in answer.found]})


def check(service: Service, sql: str, visitor: Principal) -> CommandReply:
    with service.open_run(visitor, sql) as run:
        issues = review_sql(sql, run.view, run.calendar)
    valid = not select_errors(issues)
    answer = Answer(
        "answered" if valid else "failed", f"The query is {'valid' if valid else 'not valid'}.", issues=issues
    )
    return CommandReply(answer, {"valid": valid, "issues": _issues(answer)})


def fix(service: Service, sql: str, visitor: Principal) -> CommandReply:
    answer = service.answer(Question(sql, intent="fix"), visitor)
    return CommandReply(
        answer, {"sql": answer.sql, "changes": answer.changes, "issues": _issues(answer), "text": answer.text}
    )


def _issues(answer: Answer) -> list[dict[str, str]]:
    return [issue.to_dict() for issue in answer.issues]


def _whole_text(answer: Answer) -> str:
    """The text, with the lists that have no field of their own."""
    readings = (
        [it.question for it in answer.suggestions] if answer.status == "clarify" or answer.intent == "other" else []
    )
    lines = [*(f"{table.name}: {table.why}" for table in answer.found), *answer.changes, *readings]
    return "\n- ".join([answer.text, *lines])
