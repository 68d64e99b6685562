"""Ask and score one case, and log each outcome so that a run can be resumed."""

from collections.abc import Callable
from pathlib import Path

from pydantic import BaseModel, computed_field

from agents.core.answer import Answer
from agents.evaluation.files import report_read_errors
from agents.evaluation.suite import Case, Judge
from agents.llm.budget import Usage
from data.dialects import Dialect
from data.errors import AskwellError, QueryError, QueryTimeout, SetupError
from data.sql.parsing import find_table_references, parse

_LINE_PREFIX = b'{"id":"'
"""How every line of an outcome log starts."""


class Outcome(BaseModel):
    """The result of one case, as written to the file in `--out`."""

    id: str
    setup: str
    """How the case was asked. Only a run with the same setup may resume from this outcome."""
    question: str
    difficulty: str
    gold_sql: str
    excluded: str = ""
    """For a case that cannot be scored, the reason why it has no gold result."""
    interrupted: bool = False
    """Whether the LLM or the warehouse failed. A resumed run asks such a case again."""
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

    @computed_field  # type: ignore[prop-decorator]
    @property
    def sure(self) -> bool:
        """Whether the case was answered without a warning."""
        return self.status == "answered" and not self.warnings


def evaluate_case(
    case: Case, setup: str, dialect: Dialect, judging: Callable[[], Judge], ask: Callable[[], Answer]
) -> Outcome:
    """Ask one case and score the answer. `judging` makes the judge; a case without a gold result is not asked."""
    outcome = Outcome(id=case.id, setup=setup, question=case.question, difficulty=case.difficulty, gold_sql=case.sql)
    try:
        try:
            judge = judging()
        except (QueryError, QueryTimeout) as error:
            outcome.excluded = str(error)
            return outcome
        answer = ask()
        _record_answer(outcome, answer)
        _judge_answer(outcome, answer, judge)
    except SetupError:
        raise
    except AskwellError as error:
        outcome.interrupted = True
        outcome.error = str(error)
    if gold_tables := _extract_table_names(case.sql, dialect):
        used_tables = _extract_table_names(outcome.sql or "", dialect)
        outcome.table_recall = len(gold_tables & used_tables) / len(gold_tables)
    return outcome


def _record_answer(outcome: Outcome, answer: Answer) -> None:
    outcome.status = answer.status
    outcome.text = answer.summary
    outcome.trust = answer.trust
    outcome.sql = answer.sql
    outcome.warnings = [issue.code for issue in answer.issues if issue.severity != "note"]
    outcome.repairs = answer.repairs
    outcome.usage = answer.usage
    outcome.interrupted = answer.interrupted
    outcome.candidates = len(answer.candidates) or 1


def _judge_answer(outcome: Outcome, answer: Answer, judge: Judge) -> None:
    if answer.sql:
        try:
            outcome.correct = judge(answer.sql) and answer.status == "answered"
            outcome.valid = True
        except (QueryError, QueryTimeout) as error:
            outcome.error = str(error)
    outcome.any_correct = outcome.correct or any(_runs_correctly(sql, judge) for sql in answer.candidates)


def _runs_correctly(sql: str, judge: Judge) -> bool:
    try:
        return judge(sql)
    except (QueryError, QueryTimeout):
        return False


def _extract_table_names(sql: str, dialect: Dialect) -> set[str]:
    try:
        return {table.name.lower() for table in find_table_references(parse(sql, dialect))}
    except QueryError:
        return set()


class OutcomeLog:
    """A run's outcomes by case id, also appended to a JSON Lines file if there is a path.

    If the file has two lines for one case, the later one counts.
    """

    def __init__(self, path: Path | None, setup: str, resume: bool) -> None:
        self._path = path
        self.outcomes = _load_earlier_run(path, setup, resume) if path else {}

    def is_done(self, case: Case) -> bool:
        """Return whether the case has a finished outcome, and has not been edited since."""
        outcome = self.outcomes.get(case.id)
        if outcome is None or outcome.interrupted:
            return False
        return outcome.question == case.question and outcome.gold_sql == case.sql

    def add(self, outcome: Outcome) -> None:
        self.outcomes[outcome.id] = outcome
        if self._path:
            with self._path.open("a", encoding="utf-8") as file:
                file.write(outcome.model_dump_json() + "\n")


def _load_earlier_run(path: Path, setup: str, resume: bool) -> dict[str, Outcome]:
    """Read the outcomes in a log, and leave the file ready for appending. A missing file is created."""
    with report_read_errors(path), path.open("a+b") as file:
        file.seek(0)
        content = file.read()
        if content and not resume:
            raise SetupError(f"{path} contains an earlier run. Add --resume to continue it, or choose another file.")
        complete_lines, _, partial_line = content.rpartition(b"\n")
        logged = [Outcome.model_validate_json(line) for line in complete_lines.splitlines()]
        outcomes = {outcome.id: outcome for outcome in logged}
        for outcome in outcomes.values():
            if outcome.setup != setup:
                raise SetupError(f"{path} is from a run with {outcome.setup}, not {setup}. Choose another file.")
        if not _LINE_PREFIX.startswith(partial_line[: len(_LINE_PREFIX)]):
            raise SetupError(f"{path} was not written by askwell eval. Choose another file.")
        file.truncate(len(content) - len(partial_line))  # A killed run may have left half a line.
    return outcomes
