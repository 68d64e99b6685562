"""What comes out of the agents: a summary and its sections, as plain data."""

from dataclasses import dataclass, field
from datetime import date
from typing import Literal, get_args

from agents.core.chart import ChartSpec
from agents.core.question import Intent, MetricQuestion
from agents.llm.budget import Usage
from agents.results.row_names import Grouping
from data.results import Result
from kg.metric_questions.date_coverage import DateRange
from kg.schema.issues import Issue
from kg.semantic.columns import OutputColumn
from kg.semantic.query import MetricQuery
from kg.store.glossary import Definition
from kg.text.periods import Period

Status = Literal["answered", "clarify", "declined", "failed"]
Trust = Literal["verified", "governed", "drafted", "generated"]
"""The labels, from the strongest to the weakest."""
DOUBT = "doubt"
"""The code of the warning with which an unsure answer opens. Its first line is the open point."""


@dataclass
class QueryResult:
    """One query, its result if it ran, and how far to trust it."""

    sql: str | None = None
    """None for rows that come from the graph, such as a table's columns."""
    result: Result | None = None
    columns: list[OutputColumn] = field(default_factory=list)
    """One for each column of the result."""
    tables: list[str] = field(default_factory=list)
    trust: Trust | None = None
    """None for SQL that a person wrote."""
    verified_by: str = ""
    written_at: str = ""
    """When the query was saved or verified, or its metric last changed. Empty for one that was written just now."""
    metric_query: MetricQuery | None = None
    """What the SQL was compiled from, for a follow-up to edit."""
    subject: str = ""
    """What the figures are of. For a metric query, that includes its dates."""
    period: Period | None = None
    """The days that a metric query's figures cover."""
    previous_period: Period | None = None
    """In a comparison, the days that they are compared with."""
    groupings: list[Grouping] = field(default_factory=list)
    """Which columns stand for a metric query's grain and for each of its dimensions."""
    year_start: int = 1
    """The first month of the fiscal year, after which quarters and years are named."""
    date_ranges: list[DateRange] = field(default_factory=list)
    """The days over which a metric query's tables have rows."""
    notable_rows: list[int] = field(default_factory=list)
    """The positions of the rows that a preview shows first."""
    is_change_analysis: bool = False
    """The rows are contributions to a change, and the last is their total."""
    assumptions: list[str] = field(default_factory=list)
    issues: list[Issue] = field(default_factory=list)
    explanation: str = ""
    display: Result | None = None
    """The table as people read it, where each row has its own unit: a label, and then figures as text."""

    def __post_init__(self) -> None:
        if self.result and not self.columns:
            self.columns = [OutputColumn(name) for name in self.result.columns]

    def is_compared_with_gap(self, first_day: date) -> bool:
        """Return whether a row of a series is compared with days from before the data starts."""
        start = self.period.start if self.period else None
        previous_start = self.previous_period.start if self.previous_period else None
        if not start or not previous_start:
            return False
        earlier = max(first_day, start) - (start - previous_start)
        return any(date_range.starts_after(earlier) for date_range in self.date_ranges)

    def find_column(self, dimension: str) -> int | None:
        """Return the position of the column of records that shows a dimension, such as `orders.total`."""
        name = dimension.rpartition(".")[2]
        return next((position for position, column in enumerate(self.columns) if column.name.lower() == name), None)

    def find_asked_columns(self) -> list[int]:
        """Return the positions of the columns that a list of records was asked to show, or is sorted by."""
        records = self.metric_query.records if self.metric_query else None
        positions = map(self.find_column, [*records.show, records.sort_by] if records else [])
        return [position for position in dict.fromkeys(positions) if position is not None]


@dataclass
class Section:
    """One part of an answer. The only section of an answer has the summary as its text."""

    text: str
    query: QueryResult | None = None
    chart: ChartSpec | None = None

    def format_heading(self, summary: str) -> str:
        """Return the section's text or, where the answer's summary has said that already, its title."""
        return self.query.subject if self.text in summary and self.query and self.query.subject else self.text


@dataclass(frozen=True)
class SuggestedQuestion:
    """A question that one click asks: a follow-up, or one reading of an unclear question."""

    label: str
    question: str


@dataclass(frozen=True)
class Suggestion(SuggestedQuestion):
    """A suggested question, with its metric query if it has one. A model writes only the base class."""

    query: MetricQuestion | None = None


@dataclass(frozen=True)
class FoundTable:
    """A table that may hold what was asked for, and why."""

    name: str
    why: str


@dataclass
class Answer:
    """The reply to one question. Its first section with a query answers the question most directly."""

    status: Status
    summary: str
    intent: Intent = "other"
    question: str = ""
    """The question as it was understood, with what it took from its thread."""
    verified_question: str = ""
    """The question of the verified query that gave it, as the steward wrote that."""
    asked_query: MetricQuery | None = None
    """The metric query in whose place a verified query ran."""
    sections: list[Section] = field(default_factory=list)
    general_issues: list[Issue] = field(default_factory=list)
    """Those that belong to no one section."""
    mentioned_tables: list[str] = field(default_factory=list)
    """Tables that the answer names or describes without reading them."""
    definitions: list[Definition] = field(default_factory=list)
    suggestions: list[Suggestion] = field(default_factory=list)
    found: list[FoundTable] = field(default_factory=list)
    changes: list[str] = field(default_factory=list)
    """What the fixer changed."""
    checked: list[str] = field(default_factory=list)
    """What exploring verified in the data."""
    candidates: list[str] = field(default_factory=list)
    """The queries among which exploring chose."""
    private: bool = False
    """The asker may see it, and those who read along may not."""
    interrupted: bool = False
    """It failed for a cause outside the question, such as a model that could not be reached."""
    overview_day: date | None = None
    """For an overview of several metrics, the day on which it was made. No query can stand for such an answer."""
    repairs: int = 0
    usage: Usage = field(default_factory=Usage)
    trace: list[str] = field(default_factory=list)

    @classmethod
    def from_query(cls, status: Status, summary: str, query: QueryResult) -> "Answer":
        """Make an answer with one section."""
        return cls(status, summary, sections=[Section(summary, query)])

    @property
    def doubt(self) -> Issue | None:
        """The open point, if the writer is not sure."""
        return next((issue for issue in self.issues if issue.code == DOUBT), None)

    @property
    def text(self) -> str:
        """The answer in words: any doubt, and then the summary."""
        return f"{self.doubt.message}\n{self.summary}" if self.doubt else self.summary

    @property
    def queries(self) -> list[QueryResult]:
        """The queries of all sections."""
        return [section.query for section in self.sections if section.query]

    @property
    def query(self) -> QueryResult | None:
        """The query that answers the question most directly."""
        return next(iter(self.queries), None)

    @property
    def sql(self) -> str | None:
        """The SQL of `query`."""
        return self.query.sql if self.query else None

    @property
    def result(self) -> Result | None:
        """The result of `query`."""
        return self.query.result if self.query else None

    @property
    def trust(self) -> Trust | None:
        """The weakest label of any section. With a query that has no label, the answer has none."""
        labels = [query.trust for query in self.queries if query.sql]
        weakest_last: list[Trust | None] = [*get_args(Trust), None]
        return max(labels, key=weakest_last.index, default=None)

    @property
    def tables(self) -> list[str]:
        """Every table that a section reads or the answer names."""
        read = (table for query in self.queries for table in query.tables)
        return list(dict.fromkeys([*read, *self.mentioned_tables]))

    @property
    def assumptions(self) -> list[str]:
        """The assumptions of all sections."""
        return list(dict.fromkeys(assumption for query in self.queries for assumption in query.assumptions))

    @property
    def issues(self) -> list[Issue]:
        """The issues of all sections, then the general ones, each once."""
        of_sections = (issue for query in self.queries for issue in query.issues)
        return list(dict.fromkeys([*of_sections, *self.general_issues]))
