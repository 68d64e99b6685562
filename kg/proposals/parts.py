"""Chooses the entities, dimensions and relationships that a proposed metric needs, with the evidence for each."""

from collections.abc import Iterable
from typing import Literal

from kg.proposals.candidates import group_by
from kg.proposals.conditions import MAX_CATEGORIES
from kg.proposals.history import PastUse, describe_uses
from kg.proposals.safety import is_quantity
from kg.schema.keys import is_named_like_key
from kg.schema.pii import is_personal
from kg.schema.tables import ColumnProfile
from kg.semantic.spec import Attribute, Entity, ModelSpec, Relationship
from kg.text.tokens import name_to_phrase, slugify
from kg.view import View

MAX_SAMPLE_VALUES = 4
MAX_NUMBERS = 12
"""Of a table with more columns of numbers than this, only those that past queries use become attributes."""


class Parts:
    """Turns the entities and relationships that the build drafted into ones that a team can import."""

    def __init__(self, view: View, past_uses: list[PastUse]) -> None:
        self._view = view
        self._groupings = group_by(past_uses, lambda past: past.use.dimensions)
        counts = [past for past in past_uses if past.use.signature == "COUNT(*)"]
        self._count_aliases = group_by(counts, lambda past: [(past.use.entity, past.use.alias)])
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

    def add_times(self, columns: Iterable[tuple[str, str]]) -> list[Entity]:
        """Return overlays that give the team's entities a time attribute, for pairs of an entity and a column."""
        return [overlay for pair in sorted(set(columns)) if (overlay := self._make_overlay(*pair, "time"))]

    def list_missing_dimensions(self) -> list[Entity]:
        """Return an overlay for each category that past queries group by, and that the team's entity lacks."""
        overlays = []
        for name, column in sorted(self._groupings):
            profile = self._find_profile(self._view.semantic_model.get(Entity, name), column)
            is_category = profile and profile.estimated_distinct <= MAX_CATEGORIES and not is_named_like_key(column)
            if is_category and (overlay := self._make_overlay(name, column, "category")):
                overlays.append(overlay)
        return overlays

    def is_overlay(self, entity: Entity) -> bool:
        return not self._view.semantic_model.get(Entity, entity.name).inferred

    def _make_overlay(self, name: str, column: str, kind: Literal["category", "time"]) -> Entity | None:
        model = self._view.semantic_model
        entity = model.get(Entity, name)
        table = model.get_table(entity)
        stored = table.find_column(column)
        known = {text for found in entity.attributes for text in (found.name, model.find_column(entity, found))}
        if entity.inferred or not stored or not slugify(column) or known & {column, slugify(column)}:
            return None
        attribute = Attribute(name=column, type=kind, personal=is_personal(table, stored))
        return Entity(name=name, table=entity.table, attributes=[attribute])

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
                self._adopt_attribute(entity, attribute)
                for attribute in entity.attributes
                if self._is_useful(entity, attribute)
            ]
            fields = {"inferred": False, "description": "", "attributes": attributes}
            fields["synonyms"] = [*entity.synonyms, *self._find_short_name(entity)]
            self._entities[entity.name] = entity.model_copy(update=fields)
        return self._entities[entity.name]

    def _find_short_name(self, entity: Entity) -> list[str]:
        """Return what counts call an entity for short, as `tickets` for `support_tickets`, if no entity is so named."""
        phrase = name_to_phrase(entity.name)
        for name, alias in self._count_aliases:
            words = name_to_phrase(alias)
            is_ending = name == entity.name and 0 < len(words) < len(phrase) and phrase[-len(words) :] == words
            if is_ending and not self._view.find_semantic_names(Entity, alias):
                return [alias.replace("_", " ")]
        return []

    def _adopt_attribute(self, entity: Entity, attribute: Attribute) -> Attribute:
        """Return an attribute as the team's own. A number that is a code becomes a category, so nobody sums it."""
        table = self._view.find_table(entity.table)
        column = self._view.semantic_model.find_column(entity, attribute) or ""
        is_code = attribute.type == "number" and table and not is_quantity(table, column, self._view)
        fields = {"inferred": False, "description": "", "type": "category" if is_code else attribute.type}
        return attribute.model_copy(update=fields)

    def _is_useful(self, entity: Entity, attribute: Attribute) -> bool:
        column = self._view.semantic_model.find_column(entity, attribute) or ""
        if attribute.name in (*entity.label, entity.time) or (entity.name, column) in self._groupings:
            return True
        if attribute.personal:
            return False
        if attribute.type == "number" and sum(other.type == "number" for other in entity.attributes) > MAX_NUMBERS:
            table = self._view.find_table(entity.table)
            return bool(table and table.column_uses.get(column))
        profile = self._find_profile(entity, column)
        return attribute.type != "category" or bool(profile and 1 < profile.estimated_distinct <= MAX_CATEGORIES)

    def _find_profile(self, entity: Entity, column: str) -> ColumnProfile | None:
        table = self._view.find_table(entity.table)
        return table.profiles.get(column) if table else None
