"""Checking a query and, if it passes, running it."""

from dataclasses import dataclass, field
from typing import Any

from agents.core.answer import Answer
from agents.core.run_context import RunContext
from agents.results.formatting import infer_units
from data.errors import QueryError, QueryTimeout
from data.results import Result
from kg.schema.issues import Issue, select_errors
from kg.sql_checks.rules import collect_warnings
from kg.sql_checks.rules.context import QueryInspection
from kg.sql_checks.validate import validate_sql

OVER_LIMIT_CODES = ("timeout", "expensive")


@dataclass(frozen=True)
class Execution:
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
    def is_over_limit(self) -> bool:
        """Another try would only load the warehouse more."""
        return any(issue.code in OVER_LIMIT_CODES for issue in self.issues)

    def to_over_limit_answer(self, **more: Any) -> Answer:
        if self.issues[0].code == "expensive":
            return Answer("clarify", self.issues[0].message, sql=self.sql, issues=self.issues, **more)
        return Answer("failed", "The query took too long, so I have no number.", sql=self.sql, issues=self.issues)

    def to_answer(self, text: str, **more: Any) -> Answer:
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


def validate_and_run(sql: str, run: RunContext, question: str = "", compiled: bool = False) -> Execution:
    """With `question`, the query is also held against it."""
    view = run.view
    issues = validate_sql(sql, view)
    if select_errors(issues):
        return Execution(sql, issues)
    run.report_step("running the query")
    try:
        result = view.run(sql, run.row_cap, may_scan=run.may_scan)
    except QueryError as error:
        return Execution(sql, [Issue("error", error.code, str(error), error.may_quote_rows), *issues], True)
    except QueryTimeout as error:
        return Execution(sql, [Issue("error", "timeout", str(error)), *issues], True)
    inspection = QueryInspection(sql, view, run.calendar, question, result)
    issues += collect_warnings(inspection, compiled)
    return Execution(
        sql,
        issues,
        True,
        result,
        [table.label for table in inspection.tables],
        infer_units(result.columns, inspection.tree),
    )
