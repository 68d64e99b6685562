"""Chooses the entities, dimensions and relationships that a proposed metric needs, with the evidence for each."""

from collections.abc import Iterable

from kg.proposals.candidates import group_by
from kg.proposals.conditions import MAX_CATEGORIES
from kg.proposals.history import PastUse, describe_uses
from kg.schema.keys import is_named_like_key
from kg.schema.tables import ColumnProfile
from kg.semantic.spec import Attribute, Entity, ModelSpec, Relationship
from kg.view import View

MAX_SAMPLE_VALUES = 4


class Parts:
    """Turns the entities and relationships that the build drafted into ones that a team can import."""

    def __init__(self, view: View, past_uses: list[PastUse]) -> None:
        self._view = view
        self._groupings = group_by(past_uses, lambda past: past.use.dimensions)
        self._timings = group_by(past_uses, lambda past: [(past.use.entity, past.use.time)])
        self._entities: dict[str, Entity] = {}

    def collect(self, base: str, steps: Iterable[Relationship]) -> ModelSpec:
        """Return what the team's model lacks of an entity, of some joins from it, and of all that they lead to.

        An entity of the team's gets no drafted relationships, so it takes along those that it has now.
        """
        model = self._view.semantic_model
        relationships = {(step.source, step.name): step for step in steps}
        names = {base, *(step.target for step in relationships.values())}
        for name in sorted(names):
            for path in filter(None, model.list_join_paths(name)):
                relationships[path[-1].source, path[-1].name] = path[-1]
                names.add(path[-1].target)
        drafted = [entity for name in sorted(names) if (entity := model.get(Entity, name)).inferred]
        return ModelSpec(
            entities=[self._adopt(entity) for entity in drafted],
            relationships=[
                step.model_copy(update={"inferred": False})
                for _, step in sorted(relationships.items())
                if step.inferred
            ],
        )

    def describe_attribute(self, entity: Entity, attribute: Attribute) -> str:
        """Say which queries group by an attribute, and what its profile shows."""
        column = self._view.semantic_model.find_column(entity, attribute) or ""
        return self._describe_column(entity, column, shows_values=not attribute.personal)

    def describe_missing_dimensions(self) -> list[str]:
        """Describe each column that past queries group by, and that its entity in the team's model lacks."""
        model = self._view.semantic_model
        lines = []
        for name, column in self._groupings:
            entity = model.get(Entity, name)
            known = {text for found in entity.attributes for text in (found.name, model.find_column(entity, found))}
            profile = self._find_profile(entity, column)
            is_category = profile and profile.estimated_distinct <= MAX_CATEGORIES and not is_named_like_key(column)
            if not entity.inferred and is_category and known.isdisjoint({column, column.lower()}):
                lines.append(f"{name}.{column}: {self._describe_column(entity, column, shows_values=True)}")
        return lines

    def _describe_column(self, entity: Entity, column: str, *, shows_values: bool) -> str:
        facts = []
        if past_uses := self._groupings.get((entity.name, column)):
            facts.append(f"grouped by in {describe_uses(past_uses)}")
        profile = self._find_profile(entity, column)
        if profile and profile.span and shows_values:
            facts.append(f"profile: {' to '.join(profile.span)}")
        elif profile:
            samples = ", ".join(sorted(profile.values or profile.top)[:MAX_SAMPLE_VALUES]) if shows_values else ""
            facts.append(
                f"profile: {profile.estimated_distinct:,} values" + (f", such as {samples}" if samples else "")
            )
        return "; ".join(facts)

    def _adopt(self, entity: Entity) -> Entity:
        if entity.name not in self._entities:
            attributes = [
                attribute.model_copy(update={"inferred": False, "description": ""})
                for attribute in entity.attributes
                if self._is_useful(entity, attribute)
            ]
            times = {attribute.name for attribute in attributes if attribute.type == "time"}
            used_times = [time for name, time in self._timings if name == entity.name and time in times]
            time = entity.time or (used_times[0] if len(times) == 1 and used_times else None)
            fields = {"inferred": False, "description": "", "attributes": attributes, "time": time}
            self._entities[entity.name] = entity.model_copy(update=fields)
        return self._entities[entity.name]

    def _is_useful(self, entity: Entity, attribute: Attribute) -> bool:
        column = self._view.semantic_model.find_column(entity, attribute) or ""
        if attribute.name in (*entity.label, entity.time) or (entity.name, column) in self._groupings:
            return True
        if attribute.personal:
            return False
        profile = self._find_profile(entity, column)
        return attribute.type != "category" or bool(profile and 1 < profile.estimated_distinct <= MAX_CATEGORIES)

    def _find_profile(self, entity: Entity, column: str) -> ColumnProfile | None:
        table = self._view.find_table(entity.table)
        return table.profiles.get(column) if table else None
