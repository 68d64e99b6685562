"""Checking a query and, if it passes, running it."""

from dataclasses import dataclass, field
from typing import Any

from agents.core.answer import Answer
from agents.core.run_context import Run
from agents.results.formatting import units_in
from data.errors import QueryError, QueryTimeout
from data.results import Result
from kg.schema.issues import Issue, errors
from kg.sql_checks.rules import warnings_for
from kg.sql_checks.rules.context import Inspection
from kg.sql_checks.validate import check

TOO_HEAVY = ("timeout", "expensive")


@dataclass(frozen=True)
class Attempt:
    sql: str
    issues: list[Issue]
    reached_warehouse: bool = False
    result: Result | None = None
    tables: list[str] = field(default_factory=list)
    units: dict[str, str] = field(default_factory=dict)

    @property
    def warnings(self) -> list[Issue]:
        return [issue for issue in self.issues if issue.severity == "warning"]

    @property
    def is_too_heavy(self) -> bool:
        """Another try would only load the warehouse more."""
        return any(issue.code in TOO_HEAVY for issue in self.issues)

    def too_heavy(self, **more: Any) -> Answer:
        if self.issues[0].code == "expensive":
            return Answer("clarify", self.issues[0].message, sql=self.sql, issues=self.issues, **more)
        return Answer("failed", "The query took too long, so I have no number.", sql=self.sql, issues=self.issues)

    def answer(self, text: str, **more: Any) -> Answer:
        return Answer(
            "answered",
            text,
            sql=self.sql,
            result=self.result,
            tables=self.tables,
            units=self.units,
            issues=[*self.issues],
            **more,
        )


def attempt(sql: str, run: Run, question: str = "", compiled: bool = False) -> Attempt:
    """With `question`, the query is also held against it."""
    view = run.view
    issues = check(sql, view)
    if errors(issues):
        return Attempt(sql, issues)
    run.step("running the query")
    try:
        result = view.run(sql, run.row_cap, may_scan=run.may_scan)
    except QueryError as error:
        return Attempt(sql, [Issue("error", error.code, str(error), error.may_quote_rows), *issues], True)
    except QueryTimeout as error:
        return Attempt(sql, [Issue("error", "timeout", str(error)), *issues], True)
    inspection = Inspection(sql, view, run.calendar, question, result)
    issues += warnings_for(inspection, compiled)
    return Attempt(
        sql,
        issues,
        True,
        result,
        [table.label for table in inspection.tables],
        units_in(result.columns, inspection.tree),
    )
