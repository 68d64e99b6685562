"""What goes into the agents and what comes out: plain data."""

from dataclasses import dataclass, field
from typing import Literal

from agents.llm.budget import Usage
from data.results import Result
from kg.metric_questions.date_coverage import DateRange
from kg.schema.issues import Issue
from kg.semantic.query import MetricQuery
from kg.store.glossary import Definition

Intent = Literal["write", "find", "fix", "qa", "other"]
Status = Literal["answered", "clarify", "declined", "failed"]
Effort = Literal["quick", "auto", "deep"]
Trust = Literal["verified", "governed", "drafted", "generated"]


@dataclass(frozen=True)
class ThreadMessage:
    """An earlier message of the thread."""

    speaker: str
    text: str
    sql: str = ""
    by_bot: bool = False
    metric_query: MetricQuery | None = None


@dataclass(frozen=True)
class SavedQuery:
    """An earlier answer's query."""

    sql: str
    metric_query: MetricQuery | None
    trust: str
    assumptions: tuple[str, ...]
    time: str


@dataclass(frozen=True)
class Question:
    text: str
    asker: str = "asker"
    history: tuple[ThreadMessage, ...] = ()
    intent: Intent | None = None
    """Set when a command or button has settled it."""
    overheard: bool = False
    """Said in the bot's thread without a mention, so perhaps not meant for it."""
    effort: Effort = "auto"
    """Whether step 4 is never taken, taken when step 3 ends in doubt, or taken in its place."""
    notes: str = ""
    """Knowledge that holds for this question alone, such as a benchmark's evidence."""

    saved_query: SavedQuery | None = None
    """What answers it, with no need to read it."""
    may_scan: bool = False
    row_cap: int | None = None

    @property
    def search_text(self) -> str:
        """What to search for."""
        return f"{self.text}\n{self.notes[:1000]}".strip()


@dataclass(frozen=True)
class Suggestion:
    """A question that one click asks: a follow-up, or one reading of an unclear question."""

    label: str
    question: str


@dataclass(frozen=True)
class FoundTable:
    name: str
    why: str


@dataclass
class Answer:
    status: Status
    text: str
    intent: Intent = "other"
    question: str = ""
    """The question as it was understood, with what it took from its thread."""
    sql: str | None = None
    request: MetricQuery | None = None
    """What a governed or drafted answer computed, for a follow-up to edit."""
    result: Result | None = None
    units: dict[str, str] = field(default_factory=dict)
    """By column."""
    subject: str = ""
    """What a governed answer's figures are of, with its dates."""
    reaches: list[DateRange] = field(default_factory=list)
    """The days over which a governed answer's tables have rows."""
    is_breakdown: bool = False
    """Its rows are contributions to a change, and the last is their total."""
    tables: list[str] = field(default_factory=list)
    trust: Trust | None = None
    verified_by: str = ""
    assumptions: list[str] = field(default_factory=list)
    issues: list[Issue] = field(default_factory=list)
    explanation: str = ""
    definitions: list[Definition] = field(default_factory=list)
    suggestions: list[Suggestion] = field(default_factory=list)
    found: list[FoundTable] = field(default_factory=list)
    changes: list[str] = field(default_factory=list)
    checked: list[str] = field(default_factory=list)
    """What exploring verified in the data."""
    candidates: list[str] = field(default_factory=list)
    """The queries among which exploring chose."""
    private: bool = False
    """The asker may see it, and those who read along may not."""
    repairs: int = 0
    interrupted: bool = False
    """It failed for a cause outside the question, such as a model that could not be reached."""
    usage: Usage = field(default_factory=Usage)
    trace: list[str] = field(default_factory=list)
