"""Builds a SELECT on one entity, joining other entities as their columns are used.

No join here repeats a row, or drops one that the WHERE clause would keep.
"""

from collections.abc import Sequence

from sqlglot import exp

from data.sql.predicates import find_null_rejected_column
from data.sql.quoting import make_identifier, make_table_ref
from kg.semantic.measures import parenthesize, parse_expression
from kg.semantic.model import Dimension, JoinPath, SemanticModel
from kg.semantic.query import Unanswerable
from kg.semantic.spec import Attribute, Entity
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
        self._select = exp.Select().from_(make_table_ref(table, model.dialect))
        self._alias_by_route: dict[tuple[str, ...], str] = {(): table.name}
        self.entities = [self._base]

    def build_select(self, outputs: list[exp.Expr], conditions: list[exp.Expr]) -> exp.Select:
        self._select.set("expressions", outputs)
        conjuncts: list[exp.Expr] = []
        for condition in conditions:
            conjuncts += condition.flatten() if isinstance(condition, exp.And) else [condition]
        required_aliases = {column.table for column in map(find_null_rejected_column, conjuncts) if column}
        for join in self._select.args.get("joins") or []:
            if join.alias_or_name in required_aliases:  # WHERE drops the rows without a match anyway.
                join.set("side", None)
        return self._select.where(*conjuncts, copy=False) if conjuncts else self._select

    def get_dimension(self, name: str) -> Dimension:
        """Return the dimension of this name. Raises `Unanswerable` unless it has exactly one join path."""
        dimensions = self.model.resolve_shared_dimension(self._base.name, name, self._bases)
        _require_one_path(name, dimensions)
        return dimensions[0]

    def bind_attribute(self, dimension: Dimension, attribute: Attribute) -> exp.Expr:
        sql = self.model.get_attribute_sql(dimension.entity, attribute)
        return parenthesize(self._bind_expression(sql, dimension.path))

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

    def bind_column(self, path: JoinPath, name: str) -> exp.Column:
        entity = self._get_entity(path)
        column = self.model.get_table(entity).find_column(name)
        if not column:
            raise Unanswerable(f"There is no column `{name}` in `{entity.table}`.")
        dialect = self.model.dialect
        alias = self._ensure_joined(path)
        node = exp.Column(this=make_identifier(column.name, dialect), table=make_identifier(alias, dialect))
        node.meta[DECLARED_TYPE] = column.type.upper()
        return node

    def _bind_expression(self, sql: str, path: JoinPath) -> exp.Expr:
        return parse_expression(sql, self.model.dialect).transform(self._bind_node, path, copy=False)

    def _bind_node(self, node: exp.Expr, path: JoinPath) -> exp.Expr:
        """Bind a column that the entity at the end of `path` refers to. Subqueries are left as they are."""
        if not isinstance(node, exp.Column) or node.find_ancestor(exp.Query):
            return node
        owner = self._get_entity(path)
        if node.table:
            path += self._resolve_qualifier(node, owner)
        elif node.name == METRIC_TIME and not self.model.get_table(owner).find_column(METRIC_TIME):
            value, attribute = self.bind_time()
            value.meta[TIME_ATTRIBUTE] = attribute
            return value
        column = self.bind_column(path, node.name)
        if _is_typed_by_hand(node, column.meta[DECLARED_TYPE]):
            return column
        return self.model.dialect.to_exact_number(column, column.meta[DECLARED_TYPE])

    def _resolve_qualifier(self, column: exp.Column, owner: Entity) -> JoinPath:
        """Return the path from `owner` to the entity of a column written `[relationship.]…entity.column`."""
        *via, name = (slugify(part.name) for part in column.parts[:-1])
        paths = self.model.find_join_paths(owner.name, self.model.get(Entity, name).name, via)
        _require_one_path(name, [Dimension(path, self._get_entity(path)) for path in paths])
        return paths[0]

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
        alias = self._choose_alias(table.name, route)
        self._alias_by_route[route] = alias  # Binding the join's own columns needs it.
        equalities = [
            self.bind_column(path[:-1], source_column).eq(self.bind_column(path, target_column))
            for source_column, target_column in path[-1].columns.items()
        ]
        table_ref = make_table_ref(table, self.model.dialect, alias if alias != table.name else "")
        self._select.append("joins", exp.Join(this=table_ref, side="LEFT", on=exp.and_(*equalities)))
        self.entities.append(entity)

    def _choose_alias(self, table_name: str, route: tuple[str, ...]) -> str:
        taken = {alias.lower() for alias in self._alias_by_route.values()}
        candidates = [table_name, "_".join(route), f"{table_name}_{len(taken)}"]
        return next(alias for alias in candidates if alias.lower() not in taken)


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
