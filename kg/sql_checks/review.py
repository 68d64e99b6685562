"""Run every check on a query: first for errors, then for warnings."""

from kg.schema.issues import Issue, select_errors
from kg.sql_checks.rules import collect_warnings
from kg.sql_checks.rules.context import QueryInspection
from kg.sql_checks.validate import validate_sql
from kg.text.periods import Calendar
from kg.view import View


def review_sql(sql: str, view: View, calendar: Calendar) -> list[Issue]:
    """Return a query's errors or, if it has none, its warnings. Small probes run, but the query itself does not."""
    issues = validate_sql(sql, view)
    if select_errors(issues):
        return issues
    return issues + collect_warnings(QueryInspection(sql, view, calendar))
