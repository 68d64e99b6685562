"""The state that the agents of one exploration share: the question, and a numbered log of exploratory queries."""

import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import TypeVar

from pydantic import BaseModel

from agents.core.question import Question
from agents.core.run_context import RunContext
from agents.llm.budget import OverBudget
from agents.prompts import wrap_data, wrap_question
from agents.results.number_check import find_unsourced_numbers
from agents.tools.condense import condense_result
from agents.tools.prompt_context import format_definitions, format_issues
from data.errors import QueryError, QueryTimeout
from kg.schema.issues import select_errors
from kg.search.definitions import find_definitions
from kg.sql_checks.validate import validate_sql

InputT = TypeVar("InputT")
OutputT = TypeVar("OutputT")

MAX_THREADS = 8


# A claim that the LLM makes about the data, with the number of the probe that shows it.
class Finding(BaseModel):
    claim: str
    probe: int


@dataclass(frozen=True)
class Probe:
    """An exploratory query, with its result or the reason why it did not run."""

    number: int
    sql: str
    outcome: str
    ran: bool

    def __str__(self) -> str:
        return f"Probe {self.number}: {self.sql}\n{self.outcome}"


class Exploration:
    """One question under exploration, with every probe run for it so far. Several threads may use it at once."""

    def __init__(self, question: Question, run: RunContext) -> None:
        self.question = question
        self.run = run
        self.view = run.view
        self._probes_by_sql: dict[str, Probe] = {}
        self._lock = threading.Lock()

    def format_question(self) -> list[str]:
        """Return the prompt parts that state the question, with its definitions, its notes and today's date."""
        return [
            wrap_data("definitions", format_definitions(find_definitions(self.question.text, self.view))),
            wrap_data("notes", self.question.notes),
            self.run.date_context,
            wrap_question(self.question.text),
        ]

    def run_probe(self, sql: str) -> Probe:
        """Run an exploratory query, or return the earlier probe if an agent has run the same one."""
        sql = sql.strip()
        if sql in self._probes_by_sql:
            return self._probes_by_sql[sql]
        outcome, ran = self._execute(sql)
        with self._lock:
            probe = Probe(len(self._probes_by_sql) + 1, sql, outcome, ran)
            return self._probes_by_sql.setdefault(sql, probe)

    def filter_supported(self, findings: Iterable[Finding]) -> list[Finding]:
        """Keep the findings that cite a probe which ran, and that have no number which the probe did not show."""
        with self._lock:
            evidence = {
                probe.number: f"{probe.sql}\n{probe.outcome}" for probe in self._probes_by_sql.values() if probe.ran
            }
        return [
            finding
            for finding in findings
            if finding.probe in evidence and not find_unsourced_numbers(finding.claim, evidence[finding.probe])
        ]

    def _execute(self, sql: str) -> tuple[str, bool]:
        """Return the text to show the LLM, and whether the query ran."""
        try:
            self.run.count_query()
            if errors := select_errors(validate_sql(sql, self.view)):
                return format_issues(errors, self.view), False
            return condense_result(self.view.run(sql), self.view), True
        except OverBudget:
            return "Not run: no more probes are allowed.", False
        except (QueryError, QueryTimeout) as error:
            return f"error: {error}", False


def map_in_parallel(function: Callable[[InputT], OutputT], items: Iterable[InputT]) -> list[OutputT]:
    """Call a function on each item in a thread pool, and return the results in the items' order."""
    with ThreadPoolExecutor(MAX_THREADS) as pool:
        return list(pool.map(function, items))
