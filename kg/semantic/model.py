"""A semantic model to ask: its parts by name, and the ways between its entities."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

from sqlglot import exp

from data.catalog import Table
from data.dialects import Dialect
from data.sql.quoting import make_identifier
from kg.semantic.query import Unanswerable
from kg.semantic.spec import Attribute, Entity, Filter, Metric, ModelSpec, Relationship
from kg.text.tokens import slugify

ElementT = TypeVar("ElementT", Entity, Metric, Filter)
JoinPath = tuple[Relationship, ...]

MAX_STEPS, MAX_PATHS = 5, 500
AGGREGATES: dict[str, type[exp.AggFunc]] = {"sum": exp.Sum, "average": exp.Avg, "minimum": exp.Min, "maximum": exp.Max}


@dataclass(frozen=True)
class Dimension:
    """An attribute, or with none the entity itself, at the end of a path."""

    path: JoinPath
    entity: Entity
    attribute: Attribute | None = None

    @property
    def full_name(self) -> str:
        """The name that spells out every step, and so has one meaning."""
        return ".".join([*(step.name for step in self.path), self.name])

    @property
    def name(self) -> str:
        return f"{self.entity.name}.{self.attribute.name}" if self.attribute else self.entity.name


class SemanticModel:
    def __init__(
        self,
        part: Callable[[str, str], object],
        steps: Callable[[str], Sequence[Relationship]],
        table: Callable[[str], Table | None],
        dialect: Dialect,
    ) -> None:
        """`part` finds one by kind and name, and `steps` gives the ways out of an entity."""
        self._part, self._steps, self._table, self.dialect = part, steps, table, dialect
        self._paths: dict[str, list[JoinPath]] = {}

    @classmethod
    def from_spec(cls, spec: ModelSpec, table: Callable[[str], Table | None], dialect: Dialect) -> "SemanticModel":
        parts = {(part.kind, part.name): part for part in spec.iter_named_elements()}
        steps: dict[str, list[Relationship]] = {}
        for step in (step for relationship in spec.relationships for step in relationship.list_join_steps()):
            steps.setdefault(step.source, []).append(step)
        return cls(lambda kind, name: parts.get((kind, name)), lambda name: steps.get(name, []), table, dialect)

    def find(self, kind: type[ElementT], name: str) -> ElementT | None:
        found = self._part(kind.kind, slugify(name))
        return found if isinstance(found, kind) else None

    def get(self, kind: type[ElementT], name: str) -> ElementT:
        if found := self.find(kind, name):
            return found
        raise Unanswerable(f"There is no {kind.kind} `{name}`.")

    def get_metric(self, name: str) -> Metric:
        """A metric of the model, or a plain aggregate of a number, named as in `average:orders.total`."""
        how, _, subject = name.partition(":")
        if how not in AGGREGATES or not subject:
            return self.get(Metric, name)
        entity = self.get(Entity, subject.partition(".")[0])
        attribute = entity.find_attribute(slugify(subject.partition(".")[2]))
        if not attribute or attribute.type != "number":
            raise Unanswerable(f"`{subject}` is no number.")
        sql = AGGREGATES[how](
            this=exp.maybe_parse(self.get_attribute_sql(entity, attribute), dialect=self.dialect.name)
        )
        return Metric(name=f"{how}_{attribute.name}", entity=entity.name, sql=sql.sql(self.dialect.name))

    def get_table(self, entity: Entity) -> Table:
        if table := self._table(entity.table):
            return table
        raise Unanswerable(f"There is no table `{entity.table}`.")

    def get_attribute_sql(self, entity: Entity, attribute: Attribute) -> str:
        column = self.find_column(entity, attribute)
        return (
            make_identifier(column, self.dialect).sql(self.dialect.name) if column else attribute.sql or attribute.name
        )

    def find_column(self, entity: Entity, attribute: Attribute) -> str | None:
        """The stored column, if the attribute is just that."""
        table = self.get_table(entity)
        if attribute.sql:
            column = table.find_column(attribute.sql) or table.find_column(attribute.sql.strip('"'))
        else:
            column = next((it for it in table.columns if slugify(it.name) == attribute.name), None)
        return column.name if column else None

    def list_join_paths(self, base: str) -> list[JoinPath]:
        """Every way from `base` that repeats no row and no entity, the shortest first."""
        if base not in self._paths:
            found: list[JoinPath] = [()]
            for path in found:
                seen = {base, *(step.target for step in path)}
                onward = self._steps(path[-1].target if path else base) if len(path) < MAX_STEPS else []
                found += [
                    (*path, step) for step in onward if step.target not in seen and self.find(Entity, step.target)
                ]
                if len(found) > MAX_PATHS:
                    raise Unanswerable(f"Too many ways lead on from `{base}` to tell which one is meant.")
            self._paths[base] = found
        return self._paths[base]

    def iter_dimensions(self, base: str) -> Iterator[Dimension]:
        for path in self.list_join_paths(base):
            entity = self.get(Entity, path[-1].target if path else base)
            yield from (Dimension(path, entity, attribute) for attribute in [None, *entity.attributes])

    def resolve_dimension(self, base: str, name: str) -> list[Dimension]:
        """What `[relationship.]…entity[.attribute]` can mean from `base`."""
        parts = list(map(slugify, name.split(".")))
        owner = self.find(Entity, parts[-2] if len(parts) > 1 else base)
        attribute = owner and owner.find_attribute(parts[-1])
        entity = self.find(Entity, parts[-1])
        if owner and attribute and (len(parts) > 1 or not entity):
            return [Dimension(path, owner, attribute) for path in self.find_join_paths(base, owner.name, parts[:-2])]
        if not entity:
            raise Unanswerable(f"There is no dimension `{name}`.")
        return [Dimension(path, entity) for path in self.find_join_paths(base, entity.name, parts[:-1])]

    def find_join_paths(self, base: str, target: str, via: Sequence[str] = ()) -> list[JoinPath]:
        """The paths to `target` through the relationships in `via`. One spelled out in full is the only one."""
        paths = [path for path in self.list_join_paths(base) if (path[-1].target if path else base) == target]
        exact = [path for path in paths if [step.name for step in path] == list(via) or not path]
        found = exact or [path for path in paths if _in_order(via, (step.name for step in path))]
        if not found:
            raise Unanswerable(
                f"No relationship leads from `{base}` to just one row of `{target}`, so a row could be counted twice."
            )
        return found


def _in_order(wanted: Iterable[str], names: Iterator[str]) -> bool:
    return all(name in names for name in wanted)


def get_value_source(model: SemanticModel, entity: Entity, attribute: Attribute) -> str:
    """What an attribute's values are filed under within their table: its column, or else its SQL."""
    return model.find_column(entity, attribute) or attribute.sql
