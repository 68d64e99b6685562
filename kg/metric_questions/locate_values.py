"""Decides which dimension a value in a question belongs to."""

from collections import defaultdict
from dataclasses import dataclass, replace

from kg.metric_questions.dimension_phrases import GENERIC_WORDS
from kg.search.values import ValueMatch
from kg.semantic.conditions import get_display_attributes
from kg.semantic.model import Dimension, SemanticModel, get_value_source
from kg.semantic.spec import Attribute, Entity
from kg.text.tokens import name_to_phrase, slugify


@dataclass(frozen=True)
class LocatedValue:
    """A value with a dimension that it could filter."""

    dimension: Dimension
    match: ValueMatch


def locate_in_dimensions(
    matches: list[ValueMatch], dimensions: list[Dimension], model: SemanticModel
) -> list[LocatedValue]:
    """Locate a value in the dimensions that the question names. For an entity, try its label and then its key."""
    keys = [
        replace(dimension, attribute=dimension.entity.find_attribute(slugify(dimension.entity.key[0])))
        for dimension in dimensions
        if dimension.entity.key and not dimension.attribute
    ]
    return _locate(matches, dimensions, model) or _locate(matches, keys, model)


def locate_in_nearest(matches: list[ValueMatch], base: str, model: SemanticModel) -> list[LocatedValue]:
    """Locate a value whose dimension is not named. "In Calgary" is about the nearest city, even if another holds it."""
    located = []
    for dimensions in _group_categories_by_topic(base, model):
        located += _locate_in_topic(matches, dimensions, model)
    return located


def _locate(matches: list[ValueMatch], dimensions: list[Dimension], model: SemanticModel) -> list[LocatedValue]:
    return [
        LocatedValue(dimension, match)
        for dimension in dimensions
        for match in _select_matches(matches, dimension, model)
    ]


def _locate_in_topic(
    matches: list[ValueMatch], dimensions: list[Dimension], model: SemanticModel
) -> list[LocatedValue]:
    """Locate a value among dimensions that hold the same kind of thing, which are given nearest first."""
    distance = len(dimensions[0].path)
    nearest_names = {dimension.name for dimension in dimensions if len(dimension.path) == distance}
    candidates = [dimension for dimension in dimensions if dimension.name in nearest_names]
    found = (_select_matches(matches, candidate, model) for candidate in candidates)
    if not any(found):
        return []
    # Only the base entity's own attribute wins outright: a visit's city may be the patient's or the clinic's.
    if distance > 0:
        farther = [dimension for dimension in dimensions if dimension.name not in nearest_names]
        candidates += [dimension for dimension in farther if _select_matches(matches, dimension, model)]
    return [
        LocatedValue(candidate, match)
        for candidate in candidates
        for match in _select_matches(matches, candidate, model)
    ]


def _select_matches(matches: list[ValueMatch], dimension: Dimension, model: SemanticModel) -> list[ValueMatch]:
    """Return the matches that are stored in the dimension."""
    attributes = get_display_attributes(dimension)
    if not attributes:
        return []
    location = (dimension.entity.table, get_value_source(model, dimension.entity, attributes[0]))
    return [match for match in matches if match.location == location]


def _group_categories_by_topic(base: str, model: SemanticModel) -> list[list[Dimension]]:
    """Group the categories that `base` can reach by what they hold, leaving out its own label."""
    groups: defaultdict[str, list[Dimension]] = defaultdict(list)
    for dimension in model.iter_dimensions(base):
        attribute = dimension.attribute
        if attribute and attribute.type == "category" and not dimension.is_base_label:
            groups[_infer_topic(dimension.entity, attribute)].append(dimension)
    return list(groups.values())


def _infer_topic(entity: Entity, attribute: Attribute) -> str:
    """Return what an attribute's values are: `billing_country` and a country's `name` both hold countries."""
    if entity.label == [attribute.name]:
        return name_to_phrase(entity.name)[-1]
    words = name_to_phrase(attribute.name)
    if words and words[-1] not in GENERIC_WORDS:
        return words[-1]
    return f"{entity.name}.{attribute.name}"
