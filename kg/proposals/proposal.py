"""A proposed metric with everything that it needs, and what can be done with one before it is added."""

from dataclasses import dataclass, replace

from data.results import Cell
from kg.proposals.names import Names
from kg.semantic.compiler import compile_query
from kg.semantic.model import SemanticModel
from kg.semantic.query import MetricQuery, Unanswerable
from kg.semantic.spec import Entity, Filter, Metric, ModelSpec, Relationship
from kg.text.periods import Calendar
from kg.text.tokens import slugify
from kg.view import View

SAMPLE_SECONDS = 10.0


@dataclass(frozen=True)
class Proposal:
    """A metric that the team could add to its model."""

    key: str
    """Follows from what it computes, so it stays the same through builds and renaming."""
    definition: str
    """One line, such as "SUM(amount) of payments where status = 'paid', by paid_at"."""
    evidence: str
    """Such as "3 queries by 2 people"."""
    spec: ModelSpec
    """The metric, with the entities, relationships and filters that it needs and that the team's model lacks."""
    alias: str = ""
    """What past queries call it."""
    cautions: tuple[str, ...] = ()
    """Sentences on what to check before adding it."""
    origins: tuple[str, ...] = ()
    """A sentence for each condition that its own queries have. One that is taken from others is a caution."""

    @property
    def metric(self) -> Metric:
        return self.spec.metrics[0]

    @property
    def name(self) -> str:
        return self.metric.name


def rename_proposal(proposal: Proposal, name: str, view: View, description: str | None = None) -> Proposal:
    """Return a proposal under another name. Raises `Unanswerable` if that name is empty or in use."""
    slug = slugify(name)
    if not slug:
        raise Unanswerable("A name needs a letter or a digit. Choose another.")
    is_own_filter = any(named.name == slug for named in proposal.spec.filters)
    if slug != proposal.name and (is_own_filter or not Names(view).is_free(slug)):
        raise Unanswerable(f"The model already uses the name “{name}”. Choose another.")
    fields = proposal.metric.dump_definition() | {"name": name}
    if description is not None:
        fields["description"] = " ".join(description.split())
    return replace(proposal, spec=proposal.spec.model_copy(update={"metrics": [Metric.model_validate(fields)]}))


def compute_sample_value(proposal: Proposal, view: View, calendar: Calendar) -> Cell:
    """Run a proposed metric over all time. Raises what `View.run` raises."""
    compiled = compile_query(MetricQuery(metrics=[proposal.name]), extend_model(proposal.spec, view), calendar)
    view.require_conformance(compiled.features)
    rows = view.run(compiled.sql, seconds=SAMPLE_SECONDS).rows
    return rows[0][-1] if rows else None


def extend_model(spec: ModelSpec, view: View) -> SemanticModel:
    """Return the asker's model with some elements added, in the place of any drafted ones of the same name.

    An entity with the name of one of the team's adds its attributes to that.
    """
    added = {(element.kind, element.name): element for element in spec.iter_named_elements()}
    kinds: dict[str, type[Entity] | type[Metric] | type[Filter]] = {cls.kind: cls for cls in (Entity, Metric, Filter)}
    model = view.semantic_model
    for entity in spec.entities:
        if (known := model.find(Entity, entity.name)) and not known.inferred:
            added[entity.kind, entity.name] = _combine(known, entity)

    def find_element(kind: str, name: str) -> object:
        return added.get((kind, name)) or model.find(kinds[kind], name)  # type: ignore[type-var]

    def list_steps(name: str) -> list[Relationship]:
        known = [path[0] for path in model.list_join_paths(name) if len(path) == 1]
        return list({step.name: step for step in [*known, *spec.relationships] if step.source == name}.values())

    return SemanticModel(find_element, list_steps, view.find_table, model.dialect)


def merge_specs(specs: list[ModelSpec]) -> ModelSpec:
    """Combine the elements of several proposals, each once."""
    entities: dict[str, Entity] = {}
    for entity in (entity for spec in specs for entity in spec.entities):
        entities[entity.name] = _combine(entities.get(entity.name, entity), entity)
    relationships = {(step.source, step.name): step for spec in specs for step in spec.relationships}
    filters = {named.name: named for spec in specs for named in spec.filters}
    return ModelSpec(
        entities=[entity for _, entity in sorted(entities.items())],
        relationships=[step for _, step in sorted(relationships.items())],
        filters=[named for _, named in sorted(filters.items())],
        metrics=[metric for spec in specs for metric in spec.metrics],
    )


def _combine(entity: Entity, overlay: Entity) -> Entity:
    added = [attribute for attribute in overlay.attributes if not entity.find_attribute(attribute.name)]
    return entity.model_copy(update={"attributes": [*entity.attributes, *added]})
