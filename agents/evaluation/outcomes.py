"""How one case went, and the file that keeps each outcome as it comes."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel

from agents.core.answer import Answer
from agents.evaluation.files import reading
from agents.evaluation.suite import Case, Judge
from agents.llm.budget import Usage
from data.dialects import Dialect
from data.errors import AskwellError, QueryError, QueryTimeout, SetupError
from data.sql.parsing import find_table_references, parse


class Outcome(BaseModel):
    id: str
    setup: str
    """How it was asked. Only a run with the same one may resume from it."""
    question: str
    difficulty: str
    gold_sql: str
    excluded: str = ""
    """Why there is no gold result."""
    interrupted: bool = False
    """The model or the warehouse failed, so a resumed run asks it again."""
    status: str = "failed"
    text: str = ""
    trust: str | None = None
    sql: str | None = None
    error: str = ""
    valid: bool = False
    correct: bool = False
    candidates: int = 1
    any_correct: bool = False
    warnings: list[str] = []
    repairs: int = 0
    table_recall: float | None = None
    usage: Usage = Usage()


def evaluate_case(
    case: Case, setup: str, dialect: Dialect, judging: Callable[[], Judge], ask: Callable[[], Answer]
) -> Outcome:
    outcome = Outcome(id=case.id, setup=setup, question=case.question, difficulty=case.difficulty, gold_sql=case.sql)
    try:
        try:
            judge = judging()
        except (QueryError, QueryTimeout) as error:
            return outcome.model_copy(update={"excluded": str(error)})
        _score(outcome, ask(), judge)
    except SetupError:
        raise
    except AskwellError as error:
        outcome.interrupted, outcome.error = True, str(error)
    if wanted := _tables(case.sql, dialect):
        outcome.table_recall = len(wanted & _tables(outcome.sql or "", dialect)) / len(wanted)
    return outcome


def _score(outcome: Outcome, answer: Answer, judge: Judge) -> None:
    outcome.status, outcome.text, outcome.trust, outcome.sql = answer.status, answer.summary, answer.trust, answer.sql
    outcome.warnings = [issue.code for issue in answer.issues if issue.severity != "note"]
    outcome.repairs, outcome.usage, outcome.interrupted = answer.repairs, answer.usage, answer.interrupted
    outcome.candidates = len(answer.candidates) or 1
    if answer.sql:
        try:
            outcome.correct, outcome.valid = judge(answer.sql) and answer.status == "answered", True
        except (QueryError, QueryTimeout) as error:
            outcome.error = str(error)
    outcome.any_correct = outcome.correct
    for sql in answer.candidates:
        with suppress(QueryError, QueryTimeout):
            outcome.any_correct = outcome.any_correct or judge(sql)


def _tables(sql: str, dialect: Dialect) -> set[str]:
    try:
        return {table.name.lower() for table in find_table_references(parse(sql, dialect))}
    except QueryError:
        return set()


class OutcomeLog:
    """JSON Lines, an outcome a line. Of two lines for one case, the later counts."""

    def __init__(self, path: Path | None, setup: str, resume: bool) -> None:
        self._path, self.outcomes = path, dict[str, Outcome]()
        if not path:
            return
        with reading(path), path.open("a+b") as file:
            file.seek(0)
            written = file.read()
            if written and not resume:
                raise SetupError(f"{path} holds an earlier run. Add --resume to go on with it, or name another file.")
            whole, end, torn = written.rpartition(b"\n")
            self.outcomes = {it.id: it for it in map(Outcome.model_validate_json, whole.splitlines())}
            if other := {it.setup for it in self.outcomes.values()} - {setup}:
                raise SetupError(f"{path} is from a run with {other.pop()}, not {setup}. Name another file.")
            if torn and not b'{"id":"'.startswith(torn[:7]):
                raise SetupError(f"{path} was not written by askwell eval. Name another file.")
            file.truncate(len(whole + end))  # A killed run may have left half a line.

    def is_done(self, case: Case) -> bool:
        found = self.outcomes.get(case.id)
        return bool(found and not found.interrupted and (found.question, found.gold_sql) == (case.question, case.sql))

    def add(self, outcome: Outcome) -> None:
        self.outcomes[outcome.id] = outcome
        if self._path:
            with self._path.open("a", encoding="utf-8") as file:
                file.write(outcome.model_dump_json() + "\n")
