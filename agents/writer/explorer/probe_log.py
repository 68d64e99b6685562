"""What the agents of one exploration share: the question, and a numbered log of probes."""

import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from decimal import Decimal
from typing import TypeVar

from pydantic import BaseModel

from agents.core.question import Question
from agents.core.run_context import RunContext
from agents.llm.budget import OverBudget
from agents.prompts import wrap_data, wrap_question
from agents.results.formatting import clip, is_number
from agents.results.number_check import find_unsourced_numbers
from agents.tools import prompt_context
from data.errors import QueryError, QueryTimeout
from data.results import Result, to_json
from kg.schema.issues import select_errors
from kg.search.definitions import find_definitions
from kg.sql_checks.validate import validate_sql
from kg.view import View

Item = TypeVar("Item")
Made = TypeVar("Made")

WHOLE_ROWS, SAMPLE_ROWS = 30, 10
MAX_THREADS = 8


class Finding(BaseModel):
    claim: str
    probe: int


@dataclass(frozen=True)
class Probe:
    number: int
    sql: str
    outcome: str
    ran: bool

    def __str__(self) -> str:
        return f"Probe {self.number}: {self.sql}\n{self.outcome}"


class Exploration:
    def __init__(self, question: Question, run: RunContext) -> None:
        self.question, self.run, self.view = question, run, run.view
        self._probes: dict[str, Probe] = {}
        self._lock = threading.Lock()

    def format_question(self) -> list[str]:
        """The question, with what settles its words."""
        definitions = prompt_context.format_definitions(find_definitions(self.question.text, self.view))
        notes = wrap_data("definitions", definitions), wrap_data("notes", self.question.notes)
        return [*notes, self.run.date_context, wrap_question(self.question.text)]

    def run_probe(self, sql: str) -> Probe:
        """Run a query, unless another agent already has."""
        sql = sql.strip()
        if sql in self._probes:
            return self._probes[sql]
        outcome, ran = self._outcome(sql)
        with self._lock:
            return self._probes.setdefault(sql, Probe(len(self._probes) + 1, sql, outcome, ran))

    def filter_supported(self, findings: Iterable[Finding]) -> list[Finding]:
        """Those that cite a probe that ran, and hold no number that it did not show."""
        with self._lock:
            shown = {it.number: f"{it.sql}\n{it.outcome}" for it in self._probes.values() if it.ran}
        return [it for it in findings if it.probe in shown and not find_unsourced_numbers(it.claim, shown[it.probe])]

    def _outcome(self, sql: str) -> tuple[str, bool]:
        try:
            self.run.count_query()
            if faults := select_errors(validate_sql(sql, self.view)):
                return prompt_context.format_issues(faults, self.view), False
            return condense_result(self.view.run(sql), self.view), True
        except OverBudget:
            return "Not run: no more probes are allowed.", False
        except (QueryError, QueryTimeout) as error:
            return f"error: {error}", False


def condense_result(result: Result, view: View) -> str:
    """A short result whole; of a long one, the first rows and each column's statistics."""
    if len(result.rows) <= WHOLE_ROWS:
        return prompt_context.format_result(result, view)
    lines = [prompt_context.format_result(Result(result.columns, result.rows[:SAMPLE_ROWS], truncated=True), view)]
    lines.append(f"Over {'the first' if result.truncated else 'all'} {len(result.rows)} rows:")
    for name, cells in zip(result.columns, zip(*result.rows, strict=True), strict=True):
        filled = [cell for cell in cells if cell is not None]
        numeric = all(map(is_number, filled))
        ordered = sorted(filled, key=Decimal if numeric else str)
        ends = clip(f"; from {to_json(ordered[0])} to {to_json(ordered[-1])}", 200) if filled else ""
        kind = "numbers" if numeric else "numbers and text" if any(map(is_number, filled)) else "text"
        lines.append(f"{name}: {kind}, {len(set(filled))} distinct, {len(cells) - len(filled)} NULL{ends}")
    return "\n".join(lines)


def map_in_parallel(work: Callable[[Item], Made], items: Iterable[Item]) -> list[Made]:
    with ThreadPoolExecutor(MAX_THREADS) as pool:
        return list(pool.map(work, items))
