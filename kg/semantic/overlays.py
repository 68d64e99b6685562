"""Work out which parts of a file extend the elements of another, and in which fields they differ."""

from collections.abc import Mapping
from contextlib import suppress

from pydantic import ValidationError

from kg.semantic.parts import SECTION_BY_KIND, Fields, Key, make_element, split_model
from kg.semantic.spec import METRIC_FORMS, Attribute, Entity, ModelSpec, Part, Relationship

_FORM_FIELDS = tuple(name for form in METRIC_FORMS for name in form)
_NARROWING_FIELDS = ("filters", "where", "snapshot", "cumulative", "offset")
DEFINITION_FIELDS = (
    *_FORM_FIELDS,
    *_NARROWING_FIELDS,
    *("if_empty", "snapshot_by", "snapshot_grain", "snapshot_after_where", "cumulative_at"),
)
"""The fields that say how a metric is computed. An overlay with a whole form replaces them all."""


def separate_overlays(spec: ModelSpec, base: Mapping[Key, Fields], earlier: ModelSpec | None = None) -> ModelSpec:
    """Return a file's model with whatever `base` also has turned into overlays, which keep only what differs.

    `earlier` is what this returned for the file before. A field that was a copy then, and has not been edited since,
    is still a copy, even if the base has changed.
    """
    earlier_parts = {part.key: part for part in (earlier or ModelSpec()).overlays}
    separated = ModelSpec(omitted_metrics=spec.omitted_metrics)
    own_entity = None
    for part in (_find_owner(part, base) for part in split_model(spec)):
        written = _combine(part.copied, part.fields)
        element = None
        if part.key not in base and (part.kind != Attribute.kind or (own_entity and own_entity.name == part.owner)):
            with suppress(ValidationError):
                element = make_element(part, written)
        if part.kind == Entity.kind:
            own_entity = element if isinstance(element, Entity) else None
        if element is None:
            separated.overlays.append(_keep_differences(part, base.get(part.key, {}), earlier_parts.get(part.key)))
        elif isinstance(element, Attribute) and own_entity:
            own_entity.attributes.append(element)
        else:
            getattr(separated, SECTION_BY_KIND[part.kind]).append(element)
    return separated


def extend_fields(base: Fields, overlay: Part) -> Fields:
    """Return an element's fields under an overlay. Synonyms are added, and other fields are replaced."""
    replaced = list_overridden_fields(overlay, base)
    return _combine({name: value for name, value in base.items() if name not in replaced}, overlay.fields)


def list_overridden_fields(overlay: Part, base: Fields) -> list[str]:
    """Return the fields in which the element that an overlay extends no longer counts."""
    names = [name for name in overlay.fields if name != "synonyms"]
    if is_new_definition(overlay.kind, overlay.fields):
        names += DEFINITION_FIELDS
        if overlay.fields.get("entity") != base.get("entity"):
            names.append("time")
    return list(dict.fromkeys(names))


def is_new_definition(kind: str, fields: Fields) -> bool:
    """Return whether the fields hold a whole form of a metric, such as both `entity` and `sql`."""
    return kind == "metric" and any(all(map(fields.get, form)) for form in METRIC_FORMS)


def _combine(first: Fields, second: Fields) -> Fields:
    synonyms = list(dict.fromkeys([*first.get("synonyms", []), *second.get("synonyms", [])]))
    return first | second | ({"synonyms": synonyms} if synonyms else {})


def _find_owner(part: Part, base: Mapping[Key, Fields]) -> Part:
    """Give a relationship without `from` that of the only one with its name."""
    if part.kind != Relationship.kind or part.owner:
        return part
    owners = [owner for kind, owner, name in base if (kind, name) == (part.kind, part.name)]
    return part.model_copy(update={"owner": owners[0]}) if len(owners) == 1 else part


def _keep_differences(part: Part, base: Fields, earlier: Part | None) -> Part:
    written = _combine(part.copied, part.fields)
    was_own, was_copied = (earlier.fields, earlier.copied) if earlier else ({}, {})
    synonyms = written.pop("synonyms", [])

    def is_copy(name: str) -> bool:
        field = (name, written[name])
        return field in was_copied.items() or (field in base.items() and field not in was_own.items())

    own_names = {name for name in written if not is_copy(name)}
    if is_new_definition(part.kind, written):
        is_old_copy = not was_copied.keys().isdisjoint(_FORM_FIELDS)
        left_out = [name for name in _NARROWING_FIELDS if base.get(name) and name not in written]
        if own_names.intersection(_FORM_FIELDS) or any(name in was_copied or not is_old_copy for name in left_out):
            own_names.update(DEFINITION_FIELDS)
    fields = {name: value for name, value in written.items() if name in own_names}
    copied = {name: value for name, value in written.items() if name not in own_names}
    known = {*base.get("synonyms", [])} - {*was_own.get("synonyms", [])} | {*was_copied.get("synonyms", [])}
    for synonym in synonyms:
        (copied if synonym in known else fields).setdefault("synonyms", []).append(synonym)
    return part.model_copy(update={"fields": fields, "copied": copied})
