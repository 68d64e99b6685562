"""Rewrite a query so that it can read only what an access policy allows.

A table with hidden columns is replaced by a subquery of its visible columns. The engine then resolves stars and
whole-row references against a table that lacks the hidden ones, so those forms need no rule of their own. Anything
that the replacement would give another meaning is refused: see `policy_checks`.

A table with nothing hidden stays as it is. If it could have gained a hidden column since the catalog was read, the
engine is first asked for its columns.

The rewrite edits the SQL text instead of generating it from the tree, so the rest of the query stays as written.
"""

import secrets
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

from sqlglot import exp

from data.catalog import Table
from data.dialects import Dialect
from data.errors import QueryError
from data.policy import Policy
from data.sql import guard
from data.sql.own_queries import TableLookup
from data.sql.parsing import find_table_references, tokenize
from data.sql.policy_checks import (
    ColumnVisibility,
    locate_name,
    not_allowed_error,
    refuse_changed_meaning,
    refuse_indirect_references,
)

ColumnReader = Callable[[str], list[str]]
"""Runs a query and returns the names of its columns. Raises `QueryError`."""

_PRESENT_TABLE_ARGS = {
    "this",
    "db",
    "catalog",
    "alias",
    "only",
    "sample",
    "indexed",
    "hints",
    "joins",
    "laterals",
    "pivots",
}
"""The parts of a reference that reads a table as it is now. With another, such as `AS OF`, its columns may differ."""


class _Replacement(NamedTuple):
    """The text to put in place of `sql[start:end]`."""

    start: int
    end: int
    text: str


def apply_policy(
    sql: str, tree: exp.Expr, dialect: Dialect, policy: Policy, find_table: TableLookup, read_columns: ColumnReader
) -> str:
    """Return the query rewritten for `policy`. Raises `QueryError` if the policy does not allow it.

    Only tables that `find_table` knows can be read, which rules out the engine's system tables.
    """
    guard.refuse_short_forms(tokenize(sql, dialect), dialect)
    refuse_indirect_references(tree, sql, dialect)

    references = _find_stored_tables(tree, dialect)
    replacements = [*_remove_comments(sql, dialect), *_rename_ctes(tree, references, sql)]
    visibility = ColumnVisibility()
    read_columns = cache(read_columns)  # A query may name a table many times.
    for reference in references:
        table = find_table(reference.db, reference.name)
        allowed = policy.list_allowed_columns(table) if table else []
        if not table or not allowed:
            raise unknown_table_error(reference)
        visible = {name.lower() for name in allowed}
        visibility.visible[id(reference)] = visible
        is_unrestricted = len(allowed) == len(table.columns) and (
            policy.allows_all_columns(table.schema, table.name)
            or _has_only_columns(reference, visible, dialect, read_columns)
        )
        if not is_unrestricted:
            replacements += _wrap_in_subquery(reference, _list_outputs(table, visible, tree), sql, dialect)
            visibility.hidden |= {column.name.lower() for column in table.columns} - visible
            visibility.restricted.append(reference)

    if visibility.restricted:
        refuse_changed_meaning(tree, visibility)
    for removal in _remove_schema_prefixes(tree, visibility.restricted):
        # A comment inside the prefix goes with it.
        replacements = [other for other in replacements if not removal.start <= other.start < removal.end]
        replacements.append(removal)

    for start, end, text in sorted(replacements, reverse=True):
        sql = sql[:start] + text + sql[end:]
    return sql


def unknown_table_error(reference: exp.Table) -> QueryError:
    """Build the error for a missing table. A hidden table gets the same one, so that its existence is not revealed."""
    name = ".".join(part.name for part in reference.parts)
    return QueryError(f"There is no table `{name}`.", "unknown_table")


def _find_stored_tables(tree: exp.Expr, dialect: Dialect) -> list[exp.Table]:
    """Return the nodes of the tree that this engine reads as stored tables."""
    references = [reference for reference in find_table_references(tree) if reference.parent]
    if dialect.allows_forward_cte_references:
        return [reference for reference in references if not _names_enclosing_cte(reference)]
    return references


def _names_enclosing_cte(reference: exp.Table) -> bool:
    """Return whether any WITH around `reference` has a CTE of that name, whether earlier or later."""
    if reference.db:
        return False
    node: exp.Expr | None = reference
    while node:
        with_clause = node.args.get("with_")
        if with_clause and any(cte.alias.lower() == reference.name.lower() for cte in with_clause.expressions):
            return True
        node = node.parent
    return False


def _list_outputs(table: Table, visible: set[str], tree: exp.Expr) -> list[str]:
    """Return the columns for a table's subquery: its visible ones, and a pseudo-column only if the query uses it."""
    used = {column.name.lower() for column in tree.find_all(exp.Column)}
    columns = [column for column in table.columns if column.name.lower() in visible and not column.is_field]
    pseudo_names = [column.name for column in columns if column.is_pseudo and column.name.lower() in used]
    if pseudo_names and tree.is_star:
        raise not_allowed_error(f"name each column in a query that uses {pseudo_names[0]}")
    return [*(column.name for column in columns if not column.is_pseudo), *pseudo_names]


def _has_only_columns(reference: exp.Table, columns: set[str], dialect: Dialect, read_columns: ColumnReader) -> bool:
    """Return whether the engine confirms that the table has no columns beyond these lower-case ones."""
    if any(value for key, value in reference.args.items() if key not in _PRESENT_TABLE_ARGS):
        return False
    name = exp.Table(**{key: reference.args[key].copy() for key in ("this", "db", "catalog") if reference.text(key)})
    try:
        present = read_columns(f"SELECT * FROM {name.sql(dialect.name, comments=False)} LIMIT 0")
    except QueryError:  # The login may be granted only some of the columns.
        return False
    return bool(present) and columns.issuperset(column.lower() for column in present)


def _remove_comments(sql: str, dialect: Dialect) -> list[_Replacement]:
    """Replace each comment by a space.

    If the engine and sqlglot disagreed on where a comment ends, the engine would run text that was never checked.
    """
    tokens = tokenize(sql, dialect)
    gap_starts = [0, *(token.end + 1 for token in tokens)]
    gap_ends = [*(token.start for token in tokens), len(sql)]
    gaps = zip(gap_starts, gap_ends, strict=True)
    return [_Replacement(start, end, " ") for start, end in gaps if sql[start:end].strip()]


def _rename_ctes(tree: exp.Expr, stored_tables: list[exp.Table], sql: str) -> list[_Replacement]:
    """Give each CTE a random name that no table has.

    Engines differ on when a name means a CTE. With these names, such a difference causes an error and not a leak.
    """
    suffix = secrets.token_hex(4)
    new_names: dict[str, str] = {}

    def rename(name: exp.Expr) -> _Replacement:
        start, end = locate_name(name)
        new_name = new_names.setdefault(name.name.lower(), f"cte_{len(new_names)}_{suffix}")
        return _Replacement(start, end, f" {new_name} ")

    replacements = [rename(cte.args["alias"].this) for cte in tree.find_all(exp.CTE)]
    stored_ids = {id(table) for table in stored_tables}
    for reference in tree.find_all(exp.Table):
        if isinstance(reference.this, exp.Identifier) and id(reference) not in stored_ids:
            start, end, text = rename(reference.this)
            if not reference.alias:  # Columns are still qualified by the old name.
                text += f"AS {sql[start:end]}"
            replacements.append(_Replacement(start, end, text))
    return replacements


def _wrap_in_subquery(reference: exp.Table, columns: list[str], sql: str, dialect: Dialect) -> list[_Replacement]:
    """Turn `schema.name` into `(SELECT columns FROM schema.name) AS name`."""
    if reference.args.get("hints"):
        raise not_allowed_error(f"leave out the index hint on `{reference.name}`")
    start, _ = locate_name(reference.parts[0])
    _, end = locate_name(reference.this)
    if reference.name.endswith("*") and sql[end : end + 1] == "*":  # Without quotes, the star is a token of its own.
        end += 1
    column_list = ", ".join(exp.to_identifier(name, quoted=True).sql(dialect.name) for name in columns)
    alias = "" if reference.alias else f" AS {_write_alias(reference.this, dialect)}"
    return [_Replacement(start, start, f"(SELECT {column_list} FROM "), _Replacement(end, end, f"){alias}")]


def _write_alias(name: exp.Identifier, dialect: Dialect) -> str:
    return exp.Identifier(this=name.name.removesuffix("*"), quoted=name.quoted).sql(dialect.name)


def _remove_schema_prefixes(tree: exp.Expr, restricted: list[exp.Table]) -> list[_Replacement]:
    """Turn `schema.table.column` into `table.column` where the table becomes a subquery, which has no schema."""
    restricted_names = {reference.name.lower() for reference in restricted}
    removals = []
    for column in tree.find_all(exp.Column):
        if not column.db or column.table.lower() not in restricted_names:
            continue
        if any(alias.name.lower() == column.table.lower() for alias in tree.find_all(exp.TableAlias)):
            raise not_allowed_error(f"give `{column.table}` an alias of its own")
        start, _ = locate_name(column.parts[0])
        table_start, _ = locate_name(column.args["table"])
        removals.append(_Replacement(start, table_start, ""))
    return removals
