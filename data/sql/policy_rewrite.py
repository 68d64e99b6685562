"""A query as a policy lets it run.

A table with hidden columns is replaced by a subquery of the others. The engine then resolves stars and whole rows
against a table that lacks them, so those forms need no rule here. What would mean something else there is refused.
"""

import secrets
from collections.abc import Callable, Iterator
from itertools import pairwise

from sqlglot import exp
from sqlglot.optimizer.scope import Scope

from data.catalog import Table
from data.dialects import Dialect
from data.errors import QueryError
from data.policy import Policy
from data.sql import guard
from data.sql.parsing import ROW_ID_NAMES, find_table_references, list_scopes, tokenize

TableLookup = Callable[[str, str], Table | None]
"""Finds a table by schema ("" for the default) and name."""
Edit = tuple[int, int, str]

_ROW_MAKERS = ("unnest", "generate_", "range", "sequence", "flatten", "json", "regexp_", "split_to", "string_to")
"""How the names start of the functions that may stand in FROM. Others there can read a table that an argument names."""


def apply_policy(sql: str, tree: exp.Expr, dialect: Dialect, policy: Policy, lookup: TableLookup) -> str:
    """Only catalogued tables can be read, which leaves out the system's own. Raises `QueryError`."""
    guard.refuse_short_forms(tokenize(sql, dialect), dialect)
    _refuse_indirect_names(tree, sql, dialect)
    stored = [
        it
        for it in find_table_references(tree)
        if it.parent and not (dialect.allows_forward_cte_references and _has_namesake(it))
    ]
    edits = [*_without_comments(sql, dialect), *_with_fresh_cte_names(tree, stored, sql)]
    shown: dict[int, set[str]] = {}
    hidden: set[str] = set()
    narrowed: list[exp.Table] = []
    for reference in stored:
        table = lookup(reference.db, reference.name)
        names = [it.name for it in table.columns if policy.allows(table.schema, table.name, it.name)] if table else []
        if not table or not names:
            raise unknown_table_error(reference)
        shown[id(reference)] = set(map(str.lower, names))
        if len(names) < len(table.columns) or not policy.allows_all_columns(table.schema, table.name):
            edits += _narrowed(reference, names, sql, dialect)
            hidden |= {it.name.lower() for it in table.columns} - shown[id(reference)]
            narrowed.append(reference)
    if narrowed:
        _refuse_shifts(tree, narrowed, hidden, shown)
    for column in tree.find_all(exp.Column):
        if column.db and any(column.table.lower() == it.name.lower() for it in narrowed):  # A subquery has no schema.
            if any(it.name.lower() == column.table.lower() for it in tree.find_all(exp.TableAlias)):
                raise _refusal(f"give `{column.table}` an alias of its own")
            start, end = _span(column.parts[0])[0], _span(column.args["table"])[0]
            edits = [it for it in edits if not start <= it[0] < end] + [(start, end, "")]
    for start, end, text in sorted(edits, reverse=True):
        sql = sql[:start] + text + sql[end:]
    return sql


def unknown_table_error(reference: exp.Table) -> QueryError:
    """A hidden table and a missing one get the same words."""
    return QueryError(f"There is no table `{'.'.join(part.name for part in reference.parts)}`.", "unknown_table")


def _refuse_indirect_names(tree: exp.Expr, sql: str, dialect: Dialect) -> None:
    for node in tree.walk():
        if isinstance(node, exp.ObjectIdentifier) or (
            isinstance(node, exp.DataType) and node.this == exp.DType.USERDEFINED
        ):
            raise _refusal("cast only to built-in types")
        if isinstance(node, exp.In) and node.args.get("field") and dialect.allows_table_after_in:
            raise _refusal("put brackets after IN")
        source = node.this if isinstance(node, exp.Table | exp.TableFromRows | exp.Lateral) else exp.Subquery()
        if isinstance(source, exp.Func):
            name = sql[slice(*_span(source))] if "start" in source.meta else source.sql(dialect.name)
            is_plain = name.lower().startswith(_ROW_MAKERS)
        else:
            is_plain = isinstance(source, exp.Subquery | exp.Unnest) or (
                isinstance(source, exp.Identifier) and isinstance(node, exp.Table)
            )
        if not is_plain:
            raise _refusal("name tables plainly in FROM")


def _refuse_shifts(tree: exp.Expr, narrowed: list[exp.Table], hidden: set[str], shown: dict[int, set[str]]) -> None:
    """Without a hidden column, its name or its position would fall on another one, and the result be quietly wrong."""
    by_position = tree.find(exp.PositionalColumn) or any(it.alias_column_names for it in narrowed)
    is_natural = any(join.method == "NATURAL" for join in tree.find_all(exp.Join))
    if hidden and (is_natural or by_position or any(map(_counts_a_star, tree.find_all(exp.Query)))):
        raise _refusal("name each column, and do not match columns by position or with NATURAL")
    for column in tree.find_all(exp.Column):
        name = column.name.lower()
        if name in ROW_ID_NAMES and not any(name in names for names in shown.values()):
            raise _refusal(f"use a key in place of `{column.name}`")
        if name in hidden and not column.table and not _is_own(column, tree, shown):
            message = f"There is no column `{column.name}` here. If it is another table's, put that before it."
            raise QueryError(message, "unknown_column")


def _counts_a_star(query: exp.Query) -> bool:
    """Whether the columns of a star are named, sorted or grouped by their position."""
    clauses = [it for it in query.iter_expressions() if isinstance(it, exp.Order | exp.Group | exp.Distinct)]
    is_numbered = any(it.is_int for clause in clauses for it in clause.find_all(exp.Literal) if _is_a_term(it))
    is_renamed = isinstance(query.parent, exp.CTE | exp.Subquery) and query.parent.alias_column_names
    return query.is_star and bool(is_numbered or is_renamed)


def _is_a_term(number: exp.Expr) -> bool:
    return isinstance(number.parent, exp.Ordered | exp.Group | exp.Tuple | exp.Paren)


def _is_own(column: exp.Column, tree: exp.Expr, shown: dict[int, set[str]]) -> bool:
    """Whether a bare name is a visible column of its own SELECT, and so cannot fall to an outer one."""
    name, query = column.name.lower(), column.find_ancestor(exp.Select, exp.SetOperation)
    if query and isinstance(column.parent, exp.Ordered) and name in map(str.lower, query.named_selects):
        return True

    def offers(source: exp.Expr | Scope) -> bool:
        if not isinstance(source, Scope):
            return name in shown.get(id(source), ())
        if not isinstance(inner := source.expression, exp.Query):
            return False
        names = source.outer_columns or inner.named_selects
        is_bare_star = any(type(it) is exp.Star and not any(it.args.values()) for it in inner.selects)
        return name in map(str.lower, names) or (is_bare_star and reads(source))

    def reads(scope: Scope) -> bool:
        return any(offers(source) for _, source in scope.selected_sources.values())

    return any(reads(scope) for scope in list_scopes(tree) if scope.expression is query)


def _has_namesake(reference: exp.Table) -> bool:
    """Some engines see every CTE of a WITH from within any of them."""
    node: exp.Expr | None = reference
    while node and not reference.db:
        clause = node.args.get("with_")
        if clause and any(cte.alias.lower() == reference.name.lower() for cte in clause.expressions):
            return True
        node = node.parent
    return False


def _with_fresh_cte_names(tree: exp.Expr, stored: list[exp.Table], sql: str) -> Iterator[Edit]:
    """Engines differ on when a name means a CTE. Under one that no table has, a difference is an error and no leak."""
    mark, fresh = secrets.token_hex(4), dict[str, str]()

    def renamed(name: exp.Expr) -> Edit:
        return *_span(name), f" {fresh.setdefault(name.name.lower(), f'cte_{len(fresh)}_{mark}')} "

    yield from (renamed(cte.args["alias"].this) for cte in tree.find_all(exp.CTE))
    for table in tree.find_all(exp.Table):
        if isinstance(table.this, exp.Identifier) and not any(table is it for it in stored):
            start, end, name = renamed(table.this)
            yield start, end, name if table.alias else f"{name}AS {sql[start:end]}"


def _without_comments(sql: str, dialect: Dialect) -> Iterator[Edit]:
    """An engine that ends a comment elsewhere than sqlglot does would run text that was never checked."""
    bounds = [(0, -1), *((it.start, it.end) for it in tokenize(sql, dialect)), (len(sql), 0)]
    for (_, last), (start, _) in pairwise(bounds):
        if sql[last + 1 : start].strip():
            yield last + 1, start, " "


def _narrowed(reference: exp.Table, columns: list[str], sql: str, dialect: Dialect) -> list[Edit]:
    first, (name_start, end) = _span(reference.parts[0])[0], _span(reference.this)
    listed = ", ".join(exp.to_identifier(name, quoted=True).sql(dialect.name) for name in columns)
    alias = "" if reference.alias else f" AS {sql[name_start:end]}"
    return [(first, first, f"(SELECT {listed} FROM "), (end, end, f"){alias}")]


def _span(name: exp.Expr) -> tuple[int, int]:
    if not isinstance(name, exp.Expr) or "start" not in name.meta:
        raise _refusal("name tables plainly in FROM")
    return name.meta["start"], name.meta["end"] + 1


def _refusal(advice: str) -> QueryError:
    return QueryError(f"Under an access policy, {advice}.", "not_allowed")
