"""What goes into the agents: a question, with its thread and whatever a button or schedule has settled."""

from dataclasses import dataclass
from datetime import date
from typing import Literal

from kg.semantic.query import MetricQuery
from kg.store.queries import Pairs
from kg.store.sections import SavedSection

Intent = Literal["write", "find", "fix", "qa", "other"]
Effort = Literal["quick", "auto", "deep"]

_MAX_SEARCHED_NOTE_CHARACTERS = 1000


@dataclass(frozen=True)
class Overview:
    """An earlier digest, or check for unusual days."""

    question: str
    """In words that need no thread."""
    day: date


@dataclass(frozen=True)
class ThreadMessage:
    """An earlier message of the thread."""

    speaker: str
    text: str
    sql: str = ""
    by_bot: bool = False
    metric_query: MetricQuery | None = None
    verified_question: str = ""
    """The question for which a steward verified the SQL."""
    is_withheld: bool = False
    """It stands for an answer with a query that the asker may not see here."""
    later_sections: tuple[SavedSection, ...] = ()
    """Those of an analysis that follow the first, whose query is `sql` and `metric_query`."""
    doubt: str = ""
    """The point that the answer left open."""
    overview: Overview | None = None
    """What a follow-up changes in place of a metric query, if the answer was an overview."""

    @property
    def has_query(self) -> bool:
        return bool(self.sql or self.metric_query or self.is_withheld or self.overview)


@dataclass(frozen=True)
class MetricQuestion:
    """A question that is a metric query already, so that nothing has to parse it."""

    metric_query: MetricQuery
    explain_change: bool = False
    """It asks why the metric changed, rather than for its value."""


@dataclass(frozen=True)
class SavedQuery:
    """An earlier answer's queries, to be run again."""

    sections: tuple[SavedSection, ...]
    time: str = ""
    doubt: str = ""
    """The point that the answer left open, without any figures of the other reading."""
    meanings: Pairs = ()
    """What the team's terms in the question meant at that time."""
    stands_alone: bool = False
    """The question is as it was typed, and needs no thread, so it can be read anew."""
    is_exact: bool = False
    """The SQL is to run as it is, whatever has been taught since."""
    asked_query: MetricQuery | None = None
    """The metric query that was asked for, even if a verified query ran in its place."""

    @property
    def was_verified(self) -> bool:
        return all(section.trust == "verified" for section in self.sections)

    @property
    def metric_question(self) -> MetricQuestion | None:
        """What was asked, if that was one metric query."""
        if not self.asked_query or (len(self.sections) > 1 and not self.was_verified):
            return None
        return MetricQuestion(self.asked_query, self.sections[0].explain_change)


@dataclass(frozen=True)
class Question:
    """One message to answer."""

    text: str
    asker: str = "asker"
    history: tuple[ThreadMessage, ...] = ()
    intent: Intent | None = None
    """Set by a command or button, or else by the router."""
    overheard: bool = False
    """Posted in the bot's thread without a mention, so perhaps not meant for it."""
    effort: Effort = "auto"
    """Whether the writer sees no result, runs a tool loop, or explores the data from the start."""
    notes: str = ""
    """Knowledge that holds for this question alone, such as a benchmark's evidence."""
    output_rules: str = ""
    """Instructions on the shape of the result, which a benchmark's scoring needs."""
    metric_question: MetricQuestion | None = None
    """What a follow-up button asks. The text then says the same in words."""
    saved_query: SavedQuery | None = None
    doubted: SavedQuery | None = None
    """The unsure answer that "Dig deeper" is to improve."""
    may_scan: bool = False
    """The asker has agreed to a query beyond the scan limit."""
    agreed_bytes: int = 0
    """The most that the whole answer may then read, if the asker was told an amount."""
    row_cap: int | None = None
    is_from_operator: bool = False
    """The asker runs askwell, and so can change its settings."""

    @property
    def last_query_answer(self) -> ThreadMessage | None:
        """The thread's state: its last answer that had a query, whatever was said since."""
        return next((message for message in reversed(self.history) if message.has_query), None)

    @property
    def search_text(self) -> str:
        """The text by which to search for tables and values."""
        return f"{self.text}\n{self.notes[:_MAX_SEARCHED_NOTE_CHARACTERS]}".strip()
