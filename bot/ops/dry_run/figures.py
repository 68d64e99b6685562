"""Compiles and runs queries on one side of an import. A failure is returned as its reason."""

from dataclasses import dataclass, replace

from agents.results.compare import contains_result
from agents.results.formatting import format_cell, is_number
from bot.app.service import Service
from data.answer_bill import AnswerBill
from data.errors import AskwellError, TooExpensive
from data.policy import Policy
from data.results import Cell, Result, to_json
from data.warehouse import QueryContext
from kg.semantic.compiler import CompiledQuery, compile_query
from kg.semantic.query import MetricQuery
from kg.text.periods import Calendar


@dataclass(frozen=True)
class Failure:
    """Why a query has no SQL or no result."""

    reason: str


class Side:
    """What the team knows before an import, or after it."""

    def __init__(self, service: Service, calendar: Calendar, bill: AnswerBill) -> None:
        """Where scans are billed, the queries that share `bill` stay within the scan limit together."""
        self.calendar = calendar
        self.view = service.knowledge_base.open_view(Policy())
        """The whole graph, so that no change goes unseen. Rows are read only under the terminal's policy."""
        self._terminal_view = replace(service.open_view(), query_context=QueryContext(answer_bill=bill))
        self._results: dict[str, Result | Failure] = {}

    def compile(self, query: MetricQuery) -> CompiledQuery | Failure:
        try:
            return compile_query(query, self.view.semantic_model, self.calendar)
        except AskwellError as error:
            return _to_failure(error)

    def check_conformance(self, compiled: CompiledQuery) -> Failure | None:
        try:
            self._terminal_view.require_conformance(compiled.features)
        except AskwellError as error:
            return _to_failure(error)
        return None

    def validate(self, sql: str) -> Failure | None:
        try:
            self.view.validate(sql)
        except AskwellError as error:
            return _to_failure(error)
        return None

    def run(self, sql: str) -> Result | Failure:
        """Run a query within the warehouse's limits, or return its earlier outcome."""
        if sql not in self._results:
            try:
                self._results[sql] = self._terminal_view.run(sql)
            except TooExpensive:
                self._results[sql] = Failure("The query would read more than ASKWELL_SCAN_LIMIT_GB allows.")
            except AskwellError as error:
                self._results[sql] = _to_failure(error)
        return self._results[sql]


def are_equal(one: Result, other: Result) -> bool:
    """Return whether each column holds the same as the one in its place, whatever the order of the rows."""
    if len(one.columns) != len(other.columns) or not contains_result(one, other):
        return False
    positions = range(len(one.columns))
    return all(contains_result(_select_column(one, index), _select_column(other, index)) for index in positions)


def format_figure(value: Cell, unit: str = "") -> str:
    if value is None:
        return "empty"
    return format_cell(value, unit=unit) if is_number(value) else to_json(value)


def format_difference(before: Cell, after: Cell, units: tuple[str, str] = ("", "")) -> str:
    """Write two figures that differ, with all their digits if rounding would hide the difference."""
    old = format_figure(before, units[0])
    new = format_figure(after, units[1])
    return f"{old} → {new}" if old != new else f"{to_json(before)} → {to_json(after)}"


def _select_column(result: Result, index: int) -> Result:
    return Result([result.columns[index]], [[row[index]] for row in result.rows])


def _to_failure(error: AskwellError) -> Failure:
    return Failure(" ".join(str(error).split()))
