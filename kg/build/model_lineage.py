"""What each part of a model reads. A policy that hides any of it hides the part."""

from sqlglot import exp

from kg.semantic.compiler import compile_query
from kg.semantic.join_builder import JoinBuilder
from kg.semantic.measures import parse_expression
from kg.semantic.model import SemanticModel
from kg.semantic.query import MetricQuery
from kg.semantic.spec import Entity, ModelSpec
from kg.text.periods import Calendar

Read = tuple[list[str], list[str]]
"""Tables, and names of columns."""


def reads_of(spec: ModelSpec, model: SemanticModel, calendar: Calendar) -> dict[tuple[str, str], Read]:
    """By kind and name."""
    reads = {(entity.kind, entity.name): _read([entity]) for entity in spec.entities}
    for metric in spec.metrics:
        if metric.inferred:
            found = _read([model.get(Entity, metric.entity or "")], parse_expression(metric.sql, model.dialect))
        else:
            compiled = compile_query(MetricQuery(metrics=[metric.name]), model, calendar)
            frames = [
                JoinBuilder(model, it.source.entity, it.source.time) for it in compiled.measures if it.source.time
            ]
            times = [frame.bind_time()[0] for frame in frames]
            found = _read(
                [*compiled.entities, *(it for frame in frames for it in frame.entities)], compiled.tree, *times
            )
        reads[metric.kind, metric.name] = found
    for named in spec.filters:
        frame = JoinBuilder(model, named.entity)
        query = frame.build_select([], [frame.bind_sql(named.sql, named.entity)])
        reads[named.kind, named.name] = _read(frame.entities, query)
    return reads


def _read(entities: list[Entity], *trees: exp.Expr) -> Read:
    columns = {column.name for tree in trees for column in tree.find_all(exp.Column)}
    return list(dict.fromkeys(entity.table for entity in entities)), sorted(columns)
