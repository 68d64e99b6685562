"""The columns that a metric query is grouped by."""

from collections.abc import Iterable
from itertools import count
from typing import NamedTuple

from sqlglot import exp

from kg.schema.tables import KnownTable
from kg.semantic.conditions import get_display_attributes
from kg.semantic.date_parts import DATE_PARTS
from kg.semantic.join_builder import JoinBuilder
from kg.semantic.model import SemanticModel
from kg.semantic.query import Unanswerable
from kg.semantic.spec import Attribute, Entity
from kg.text.periods import Calendar


class GroupKey(NamedTuple):
    name: str
    sql: exp.Expr


def build_group_keys(name: str, joins: JoinBuilder, calendar: Calendar) -> list[GroupKey]:
    """Return the columns that group by one dimension. Rows of an entity that share a label stay apart by key."""
    if part := DATE_PARTS.get(name):
        return [GroupKey(part.column, part.build_label(joins, calendar))]
    dimension = joins.get_dimension(name)
    entity = dimension.entity
    attributes = get_display_attributes(dimension)
    # In "billing_address.city.name", the entity is best called by the step that leads to it.
    steps = name.split(".")[: -2 if dimension.attribute else -1]
    noun = steps[-1] if steps else entity.noun
    keys = []
    for attribute in attributes:
        has_generic_name = attribute.name in ("name", "title") or entity.label == [attribute.name]
        key_name = noun if has_generic_name and len(attributes) == 1 else attribute.name
        keys.append(GroupKey(key_name, joins.bind_attribute(dimension, attribute)))
    if dimension.attribute or _has_unique_label(entity, attributes, joins.model):
        return keys
    if not entity.key:
        raise Unanswerable(f"`{entity.name}` has no key, so its rows cannot be told apart. Give it one.")
    return [*(GroupKey(column, joins.bind_column(dimension.path, column)) for column in entity.key), *keys]


def make_unique_name(name: str, taken: Iterable[str]) -> str:
    """Return the name, numbered if it is taken in any letter case."""
    used = {other.lower() for other in taken}
    if name.lower() not in used:
        return name
    return next(f"{name}_{number}" for number in count(2) if f"{name}_{number}".lower() not in used)


def _has_unique_label(entity: Entity, label: list[Attribute], model: SemanticModel) -> bool:
    table = model.get_table(entity)
    column = model.find_column(entity, label[0]) if len(label) == 1 else None
    return bool(column and isinstance(table, KnownTable) and table.is_unique(column, filled=True))
