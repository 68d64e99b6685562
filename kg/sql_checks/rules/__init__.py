"""Warnings for SQL that runs but may still give a wrong number.

A rule is a function that yields issues, either for one SELECT or for a whole query. To add one, write it in the module
for its topic, list it below, and add cases to tests/kg/sql_checks/rules.sql and a row to docs/checks.md.
"""

from collections.abc import Callable, Iterator, Sequence

from kg.schema.issues import Issue
from kg.sql_checks.rules import (
    aggregates,
    arithmetic,
    coercion,
    fan_out,
    filters,
    formats,
    joins,
    query_level,
    rankings,
    time_of_day,
)
from kg.sql_checks.rules.context import QueryInspection, SelectInspection
from kg.sql_checks.rules.lineage import LineageTooLong

SelectRule = Callable[[SelectInspection], Iterator[Issue]]
QueryRule = Callable[[QueryInspection], Iterator[Issue]]

# The most serious come first, because all rules share one budget of probes.
SELECT_RULES: Sequence[SelectRule] = (
    fan_out.check_inflated_total,
    joins.check_missing_join_condition,
    joins.check_joined_columns,
    filters.check_missing_value,
    formats.check_wrong_format,
    formats.check_date_conversions,
    formats.check_shard_suffix,
    coercion.check_date_arithmetic,
    coercion.check_enum_position,
    coercion.check_second_conversion,
    coercion.check_zero_dates,
    time_of_day.check_no_time_of_day,
    filters.check_equals_null,
    filters.check_not_in_null,
    filters.check_mixed_and_or,
    filters.check_last_day_dropped,
    joins.check_left_join_undone,
    arithmetic.check_integer_division,
    arithmetic.check_rounded_quotient,
    arithmetic.check_inexact_total,
    aggregates.check_whole_share,
    aggregates.check_ungrouped_column,
    aggregates.check_total_of_text,
    rankings.check_top_rows,
    joins.check_idle_join,
    filters.check_beyond_the_data,
)
QUERY_RULES: Sequence[QueryRule] = (
    fan_out.check_totals_in_views,
    query_level.check_stale_table,
    query_level.check_empty_result,
    query_level.check_ignored_values,
    query_level.check_ignored_period,
    query_level.note_latest_dates,
)


def collect_warnings(inspection: QueryInspection) -> list[Issue]:
    """Run the rules on a valid query."""
    issues: list[Issue] = []
    findings = [rule(select) for rule in SELECT_RULES for select in inspection.selects]
    findings += [rule(inspection) for rule in QUERY_RULES]
    is_complete = True
    for finding in findings:
        try:
            issues.extend(finding)
        except (LineageTooLong, RecursionError):
            is_complete = False
    if inspection.skipped_a_probe or not is_complete:
        message = "Some checks against the data were skipped, because they would take too long or read too much."
        issues.append(Issue("note", "not_fully_checked", message))
    return list(dict.fromkeys(issues))
