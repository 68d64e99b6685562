"""Ask and score one case, and log each outcome so that a run can be resumed."""

from collections.abc import Callable
from pathlib import Path

from pydantic import BaseModel, ValidationError, computed_field

from agents.core.answer import Answer
from agents.evaluation.files import report_read_errors
from agents.evaluation.suite import Case, Judge, group_by_thread
from agents.llm.budget import Usage
from data.dialects import Dialect
from data.errors import AskwellError, QueryError, QueryTimeout, SetupError
from data.sql.parsing import find_table_references, parse
from kg.importers.files.reader import read_text

_LINE_PREFIX = b'{"id":"'
"""How every line of an outcome log starts."""
_MAX_REASON_LENGTH = 160


class Outcome(BaseModel):
    """The result of one case, as written to the file in `--out`."""

    id: str
    setup: str
    """How the case was asked. Only a run with the same setup may resume from this outcome."""
    question: str
    difficulty: str
    gold_sql: str
    thread: str = ""
    earlier: list[str] = []
    """The questions before it in its thread."""
    unanswered_earlier: str = ""
    """The last of those that got no answer."""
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
    difference: str = ""
    """How a wrong result differs from the gold, if the suite can tell."""
    passing_tolerance: float | None = None
    """For a miss that is only rounding, the tolerance that would pass it."""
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

    @computed_field  # type: ignore[prop-decorator]
    @property
    def reason(self) -> str:
        """Why the case is not correct, in one short line."""
        if self.correct:
            return ""
        reason = " ".join(self._describe_miss().split())
        if len(reason) > _MAX_REASON_LENGTH:
            reason = f"{reason[: _MAX_REASON_LENGTH - 1]}…"
        return f"{reason} (after “{self.unanswered_earlier}” got no answer)" if self.unanswered_earlier else reason

    @property
    def is_scored(self) -> bool:
        """Whether `correct` says anything about the answer."""
        return not self.excluded and not self.interrupted

    def _describe_miss(self) -> str:
        if self.excluded:
            return f"no gold result: {self.excluded}"
        if self.interrupted:
            return f"interrupted: {self.error or self.text}"
        if self.status != "answered":
            return f"{'asked back' if self.status == 'clarify' else self.status}: {self.text}"
        if not self.sql:
            return "the answer has no query"
        if self.error:
            return f"the SQL does not run: {self.error}"
        return self.difference or "the result differs from the gold"


def evaluate_case(
    case: Case, setup: str, dialect: Dialect, judging: Callable[[], Judge], ask: Callable[[], Answer]
) -> Outcome:
    """Ask one case and score the answer. `judging` makes the judge; a case without a gold result is not asked."""
    outcome = Outcome(id=case.id, setup=setup, question=case.question, difficulty=case.difficulty, gold_sql=case.sql)
    outcome.thread = case.thread
    outcome.earlier = [turn.question for turn in case.earlier]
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
            verdict = judge(answer.sql)
            outcome.valid = True
            if answer.status == "answered":
                outcome.correct = verdict.correct
                outcome.difference = verdict.difference
                outcome.passing_tolerance = verdict.passing_tolerance
        except (QueryError, QueryTimeout) as error:
            outcome.error = str(error)
    outcome.any_correct = outcome.correct or any(_runs_correctly(sql, judge) for sql in answer.candidates)


def _runs_correctly(sql: str, judge: Judge) -> bool:
    try:
        return judge(sql).correct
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

    def list_pending(self, cases: list[Case]) -> list[Case]:
        """List the cases that are still to be asked. A thread that is not quite done is asked again from its start."""
        return [case for thread in group_by_thread(cases) if not all(map(self._is_done, thread)) for case in thread]

    def _is_done(self, case: Case) -> bool:
        """Return whether the case has a finished outcome, and neither it nor what leads up to it was edited since."""
        outcome = self.outcomes.get(case.id)
        if outcome is None or outcome.interrupted:
            return False
        earlier = [turn.question for turn in case.earlier]
        return (outcome.question, outcome.gold_sql, outcome.earlier) == (case.question, case.sql, earlier)

    def add(self, outcome: Outcome) -> None:
        self.outcomes[outcome.id] = outcome
        if self._path:
            with self._path.open("a", encoding="utf-8") as file:
                file.write(outcome.model_dump_json() + "\n")


def read_run(path: Path) -> list[Outcome]:
    """Read the last outcome of each case in a log, without changing the file."""
    with report_read_errors(path):
        lines = read_text(path).replace("\r\n", "\n").replace("\r", "\n").split("\n")
    outcomes: dict[str, Outcome] = {}
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            outcome = Outcome.model_validate_json(line)
        except ValidationError as error:
            if outcomes and number == len(lines):  # A killed run may have left half a line.
                break
            raise SetupError(
                f"{path}: line {number} is not the outcome of a case. Give a file that askwell eval --out wrote."
            ) from error
        outcomes[outcome.id] = outcome
    if not outcomes:
        raise SetupError(f"{path} has no outcomes. Give a file that askwell eval --out wrote.")
    return list(outcomes.values())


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
