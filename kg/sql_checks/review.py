"""All that can be said of a query without running it: its errors, or else its warnings."""

from kg.schema.issues import Issue, errors
from kg.sql_checks.rules import warnings_for
from kg.sql_checks.rules.context import Inspection
from kg.sql_checks.validate import check
from kg.text.periods import Calendar
from kg.view import View


def review(sql: str, view: View, calendar: Calendar) -> list[Issue]:
    issues = check(sql, view)
    return issues if errors(issues) else [*issues, *warnings_for(Inspection(sql, view, calendar))]
