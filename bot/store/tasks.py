"""What a job asks the bot to do: one class for each kind of task, and how each is stored."""

from dataclasses import dataclass
from functools import cache
from typing import ClassVar, get_args

from pydantic import TypeAdapter

from kg.semantic.query import MetricQuery


@dataclass(frozen=True)
class Ask:
    """Answer a message that was addressed to the bot."""

    kind: ClassVar[str] = "ask"
    text: str
    snippets: tuple[str, ...] = ()
    """The IDs of attached files that may hold SQL."""
    edit_of: str = ""
    """The `ts` of the message, if this is an edit of it."""


@dataclass(frozen=True)
class Overheard:
    """Answer a message in one of the bot's threads, unless it was meant for someone else."""

    kind: ClassVar[str] = "overheard"
    text: str
    snippets: tuple[str, ...] = ()
    edit_of: str = ""


@dataclass(frozen=True)
class AskSuggestion:
    """Answer a question that a button offered as text."""

    kind: ClassVar[str] = "click"
    text: str


@dataclass(frozen=True)
class RunMetricQuery:
    """Run the metric query that a follow-up button carried. `text` is only for display."""

    kind: ClassVar[str] = "metric"
    text: str
    metric_query: MetricQuery
    explain_change: bool = False


@dataclass(frozen=True)
class Welcome:
    """Show what can be asked."""

    kind: ClassVar[str] = "welcome"


@dataclass(frozen=True)
class Fix:
    """Fix the SQL in a text, which may also hold an error message."""

    kind: ClassVar[str] = "fix"
    text: str
    snippets: tuple[str, ...] = ()


@dataclass(frozen=True)
class Explore:
    """Answer an earlier answer's question again, exploring the data first."""

    kind: ClassVar[str] = "dig"
    answer_id: int


@dataclass(frozen=True)
class RunAnyway:
    """Run an earlier answer's query although it is over the scan limit."""

    kind: ClassVar[str] = "scan"
    answer_id: int
    agreed_bytes: int = 0


@dataclass(frozen=True)
class ExportCsv:
    """Run an earlier answer's query again, and send its rows as a file."""

    kind: ClassVar[str] = "csv"
    answer_id: int
    may_scan: bool = False
    agreed_bytes: int = 0


@dataclass(frozen=True)
class RunEditedSql:
    """Run what was submitted in an earlier answer's SQL form."""

    kind: ClassVar[str] = "sql"
    answer_id: int
    sql: str


@dataclass(frozen=True)
class Scheduled:
    """Post a schedule's answer, or check an alert, which is due."""

    kind: ClassVar[str] = "schedule"
    schedule_id: int


@dataclass(frozen=True)
class Corrected:
    """Answer an earlier answer's question again, now that a steward has verified a query for it."""

    kind: ClassVar[str] = "corrected"
    answer_id: int


QuestionTask = (
    Ask | Overheard | AskSuggestion | RunMetricQuery | Fix | Explore | RunAnyway | ExportCsv | RunEditedSql | Corrected
)
"""The tasks that put a person's question to the agents."""
Task = QuestionTask | Welcome | Scheduled
_TASK_TYPES: dict[str, type[Task]] = {task_type.kind: task_type for task_type in get_args(Task)}


def encode_task(task: Task) -> str:
    """Return the task's fields as JSON. Its `kind` is stored beside them."""
    return _make_adapter(task.kind).dump_json(task).decode()


def decode_task(kind: str, fields: str) -> Task:
    """Rebuild a task from its `kind` and the JSON of `encode_task`."""
    return _make_adapter(kind).validate_json(fields)


def decode_legacy_task(kind: str, text: str) -> Task:
    """Rebuild a task that an older askwell left in the queue, with all its fields packed into one text."""
    first_line, _, rest = text.partition("\n")
    row_id = int(first_line) if first_line.isdecimal() else 0  # No answer or schedule has the ID 0.
    fields = {"text": text, "answer_id": row_id, "schedule_id": row_id, "sql": rest}
    return _make_adapter(kind).validate_python(fields)  # Each task takes the fields that it has.


@cache
def _make_adapter(kind: str) -> TypeAdapter[Task]:
    return TypeAdapter(_TASK_TYPES[kind])
