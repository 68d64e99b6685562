"""Warnings for SQL that runs and may still give a wrong number. Each rule is a function over one SELECT."""

from collections.abc import Callable, Iterator, Sequence

from kg.schema.issues import Issue
from kg.sql_checks.rules import aggregates, filters, joins, query_level, rankings
from kg.sql_checks.rules.context import QueryInspection, SelectInspection

Rule = Callable[[SelectInspection], Iterator[Issue]]
WholeRule = Callable[[QueryInspection], Iterator[Issue]]

# The gravest come first, as they share one budget of probes.
RULES: Sequence[Rule] = (
    joins.inflated_total,
    joins.no_condition,
    joins.unrelated_columns,
    filters.missing_value,
    filters.wrong_format,
    filters.equals_null,
    filters.not_in_nulls,
    filters.mixed_and_or,
    filters.last_day_dropped,
    joins.left_join_undone,
    aggregates.integer_division,
    aggregates.rounded_quotient,
    aggregates.whole_share,
    aggregates.ungrouped_column,
    aggregates.total_of_text,
    rankings.top_rows,
    joins.idle_join,
    filters.beyond_the_data,
)
WHOLE_RULES: Sequence[WholeRule] = (
    query_level.stale_table,
    query_level.empty_result,
    query_level.ignored_words,
    query_level.recency,
)

# The compiler cannot make the other faults, and its filters are meant as they are.
COMPILED_RULES: Sequence[Rule] = (rankings.top_rows,)
COMPILED_WHOLE_RULES: Sequence[WholeRule] = (query_level.stale_table, query_level.recency)


def collect_warnings(inspection: QueryInspection, compiled: bool = False) -> list[Issue]:
    rules, whole_rules = (COMPILED_RULES, COMPILED_WHOLE_RULES) if compiled else (RULES, WHOLE_RULES)
    found = [issue for rule in rules for select in inspection.selects for issue in rule(select)]
    found += [issue for rule in whole_rules for issue in rule(inspection)]
    if inspection.gave_up:
        found.append(Issue("note", "not_fully_checked", "Some checks against the data were skipped to save time."))
    return list(dict.fromkeys(found))
