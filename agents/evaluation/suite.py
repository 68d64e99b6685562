"""The interface that every evaluation suite implements."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from data.results import Result

MAX_ROWS = 1_000_000
ONE_RESULT_RULE = "A program scores this answer by the result of one query, so that query must hold all that was asked."

Fetch = Callable[[str], Result]
"""Runs a query through `Warehouse`, returning at most `MAX_ROWS` rows."""
Judge = Callable[[str], bool]
"""Tells whether a query's result is correct. Raises `QueryError` or `QueryTimeout` if the query does not run."""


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

    def make_judge(self, case: Case, fetch: Fetch) -> Judge:
        """Return the judge for a case. Raises `QueryError` or `QueryTimeout` if there is no gold result."""
