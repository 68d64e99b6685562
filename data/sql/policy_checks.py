"""Refuse the forms of SQL that `policy_rewrite` cannot make safe, or whose meaning it would change."""

from dataclasses import dataclass, field

from sqlglot import exp
from sqlglot.optimizer.scope import Scope

from data.dialects import Dialect
from data.errors import QueryError
from data.sql.parsing import ROW_ID_NAMES, list_scopes

_ROW_GENERATOR_PREFIXES = (
    "unnest",
    "generate_",
    "range",
    "sequence",
    "flatten",
    "json",
    "regexp_",
    "split_to",
    "string_to",
)
"""Prefixes of the functions that are allowed in FROM. Any other might read a table that one of its arguments names."""
_NAME_TABLES_DIRECTLY = "refer to each table in FROM directly by its name"


@dataclass
class ColumnVisibility:
    """What a policy shows and hides of the tables in one query. All column names are in lower case."""

    visible: dict[int, set[str]] = field(default_factory=dict)
    """The visible columns of each table reference, keyed by the node's `id()`."""
    hidden: set[str] = field(default_factory=set)
    """The columns that are hidden in any of the tables."""
    restricted: list[exp.Table] = field(default_factory=list)
    """The table references that are replaced by a subquery of their visible columns."""


def not_allowed_error(advice: str) -> QueryError:
    """Build the error for SQL that is refused only because a policy applies. `advice` says what to write instead."""
    return QueryError(f"An access policy applies to this query, so {advice}.", "not_allowed")


def locate_name(name: exp.Expr) -> tuple[int, int]:
    """Return the start and end (exclusive) of a name in the SQL text. Raises `QueryError` if they are unknown."""
    if not isinstance(name, exp.Expr) or "start" not in name.meta:
        raise not_allowed_error(_NAME_TABLES_DIRECTLY)
    return name.meta["start"], name.meta["end"] + 1


def refuse_indirect_references(tree: exp.Expr, sql: str, dialect: Dialect) -> None:
    """Raise `QueryError` if the query could reach a table other than by naming it in FROM."""
    for node in tree.walk():
        is_custom_type = isinstance(node, exp.DataType) and node.this == exp.DType.USERDEFINED
        if is_custom_type or isinstance(node, exp.ObjectIdentifier):
            raise not_allowed_error("cast only to built-in types")
        if isinstance(node, exp.In) and node.args.get("field") and dialect.allows_table_after_in:
            raise not_allowed_error("put brackets after IN")
        if isinstance(node, exp.Table) and isinstance(node.this, exp.SemanticView):  # Its tables are not known.
            raise not_allowed_error("read the tables themselves, and not a semantic view")
        if isinstance(node, exp.Table | exp.TableFromRows | exp.Lateral) and not _is_direct_source(node, sql, dialect):
            raise not_allowed_error(_NAME_TABLES_DIRECTLY)


def refuse_changed_meaning(tree: exp.Expr, visibility: ColumnVisibility) -> None:
    """Raise `QueryError` if removing the hidden columns could silently change the result.

    Once a column is gone, its name or its position may resolve to a different column.
    """
    if visibility.hidden and _matches_columns_implicitly(tree, visibility.restricted):
        raise not_allowed_error("name each column, and do not match columns by position or with NATURAL")
    for column in tree.find_all(exp.Column):
        name = column.name.lower()
        if name in ROW_ID_NAMES and _may_mean_restricted_row_id(column, tree, visibility):
            raise not_allowed_error(f"use a key instead of `{column.name}`")
        if name in visibility.hidden and not column.table and not _resolves_in_own_select(column, tree, visibility):
            raise QueryError(
                f"There is no column `{column.name}` here. If it belongs to another table, "
                "prefix it with that table's name.",
                "unknown_column",
            )


def _is_direct_source(node: exp.Expr, sql: str, dialect: Dialect) -> bool:
    """Return whether an item of FROM is a table's name, a subquery, or a function that only generates rows."""
    source = node.this
    if isinstance(source, exp.Func):
        if "start" in source.meta:
            start, end = locate_name(source)
            function_name = sql[start:end]
        else:
            function_name = source.sql(dialect.name)
        return function_name.lower().startswith(_ROW_GENERATOR_PREFIXES)
    if isinstance(source, exp.Identifier):
        return isinstance(node, exp.Table)
    return isinstance(source, exp.Subquery | exp.Unnest)


def _matches_columns_implicitly(tree: exp.Expr, restricted: list[exp.Table]) -> bool:
    """Return whether the query picks columns by their position, or through a NATURAL join."""
    return (
        any(join.method == "NATURAL" for join in tree.find_all(exp.Join))
        or tree.find(exp.PositionalColumn) is not None
        or any(reference.alias_column_names for reference in restricted)
        or any(_uses_star_by_position(query) for query in tree.find_all(exp.Query))
    )


def _uses_star_by_position(query: exp.Query) -> bool:
    """Return whether the columns of a `SELECT *` are renamed, sorted or grouped by their position."""
    clauses = [child for child in query.iter_expressions() if isinstance(child, exp.Order | exp.Group | exp.Distinct)]
    has_position = any(_is_position(literal) for clause in clauses for literal in clause.find_all(exp.Literal))
    is_renamed = isinstance(query.parent, exp.CTE | exp.Subquery) and bool(query.parent.alias_column_names)
    return query.is_star and (has_position or is_renamed)


def _is_position(literal: exp.Literal) -> bool:
    """Return whether a literal is a whole term of its clause, like the 2 in `ORDER BY 2`."""
    return isinstance(literal.parent, exp.Ordered | exp.Group | exp.Tuple | exp.Paren) and literal.is_int


def _may_mean_restricted_row_id(column: exp.Column, tree: exp.Expr, visibility: ColumnVisibility) -> bool:
    """Return whether a name such as `rowid` may belong to a table that becomes a subquery, which has no row id."""
    if any(column.name.lower() in names for names in visibility.visible.values()):
        return False
    query = column.find_ancestor(exp.Select)
    sources = [
        source
        for scope in list_scopes(tree)
        if scope.expression is query
        for alias, (_, source) in scope.selected_sources.items()
        if column.table.lower() in ("", alias.lower())
    ]
    if column.table and not sources:  # It belongs to an outer SELECT.
        return _contains_name([reference.alias_or_name for reference in visibility.restricted], column.table.lower())
    unrestricted_ids = visibility.visible.keys() - {id(reference) for reference in visibility.restricted}
    return not sources or any(id(source) not in unrestricted_ids for source in sources)


def _resolves_in_own_select(column: exp.Column, tree: exp.Expr, visibility: ColumnVisibility) -> bool:
    """Return whether an unqualified name is a visible column of its own SELECT, so that it cannot mean an outer one."""
    name = column.name.lower()
    query = column.find_ancestor(exp.Select, exp.SetOperation)
    if query and isinstance(column.parent, exp.Ordered) and _contains_name(query.named_selects, name):
        return True
    return any(_can_read_column(scope, name, visibility) for scope in list_scopes(tree) if scope.expression is query)


def _can_read_column(scope: Scope, name: str, visibility: ColumnVisibility) -> bool:
    """Return whether any source of a SELECT has a visible column of this name."""
    return any(_provides_column(source, name, visibility) for _, source in scope.selected_sources.values())


def _provides_column(source: exp.Expr | Scope, name: str, visibility: ColumnVisibility) -> bool:
    """Return whether a table, subquery or CTE has a visible column of this name."""
    if not isinstance(source, Scope):
        return name in visibility.visible.get(id(source), ())
    query = source.expression
    if not isinstance(query, exp.Query):
        return False
    if _contains_name(source.outer_columns or query.named_selects, name):
        return True
    has_plain_star = any(type(output) is exp.Star and not any(output.args.values()) for output in query.selects)
    return has_plain_star and _can_read_column(source, name, visibility)


def _contains_name(names: list[str], lower_case_name: str) -> bool:
    return any(name.lower() == lower_case_name for name in names)
