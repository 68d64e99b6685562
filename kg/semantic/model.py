"""A semantic model to ask: its parts by name, and the ways between its entities."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

from sqlglot import exp

from data.catalog import Table
from data.dialects import Dialect
from data.sql.quoting import identifier
from kg.semantic.query import Unanswerable
from kg.semantic.spec import Attribute, Entity, Filter, Metric, Relationship, Spec
from kg.text.tokens import slug

Named = TypeVar("Named", Entity, Metric, Filter)
Path = tuple[Relationship, ...]

MAX_STEPS, MAX_PATHS = 5, 500
AGGREGATES: dict[str, type[exp.AggFunc]] = {"sum": exp.Sum, "average": exp.Avg, "minimum": exp.Min, "maximum": exp.Max}


@dataclass(frozen=True)
class Dimension:
    """An attribute, or with none the entity itself, at the end of a path."""

    path: Path
    entity: Entity
    attribute: Attribute | None = None

    @property
    def full_name(self) -> str:
        """The name that spells out every step, and so has one meaning."""
        return ".".join([*(step.name for step in self.path), self.name])

    @property
    def name(self) -> str:
        return f"{self.entity.name}.{self.attribute.name}" if self.attribute else self.entity.name


class Model:
    def __init__(
        self,
        part: Callable[[str, str], object],
        steps: Callable[[str], Sequence[Relationship]],
        table: Callable[[str], Table | None],
        dialect: Dialect,
    ) -> None:
        """`part` finds one by kind and name, and `steps` gives the ways out of an entity."""
        self._part, self._steps, self._table, self.dialect = part, steps, table, dialect
        self._paths: dict[str, list[Path]] = {}

    @classmethod
    def of(cls, spec: Spec, table: Callable[[str], Table | None], dialect: Dialect) -> "Model":
        parts = {(part.kind, part.name): part for part in spec.named_parts()}
        steps: dict[str, list[Relationship]] = {}
        for step in (step for relationship in spec.relationships for step in relationship.steps()):
            steps.setdefault(step.source, []).append(step)
        return cls(lambda kind, name: parts.get((kind, name)), lambda name: steps.get(name, []), table, dialect)

    def find(self, kind: type[Named], name: str) -> Named | None:
        found = self._part(kind.kind, slug(name))
        return found if isinstance(found, kind) else None

    def get(self, kind: type[Named], name: str) -> Named:
        if found := self.find(kind, name):
            return found
        raise Unanswerable(f"There is no {kind.kind} `{name}`.")

    def metric(self, name: str) -> Metric:
        """A metric of the model, or a plain aggregate of a number, named as in `average:orders.total`."""
        how, _, subject = name.partition(":")
        if how not in AGGREGATES or not subject:
            return self.get(Metric, name)
        entity = self.get(Entity, subject.partition(".")[0])
        attribute = entity.attribute(slug(subject.partition(".")[2]))
        if not attribute or attribute.type != "number":
            raise Unanswerable(f"`{subject}` is no number.")
        sql = AGGREGATES[how](this=exp.maybe_parse(self.sql_of(entity, attribute), dialect=self.dialect.name))
        return Metric(name=f"{how}_{attribute.name}", entity=entity.name, sql=sql.sql(self.dialect.name))

    def table(self, entity: Entity) -> Table:
        if table := self._table(entity.table):
            return table
        raise Unanswerable(f"There is no table `{entity.table}`.")

    def sql_of(self, entity: Entity, attribute: Attribute) -> str:
        column = self.column_of(entity, attribute)
        return identifier(column, self.dialect).sql(self.dialect.name) if column else attribute.sql or attribute.name

    def column_of(self, entity: Entity, attribute: Attribute) -> str | None:
        """The stored column, if the attribute is just that."""
        table = self.table(entity)
        if attribute.sql:
            column = table.column(attribute.sql) or table.column(attribute.sql.strip('"'))
        else:
            column = next((it for it in table.columns if slug(it.name) == attribute.name), None)
        return column.name if column else None

    def paths(self, base: str) -> list[Path]:
        """Every way from `base` that repeats no row and no entity, the shortest first."""
        if base not in self._paths:
            found: list[Path] = [()]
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

    def dimensions(self, base: str) -> Iterator[Dimension]:
        for path in self.paths(base):
            entity = self.get(Entity, path[-1].target if path else base)
            yield from (Dimension(path, entity, attribute) for attribute in [None, *entity.attributes])

    def readings(self, base: str, name: str) -> list[Dimension]:
        """What `[relationship.]…entity[.attribute]` can mean from `base`."""
        parts = list(map(slug, name.split(".")))
        owner = self.find(Entity, parts[-2] if len(parts) > 1 else base)
        attribute = owner and owner.attribute(parts[-1])
        entity = self.find(Entity, parts[-1])
        if owner and attribute and (len(parts) > 1 or not entity):
            return [Dimension(path, owner, attribute) for path in self.ways(base, owner.name, parts[:-2])]
        if not entity:
            raise Unanswerable(f"There is no dimension `{name}`.")
        return [Dimension(path, entity) for path in self.ways(base, entity.name, parts[:-1])]

    def ways(self, base: str, target: str, via: Sequence[str] = ()) -> list[Path]:
        """The paths to `target` through the relationships in `via`. One spelled out in full is the only one."""
        paths = [path for path in self.paths(base) if (path[-1].target if path else base) == target]
        exact = [path for path in paths if [step.name for step in path] == list(via) or not path]
        found = exact or [path for path in paths if _in_order(via, (step.name for step in path))]
        if not found:
            raise Unanswerable(
                f"No relationship leads from `{base}` to just one row of `{target}`, so a row could be counted twice."
            )
        return found


def _in_order(wanted: Iterable[str], names: Iterator[str]) -> bool:
    return all(name in names for name in wanted)


def source_of(model: Model, entity: Entity, attribute: Attribute) -> str:
    """What an attribute's values are filed under within their table: its column, or else its SQL."""
    return model.column_of(entity, attribute) or attribute.sql
