"""Find the tables that metrics read, and those that join them to each other and to other tables."""

from collections.abc import Collection, Iterable
from itertools import combinations

from kg.semantic.query import Unanswerable
from kg.semantic.spec import Entity, Filter, Metric
from kg.view import View


def find_metric_tables(elements: Iterable[Metric | Filter], others: Collection[str], view: View) -> list[str]:
    """Return the labels of the tables that visible metrics and filters read, then of those that join them.

    A joining table lies on the shortest path from a metric's table to another's or to one of `others`. Two tables
    without a path between them are joined by the nearest one that both refer to.
    """
    stored = (view.graph.find_element(element.kind, element.name) for element in elements)
    labels = list(dict.fromkeys(label for element in stored if element for label in element.tables))
    paths = {label: _find_shortest_paths(label, view) for label in labels}
    bridges = [step for label in labels for target in [*labels, *others] for step in paths[label].get(target, [])]
    for first, second in combinations(labels, 2):
        if second not in paths[first] and first not in paths[second]:
            shared = [path + paths[second][target] for target, path in paths[first].items() if target in paths[second]]
            nearest: list[str] = min(shared, key=len, default=[])
            bridges += nearest
    return list(dict.fromkeys([*labels, *bridges]))


def _find_shortest_paths(label: str, view: View) -> dict[str, list[str]]:
    """Map each table that the semantic model joins a table to, to the tables on the way, ending with itself."""
    model = view.semantic_model
    found: dict[str, list[str]] = {}
    for entity in view.list_entities(label):
        try:
            paths = model.list_join_paths(entity.name)
        except Unanswerable:
            continue
        for path in filter(None, paths):
            tables = [model.get(Entity, step.target).table for step in path]
            found.setdefault(tables[-1], tables)
    return found
