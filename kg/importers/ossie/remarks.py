"""Tell the user what an Ossie import ignored, and how it read what the format leaves open."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from data.dialects import Dialect
from kg.importers.ossie.document import OssieModel, OssieRelationship
from kg.semantic.model import SemanticModel
from kg.semantic.spec import Entity, ModelSpec

_KNOWN_VERSION = re.compile(r"0\.[12]\b|1\.0$")
"""Version 0.1.1 was first published as 1.0."""
_READ_KEYS = ("version", "semantic_model", "dialects", "vendors", "name", "description", "ontology")


def describe_document(document: dict[str, Any]) -> Iterator[str]:
    """Yield remarks on what a file holds besides its semantic models."""
    version = str(document.get("version") or "")
    if version and not _KNOWN_VERSION.match(version):
        yield f"askwell knows Ossie 0.1 and 0.2, and this is {version}. Check a few figures"
    if isinstance(ontology := document.get("ontology"), list):
        concepts = [item.get("concept") for item in ontology if isinstance(item, dict)]
        names = [concept.get("name") if isinstance(concept, dict) else concept for concept in concepts]
        yield f"not carried over: the ontology's concepts {join_names(map(str, names))}"
    if others := [str(key) for key in document if key not in _READ_KEYS]:
        yield f"not carried over: {join_names(others)}, except for any semantic model there"


def describe_ignored(model: OssieModel) -> Iterator[str]:
    """Yield a remark for each kind of detail that askwell has no place for, with the parts that have it."""
    owners = defaultdict(list)
    for name, part in model.iter_parts():
        context = part.ai_context
        details = [f"the {extension.vendor_name} extension" for extension in part.custom_extensions]
        details += [f"the setting `{key}`" for key in [*(part.model_extra or {}), *(context.model_extra or {})]]
        if context.examples:
            details.append("the example questions")
        if isinstance(part, OssieModel | OssieRelationship) and context.synonyms:
            details.append("the synonyms")
        if isinstance(part, OssieRelationship) and (part.description or context.text):
            details.append("the description")
        for detail in details:
            owners[detail].append(name)
    for detail, names in owners.items():
        yield f"not carried over: {detail} of {join_names(names)}"


def describe_measures(spec: ModelSpec, dialect: Dialect) -> Iterator[str]:
    """Yield the time that each entity's metrics are counted by, and the metrics that were split."""
    entity_times = {entity.name: entity.time for entity in spec.entities}
    times = {metric.entity: metric.time or entity_times[metric.entity] for metric in spec.metrics if metric.entity}
    for entity, time in times.items():
        if time:
            yield f"metrics on `{entity}` are dated by `{'.'.join(time.split('.')[-2:])}`"
    model = SemanticModel.from_spec(spec, lambda _: None, dialect)
    undated = defaultdict(list)
    for entity in (entity for entity, time in times.items() if not time):
        undated[_advise_on_time(entity, spec, model)].append(entity)
    for advice, entities in undated.items():
        yield (
            f"metrics on {join_names(entities)} cannot be asked for a period, as the file does not say which time "
            f"dates them. To allow that, {advice}"
        )
    if split := [metric.name for metric in spec.metrics if not metric.entity]:
        yield f"each aggregate in {join_names(split)} covers all rows of its own dataset, not only those that join"


def _advise_on_time(entity: str, spec: ModelSpec, model: SemanticModel) -> str:
    """Say how to date an entity's metrics. An entity takes only a time of its own, and a metric also a related one."""
    paths = [path for path in model.list_join_paths(entity) if path]
    targets = [path[-1].target for path in paths]
    related = []
    for path, target in zip(paths, targets, strict=True):
        steps = [step.name for step in path] if targets.count(target) > 1 else []
        related += [".".join([*steps, target, name]) for name in _list_times(model.get(Entity, target))]
    choices = []
    if own := _list_times(model.get(Entity, entity)):
        choices.append(
            f"set the entity's `time` in a model file, as in `entities: [{{name: {entity}, time: {own[0]}}}]`"
        )
    if related:
        names = [metric.name for metric in spec.metrics if metric.entity == entity]
        example = f"`metrics: [{{name: {names[0]}, time: {related[0]}}}]`"
        choices.append(f"set `time` on each of {join_names(names)} in a model file, as in {example}")
    return ", or ".join(choices) or "give the dataset a time field, or a relationship to a dataset that has one"


def _list_times(entity: Entity) -> list[str]:
    return [attribute.name for attribute in entity.attributes if attribute.type == "time"]


def join_names(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in dict.fromkeys(names))
