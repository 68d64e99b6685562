"""Merge the models of several sources into one, each layer on top of those below it."""

from collections.abc import Iterable
from enum import IntEnum
from typing import NamedTuple

from pydantic import ValidationError

from kg.semantic.overlays import extend_fields, separate_overlays
from kg.semantic.parts import SECTION_BY_KIND, Element, Key, dump_fields, index_fields, iter_elements, make_element
from kg.semantic.problems import ModelProblem
from kg.semantic.spec import Attribute, Entity, ModelSpec, OmittedMetric, Part

_WORDING_FIELDS = {"synonyms", "unit", "featured"}
"""An overlay with only these leaves the element where it was defined."""


class Layer(IntEnum):
    IMPORTED = 0
    """Converted from another tool's files."""
    WRITTEN = 1
    """The team's own files. They extend imported elements."""
    SAVED = 2
    """Saved in Slack. An element counts only while no file has its name."""
    EDITED = 3
    """The edits to an export. They extend any element."""


class MergedModel(NamedTuple):
    spec: ModelSpec
    problems: list[ModelProblem]
    """One for each overlay that could not be applied."""


def merge_models(models: Iterable[tuple[Layer, ModelSpec]]) -> MergedModel:
    """Merge models. Two whole elements of one layer with the same name both stay, for validation to judge."""
    by_layer: dict[Layer, list[ModelSpec]] = {layer: [] for layer in Layer}
    for layer, spec in models:
        by_layer[layer].append(spec)
    merger = _Merger()
    for spec in by_layer[Layer.IMPORTED]:
        merger.add(merger.drop_namesakes(spec))
    imported = index_fields(merger.spec) if by_layer[Layer.WRITTEN] else {}
    written = []
    for given in by_layer[Layer.WRITTEN]:
        spec = merger.drop_namesakes(separate_overlays(given, imported, earlier=given))
        written.append(spec)
        merger.add(spec)
        for key, element in iter_elements(spec):
            merger.claim(key, dump_fields(element, exclude_defaults=True), element.source_location)
    for spec in by_layer[Layer.SAVED]:
        merger.add(select_new_elements(merger.drop_namesakes(spec, may_yield=True), merger.spec))
    for overlay in (overlay for spec in written for overlay in spec.overlays):
        if merger.require_no_rival(overlay):
            merger.apply(overlay)
    for spec in by_layer[Layer.EDITED]:
        edits = separate_overlays(spec, index_fields(merger.spec), earlier=spec)
        merger.add(edits)
        for overlay in edits.overlays:
            merger.apply(overlay)
    defined = {metric.name for metric in merger.spec.metrics}
    merger.spec.omitted_metrics += [metric for metric in merger.stranded if metric.name not in defined]
    return MergedModel(merger.spec, merger.problems)


def select_new_elements(spec: ModelSpec, other: ModelSpec) -> ModelSpec:
    """Return the elements whose names `other` does not have, each name once."""
    taken = {key for key, _ in iter_elements(other)}
    selected = ModelSpec()
    for key, element in iter_elements(spec):
        if key not in taken and element.kind in SECTION_BY_KIND:
            taken.add(key)
            getattr(selected, SECTION_BY_KIND[element.kind]).append(element)
    return selected


class _Merger:
    """Builds up one model from copies of the elements that it is given."""

    def __init__(self) -> None:
        self.spec = ModelSpec()
        self.problems: list[ModelProblem] = []
        self.stranded: list[OmittedMetric] = []
        """The metrics whose entity lost its name to one on another table."""
        self._elements: dict[Key, list[Element]] = {}
        self._claims: dict[tuple[Key, str], tuple[object, str]] = {}
        """The value and the location of each field that one of the team's files sets."""

    def add(self, spec: ModelSpec) -> None:
        added = spec.model_copy(update={"overlays": []}).model_copy(deep=True)
        self.spec += added
        for key, element in iter_elements(added):
            self._elements.setdefault(key, []).append(element)

    def drop_namesakes(self, spec: ModelSpec, may_yield: bool = False) -> ModelSpec:
        """Leave out each entity whose name stands for another table already, with all that is built on it.

        The metrics of one source would otherwise read the other's table. With `may_yield`, that is no clash.
        """
        tables = [(entity.name, entity.table, entity.source_location) for entity in spec.entities]
        tables += [
            (part.name, part.fields["table"], part.source_location)
            for part in spec.overlays
            if part.kind == Entity.kind and "table" in part.fields
        ]
        for name, table, location in tables:
            first = next(iter(self._elements.get((Entity.kind, "", name), [])), None)
            if not isinstance(first, Entity) or _may_be_same_table(first.table, table):
                continue
            message = f"It is on `{table}` here, but on `{first.table}` at {first.source_location}. Rename one of them."
            rival = "" if may_yield else first.source_location
            self.problems.append(ModelProblem(location, f"entity `{name}`", message, rival))
            reason = f"`{name}` stands for two different tables"
            self.stranded += [
                _omit(metric, reason, metric.source_location) for metric in spec.metrics if metric.entity == name
            ]
            spec = _drop_entity(spec, name)
        return spec

    def claim(self, key: Key, fields: dict[str, object], location: str) -> None:
        for name, value in fields.items():
            self._claims.setdefault((key, name), (value, location))

    def require_no_rival(self, overlay: Part) -> bool:
        """Return whether no other file gives one of the overlay's fields another value, or else record a problem."""
        self.claim(overlay.key, overlay.fields, overlay.source_location)
        for name, value in overlay.fields.items():
            claimed, location = self._claims[overlay.key, name]
            if name != "synonyms" and claimed != value:
                message = f"Its `{name}` is set differently at {location}. Keep only one of them."
                self.problems.append(ModelProblem(overlay.source_location, overlay.subject, message, location))
                return False
        return True

    def apply(self, overlay: Part) -> None:
        if overlay.key not in self._elements:
            self._add_without_base(overlay)
            return
        for element in self._elements[overlay.key]:
            try:
                extended = make_element(overlay, extend_fields(dump_fields(element), overlay))
            except ValidationError as error:
                self._withdraw(element, overlay, _explain(error))
                continue
            for name in type(element).model_fields.keys() - {"attributes", "source_location"}:
                setattr(element, name, getattr(extended, name))
            if overlay.fields.keys() - _WORDING_FIELDS:
                element.source_location = overlay.source_location

    def _add_without_base(self, overlay: Part) -> None:
        """Add a new attribute to its entity. For any other overlay, record that it extends nothing."""
        try:
            element = make_element(overlay, overlay.copied | overlay.fields)
        except ValidationError as error:
            is_omitted = overlay.kind == "metric" and any(m.name == overlay.name for m in self.spec.omitted_metrics)
            cause = "was not carried over" if is_omitted else "is gone or was never imported"
            message = (
                f"The {overlay.kind} that this would extend {cause}. "
                f"Check the name, remove this part, or define it whole: {_explain(error)}."
            )
            self.problems.append(ModelProblem(overlay.source_location, overlay.subject, message))
            return
        for entity in self._elements.get((Entity.kind, "", overlay.owner), []):
            if isinstance(entity, Entity) and isinstance(element, Attribute):
                entity.attributes.append(element)
                self._elements[overlay.key] = [element]

    def _withdraw(self, metric: Element, overlay: Part, cause: str) -> None:
        """Leave out a metric that does not fit its overlay, so that the overridden definition gives no answer."""
        message = f"It does not fit the definition in {metric.source_file}: {cause}."
        self.problems.append(ModelProblem(overlay.source_location, overlay.subject, message))
        self.spec.metrics = [other for other in self.spec.metrics if other is not metric]
        reason = "its overlay does not fit its definition"
        self.spec.omitted_metrics.append(_omit(metric, reason, overlay.source_location))


def _omit(metric: Element, reason: str, location: str) -> OmittedMetric:
    fields = metric.model_dump(include={"name", "description", "synonyms"})
    return OmittedMetric(**fields, reason=reason, source_location=location)


def _may_be_same_table(first: str, second: str) -> bool:
    """Compare two names of tables, of which one may leave out its schema."""
    parts = ([part.strip('"`[]') for part in reversed(name.lower().split("."))] for name in (first, second))
    return all(one == other for one, other in zip(*parts, strict=False))


def _drop_entity(spec: ModelSpec, name: str) -> ModelSpec:
    def is_on_entity(part: Part) -> bool:
        names = (part.owner, part.fields.get("entity"), part.fields.get("to"))
        return part.key == (Entity.kind, "", name) or name in names

    kept = {
        "entities": [entity for entity in spec.entities if entity.name != name],
        "relationships": [step for step in spec.relationships if name not in (step.source, step.target)],
        "metrics": [metric for metric in spec.metrics if metric.entity != name],
        "filters": [named for named in spec.filters if named.entity != name],
        "overlays": [part for part in spec.overlays if not is_on_entity(part)],
    }
    return spec.model_copy(update=kept)


def _explain(error: ValidationError) -> str:
    details = error.errors()
    if missing := [f"`{detail['loc'][0]}`" for detail in details if detail["type"] == "missing"]:
        return f"give {' and '.join(missing)}"
    return details[0]["msg"].removeprefix("Value error, ")
