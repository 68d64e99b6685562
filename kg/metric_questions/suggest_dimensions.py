"""The dimensions by which a request is worth cutting."""

from collections.abc import Iterator

from kg.semantic.measures import find_base_entities
from kg.semantic.model import get_value_source
from kg.semantic.query import MetricQuery
from kg.view import View

MAX_VALUES = 30


def suggest_dimensions(request: MetricQuery, view: View) -> Iterator[str]:
    """Those that are mostly filled with a few values, and that every measure reaches in one way, the nearest first."""
    model, bases = view.semantic_model, find_base_entities(request.metrics, view.semantic_model)
    reachable = [[dimension.name for dimension in model.iter_dimensions(base)] for base in bases]
    taken = {it.dimension for it in request.conditions if it.operator == "is" and len(it.values) == 1}
    for dimension in model.iter_dimensions(bases[0]):
        attribute, entity = dimension.attribute, dimension.entity
        if not attribute or attribute.type != "category" or attribute.personal or dimension.name in taken:
            continue
        table, is_label = view.find_table(entity.table), attribute.name in entity.label
        about = table.profiles.get(get_value_source(model, entity, attribute)) if table else None
        is_few = (
            1 < about.distinct <= MAX_VALUES and bool(about.top) if about else not model.find_column(entity, attribute)
        )
        if about and table and about.filled * 2 < (table.rows or 0):
            continue
        if is_few and (dimension.path or not is_label) and all(names.count(dimension.name) == 1 for names in reachable):
            yield dimension.name
