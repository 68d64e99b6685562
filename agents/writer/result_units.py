"""Gives a result's columns the units that the semantic model implies, though it does not state them."""

from dataclasses import replace

from sqlglot import exp

from kg.semantic.columns import OutputColumn
from kg.semantic.compiler import CompiledQuery
from kg.semantic.measures import expand_metric, get_measure, is_sum_or_count, parse_expression
from kg.semantic.model import SemanticModel
from kg.semantic.query import MetricQuery, Unanswerable
from kg.semantic.spec import Entity, Metric
from kg.semantic.units import PERCENT, POINT_UNITS, SHARE, to_change_unit
from kg.text.tokens import split_words
from kg.view import View

_SHARE_WORDS = frozenset({"pct", "percent", "percentage", "share"})
_UNIT_KEEPING_AGGREGATES = (exp.Sum, exp.Avg, exp.Min, exp.Max)


def add_metric_units(
    columns: list[OutputColumn], query: MetricQuery, compiled: CompiledQuery, view: View
) -> list[OutputColumn]:
    """Show a ratio of a part to its whole as a percentage, and a record's amounts in the unit of their metrics."""
    model = view.semantic_model
    if query.records:
        entity = model.get(Entity, compiled.measures[0].source.entity)
        units = find_amount_units(entity.table, view)
        stored = {attribute.name: model.find_column(entity, attribute) or "" for attribute in entity.attributes}
        return [
            replace(column, unit=column.unit or units.get(stored.get(column.name, column.name).lower(), ""))
            for column in columns
        ]
    metrics = [model.get_metric(name) for name in query.metrics]
    units = {metric.name: _infer_ratio_unit(metric, model) for metric in metrics if not metric.unit}
    return [_fill_unit(column, units.get(column.metric or "", "")) for column in columns]


def find_amount_units(table: str, view: View) -> dict[str, str]:
    """Return the unit of each amount that the team's metrics aggregate over a table, by `describe_amount`."""
    model = view.semantic_model
    units: dict[str, set[str]] = {}
    for kind, name in view.graph.governed_elements:
        metric = model.find(Metric, name) if kind == Metric.kind else None
        if not metric or not metric.entity or metric.unit in ("", PERCENT, SHARE, *POINT_UNITS):
            continue
        entity = model.find(Entity, metric.entity)
        if entity and view.find_table_id(entity.table) == view.find_table_id(table):
            units.setdefault(describe_amount(parse_expression(metric.sql, model.dialect)), set()).add(metric.unit)
    return {amount: found.pop() for amount, found in units.items() if len(found) == 1}


def describe_amount(expression: exp.Expr) -> str:
    """Write an expression without what keeps its unit, so that `ROUND(AVG(o.total))` and `SUM(total)` are equal."""

    def unwrap(node: exp.Expr) -> exp.Expr:
        while isinstance(node, (*_UNIT_KEEPING_AGGREGATES, exp.Round, exp.Coalesce, exp.Cast)):
            node = node.this
        if isinstance(node, exp.Column):
            return exp.var(node.name.lower())
        if node.is_number:
            return exp.convert(float(node.to_py()))
        return node

    tree = exp.paren(expression)
    for node in reversed(list(tree.dfs())[1:]):
        if (plain := unwrap(node)) is not node:
            node.replace(plain)
    return tree.unnest().sql(comments=False)


def _fill_unit(column: OutputColumn, unit: str) -> OutputColumn:
    if column.unit or not unit:
        return column
    return replace(column, unit=to_change_unit(unit) if column.role == "change" else unit)


def _infer_ratio_unit(metric: Metric, model: SemanticModel) -> str:
    """Return the unit of a plain quotient whose name calls it a share, or whose numerator is part of its divisor."""
    try:
        formula = expand_metric(metric, model, []).unnest()
    except Unanswerable:
        return ""
    if not isinstance(formula, exp.Div):
        return ""
    part = get_measure(formula.left.unnest())
    whole = get_measure(formula.right.unnest())
    if not part or not whole:
        return ""
    is_scaled = "100" in part.sql and "100" not in whole.sql
    is_named_share = not _SHARE_WORDS.isdisjoint(split_words(metric.name)) and "per" not in split_words(metric.name)
    is_part = (
        part.sql == whole.sql
        and is_sum_or_count(part.sql, model.dialect)
        and part.source.entity == whole.source.entity
        and set(part.source.conditions) > set(whole.source.conditions)
    )
    return SHARE if is_part or (is_named_share and not is_scaled) else ""
