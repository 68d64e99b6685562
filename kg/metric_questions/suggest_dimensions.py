"""The dimensions by which a request is worth cutting."""

from collections.abc import Iterator

from kg.semantic.measures import bases_of
from kg.semantic.model import source_of
from kg.semantic.query import Request
from kg.view import View

MAX_VALUES = 30


def categories_of(request: Request, view: View) -> Iterator[str]:
    """Those that are mostly filled with a few values, and that every measure reaches in one way, the nearest first."""
    model, bases = view.model, bases_of(request.metrics, view.model)
    reachable = [[dimension.name for dimension in model.dimensions(base)] for base in bases]
    taken = {it.dimension for it in request.conditions if it.operator == "is" and len(it.values) == 1}
    for dimension in model.dimensions(bases[0]):
        attribute, entity = dimension.attribute, dimension.entity
        if not attribute or attribute.type != "category" or attribute.personal or dimension.name in taken:
            continue
        table, is_label = view.named(entity.table), attribute.name in entity.label
        about = table.profiles.get(source_of(model, entity, attribute)) if table else None
        is_few = (
            1 < about.distinct <= MAX_VALUES and bool(about.top) if about else not model.column_of(entity, attribute)
        )
        if about and table and about.filled * 2 < (table.rows or 0):
            continue
        if is_few and (dimension.path or not is_label) and all(names.count(dimension.name) == 1 for names in reachable):
            yield dimension.name
