"""Remove what a policy hides from the elements of the semantic model."""

from collections.abc import Callable, Set
from typing import TypeVar

from kg.semantic.spec import Attribute, Entity, NamedElement
from kg.text.tokens import slugify

NamedElementT = TypeVar("NamedElementT", bound=NamedElement)


def drop_hidden_descriptions(element: NamedElementT, mentions_hidden_name: Callable[[str], bool]) -> NamedElementT:
    """Copy an element without its description, or those of its attributes, where they mention something hidden."""
    changes: dict[str, object] = {}
    if mentions_hidden_name(element.description):
        changes["description"] = ""
    if isinstance(element, Entity):
        changes["attributes"] = [
            drop_hidden_descriptions(attribute, mentions_hidden_name) if attribute.description else attribute
            for attribute in element.attributes
        ]
    return element.model_copy(update=changes)


def drop_hidden_attributes(entity: Entity, hidden_columns: Set[str], can_read_sql: Callable[[str], bool]) -> Entity:
    """Copy an entity without the attributes, key, label or default time that depend on hidden columns."""
    hidden_names = {slugify(column) for column in hidden_columns}

    def is_visible(attribute: Attribute) -> bool:
        return can_read_sql(attribute.sql) if attribute.sql else attribute.name not in hidden_names

    attributes = [attribute for attribute in entity.attributes if is_visible(attribute)]
    visible_names = {attribute.name for attribute in attributes}
    return entity.model_copy(
        update={
            "attributes": attributes,
            "key": entity.key if hidden_columns.isdisjoint(column.lower() for column in entity.key) else [],
            "label": entity.label if visible_names.issuperset(entity.label) else [],
            "time": entity.time if entity.time in visible_names else None,
        }
    )
