"""What each name in a query refers to, through CTEs, subqueries, aliases and stars."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from sqlglot import exp
from sqlglot.optimizer.scope import Scope

from data.sql.parsing import ROW_ID_NAMES, list_scopes
from data.sql.policy_rewrite import TableLookup


@dataclass(frozen=True)
class ColumnOrigin:
    """A stored column."""

    table: str
    column: str


@dataclass
class Relation:
    """Something that a query selects from."""

    title: str
    columns: dict[str, ColumnOrigin | None] = field(default_factory=dict)
    """By lower-case name. A computed column has no origin."""
    complete: bool = True
    """False when it may have further columns, as an unknown table or a pivot does."""


class NameResolver:
    def __init__(self, tree: exp.Expr, lookup: TableLookup) -> None:
        self.scopes = list_scopes(tree)
        self._lookup = lookup
        self._relations: dict[int, dict[str, Relation]] = {}

    def iter_columns(self) -> Iterator[tuple[Scope, exp.Column]]:
        """Each column reference of each SELECT, once."""
        for scope in self.scopes:
            if isinstance(scope.expression, exp.Select):
                yield from ((scope, column) for column in scope.find_all(exp.Column))

    def get_relations(self, scope: Scope) -> dict[str, Relation]:
        """What one SELECT reads, by lower-case alias, in the order of its FROM clause."""
        if id(scope) not in self._relations:
            self._relations[id(scope)] = {"": Relation("", complete=False)}  # Seen only by a CTE that recurs.
            self._relations[id(scope)] = {
                alias.lower(): self._relation(alias, node, scope) for alias, node in scope.references
            }
        return self._relations[id(scope)]

    def get_visible_relations(self, scope: Scope) -> list[tuple[str, Relation]]:
        """The relations of this SELECT, then those of the ones around it that it may refer to."""
        outer = self.get_visible_relations(scope.parent) if scope.parent and scope.can_be_correlated else []
        return [*self.get_relations(scope).items(), *outer]

    def find_candidate_relations(self, scope: Scope, column: exp.Column) -> list[Relation]:
        """The relations in which `column` is looked for."""
        reach = self.get_visible_relations(scope)
        if column.table:
            return [relation for alias, relation in reach if alias == column.table.lower()][:1]
        return [relation for _, relation in reach]

    def find_origin(self, scope: Scope, column: exp.Column) -> ColumnOrigin | None:
        name = column.name.lower()
        return next(
            (found.columns[name] for found in self.find_candidate_relations(scope, column) if name in found.columns),
            None,
        )

    def may_exist(self, scope: Scope, column: exp.Column) -> bool:
        """False only when `column` surely refers to nothing."""
        candidates, name = self.find_candidate_relations(scope, column), column.name.lower()
        if column.find_ancestor(exp.Comprehension):  # It names its own variable.
            return True
        if column.table and not candidates:
            # The qualifier may be a struct column: address.city, or customer.address.city.
            parts = [part.name.lower() for part in column.parts[:-1]]
            return any(
                alias in parts or not found.columns.keys().isdisjoint(parts)
                for alias, found in self.get_visible_relations(scope)
            )
        if column.is_star or name in ROW_ID_NAMES or any(name in it.columns or not it.complete for it in candidates):
            return True
        return not column.table and (name in dict(self.get_visible_relations(scope)) or _is_alias(scope, column))

    def find_ambiguous_aliases(self, scope: Scope, column: exp.Column) -> list[str]:
        """The aliases of this SELECT that all have a bare column, unless USING or an output's name settles it."""
        name, select = column.name.lower(), scope.expression
        joins = select.args.get("joins") or []
        is_merged = any(
            join.method or name in (it.name.lower() for it in join.args.get("using") or []) for join in joins
        )
        is_output = bool(column.find_ancestor(exp.Order, exp.Group, exp.Having)) and any(
            it.output_name.lower() == name for it in select.expressions
        )
        holders = [alias for alias, relation in self.get_relations(scope).items() if name in relation.columns]
        return holders if len(holders) > 1 and not (column.table or is_merged or is_output) else []

    def _relation(self, alias: str, node: exp.Expr, scope: Scope) -> Relation:
        source = scope.sources.get(alias)
        if isinstance(node, exp.Table) and not node.db:
            ctes = {name.lower(): cte for name, cte in scope.cte_sources.items()}
            source = ctes.get(node.name.lower(), source)
        around = node.find_ancestor(exp.CTE)
        if isinstance(source, Scope) and around and around.alias.lower() == node.name.lower():
            relation = Relation(alias, complete=False)  # A CTE that recurs.
        elif isinstance(source, Scope):
            relation = self._output(alias, source)
        elif isinstance(node, exp.Table) and (table := self._lookup(node.db, node.name)):
            columns = {column.name.lower(): ColumnOrigin(table.label, column.name) for column in table.columns}
            relation = Relation(table.label, {**columns}, bool(columns))
        else:
            relation = Relation(alias, complete=False)
        if isinstance(node, exp.Table):
            _rename(relation, node.alias_column_names)
        if scope.pivots:
            relation.complete = False
        return relation

    def _output(self, title: str, scope: Scope) -> Relation:
        first = scope
        while first.set_operation_scopes:
            first = first.set_operation_scopes[0]
        if not isinstance(first.expression, exp.Select):
            return Relation(title, complete=False)
        relation = Relation(title, complete=not scope.expression.args.get("by_name"))
        for selected in first.expression.selects:
            inner = selected.unalias()
            if selected.is_star:
                self._expand(relation, first, selected)
            elif selected.output_name and not inner.find(exp.Columns):
                origin = self.find_origin(first, inner) if isinstance(inner, exp.Column) else None
                relation.columns.setdefault(selected.output_name.lower(), origin if first is scope else None)
            else:
                relation.complete = False
        _rename(relation, scope.outer_columns)
        return relation

    def _expand(self, relation: Relation, scope: Scope, star: exp.Expr) -> None:
        qualifier = star.text("table").lower()
        parts = [part for alias, part in self.get_relations(scope).items() if qualifier in ("", alias)]
        for part in parts:
            for name, origin in part.columns.items():
                relation.columns.setdefault(name, origin)
        renames = any(node.args.get("rename") for node in star.find_all(exp.Star))
        relation.complete &= bool(parts) and not renames and all(part.complete for part in parts)


def _rename(relation: Relation, names: list[str]) -> None:
    """Apply a column list, as in `AS t(a, b)`."""
    if names:
        rest = list(relation.columns.items())[len(names) :]
        relation.columns = {name.lower(): None for name in names} | dict(rest)


def _is_alias(scope: Scope, column: exp.Column) -> bool:
    """Whether an output column of this SELECT, or of one around it, has the name."""
    aliases = (selected for selected in scope.expression.expressions if isinstance(selected, exp.Alias))
    own = column.find_ancestor(exp.Alias)
    if any(alias is not own and alias.alias.lower() == column.name.lower() for alias in aliases):
        return True
    return bool(scope.parent and scope.can_be_correlated and _is_alias(scope.parent, column))
