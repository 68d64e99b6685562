"""All that can be said of a query without running it: its errors, or else its warnings."""

from kg.schema.issues import Issue, select_errors
from kg.sql_checks.rules import collect_warnings
from kg.sql_checks.rules.context import QueryInspection
from kg.sql_checks.validate import validate_sql
from kg.text.periods import Calendar
from kg.view import View


def review_sql(sql: str, view: View, calendar: Calendar) -> list[Issue]:
    issues = validate_sql(sql, view)
    return issues if select_errors(issues) else [*issues, *collect_warnings(QueryInspection(sql, view, calendar))]
