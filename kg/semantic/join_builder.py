"""One entity's rows with what they belong to joined on. No join here repeats a row, or drops one that WHERE keeps."""

from sqlglot import exp

from data.sql.predicates import find_null_rejected_column
from data.sql.quoting import make_identifier, make_table_ref
from kg.semantic.measures import parenthesize, parse_expression
from kg.semantic.model import Dimension, JoinPath, SemanticModel
from kg.semantic.query import Unanswerable
from kg.semantic.spec import Attribute, Entity
from kg.text.tokens import slugify

METRIC_TIME = "metric_time"
"""In a metric's conditions, its own time."""


class JoinBuilder:
    def __init__(self, model: SemanticModel, base: str, time: str = "") -> None:
        self._model, self._base, self._time = model, model.get(Entity, base), time
        self._aliases = {"": model.get_table(self._base).name}
        self._select = exp.Select().from_(make_table_ref(model.get_table(self._base), model.dialect))
        self.entities = [self._base]

    def build_select(self, outputs: list[exp.Expr], conditions: list[exp.Expr]) -> exp.Select:
        self._select.set("expressions", outputs)
        flat = [part for it in conditions for part in (it.flatten() if isinstance(it, exp.And) else [it])]
        needed = {column.table for column in map(find_null_rejected_column, flat) if column}
        for join in self._select.args.get("joins") or []:
            if join.alias_or_name in needed:  # WHERE drops the rows without a match anyway.
                join.set("side", None)
        return self._select.where(*flat, copy=False) if flat else self._select

    def get_dimension(self, name: str) -> Dimension:
        readings = self._model.resolve_dimension(self._base.name, name)
        if len(readings) > 1:
            raise Unanswerable(f"`{name}` may be {' or '.join(f'`{it.full_name}`' for it in readings)}. Name one.")
        return readings[0]

    def bind_attribute(self, dimension: Dimension, attribute: Attribute) -> exp.Expr:
        return parenthesize(self._bind(self._model.get_attribute_sql(dimension.entity, attribute), dimension.path))

    def bind_time(self) -> tuple[exp.Expr, Attribute]:
        found = self.get_dimension(self._time) if self._time else None
        if not found or not found.attribute or found.attribute.type != "time":
            raise Unanswerable(f"`{self._base.name}` has no one time by which its rows fall into a period.")
        return self.bind_attribute(found, found.attribute), found.attribute

    def bind_sql(self, sql: str, owner: str) -> exp.Expr:
        """SQL whose bare names are columns of `owner`."""
        return self._bind(sql, self.get_dimension(owner).path)

    def bind_column(self, path: JoinPath, name: str) -> exp.Column:
        entity = self._entity_at(path)
        column = self._model.get_table(entity).find_column(name)
        if not column:
            raise Unanswerable(f"There is no column `{name}` in `{entity.table}`.")
        dialect = self._model.dialect
        node = exp.Column(this=make_identifier(column.name, dialect), table=make_identifier(self._alias(path), dialect))
        node.meta["declared"] = column.type.upper()
        return node

    def _bind(self, sql: str, path: JoinPath) -> exp.Expr:
        owner = self._entity_at(path)

        def bound(node: exp.Expr) -> exp.Expr:
            if not isinstance(node, exp.Column) or node.find_ancestor(exp.Query):
                return node
            if not node.table:
                is_time = node.name == METRIC_TIME and not self._model.get_table(owner).find_column(METRIC_TIME)
                return self.bind_time()[0] if is_time else self.bind_column(path, node.name)
            *via, target = (slugify(part.name) for part in node.parts[:-1])
            ways = self._model.find_join_paths(owner.name, self._model.get(Entity, target).name, via)
            if len(ways) > 1:
                through = " or ".join(f"`{Dimension(way, self._entity_at(way)).full_name}`" for way in ways)
                raise Unanswerable(f"`{target}` may be {through}. Name one.")
            return self.bind_column((*path, *ways[0]), node.name)

        return parse_expression(sql, self._model.dialect).transform(bound, copy=False)

    def _entity_at(self, path: JoinPath) -> Entity:
        return self._model.get(Entity, path[-1].target) if path else self._base

    def _alias(self, path: JoinPath) -> str:
        route = ".".join(step.name for step in path)
        if route not in self._aliases:
            self._alias(path[:-1])
            entity = self._entity_at(path)
            table, taken = self._model.get_table(entity), {alias.lower() for alias in self._aliases.values()}
            names = [table.name, route.replace(".", "_"), f"{table.name}_{len(taken)}"]
            alias = self._aliases[route] = next(name for name in names if name.lower() not in taken)
            source = make_table_ref(table, self._model.dialect, alias if alias != table.name else "")
            on = [
                self.bind_column(path[:-1], ours).eq(self.bind_column(path, theirs))
                for ours, theirs in path[-1].columns.items()
            ]
            self._select.append("joins", exp.Join(this=source, side="LEFT", on=exp.and_(*on)))
            self.entities.append(entity)
        return self._aliases[route]
