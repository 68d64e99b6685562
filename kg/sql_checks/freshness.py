"""The only checks that compiled SQL needs: whether its tables are still in use, and how recent their rows are."""

from sqlglot import exp

from kg.schema.issues import Issue
from kg.schema.tables import KnownTable
from kg.sql_checks.rules.context import QueryInspection
from kg.sql_checks.rules.query_level import check_stale_table, describe_latest_dates
from kg.sql_checks.validate import warn_of_deprecated_tables
from kg.text.normalize import reads_clock
from kg.text.periods import Calendar
from kg.view import View


def check_freshness(sql: str, tables: list[KnownTable], view: View, calendar: Calendar) -> list[Issue]:
    """Return the issues for a compiled query on these tables, in which each column is qualified by its table's name."""
    tree = view.warehouse.parse(sql)
    issues = list(warn_of_deprecated_tables(tables))
    if reads_clock(tree):
        issues += check_stale_table(QueryInspection(sql, view, calendar))
    used = {(column.table, column.name) for column in tree.find_all(exp.Column)}
    columns = [(table, name) for table in tables for name in table.profiles if (table.name, name) in used]
    return [*issues, *describe_latest_dates(columns, calendar)]
