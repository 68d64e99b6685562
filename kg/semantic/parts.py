"""Take a semantic model apart into one flat part for each element, to compare it with another or to extend it."""

import json
from collections.abc import Iterator
from typing import Any

from kg.semantic.spec import IN_PART, Attribute, Entity, Filter, Metric, ModelSpec, Part, Relationship, SpecElement
from kg.text.hashing import digest
from kg.text.tokens import slugify

Element = Entity | Attribute | Relationship | Metric | Filter
Key = tuple[str, str, str]
"""An element's kind, owner and name."""
Fields = dict[str, Any]

SECTION_BY_KIND = {"entity": "entities", "relationship": "relationships", "metric": "metrics", "filter": "filters"}
_CLASSES: dict[str, type[Element]] = {cls.kind: cls for cls in (Entity, Attribute, Relationship, Metric, Filter)}
_NOT_FIELDS = {"name", "source", "attributes", "source_location", "inferred", "storage", "is_snapshot"}
_STAND_INS: dict[type[SpecElement], Fields] = {
    Entity: {"table": "x"},
    Relationship: {"from": "x", "to": "x", "columns": {"x": "x"}},
    Filter: {"entity": "x", "sql": "x"},
}
"""Values for the required fields, so that the others can be checked without them."""


def iter_elements(spec: ModelSpec) -> Iterator[tuple[Key, Element]]:
    """Yield each whole element with its key. An entity's attributes follow it."""
    for entity in spec.entities:
        yield (entity.kind, "", entity.name), entity
        for attribute in entity.attributes:
            yield (attribute.kind, entity.name, attribute.name), attribute
    for relationship in spec.relationships:
        yield (relationship.kind, relationship.source, relationship.name), relationship
    others: list[Metric | Filter] = [*spec.metrics, *spec.filters]
    for element in others:
        yield (element.kind, "", element.name), element


def dump_fields(element: Element, **options: Any) -> Fields:
    return element.model_dump(mode="json", by_alias=True, exclude=_NOT_FIELDS, **options)


def index_fields(spec: ModelSpec) -> dict[Key, Fields]:
    """Return all the fields of each element, defaults included. Of two with one key, the first counts."""
    return {key: dump_fields(element) for key, element in reversed(list(iter_elements(spec)))}


def make_part(key: Key, fields: Fields, location: str) -> Part:
    kind, owner, name = key
    return Part.model_validate({"kind": kind, "owner": owner, "name": name, "fields": fields, "place": location})


def split_model(spec: ModelSpec) -> list[Part]:
    """Return a part for each element, with the fields that were given for it, and then the overlays."""
    parts = [
        make_part(key, dump_fields(element, exclude_unset=True), element.source_location)
        for key, element in iter_elements(spec)
    ]
    return [*parts, *spec.overlays]


def read_parts(element_class: type[SpecElement], item: Fields) -> list[Part]:
    """Check an item of a model file that lacks some fields, and return its parts. Raises `ValidationError`."""
    given = {slugify(str(name)) for name, value in item.items() if value is not None}
    stand_ins = {name: value for name, value in _STAND_INS.get(element_class, {}).items() if name not in given}
    element = element_class.model_validate(item | stand_ins, context=IN_PART)
    section = next(section for kind, section in SECTION_BY_KIND.items() if _CLASSES[kind] is element_class)
    spec = ModelSpec()
    getattr(spec, section).append(element)
    part, *attributes = split_model(spec)
    part.fields = {name: value for name, value in part.fields.items() if name not in stand_ins}
    if "from" in stand_ins:
        part.owner = ""
    return [part, *attributes]


def make_element(part: Part, fields: Fields) -> Element:
    """Return the element that a part names, with these fields. Raises `ValidationError` if they are not enough."""
    identity = {"name": part.name, "place": part.source_location}
    if part.kind == Relationship.kind and part.owner:
        identity["from"] = part.owner
    return _CLASSES[part.kind].model_validate(fields | identity)


def describe_elements(spec: ModelSpec) -> set[tuple[Key, str]]:
    """Return what each element and overlay says, in a form that ignores their order and where they were written."""
    said = [(key, dump_fields(element, exclude_defaults=True)) for key, element in iter_elements(spec)]
    said += [(part.key, part.fields) for part in spec.overlays]
    said += [((metric.kind, "", metric.name), metric.dump_definition()) for metric in spec.omitted_metrics]
    return {(key, json.dumps(fields, sort_keys=True)) for key, fields in said}


def digest_model(spec: ModelSpec | None) -> str:
    return digest(sorted(describe_elements(spec or ModelSpec())))


def relocate(spec: ModelSpec, file_name: str) -> ModelSpec:
    """Return a copy whose elements name another file, and keep their lines."""
    moved = spec.model_copy(deep=True)
    for element in [*(element for _, element in iter_elements(moved)), *moved.omitted_metrics, *moved.overlays]:
        element.source_location = file_name + element.source_location.removeprefix(element.source_file)
    return moved
