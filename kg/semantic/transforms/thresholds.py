"""Conditions on a metric, as in "customers with revenue over 5,000"."""

from sqlglot import exp

from kg.semantic.columns import find_group_keys
from kg.semantic.conditions import COMPARISONS
from kg.semantic.measures import drop_float_noise, expand_metric, is_count, is_quantity
from kg.semantic.plan import Plan, Rows
from kg.semantic.query import Threshold, Unanswerable
from kg.semantic.spec import Metric

_LARGEST_EXACT_INTEGER = 2**53


def keep_groups_over_thresholds(rows: Rows, plan: Plan) -> Rows:
    thresholds = plan.query.thresholds
    if not thresholds:
        return rows
    if not find_group_keys(rows.columns):
        raise Unanswerable("A condition on a metric needs something to group by, such as customers or days.")
    statement = plan.statement
    metrics = [statement.model.get_metric(threshold.metric) for threshold in thresholds]
    if plan.frame.dimensions:
        _account_for_empty_groups(thresholds, metrics, plan)
    select = rows.wrap("figures", statement)
    columns = {column.metric: column.name for column in rows.columns if column.role == "value"}
    for threshold, metric in zip(thresholds, metrics, strict=True):
        if metric.name not in columns:
            raise Unanswerable(f"A threshold on `{threshold.metric}` needs that metric among the query's metrics.")
        figure = drop_float_noise(statement.column(columns[metric.name]), metric, statement.model)
        is_integer = threshold.value.is_integer() and abs(threshold.value) < _LARGEST_EXACT_INTEGER
        bound = exp.convert(int(threshold.value) if is_integer else threshold.value)
        select.where(COMPARISONS[threshold.operator](this=figure, expression=bound), copy=False)
    return Rows(select, rows.columns)


def _account_for_empty_groups(thresholds: list[Threshold], metrics: list[Metric], plan: Plan) -> None:
    """Say so if groups with no rows would meet the thresholds, and refuse if they are what is asked for."""
    model = plan.statement.model
    are_quantities = all(is_quantity(expand_metric(metric, model, []), model.dialect) for metric in metrics)
    if not are_quantities or not all(map(_admits_zero, thresholds)):
        return
    for threshold, metric in zip(thresholds, metrics, strict=True):
        is_under_one = threshold.value < 1 or (threshold.operator, threshold.value) == ("<", 1)
        counts_none = is_count(metric, model.dialect) and threshold.operator in ("<", "<=") and is_under_one
        if threshold.operator == "=" or counts_none:
            raise Unanswerable("I can only list groups that have rows, so I cannot find those with none.")
    plan.notes.append("Groups that have no rows at all are left out.")


def _admits_zero(threshold: Threshold) -> bool:
    value = threshold.value
    return {">": value < 0, ">=": value <= 0, "<": value > 0, "<=": value >= 0, "=": value == 0}[threshold.operator]
