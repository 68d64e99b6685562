"""Checking a query and, if it passes, running it."""

from dataclasses import dataclass, field
from typing import Any

from agents.answer import Answer
from agents.run import Run
from data.errors import QueryError, QueryTimeout
from data.results import Result
from kg.sql.check import check
from kg.sql.issues import Issue, errors


@dataclass(frozen=True)
class Attempt:
    sql: str
    issues: list[Issue]
    reached_warehouse: bool = False
    result: Result | None = None
    tables: list[str] = field(default_factory=list)

    def answer(self, text: str, **more: Any) -> Answer:
        return Answer(
            "answered", text, sql=self.sql, result=self.result, tables=self.tables, issues=self.issues, **more
        )


def attempt(sql: str, run: Run) -> Attempt:
    view = run.view
    issues = check(sql, view)
    if errors(issues):
        return Attempt(sql, issues)
    run.step("running the query")
    try:
        result = view.run(sql)
    except QueryError as error:
        return Attempt(sql, [Issue("error", error.code, str(error)), *issues], True)
    except QueryTimeout as error:
        return Attempt(sql, [Issue("error", "timeout", str(error)), *issues], True)
    return Attempt(sql, issues, True, result, [table.label for table in view.tables_in(view.warehouse.parse(sql))])
