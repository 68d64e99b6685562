"""What every suite offers."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from data.results import Result

MAX_ROWS = 1_000_000

Fetch = Callable[[str], Result]
"""Runs a query through the door to the warehouse, with a cap of `MAX_ROWS`."""
Judge = Callable[[str], bool]
"""Whether a query's result is right. Raises `QueryError` or `QueryTimeout` if it does not run."""


@dataclass(frozen=True)
class Case:
    id: str
    question: str
    sql: str
    """The gold query, where one is published."""
    database: str = ""
    notes: str = ""
    difficulty: str = ""


class Suite(Protocol):
    name: str
    cases: list[Case]
    answer_key: list[Path]
    """The files and folders that a fair build may not open."""

    def get_warehouse_url(self, database: str, configured: str) -> str:
        """A database's warehouse, given the one in settings."""

    def read_descriptions(self, database: str) -> Iterable[dict[str, str]]:
        """Rows of `table`, `column` and `description`."""

    def make_judge(self, case: Case, fetch: Fetch) -> Judge:
        """Raises `QueryError` or `QueryTimeout` if there is no gold result."""
