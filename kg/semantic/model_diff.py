"""Finds the parts that were added, changed or removed between two semantic models."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple

from kg.semantic.spec import Entity, ModelSpec, Relationship, SpecElement

Fields = Mapping[str, object]
Parts = dict[tuple[str, str], Fields]
"""The fields of each part, by its kind and name."""


class FieldChange(NamedTuple):
    name: str
    before: object
    after: object


@dataclass(frozen=True)
class Change:
    """What happens to one part."""

    action: Literal["added", "changed", "removed"]
    kind: str
    name: str
    fields: tuple[FieldChange, ...] = ()
    """For a changed part, the fields that differ."""


def diff_models(before: ModelSpec, after: ModelSpec) -> list[Change]:
    """Return the changes, by kind and name. The order of parts, and the files that hold them, do not count."""
    old = _index_elements(before)
    new = _index_elements(after)
    old_parts: Parts = {key: _dump_fields(element, new.get(key)) for key, element in old.items()}
    new_parts: Parts = {key: _dump_fields(element, old.get(key)) for key, element in new.items()}
    changes = diff_parts(old_parts, new_parts)
    whole_entities = {change.name for change in changes if change.kind == Entity.kind and change.action != "changed"}
    return [
        change for change in changes if change.kind != "attribute" or change.name.split(".")[0] not in whole_entities
    ]


def diff_parts(before: Parts, after: Parts) -> list[Change]:
    """Return the changes between two sets of parts of any kind, by kind and name."""
    changes = []
    for key in sorted(before.keys() | after.keys()):
        if key not in before:
            changes.append(Change("added", *key))
        elif key not in after:
            changes.append(Change("removed", *key))
        elif fields := tuple(_diff_fields(before[key], after[key])):
            changes.append(Change("changed", *key, fields))
    return changes


def _diff_fields(before: Fields, after: Fields) -> Iterator[FieldChange]:
    for name in dict.fromkeys([*before, *after]):
        if before.get(name) != after.get(name):
            yield FieldChange(name, before.get(name), after.get(name))


def _index_elements(spec: ModelSpec) -> dict[tuple[str, str], SpecElement]:
    """Return the elements by kind and name. Of two with one name the first counts, as in a build."""
    elements: dict[tuple[str, str], SpecElement] = {}
    for element in (*spec.iter_named_elements(), *spec.omitted_metrics):
        elements.setdefault((element.kind, element.name), element)
    for entity in spec.entities:
        if elements[entity.kind, entity.name] is entity:
            for attribute in entity.attributes:
                elements.setdefault((attribute.kind, f"{entity.name}.{attribute.name}"), attribute)
    for relationship in spec.relationships:
        elements.setdefault((Relationship.kind, f"{relationship.source}.{relationship.name}"), relationship)
    return elements


def _dump_fields(element: SpecElement, other: SpecElement | None) -> Fields:
    """Return the fields that a model file sets on either version of an element, so that defaults are compared too."""
    names = {*element.dump_definition(), *(other.dump_definition() if other else ())} - {"attributes"}
    fields = element.model_dump(by_alias=True)
    return {name: value for name, value in fields.items() if name in names}
