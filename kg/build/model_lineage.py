"""Finds the tables and columns that each element of a semantic model reads.

A policy that hides any of them also hides the element.
"""

from typing import NamedTuple

from sqlglot import exp

from kg.semantic.compiler import compile_query
from kg.semantic.join_builder import JoinBuilder
from kg.semantic.measures import parse_expression
from kg.semantic.model import SemanticModel
from kg.semantic.query import MetricQuery
from kg.semantic.spec import Entity, Filter, Metric, ModelSpec
from kg.text.periods import Calendar


class Lineage(NamedTuple):
    """What one entity, metric or filter reads."""

    tables: list[str]
    columns: list[str]
    """Bare column names, each of which may belong to any of the tables."""


def trace_lineage(spec: ModelSpec, model: SemanticModel, calendar: Calendar) -> dict[tuple[str, str], Lineage]:
    """Return the lineage of every entity, metric and filter, by the element's kind and name."""
    lineage = {(entity.kind, entity.name): _collect_lineage([entity], []) for entity in spec.entities}
    for metric in spec.metrics:
        lineage[metric.kind, metric.name] = _trace_metric(metric, model, calendar)
    for named_filter in spec.filters:
        lineage[named_filter.kind, named_filter.name] = _trace_filter(named_filter, model)
    return lineage


def _trace_metric(metric: Metric, model: SemanticModel, calendar: Calendar) -> Lineage:
    if metric.inferred and metric.entity:
        # An inferred metric aggregates one table, so it need not be compiled.
        return _collect_lineage([model.get(Entity, metric.entity)], [parse_expression(metric.sql, model.dialect)])

    compiled = compile_query(MetricQuery(metrics=[metric.name]), model, calendar)
    entities = list(compiled.entities)
    trees: list[exp.Expr] = [compiled.tree]
    # That query has no period, so add what a query with one would read as well.
    for measure in compiled.measures:
        if measure.source.time:
            builder = JoinBuilder(model, measure.source.entity, measure.source.time)
            time_expression, _ = builder.bind_time()
            trees.append(time_expression)
            entities += builder.entities
    return _collect_lineage(entities, trees)


def _trace_filter(named_filter: Filter, model: SemanticModel) -> Lineage:
    builder = JoinBuilder(model, named_filter.entity)
    condition = builder.bind_sql(named_filter.sql, named_filter.entity)
    query = builder.build_select([], [condition])
    return _collect_lineage(builder.entities, [query])


def _collect_lineage(entities: list[Entity], trees: list[exp.Expr]) -> Lineage:
    tables = dict.fromkeys(entity.table for entity in entities)
    columns = {column.name for tree in trees for column in tree.find_all(exp.Column)}
    return Lineage(list(tables), sorted(columns))
