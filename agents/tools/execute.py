"""Checks a query and, if it passes, runs it."""

from dataclasses import dataclass, field, replace

from agents.core.answer import Answer, QueryResult, Trust
from agents.core.run_context import RunContext
from agents.results.formatting import infer_units
from data.errors import QueryError, QueryTimeout
from data.results import Result
from kg.metric_questions.recheck_keys import check_joined_keys
from kg.schema.issues import Issue, select_errors
from kg.semantic.columns import OutputColumn
from kg.semantic.compiler import CompiledQuery
from kg.sql_checks.freshness import check_freshness
from kg.sql_checks.rules import collect_warnings
from kg.sql_checks.rules.context import QueryInspection
from kg.sql_checks.validate import validate_sql

OVER_LIMIT_CODES = ("timeout", "expensive")


@dataclass(frozen=True)
class Execution:
    """One try at running a query. Without a result, its first issue says why."""

    sql: str
    issues: list[Issue]
    reached_warehouse: bool = False
    result: Result | None = None
    tables: list[str] = field(default_factory=list)
    columns: list[OutputColumn] = field(default_factory=list)

    @property
    def warnings(self) -> list[Issue]:
        return [issue for issue in self.issues if issue.severity == "warning"]

    @property
    def is_over_limit(self) -> bool:
        """Whether it hit the time or scan limit, so that another try would only load the warehouse more."""
        return any(issue.code in OVER_LIMIT_CODES for issue in self.issues)

    @property
    def is_over_scan_limit(self) -> bool:
        """Whether it would run if the asker agreed to the cost."""
        return any(issue.code == "expensive" for issue in self.issues)

    def to_query_result(self, trust: Trust | None = None) -> QueryResult:
        """Return it as the query of a section."""
        return QueryResult(self.sql, self.result, self.columns, self.tables, trust, issues=list(self.issues))


def answer_over_limit(execution: Execution, query: QueryResult) -> Answer:
    """Offer to run an expensive query anyway, or report a timeout. `query` is what that offer would run."""
    if execution.is_over_scan_limit:
        return Answer.from_query("clarify", execution.issues[0].message, query)
    text = "The query took too long, so I have no number. Try a shorter period or a narrower question."
    return Answer.from_query("failed", text, execution.to_query_result())


def validate_and_run(sql: str, run: RunContext, question: str = "") -> Execution:
    """Check and run written SQL. With `question`, the warnings also compare the query with it."""
    issues = validate_sql(sql, run.view)
    if select_errors(issues):
        return Execution(sql, issues)
    execution = _run(sql, issues, run)
    result = execution.result
    if not result:
        return execution

    inspection = QueryInspection(sql, run.view, run.calendar, question, result)
    units = infer_units(result.columns, inspection.tree)
    return replace(
        execution,
        issues=[*execution.issues, *collect_warnings(inspection)],
        tables=[table.label for table in inspection.tables],
        columns=[OutputColumn(name, unit=units.get(name, "")) for name in result.columns],
    )


def run_compiled(compiled: CompiledQuery, run: RunContext) -> Execution:
    """Run SQL that was compiled from the semantic model. It cannot have the mistakes of written SQL.

    Raises `WarehouseDiffers` if the warehouse would compute it wrongly.
    """
    run.require_conformance(compiled.features)
    key_issues = check_joined_keys(compiled, run.view)
    if errors := select_errors(key_issues):
        return Execution(compiled.sql, errors)
    execution = _run(compiled.sql, key_issues, run)
    if not execution.result:
        return execution
    tables = run.view.find_referenced_tables(run.view.warehouse.parse(compiled.sql))
    # An engine may change a name's letter case, or shorten it.
    named_columns = zip(compiled.columns, execution.result.columns, strict=True)
    return replace(
        execution,
        issues=[*execution.issues, *check_freshness(compiled.sql, tables, run.view, run.calendar)],
        tables=[table.label for table in tables],
        columns=[replace(column, name=name) for column, name in named_columns],
    )


def _run(sql: str, issues: list[Issue], run: RunContext) -> Execution:
    run.report_step("running the query")
    try:
        result = run.view.run(sql, run.row_cap, may_scan=run.may_scan)
    except QueryError as error:
        failure = Issue("error", error.code, str(error), error.may_quote_rows, error.offered_bytes)
        return Execution(sql, [failure, *issues], reached_warehouse=True)
    except QueryTimeout as error:
        return Execution(sql, [Issue("error", "timeout", str(error)), *issues], reached_warehouse=True)
    warnings = [Issue("warning", "engine_warning", warning) for warning in result.warnings]
    return Execution(sql, [*issues, *warnings], reached_warehouse=True, result=result)
