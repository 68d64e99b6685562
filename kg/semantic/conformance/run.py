"""Runs checks on a warehouse in as few statements as it can, and compares the values with Python's."""

import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from sqlglot import exp

from data.dialects import Dialect
from data.errors import QueryError, QueryTimeout, TooExpensive, WarehouseUnreachable
from data.policy import Policy
from data.results import Cell
from data.warehouse import QueryContext, Warehouse
from kg.semantic.conformance.cases import Check
from kg.semantic.conformance.features import Feature
from kg.semantic.measures import use_true_division

_MAX_ERROR_LENGTH = 200
_ADVICE = "Check the warehouse's settings, or report this as a bug in askwell."


@dataclass
class Outcomes:
    """What some checks showed."""

    differences: dict[Feature, str] = field(default_factory=dict)
    """For each check that ran, what differs and what to do about it. It is empty text if nothing does."""
    interruption: str = ""
    """Why the other checks could not be run, if there are any."""

    def list_differences(self) -> list[str]:
        """Return each distinct difference that was found."""
        return list(dict.fromkeys(filter(None, self.differences.values())))


def write_columns(check: Check, dialect: Dialect) -> list[str]:
    """Return the SQL of each case, finished as the compiler finishes a query."""
    select = exp.Select(expressions=[case.sql.copy() for case in check.cases])
    use_true_division(select, dialect)
    return [column.sql(dialect.name, copy=False) for column in select.expressions]


def run_checks(
    checks: Mapping[Feature, Check], warehouse: Warehouse, cancel_event: threading.Event | None = None
) -> Outcomes:
    """Run checks in one statement. If that fails, halve it until each error belongs to one check."""
    runner = _Runner(checks, warehouse, QueryContext(cancel_event=cancel_event))
    try:
        if checks:
            runner.run(list(checks))
    except (QueryError, QueryTimeout, WarehouseUnreachable) as error:
        runner.outcomes.interruption = str(error)
    return runner.outcomes


class _Runner:
    def __init__(self, checks: Mapping[Feature, Check], warehouse: Warehouse, context: QueryContext) -> None:
        self._checks = checks
        self._warehouse = warehouse
        self._context = context
        self._columns = {feature: write_columns(check, warehouse.dialect) for feature, check in checks.items()}
        self.outcomes = Outcomes()

    def run(self, features: Sequence[Feature]) -> None:
        """Record the outcome of each check. Raises an error that is not the fault of one."""
        try:
            cells = iter(self._select([column for feature in features for column in self._columns[feature]]))
        except QueryError as error:
            if isinstance(error, TooExpensive) or self._warehouse.dialect.is_busy_error(str(error)):
                raise
            if len(features) in (1, len(self._checks)):
                self._select(["1"])  # A warehouse that refuses every statement shows nothing about these.
            if len(features) == 1:
                message = " ".join(str(error).split())[:_MAX_ERROR_LENGTH]
                self._record(features[0], f"the check failed with “{message}”")
            else:
                self.run(features[: len(features) // 2])
                self.run(features[len(features) // 2 :])
            return
        for feature in features:
            results = [(case, next(cells)) for case in self._checks[feature].cases]
            wrong = (case.describe_difference(cell) for case, cell in results if not case.accepts(cell))
            self._record(feature, next(wrong, ""))

    def _select(self, columns: Sequence[str]) -> list[Cell]:
        outputs = ", ".join(f"{column} AS check_{number}" for number, column in enumerate(columns))
        result = self._warehouse.run(f"SELECT {outputs}", Policy(), context=self._context)
        if len(result.rows) != 1 or len(result.columns) != len(columns):
            raise QueryError("The result has other rows or columns than were selected.")
        return result.rows[0]

    def _record(self, feature: Feature, evidence: str) -> None:
        check = self._checks[feature]
        dialect = self._warehouse.dialect
        text = f"{dialect.title} differs from askwell in {check.title}: {evidence}. {_ADVICE}"
        self.outcomes.differences[feature] = text if evidence else ""
