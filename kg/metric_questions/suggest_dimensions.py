"""Suggests dimensions to group a metric query by, and amounts to rank an entity by."""

from collections.abc import Iterator
from itertools import islice

from kg.semantic.measures import find_base_entities, is_count, is_sum_or_count
from kg.semantic.model import Dimension, SemanticModel, get_value_source
from kg.semantic.query import MetricQuery
from kg.semantic.spec import Entity, Metric
from kg.text.tokens import name_to_phrase
from kg.view import View

MAX_AMOUNTS = 4
MAX_VALUES = 30
MIN_FILLED_SHARE = 0.5
_SIZE_WORDS = frozenset({"amount", "total", "value"})


def suggest_dimensions(query: MetricQuery, view: View) -> Iterator[str]:
    """Yield the dimensions that give a few groups and have one join path from every measure, the nearest first."""
    model = view.semantic_model
    bases = find_base_entities(query.metrics, model)
    names_per_base = [[dimension.name for dimension in model.iter_dimensions(base)] for base in bases]
    fixed = {
        condition.dimension
        for condition in query.conditions
        if condition.operator == "is" and len(condition.values) == 1
    }
    for dimension in model.iter_dimensions(bases[0]):
        if dimension.name in fixed or not _gives_few_groups(dimension, view):
            continue
        if all(names.count(dimension.name) == 1 for names in names_per_base):
            yield dimension.name


def find_size_attribute(entity: Entity, model: SemanticModel) -> str | None:
    """Return the attribute by which a row is big or small, if the entity has just one amount, total or value."""
    sizes = [
        attribute.name
        for attribute in entity.attributes
        if model.is_number(entity, attribute) and _SIZE_WORDS.intersection(name_to_phrase(attribute.name))
    ]
    return sizes[0] if len(sizes) == 1 and "cent" not in name_to_phrase(sizes[0]) else None


def list_amounts(entity: Entity, view: View) -> list[str]:
    """Return the first of the team's sums that can be grouped by an entity."""
    model = view.semantic_model
    metrics = (model.find(Metric, name) for kind, name in view.graph.governed_elements if kind == Metric.kind)
    amounts = (
        metric.name
        for metric in metrics
        if metric
        and metric.entity
        and is_sum_or_count(metric.sql, model.dialect)
        and not is_count(metric, model.dialect)
        and [dimension.name for dimension in model.iter_dimensions(metric.entity)].count(entity.name) == 1
    )
    return list(islice(amounts, MAX_AMOUNTS))


def _gives_few_groups(dimension: Dimension, view: View) -> bool:
    """Return whether a dimension is a category that is mostly filled, with a few values that are not personal."""
    attribute = dimension.attribute
    if not attribute or attribute.type != "category" or attribute.personal or dimension.is_base_label:
        return False
    model = view.semantic_model
    table = view.find_table(dimension.entity.table)
    profile = table.profiles.get(get_value_source(model, dimension.entity, attribute)) if table else None
    if not table or not profile:
        # An expression has no profile, but is usually a CASE with a few outcomes.
        return model.find_column(dimension.entity, attribute) is None
    is_mostly_filled = profile.estimated_fill >= MIN_FILLED_SHARE
    return is_mostly_filled and 1 < profile.estimated_distinct <= MAX_VALUES and bool(profile.top)
