"""Conditions on a metric, as in "customers with revenue over 5,000"."""

from sqlglot import exp

from kg.semantic.columns import find_group_keys
from kg.semantic.conditions import COMPARISONS
from kg.semantic.plan import Plan, Rows
from kg.semantic.query import Threshold, Unanswerable


def keep_groups_over_thresholds(rows: Rows, plan: Plan) -> Rows:
    thresholds = plan.query.thresholds
    if not thresholds:
        return rows
    if not find_group_keys(rows.columns):
        raise Unanswerable("A condition on a metric needs something to group by, such as customers or days.")
    if plan.frame.dimensions and all(map(_admits_zero, thresholds)):
        if any(threshold.value <= 0 for threshold in thresholds if threshold.operator != "<"):
            raise Unanswerable("I can only list groups that have rows, so I cannot find those with none.")
        plan.notes.append("Groups that have no rows at all are left out.")
    statement = plan.statement
    select = rows.wrap("figures", statement)
    columns = {column.metric: column.name for column in rows.columns if column.role == "value"}
    for threshold in thresholds:
        name = columns.get(statement.model.get_metric(threshold.metric).name)
        if not name:
            raise Unanswerable(f"A threshold on `{threshold.metric}` needs that metric among the query's metrics.")
        value = int(threshold.value) if threshold.value.is_integer() else threshold.value
        select.where(
            COMPARISONS[threshold.operator](this=statement.column(name), expression=exp.convert(value)), copy=False
        )
    return Rows(select, rows.columns)


def _admits_zero(threshold: Threshold) -> bool:
    value = threshold.value
    return {">": value < 0, ">=": value <= 0, "<": value > 0, "<=": value >= 0, "=": value == 0}[threshold.operator]
