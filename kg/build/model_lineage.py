"""What each part of a model reads. A policy that hides any of it hides the part."""

from sqlglot import exp

from kg.semantic.compiler import compile_request
from kg.semantic.join_builder import Frame
from kg.semantic.measures import expression
from kg.semantic.model import Model
from kg.semantic.query import Request
from kg.semantic.spec import Entity, Spec
from kg.text.periods import Calendar

Read = tuple[list[str], list[str]]
"""Tables, and names of columns."""


def reads_of(spec: Spec, model: Model, calendar: Calendar) -> dict[tuple[str, str], Read]:
    """By kind and name."""
    reads = {(entity.kind, entity.name): _read([entity]) for entity in spec.entities}
    for metric in spec.metrics:
        if metric.drafted:
            found = _read([model.get(Entity, metric.entity or "")], expression(metric.sql, model.dialect))
        else:
            compiled = compile_request(Request(metrics=[metric.name]), model, calendar)
            frames = [Frame(model, it.rows.entity, it.rows.time) for it in compiled.measures if it.rows.time]
            times = [frame.time()[0] for frame in frames]
            found = _read(
                [*compiled.entities, *(it for frame in frames for it in frame.entities)], compiled.tree, *times
            )
        reads[metric.kind, metric.name] = found
    for named in spec.filters:
        frame = Frame(model, named.entity)
        query = frame.select([], [frame.sql(named.sql, named.entity)])
        reads[named.kind, named.name] = _read(frame.entities, query)
    return reads


def _read(entities: list[Entity], *trees: exp.Expr) -> Read:
    columns = {column.name for tree in trees for column in tree.find_all(exp.Column)}
    return list(dict.fromkeys(entity.table for entity in entities)), sorted(columns)
