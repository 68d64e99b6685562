"""The interface that every evaluation suite implements."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from data.dialects import Dialect
from data.results import Result

MAX_ROWS = 1_000_000
ONE_RESULT_RULE = "A program scores this answer by the result of one query, so that query must hold all that was asked."

Fetch = Callable[[str], Result]
"""Runs a query through `Warehouse`, returning at most `MAX_ROWS` rows."""


@dataclass(frozen=True)
class Verdict:
    """Whether a result is correct."""

    correct: bool
    difference: str = ""
    """How a wrong result differs from the gold, if the suite can tell."""
    passing_tolerance: float | None = None
    """If they differ only by rounding, the tolerance with which it would be correct."""


Judge = Callable[[str], Verdict]
"""Judges a query's result. Raises `QueryError` or `QueryTimeout` if the query does not run."""


@dataclass(frozen=True)
class Turn:
    """One message of a thread."""

    question: str
    sql: str
    """The gold query, or "" if the message only sets the scene."""
    notes: str


@dataclass(frozen=True)
class Case:
    """One question of a suite."""

    id: str
    question: str
    sql: str
    """The gold query, or "" if none is published."""
    database: str = ""
    notes: str = ""
    difficulty: str = ""
    thread: str = ""
    """The name of its conversation, or "" if it is asked on its own."""
    earlier: tuple[Turn, ...] = ()
    """All that comes before it in its thread."""

    @property
    def turn(self) -> Turn:
        return Turn(self.question, self.sql, self.notes)


def group_by_thread(cases: list[Case]) -> list[list[Case]]:
    """Group cases into conversations, keeping their order. A case with no thread is one by itself."""
    threads: dict[str | int, list[Case]] = {}
    for position, case in enumerate(cases):
        threads.setdefault(case.thread or position, []).append(case)
    return list(threads.values())


class Suite(Protocol):
    """A set of cases, with their databases and a rule for judging results."""

    name: str
    cases: list[Case]
    answer_key: list[Path]
    """The files and folders that a fair build may not open."""
    output_rules: str
    """What the suite's scoring needs of a result's shape. It is given with each question, whoever answers."""

    def get_warehouse_url(self, database: str, configured: str) -> str:
        """Return the warehouse URL for one of the suite's databases. `configured` is the URL in the settings."""

    def read_descriptions(self, database: str) -> Iterable[dict[str, str]]:
        """Return the suite's own documentation of a database, as rows of `table`, `column` and `description`."""

    def make_judge(self, case: Case, fetch: Fetch, dialect: Dialect) -> Judge:
        """Return the judge for a case. Raises `QueryError` or `QueryTimeout` if there is no gold result."""
