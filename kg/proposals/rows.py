"""Works out which entity's rows a SELECT aggregates, and writes its columns as the semantic model names them."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from sqlglot import exp

from data.sql.quoting import make_identifier
from kg.schema.tables import KnownTable
from kg.semantic.model import JoinPath
from kg.semantic.query import Unanswerable
from kg.semantic.spec import Entity, Relationship
from kg.sql_checks.rules.context import split_conjunction
from kg.view import View

MAX_NAMED_STEPS = 2
"""A column's name has room for this many relationships before its entity."""

_Pairs = dict[tuple[str, str], dict[str, str]]
"""By the aliases of two tables, in both orders: the columns on which they are joined."""


@dataclass(frozen=True)
class Rows:
    """The rows of a SELECT, seen from a table whose rows no join repeats."""

    view: View
    base: str
    """The alias of that table."""
    tables: dict[str, KnownTable]
    entities: dict[str, Entity]
    routes: dict[str, tuple[str, ...]]
    """The aliases that lead to each table from the base, ending with its own."""
    pairs: _Pairs
    optional: frozenset[str]
    """The tables that are joined with LEFT JOIN."""
    conditions: list[exp.Expr]
    """Those of WHERE and ON, apart from the equalities that join."""

    @property
    def entity(self) -> Entity:
        return self.entities[self.base]

    def table_of(self, column: exp.Column) -> KnownTable:
        return self.tables[column.table]

    def find_path(self, alias: str) -> JoinPath:
        """Return the relationships that lead to a table. Raises `Unanswerable` if the model cannot have them."""
        route = self.routes[alias]
        return tuple(
            _find_step(self.entities[source], self.entities[target], self.pairs[source, target], self.view)
            for source, target in zip((self.base, *route), route, strict=False)
        )

    def list_qualifiers(self, alias: str) -> list[str]:
        """Return the names that go before a table's column: its entity, after its relationships if it has two paths."""
        if alias == self.base:
            return []
        path, name = self.find_path(alias), self.entities[alias].name
        known = self.view.semantic_model.list_join_paths(self.entity.name)
        if sum(1 for other in known if other and other[-1].target == name) <= 1 and name != self.entity.name:
            return [name]
        if len(path) > MAX_NAMED_STEPS or name == self.entity.name:
            raise Unanswerable(f"The way to `{name}` cannot be named.")
        return [*(step.name for step in path), name]

    def translate(self, value: exp.Expr, *, qualifies: bool = True) -> exp.Expr:
        """Return a copy of an expression with its columns named as in a model file."""

        def rename(node: exp.Expr) -> exp.Expr:
            if not isinstance(node, exp.Column):
                return node
            names = [*(self.list_qualifiers(node.table) if qualifies else []), node.name]
            parts = [make_identifier(name, self.view.warehouse.dialect) for name in reversed(names)]
            return exp.Column(**dict(zip(("this", "table", "db", "catalog"), parts, strict=False)))

        return value.transform(rename)


def list_row_readings(select: exp.Select, view: View) -> list[Rows]:
    """Return a SELECT's rows as seen from each table that they do not repeat, and qualify its columns in place.

    The list is empty if every table's rows may be repeated, or if the SELECT reads anything but whole tables.
    """
    joins: list[exp.Join] = select.args.get("joins") or []
    source = select.args.get("from_")
    if not source or select.args.get("laterals") or any(join.method or join.side not in ("", "LEFT") for join in joins):
        return []
    if any(join.kind not in ("", "INNER", "OUTER", "CROSS") for join in joins):
        return []
    tables: dict[str, KnownTable] = {}
    entities: dict[str, Entity] = {}
    for item in [source.this, *(join.this for join in joins)]:
        table = _find_whole_table(item, view)
        found = view.list_entities(table.label) if table else []
        if not table or not found or table.deprecated or table.family is not None:
            return []
        tables[item.alias_or_name.lower()] = table
        entities[item.alias_or_name.lower()] = min(found, key=lambda entity: entity.name)
    _qualify_columns(select, tables)

    optional = frozenset(join.alias_or_name.lower() for join in joins if join.side)
    pairs: _Pairs = defaultdict(dict)
    conditions = []
    for condition, is_optional in _iter_conditions(select, tables):
        left, right = condition.this, condition.expression
        if isinstance(condition, exp.EQ) and _are_columns_of_two_tables(left, right):
            pairs[left.table, right.table][left.name] = right.name
            pairs[right.table, left.table][right.name] = left.name
        elif is_optional:
            return []
        else:
            conditions.append(condition)
    if len(pairs) != 2 * (len(tables) - 1):
        return []
    routes = {alias: _find_routes(alias, pairs, tables, entities, view) for alias in tables}
    return [
        Rows(view, alias, tables, entities, found_routes, dict(pairs), optional, conditions)
        for alias, found_routes in routes.items()
        if len(found_routes) == len(tables)
    ]


def _find_whole_table(item: exp.Expr, view: View) -> KnownTable | None:
    if not isinstance(item, exp.Table) or item.alias_column_names:
        return None
    if any(value for key, value in item.args.items() if key not in ("this", "db", "catalog", "alias")):
        return None  # It is sampled, pivoted, or read as of another time.
    cte_names = {cte.alias.lower() for cte in item.root().find_all(exp.CTE)}
    return None if not item.db and item.name.lower() in cte_names else view.lookup_table(item.db, item.name)


def _qualify_columns(select: exp.Select, tables: dict[str, KnownTable]) -> None:
    """Give each of a SELECT's own columns its table's alias and its stored name. An unknown one gets no alias."""
    for column in list(select.find_all(exp.Column)):
        if column.parent_select is not select or column.is_star:
            continue
        aliases = [alias for alias in tables if column.table.lower() in ("", alias)]
        matches = [(alias, found) for alias in aliases if (found := tables[alias].find_column(column.name))]
        column.set("table", exp.to_identifier(matches[0][0]) if matches else None)
        if matches:
            column.set("this", exp.to_identifier(matches[0][1].name))


def _iter_conditions(select: exp.Select, tables: dict[str, KnownTable]) -> Iterator[tuple[exp.Expr, bool]]:
    """Yield the conditions of the joins and of WHERE, each with whether it belongs to a LEFT JOIN."""
    for join in select.args.get("joins") or []:
        for name in join.args.get("using") or []:
            sides = [(alias, found) for alias, table in tables.items() if (found := table.find_column(name.name))]
            columns = {alias: exp.column(found.name, alias) for alias, found in sides}
            if own := columns.get(join.alias_or_name.lower()):
                yield next(iter(columns.values())).eq(own), bool(join.side)
        for condition in split_conjunction(join.args["on"]) if join.args.get("on") else []:
            yield condition.unnest(), bool(join.side)
    for condition in split_conjunction(select.args["where"].this) if select.args.get("where") else []:
        yield condition.unnest(), False


def _are_columns_of_two_tables(left: exp.Expr, right: exp.Expr) -> bool:
    if not isinstance(left, exp.Column) or not isinstance(right, exp.Column):
        return False
    return bool(left.table and right.table and left.table != right.table)


def _find_routes(
    base: str, pairs: _Pairs, tables: dict[str, KnownTable], entities: dict[str, Entity], view: View
) -> dict[str, tuple[str, ...]]:
    """Return the route to each table that has at most one row for each row of `base`."""
    routes: dict[str, tuple[str, ...]] = {base: ()}
    reached = [base]
    for alias in reached:  # The list grows as it is read.
        for (source, target), columns in pairs.items():
            if source != alias or target in routes:
                continue
            table, names = tables[target], set(columns.values())
            keys = [key for key in (table.primary_key, entities[target].key) if key not in table.unconfirmed_keys]
            is_unique = any(key and names.issuperset(key) for key in keys) or any(map(table.is_unique, names))
            if is_unique or _find_modelled_step(entities[source], entities[target], columns, view):
                routes[target] = (*routes[alias], target)
                reached.append(target)
    return routes


def _find_modelled_step(source: Entity, target: Entity, columns: dict[str, str], view: View) -> Relationship | None:
    def fold(pairs: dict[str, str]) -> dict[str, str]:
        return {left.lower(): right.lower() for left, right in pairs.items()}

    for _, step in view.list_modelled_joins(source.table):
        if (step.source, step.target, fold(step.columns)) == (source.name, target.name, fold(columns)):
            return step
    return None


def _find_step(source: Entity, target: Entity, columns: dict[str, str], view: View) -> Relationship:
    """Return the model's relationship for a join, or else a new one that opens no second path to any entity."""
    if step := _find_modelled_step(source, target, columns, view):
        return step
    model = view.semantic_model
    own, added = (
        {entity.name, *(path[-1].target for path in model.list_join_paths(entity.name) if path)}
        for entity in (source, target)
    )
    joins_team_entities = not source.inferred and not all(model.get(Entity, name).inferred for name in added)
    if own & added or joins_team_entities:
        raise Unanswerable(f"A relationship to `{target.name}` could make other questions ambiguous.")
    fields = {"name": target.noun, "from": source.name, "to": target.name, "columns": columns, "inferred": True}
    return Relationship.model_validate(fields)
