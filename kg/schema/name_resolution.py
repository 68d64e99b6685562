"""Resolve each name in a query to what it refers to, through CTEs, subqueries, aliases and stars."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from sqlglot import exp
from sqlglot.optimizer.scope import Scope

from data.sql.own_queries import TableLookup
from data.sql.parsing import ROW_ID_NAMES, is_in_semantic_view, list_scopes


@dataclass(frozen=True)
class ColumnOrigin:
    """The stored table and column that a column reference leads back to."""

    table: str
    column: str


@dataclass
class Relation:
    """Something that a SELECT reads from: a table, a CTE, a subquery or a table function."""

    title: str
    """Its name in messages: a table's label, or else its alias."""
    columns: dict[str, ColumnOrigin | None] = field(default_factory=dict)
    """Keyed by lower-case name. A computed column has no origin."""
    is_complete: bool = True
    """False when it may have further columns, as an unknown table or a pivot does."""
    reference: exp.Expr | None = None
    """The node that names it in the FROM clause."""
    scope: Scope | None = None
    """The query behind a CTE or a subquery."""

    def list_column_names(self) -> list[str]:
        """Return the names of the columns, spelled as in the warehouse where they are stored columns."""
        return [origin.column if origin else name for name, origin in self.columns.items()]


class NameResolver:
    """Resolves the table and column references of one query against the catalog."""

    def __init__(self, tree: exp.Expr, lookup: TableLookup) -> None:
        self.scopes = list_scopes(tree)
        self._lookup = lookup
        self._relations_by_scope: dict[int, dict[str, Relation]] = {}
        for scope in self.scopes:  # Innermost first, so that a long chain of CTEs needs no deep recursion.
            self.get_relations(scope)

    def iter_columns(self) -> Iterator[tuple[Scope, exp.Column]]:
        """Yield each column reference of each SELECT once, with its scope."""
        for scope in self.scopes:
            if isinstance(scope.expression, exp.Select):
                for column in scope.find_all(exp.Column):
                    if not is_in_semantic_view(column):
                        yield scope, column

    def get_relations(self, scope: Scope) -> dict[str, Relation]:
        """Return what one SELECT reads, by lower-case alias, in the order of its FROM clause."""
        key = id(scope)
        if key not in self._relations_by_scope:
            # A recursive CTE comes back here while it is being resolved, and finds this placeholder.
            self._relations_by_scope[key] = {"": Relation("", is_complete=False)}
            self._relations_by_scope[key] = {
                alias.lower(): self._resolve_relation(alias, node, scope)
                for alias, node in scope.references
                if not is_in_semantic_view(node)
            }
        return self._relations_by_scope[key]

    def get_visible_relations(self, scope: Scope) -> list[tuple[str, Relation]]:
        """Return the relations of this SELECT by alias, then those of the enclosing SELECTs that it may refer to."""
        outer = self.get_visible_relations(scope.parent) if scope.parent and scope.can_be_correlated else []
        return [*self.get_relations(scope).items(), *outer]

    def find_candidate_relations(self, scope: Scope, column: exp.Column) -> list[Relation]:
        """Return the relations that may hold `column`: the one that its qualifier names, or else all visible ones."""
        if is_in_semantic_view(column):
            return [Relation("", is_complete=False)]
        visible = self.get_visible_relations(scope)
        if column.table:
            return [relation for alias, relation in visible if alias == column.table.lower()][:1]
        return [relation for _, relation in visible]

    def find_relation(self, scope: Scope, column: exp.Column) -> Relation | None:
        """Return the relation that holds `column`, or None if none is known to."""
        candidates = self.find_candidate_relations(scope, column)
        return next((relation for relation in candidates if column.name.lower() in relation.columns), None)

    def find_origin(self, scope: Scope, column: exp.Column) -> ColumnOrigin | None:
        """Return the stored column behind a reference, or None if it is computed or unknown."""
        relation = self.find_relation(scope, column)
        return relation.columns[column.name.lower()] if relation else None

    def may_exist(self, scope: Scope, column: exp.Column) -> bool:
        """Return whether `column` may refer to something. This is False only when it certainly does not."""
        candidates = self.find_candidate_relations(scope, column)
        name = column.name.lower()
        if column.find_ancestor(exp.Comprehension):  # A comprehension declares its own variable.
            return True
        if column.table and not candidates:
            return self._may_be_struct_field(scope, column)
        if column.is_star or name in ROW_ID_NAMES:
            return True
        if any(name in relation.columns or not relation.is_complete for relation in candidates):
            return True
        if column.table:
            return False
        names_a_relation = name in dict(self.get_visible_relations(scope))
        return names_a_relation or _is_output_alias(scope, column)

    def find_ambiguous_aliases(self, scope: Scope, column: exp.Column) -> list[str]:
        """Return the aliases of the relations that an unqualified column could come from, if there are several.

        A column is not ambiguous if USING or NATURAL merges it, or if it stands in GROUP BY, HAVING or ORDER BY and
        is the name of an output.
        """
        name = column.name.lower()
        aliases = [alias for alias, relation in self.get_relations(scope).items() if name in relation.columns]
        if column.table or len(aliases) < 2:
            return []
        select = scope.expression
        for join in select.args.get("joins") or []:
            merged_names = [merged.name.lower() for merged in join.args.get("using") or []]
            if join.method or name in merged_names:
                return []
        is_output = any(output.output_name.lower() == name for output in select.expressions)
        if is_output and column.find_ancestor(exp.Order, exp.Group, exp.Having):
            return []
        return aliases

    def _may_be_struct_field(self, scope: Scope, column: exp.Column) -> bool:
        """Return whether a qualifier may be a struct column, as in `address.city` or `customer.address.city`."""
        qualifiers = [part.name.lower() for part in column.parts[:-1]]
        return any(
            alias in qualifiers
            or not relation.columns.keys().isdisjoint(qualifiers)
            or (not alias and isinstance(relation.reference, exp.Unnest))  # Its items' fields have no qualifier.
            for alias, relation in self.get_visible_relations(scope)
        )

    def _resolve_relation(self, alias: str, node: exp.Expr, scope: Scope) -> Relation:
        """Work out the columns of one item in a FROM or JOIN clause."""
        source = scope.sources.get(alias)
        if isinstance(node, exp.Table) and not node.db:
            ctes = {name.lower(): cte for name, cte in scope.cte_sources.items()}
            source = ctes.get(node.name.lower(), source)
        if isinstance(source, Scope):
            enclosing_cte = node.find_ancestor(exp.CTE)
            is_recursive = enclosing_cte and enclosing_cte.alias.lower() == node.name.lower()
            relation = Relation(alias, is_complete=False) if is_recursive else self._resolve_outputs(alias, source)
            relation.scope = source
        else:
            relation = self._resolve_table(alias, node)
        relation.reference = node
        if isinstance(node, exp.Table):
            _apply_column_list(relation, node.alias_column_names)
        if scope.pivots:
            relation.is_complete = False
        return relation

    def _resolve_table(self, alias: str, node: exp.Expr) -> Relation:
        table = self._lookup(node.db, node.name) if isinstance(node, exp.Table) else None
        if not table:
            return Relation(alias, is_complete=False)
        columns: dict[str, ColumnOrigin | None] = {
            column.name.lower(): ColumnOrigin(table.label, column.name) for column in table.columns
        }
        return Relation(table.label, columns, is_complete=bool(columns))

    def _resolve_outputs(self, title: str, scope: Scope) -> Relation:
        """Work out the columns that a CTE or a subquery returns. In a set operation, the first branch names them."""
        first_branch = scope
        while first_branch.set_operation_scopes:
            first_branch = first_branch.set_operation_scopes[0]
        if not isinstance(first_branch.expression, exp.Select):
            return Relation(title, is_complete=False)
        relation = Relation(title, is_complete=not scope.expression.args.get("by_name"))
        for output in first_branch.expression.selects:
            value = output.unalias()
            if output.is_star:
                self._expand_star(relation, first_branch, output)
            elif output.output_name and not value.find(exp.Columns):
                origin = self.find_origin(first_branch, value) if isinstance(value, exp.Column) else None
                if first_branch is not scope:  # Each branch of a set operation has an origin of its own.
                    origin = None
                relation.columns.setdefault(output.output_name.lower(), origin)
            else:
                relation.is_complete = False
        _apply_column_list(relation, scope.outer_columns)
        return relation

    def _expand_star(self, relation: Relation, scope: Scope, star: exp.Expr) -> None:
        """Add the columns that `*` or `alias.*` stands for to `relation`."""
        qualifier = star.text("table").lower()
        sources = [source for alias, source in self.get_relations(scope).items() if not qualifier or alias == qualifier]
        for source in sources:
            for name, origin in source.columns.items():
                relation.columns.setdefault(name, origin)
        renames_columns = any(node.args.get("rename") for node in star.find_all(exp.Star))
        if not sources or renames_columns or not all(source.is_complete for source in sources):
            relation.is_complete = False


def _apply_column_list(relation: Relation, names: list[str]) -> None:
    """Rename the first columns of a relation, as `AS t(a, b)` does."""
    if names:
        remaining = list(relation.columns.items())[len(names) :]
        relation.columns = {name.lower(): None for name in names} | dict(remaining)


def _is_output_alias(scope: Scope, column: exp.Column) -> bool:
    """Return whether another output of this SELECT, or of an enclosing one, has the column's name as its alias."""
    own_output = column.find_ancestor(exp.Alias)
    for output in scope.expression.expressions:
        if isinstance(output, exp.Alias) and output is not own_output and output.alias.lower() == column.name.lower():
            return True
    return bool(scope.parent and scope.can_be_correlated and _is_output_alias(scope.parent, column))
