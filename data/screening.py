"""A query as a policy lets it run.

A table with hidden columns is replaced by a subquery of the others. The engine then resolves stars, whole rows,
positions and natural joins against a table that lacks them, so none of these forms needs a rule here.
"""

from collections.abc import Callable, Iterator
from itertools import pairwise

from sqlglot import exp

from data.catalog import Table
from data.errors import QueryError
from data.parsing import table_references, tokenize
from data.policy import Policy

Lookup = Callable[[str, str], Table | None]
"""Finds a table by schema ("" for the default) and name."""
Edit = tuple[int, int, str]


def screened(sql: str, tree: exp.Expr, dialect: str, policy: Policy, lookup: Lookup) -> str:
    """Only catalogued tables can be read, which leaves out the system's own. Raises `QueryError`."""
    _refuse_indirect_names(tree)
    edits = list(_without_comments(sql, dialect))
    narrowed = set()
    for reference in table_references(tree, exact=True):
        if not reference.parent and dialect != "sqlite":  # Elsewhere, `x IN name` is about a list column.
            continue
        table = lookup(reference.db, reference.name)
        shown = [it.name for it in table.columns if policy.allows(table.schema, table.name, it.name)] if table else []
        if not table or not shown:
            raise no_table(reference)
        if not policy.allows_whole(table.schema, table.name):
            edits += _narrowed(reference, shown, sql, dialect)
            narrowed.add((reference.db.lower(), reference.name.lower()))
    for column in tree.find_all(exp.Column):
        if column.db and (column.db.lower(), column.table.lower()) in narrowed:  # A subquery has no schema.
            start, end = _span(column.parts[0])[0], _span(column.args["table"])[0]
            edits = [it for it in edits if not start <= it[0] < end] + [(start, end, "")]
    for start, end, text in sorted(edits, reverse=True):
        sql = sql[:start] + text + sql[end:]
    return sql


def no_table(reference: exp.Table) -> QueryError:
    """A hidden table and a missing one get the same words."""
    return QueryError(f"There is no table `{'.'.join(part.name for part in reference.parts)}`.", "unknown_table")


def _refuse_indirect_names(tree: exp.Expr) -> None:
    for node in tree.walk():
        names_a_type = isinstance(node, exp.ObjectIdentifier) or (
            isinstance(node, exp.DataType) and node.this == exp.DType.USERDEFINED
        )
        is_source = isinstance(node, exp.Table | exp.TableFromRows)
        if names_a_type or (is_source and not isinstance(node.this, exp.Identifier | exp.Func)):
            raise QueryError(
                "Under an access policy, name tables plainly, and cast only to built-in types.", "not_allowed"
            )


def _without_comments(sql: str, dialect: str) -> Iterator[Edit]:
    """An engine that ends a comment elsewhere than sqlglot does would run text that was never checked."""
    bounds = [(0, -1), *((it.start, it.end) for it in tokenize(sql, dialect)), (len(sql), 0)]
    for (_, last), (start, _) in pairwise(bounds):
        if sql[last + 1 : start].strip():
            yield last + 1, start, " "


def _narrowed(reference: exp.Table, columns: list[str], sql: str, dialect: str) -> list[Edit]:
    first, (name_start, end) = _span(reference.parts[0])[0], _span(reference.this)
    listed = ", ".join(exp.to_identifier(name, quoted=True).sql(dialect) for name in columns)
    alias = f" AS {sql[name_start:end]}" if reference.parent and not reference.alias else ""
    return [(first, first, f"(SELECT {listed} FROM "), (end, end, f"){alias}")]


def _span(name: exp.Expr) -> tuple[int, int]:
    if "start" not in name.meta:
        raise QueryError("Under an access policy, name tables plainly.", "not_allowed")
    return name.meta["start"], name.meta["end"] + 1
