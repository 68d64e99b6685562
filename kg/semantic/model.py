"""Looks up the elements of a semantic model by name, and finds the join paths between its entities."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

from sqlglot import exp

from data.catalog import Column, Table
from data.dialects import Dialect
from data.sql.quoting import make_column_ref, make_identifier
from kg.schema.layers import LAYER_WORDS
from kg.schema.tables import classify_column
from kg.semantic.query import Unanswerable
from kg.semantic.spec import Attribute, Entity, Filter, Metric, ModelSpec, Relationship
from kg.text.tokens import singularize, slugify

ElementT = TypeVar("ElementT", Entity, Metric, Filter)
JoinPath = tuple[Relationship, ...]

ROWS_OF_METRIC = "rows:"
"""Before a metric's name, this names the count of the rows that the metric aggregates."""
ACTIVE_IN_METRIC = "active:"
"""`active:customers:revenue` names the count of the customers among the rows that revenue aggregates."""
ROWS_OF_ENTITY = "records:"
"""Before an entity's name, this stands in for a metric in a query that lists the entity's records."""
MAX_JOINS = 5
MAX_JOIN_PATHS = 500
_AGGREGATES: dict[str, type[exp.AggFunc]] = {"sum": exp.Sum, "average": exp.Avg, "minimum": exp.Min, "maximum": exp.Max}


@dataclass(frozen=True)
class Dimension:
    """An attribute at the end of a join path, or the entity itself if `attribute` is None."""

    path: JoinPath
    entity: Entity
    attribute: Attribute | None = None

    @property
    def name(self) -> str:
        return f"{self.entity.name}.{self.attribute.name}" if self.attribute else self.entity.name

    @property
    def full_name(self) -> str:
        """The name with every relationship on the path, which is never ambiguous."""
        return ".".join([*(step.name for step in self.path), self.name])

    @property
    def is_base_label(self) -> bool:
        """Whether it is an attribute that names the very rows being aggregated."""
        return not self.path and self.attribute is not None and self.attribute.name in self.entity.label


class PlainAggregate(NamedTuple):
    """A metric that needs no definition. A query names it `function:entity.attribute`, as in `average:orders.total`."""

    function: str
    entity: str
    attribute: str


def split_aggregate_name(name: str) -> PlainAggregate | None:
    """Return the parts of a plain aggregate's name, or None for any other metric name."""
    function, _, subject = name.partition(":")
    if function not in _AGGREGATES or not subject:
        return None
    entity, _, attribute = subject.partition(".")
    return PlainAggregate(function, entity, attribute)


def split_quotient_name(name: str) -> tuple[str, str] | None:
    """Return the two metrics in a name such as `revenue/order_count`, or None for any other metric name."""
    numerator, slash, denominator = name.partition("/")
    return (numerator, denominator) if slash else None


class SemanticModel:
    """A semantic model whose elements are loaded on demand. Each `get` method raises `Unanswerable` on a miss."""

    def __init__(
        self,
        find_element: Callable[[str, str], object],
        list_join_steps: Callable[[str], Sequence[Relationship]],
        find_table: Callable[[str], Table | None],
        dialect: Dialect,
    ) -> None:
        """`find_element` takes a kind and a name, and `list_join_steps` the name of the entity to join from."""
        self.dialect = dialect
        self._find_element = find_element
        self._list_join_steps = list_join_steps
        self._find_table = find_table
        self._paths_by_base: dict[str, list[JoinPath]] = {}

    @classmethod
    def from_spec(cls, spec: ModelSpec, find_table: Callable[[str], Table | None], dialect: Dialect) -> "SemanticModel":
        elements = {(element.kind, element.name): element for element in spec.iter_named_elements()}
        steps: defaultdict[str, list[Relationship]] = defaultdict(list)
        for relationship in spec.relationships:
            for step in relationship.list_join_steps():
                steps[step.source].append(step)
        return cls(lambda kind, name: elements.get((kind, name)), lambda name: steps[name], find_table, dialect)

    def find(self, kind: type[ElementT], name: str) -> ElementT | None:
        element = self._find_element(kind.kind, slugify(name))
        layer, _, rest = name.partition("_")
        if not element and layer in LAYER_WORDS and rest.startswith(f"{layer}_"):
            element = self._find_element(kind.kind, slugify(rest))  # A stored query may call it `raw_raw_stores`.
        return element if isinstance(element, kind) else None

    def get(self, kind: type[ElementT], name: str) -> ElementT:
        if element := self.find(kind, name):
            return element
        raise Unanswerable(f"There is no {kind.kind} `{name}`.")

    def get_metric(self, name: str) -> Metric:
        """Return a metric of the model, or make one of those that need no definition."""
        if quotient := split_quotient_name(name):
            return self._make_quotient_metric(*quotient)
        if name.startswith(ROWS_OF_METRIC):
            return self._make_row_count_metric(self.get_metric(name.removeprefix(ROWS_OF_METRIC)))
        if name.startswith(ACTIVE_IN_METRIC):
            entity_name, _, metric_name = name.removeprefix(ACTIVE_IN_METRIC).partition(":")
            return self._make_active_count_metric(self.get(Entity, entity_name), self.get_metric(metric_name))
        if name.startswith(ROWS_OF_ENTITY):
            entity = self.get(Entity, name.removeprefix(ROWS_OF_ENTITY))
            return Metric(name=entity.name, entity=entity.name, sql="COUNT(*)", inferred=entity.inferred)
        aggregate = split_aggregate_name(name)
        return self._make_aggregate_metric(aggregate) if aggregate else self.get(Metric, name)

    def get_table(self, entity: Entity) -> Table:
        if table := self._find_table(entity.table):
            return table
        raise Unanswerable(f"There is no table `{entity.table}`.")

    def has_table(self, name: str) -> bool:
        return self._find_table(name) is not None

    def get_column(self, entity: Entity, name: str) -> Column:
        """Return a column of an entity's table. Raises `Unanswerable` if there is none of that name."""
        column = self.get_table(entity).find_column(name)
        if not column:
            raise Unanswerable(f"There is no column `{name}` in `{entity.table}`.")
        return column

    def get_attribute_sql(self, entity: Entity, attribute: Attribute) -> str:
        if column := self.find_column(entity, attribute):
            return make_column_ref(column, self.dialect).sql(self.dialect.name)
        return attribute.sql or attribute.name

    def find_column(self, entity: Entity, attribute: Attribute) -> str | None:
        """Return the name of the column that an attribute stands for, or None if it is an expression."""
        table = self.get_table(entity)
        if attribute.sql:
            column = table.find_column(attribute.sql) or table.find_column(attribute.sql.strip('"`'))
        else:
            column = next((column for column in table.columns if slugify(column.name) == attribute.name), None)
        return column.name if column else None

    def is_number(self, entity: Entity, attribute: Attribute) -> bool:
        """Return whether an attribute can be compared with a number. dbt declares even a price as a category."""
        column = self.get_table(entity).find_column(self.find_column(entity, attribute) or "")
        is_stored_as_number = column is not None and classify_column(column) == "number"
        return attribute.type == "number" or (
            attribute.type == "category" and is_stored_as_number and not attribute.values
        )

    def iter_dimensions(self, base: str) -> Iterator[Dimension]:
        """Yield every entity and attribute that `base` can be grouped by, once per join path, the nearest first."""
        for path in self.list_join_paths(base):
            entity = self.get(Entity, _get_last_entity(base, path))
            yield Dimension(path, entity)
            for attribute in entity.attributes:
                yield Dimension(path, entity, attribute)

    def resolve_shared_dimension(self, base: str, name: str, bases: Sequence[str]) -> list[Dimension]:
        """Resolve a dimension for one of a query's `bases`, even if the name gives the join path from another."""
        try:
            return self.resolve_dimension(base, name)
        except Unanswerable:
            return self.resolve_dimension(
                base, self.resolve_dimension(self.find_naming_base(bases, name), name)[0].name
            )

    def find_naming_base(self, bases: Sequence[str], name: str) -> str:
        """Return the base from which a dimension's name says the most: the one with the most join paths to it."""

        def count_paths(base: str) -> int:
            try:
                return len(self.resolve_dimension(base, self.resolve_dimension(base, name)[0].name))
            except Unanswerable:
                return 0

        return max(bases, key=count_paths)

    def resolve_dimension(self, base: str, name: str) -> list[Dimension]:
        """Return a dimension for each join path from `base` that fits `[relationship.]…entity[.attribute]`.

        A name on its own is an entity if there is one, and otherwise an attribute of `base`.
        """
        *qualifiers, last = map(slugify, name.split("."))
        entity = self.find(Entity, last)
        owner = self.find(Entity, qualifiers[-1] if qualifiers else base)
        attribute = owner.find_attribute(last) if owner else None
        if owner and attribute and (qualifiers or not entity):
            paths = self.find_join_paths(base, owner.name, qualifiers[:-1])
            return [Dimension(path, owner, attribute) for path in paths]
        if not entity:
            raise Unanswerable(f"There is no dimension `{name}`.")
        return [Dimension(path, entity) for path in self.find_join_paths(base, entity.name, qualifiers)]

    def list_join_paths(self, base: str) -> list[JoinPath]:
        """Return every path from `base` that repeats no row and no entity, the shortest first."""
        if base not in self._paths_by_base:
            paths: list[JoinPath] = [()]
            for path in paths:  # A breadth-first search: the list grows as it is read.
                paths += self._extend_path(base, path)
                if len(paths) > MAX_JOIN_PATHS:
                    raise Unanswerable(f"`{base}` has too many join paths for me to tell which one is meant.")
            self._paths_by_base[base] = paths
        return self._paths_by_base[base]

    def find_join_paths(self, base: str, target: str, via: Sequence[str] = ()) -> list[JoinPath]:
        """Return the paths to `target` through the relationships in `via`. One that `via` spells out in full wins."""
        paths = [path for path in self.list_join_paths(base) if _get_last_entity(base, path) == target]
        exact = [path for path in paths if not path or [step.name for step in path] == list(via)]
        fitting = exact or [path for path in paths if _passes_through(path, via)]
        if not fitting:
            raise Unanswerable(
                f"No relationship leads from `{base}` to just one row of `{target}`, so a row could be counted twice."
            )
        return fitting

    def _extend_path(self, base: str, path: JoinPath) -> list[JoinPath]:
        """Return the paths that are one join longer."""
        if len(path) >= MAX_JOINS:
            return []
        visited = {base, *(step.target for step in path)}
        steps = self._list_join_steps(_get_last_entity(base, path))
        return [(*path, step) for step in steps if step.target not in visited and self.find(Entity, step.target)]

    def _make_quotient_metric(self, numerator_name: str, denominator_name: str) -> Metric:
        numerator = self.get_metric(numerator_name)
        denominator = self.get_metric(denominator_name)
        *words, last = denominator.name.removesuffix("_count").split("_")
        return Metric.model_construct(
            name="_".join([numerator.name, "per", *words, singularize(last)]),
            numerator=numerator_name,
            denominator=denominator_name,
            unit="" if numerator.unit == denominator.unit else numerator.unit,
            inferred=numerator.inferred or denominator.inferred,
        )

    def _make_row_count_metric(self, metric: Metric) -> Metric:
        if not metric.entity:
            raise Unanswerable(f"`{metric.name}` is made of other metrics, so it has no rows of its own.")
        name = f"{self.get(Entity, metric.entity).noun}_count"
        return metric.model_copy(
            update={"name": name, "sql": "COUNT(*)", "unit": "", "synonyms": [], "description": ""}
        )

    def _make_active_count_metric(self, entity: Entity, metric: Metric) -> Metric:
        if len(entity.key) != 1:
            raise Unanswerable(f"`{entity.name}` has no single key to count its rows by.")
        key = exp.column(make_identifier(entity.key[0], self.dialect), make_identifier(entity.name, self.dialect))
        sql = exp.Count(this=exp.Distinct(expressions=[key])).sql(self.dialect.name)
        return self._make_row_count_metric(metric).model_copy(update={"name": f"{entity.noun}_count", "sql": sql})

    def _make_aggregate_metric(self, aggregate: PlainAggregate) -> Metric:
        entity = self.get(Entity, aggregate.entity)
        attribute = entity.find_attribute(slugify(aggregate.attribute))
        if not attribute or attribute.type != "number":
            raise Unanswerable(f"`{aggregate.entity}` has no numeric attribute `{aggregate.attribute}`.")
        value: exp.Expr = exp.maybe_parse(self.get_attribute_sql(entity, attribute), dialect=self.dialect.name)
        sql = _AGGREGATES[aggregate.function](this=value).sql(self.dialect.name)
        return Metric(name=f"{aggregate.function}_{attribute.name}", entity=entity.name, sql=sql, inferred=True)


def get_value_source(model: SemanticModel, entity: Entity, attribute: Attribute) -> str:
    """Return the key under which a table's profiles and value index hold an attribute: its column, or else its SQL."""
    return model.find_column(entity, attribute) or attribute.sql


def _get_last_entity(base: str, path: JoinPath) -> str:
    return path[-1].target if path else base


def _passes_through(path: JoinPath, relationships: Sequence[str]) -> bool:
    """Return whether the path has these relationships in this order, perhaps with others between them."""
    remaining = (step.name for step in path)
    return all(name in remaining for name in relationships)  # Each `in` consumes the generator up to its match.
