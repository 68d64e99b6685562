"""All that can be said of a query without running it: its errors, or else its warnings."""

from kg.semantic.periods import Calendar
from kg.sql.check import check
from kg.sql.issues import Issue, errors
from kg.sql.rules import warnings_for
from kg.sql.rules.inspection import Inspection
from kg.view import View


def review(sql: str, view: View, calendar: Calendar) -> list[Issue]:
    issues = check(sql, view)
    return issues if errors(issues) else [*issues, *warnings_for(Inspection(sql, view, calendar))]
