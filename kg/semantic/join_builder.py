"""Builds a SELECT on one entity, joining other entities as their columns are used.

No join here repeats a row, or drops one that the WHERE clause would keep.
"""

from collections.abc import Sequence

from sqlglot import exp

from data.catalog import Table
from data.sql.own_queries import choose_partitions
from data.sql.predicates import find_null_rejected_column
from data.sql.quoting import make_column_ref, make_identifier, make_table_ref, split_field_path
from kg.semantic.measures import parenthesize, parse_expression
from kg.semantic.model import Dimension, JoinPath, SemanticModel
from kg.semantic.query import Unanswerable
from kg.semantic.spec import Attribute, Entity, Relationship
from kg.text.tokens import slugify

METRIC_TIME = "metric_time"
"""In a metric's conditions, this name stands for the metric's own time."""
DECLARED_TYPE = "declared"
"""The key in a bound column's `meta` that holds its type in the warehouse."""
TIME_ATTRIBUTE = "time_attribute"
"""The key in the `meta` of a bound `metric_time` that holds its attribute."""


class JoinBuilder:
    """Collects the joins of one SELECT. Each `bind` method returns qualified SQL and adds the joins that it needs."""

    def __init__(self, model: SemanticModel, base: str, time: str = "", bases: Sequence[str] = ()) -> None:
        """`bases` lists the base entities of the whole query, if it has several."""
        self._bases = bases or [base]
        self.model = model
        self._base = model.get(Entity, base)
        self._time = time
        table = model.get_table(self._base)
        alias = _name_alias(table)
        self._select = exp.Select().from_(make_table_ref(table, model.dialect, alias if alias != table.name else ""))
        self._alias_by_route: dict[tuple[str, ...], str] = {(): alias}
        self.entities = [self._base]
        self.steps: list[Relationship] = []
        """The relationship behind each join."""

    def build_select(self, outputs: list[exp.Expr], conditions: list[exp.Expr]) -> exp.Select:
        self._select.set("expressions", outputs)
        conjuncts: list[exp.Expr] = []
        for condition in conditions:
            conjuncts += condition.flatten() if isinstance(condition, exp.And) else [condition]
        required_aliases = {column.table for column in map(find_null_rejected_column, conjuncts) if column}
        for join in self._select.args.get("joins") or []:
            if join.alias_or_name in required_aliases:  # WHERE drops the rows without a match anyway.
                join.set("side", None)
        if conjuncts:
            self._select.where(*conjuncts, copy=False)
        if any(table.requires_partition_filter or table.wildcard for table in map(self.model.get_table, self.entities)):
            choose_partitions(self._select, self._find_table, self.model.dialect)
        return self._select

    def get_dimension(self, name: str) -> Dimension:
        """Return the dimension of this name. Raises `Unanswerable` unless it has exactly one join path."""
        dimensions = self.model.resolve_shared_dimension(self._base.name, name, self._bases)
        _require_one_path(name, dimensions)
        return dimensions[0]

    def bind_attribute(self, dimension: Dimension, attribute: Attribute) -> exp.Expr:
        sql = self.model.get_attribute_sql(dimension.entity, attribute)
        value = parenthesize(self._bind_expression(sql, dimension.path))
        if attribute.type == "category" and isinstance(value, exp.Column):
            declared_type = value.meta[DECLARED_TYPE]
            value = self.model.dialect.to_exact_text(value, declared_type)
            value.meta[DECLARED_TYPE] = declared_type
        return value

    def bind_time(self) -> tuple[exp.Expr, Attribute]:
        """Return the SQL and the attribute that date the base entity's rows."""
        dimension = self.get_dimension(self._time) if self._time else None
        if not dimension or not dimension.attribute or dimension.attribute.type != "time":
            raise Unanswerable(
                f"`{self._base.name}` has no default time, so I cannot tell which period a row belongs to."
            )
        return self.bind_attribute(dimension, dimension.attribute), dimension.attribute

    def bind_sql(self, sql: str, owner: str) -> exp.Expr:
        """Bind SQL whose unqualified names are columns of the entity `owner`."""
        return self._bind_expression(sql, self.get_dimension(owner).path)

    def bind_column(self, path: JoinPath, name: str) -> exp.Expr:
        column = self.model.get_column(self._get_entity(path), name)
        dialect = self.model.dialect
        top_level_name, *fields = split_field_path(column.name, dialect)
        node: exp.Expr = make_column_ref(top_level_name, dialect, self._ensure_joined(path))
        for field in fields:
            node = exp.Dot(this=node, expression=make_identifier(field, dialect))
        node.meta[DECLARED_TYPE] = column.type.upper()
        return node

    def _bind_expression(self, sql: str, path: JoinPath) -> exp.Expr:
        return parse_expression(sql, self.model.dialect).transform(self._bind_node, path, copy=False)

    def _bind_node(self, node: exp.Expr, path: JoinPath) -> exp.Expr:
        """Bind a column that the entity at the end of `path` refers to. Subqueries are left as they are."""
        if not isinstance(node, exp.Column) or node.find_ancestor(exp.Query):
            return node
        owner = self._get_entity(path)
        *qualifiers, name = self._split_reference(node, owner)
        if qualifiers:
            path += self._resolve_qualifier(qualifiers, owner)
        elif node.name == METRIC_TIME and not self.model.get_table(owner).find_column(METRIC_TIME):
            value, attribute = self.bind_time()
            value.meta[TIME_ATTRIBUTE] = attribute
            return value
        column = self.bind_column(path, name)
        if isinstance(node.parent, exp.Is | exp.Count | exp.Min) and self._holds_zero_dates(path, name):
            return exp.Nullif(this=column, expression=exp.convert(0))
        if _is_typed_by_hand(node, column.meta[DECLARED_TYPE]):
            return column
        return self.model.dialect.to_exact_number(column, column.meta[DECLARED_TYPE])

    def _holds_zero_dates(self, path: JoinPath, name: str) -> bool:
        entity = self._get_entity(path)
        return any(
            (self.model.find_column(entity, attribute) or "").lower() == name.lower()
            for attribute in entity.attributes
            if attribute.storage.encoding == "native" and attribute.storage.blanks
        )

    def _split_reference(self, column: exp.Column, owner: Entity) -> list[str]:
        """Return a reference's qualifiers and then the column's name, which for a nested field has dots in it."""
        parts = [part.name for part in column.parts]
        for position in range(len(parts) - 1) if self.model.dialect.lists_nested_fields else ():
            entity = self.model.find(Entity, slugify(parts[position - 1])) if position else owner
            path = ".".join(parts[position:])
            if entity and self.model.get_table(entity).find_column(path):
                return [*parts[:position], path]
        return parts

    def _resolve_qualifier(self, qualifiers: list[str], owner: Entity) -> JoinPath:
        """Return the path from `owner` to the entity of a column written `[relationship.]…entity.column`."""
        *via, name = map(slugify, qualifiers)
        paths = self.model.find_join_paths(owner.name, self.model.get(Entity, name).name, via)
        _require_one_path(name, [Dimension(path, self._get_entity(path)) for path in paths])
        return paths[0]

    def _find_table(self, schema: str, name: str) -> Table | None:
        label = f"{schema}.{name}" if schema else name
        return next((table for table in map(self.model.get_table, self.entities) if table.label == label), None)

    def _get_entity(self, path: JoinPath) -> Entity:
        return self.model.get(Entity, path[-1].target) if path else self._base

    def _ensure_joined(self, path: JoinPath) -> str:
        """Join each table on the path that is not joined yet, and return the alias of the last."""
        route = tuple(step.name for step in path)
        if route not in self._alias_by_route:
            self._ensure_joined(path[:-1])
            self._add_join(path, route)
        return self._alias_by_route[route]

    def _add_join(self, path: JoinPath, route: tuple[str, ...]) -> None:
        entity = self._get_entity(path)
        table = self.model.get_table(entity)
        alias = self._choose_alias(_name_alias(table), route)
        self._alias_by_route[route] = alias  # Binding the join's own columns needs it.
        equalities = [
            self.bind_column(path[:-1], source_column).eq(self.bind_column(path, target_column))
            for source_column, target_column in path[-1].columns.items()
        ]
        table_ref = make_table_ref(table, self.model.dialect, alias if alias != table.name else "")
        self._select.append("joins", exp.Join(this=table_ref, side="LEFT", on=exp.and_(*equalities)))
        self.entities.append(entity)
        self.steps.append(path[-1])

    def _choose_alias(self, table_name: str, route: tuple[str, ...]) -> str:
        taken = {alias.lower() for alias in self._alias_by_route.values()}
        candidates = [table_name, "_".join(route), f"{table_name}_{len(taken)}"]
        return next(alias for alias in candidates if alias.lower() not in taken)


def _name_alias(table: Table) -> str:
    """Return what a query calls a table: its name, but `events` for `events_*`."""
    return table.name.rstrip("_*") if table.wildcard else table.name


def _is_typed_by_hand(column: exp.Column, declared_type: str) -> bool:
    """Return whether the SQL relies on the column's own type, as `price > '$5'` and `price + 5::money` do."""
    operation = column.find_ancestor(exp.Predicate, exp.Add, exp.Sub, exp.Coalesce)
    if not operation:
        return False
    if any(operand.is_string for operand in operation.iter_expressions()):
        return True
    return any(cast.to.sql() == declared_type for cast in operation.find_all(exp.Cast))


def _require_one_path(name: str, dimensions: list[Dimension]) -> None:
    if len(dimensions) > 1:
        choices = " or ".join(f"`{dimension.full_name}`" for dimension in dimensions)
        raise Unanswerable(f"`{name}` may be {choices}. Use one of these names.")
