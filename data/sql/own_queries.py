"""Adapt a query that askwell built itself to the tables that it reads."""

from collections.abc import Callable, Iterator

from sqlglot import exp

from data.catalog import Table
from data.dialects import Dialect
from data.sql.parsing import find_table_references
from data.sql.quoting import make_identifier

TableLookup = Callable[[str, str], Table | None]
"""Finds a table by its schema, which is empty if the query gives none, and its name."""

_LOWEST_INTEGER = -(2**63) + 1
_EARLIEST_TIME = "0001-01-01 00:00:00"


def admit_all_partitions(query: exp.Expr, find_table: TableLookup, dialect: Dialect) -> None:
    """Edit a query so that it has a condition on each table that requires one.

    The added condition holds for every row, so the result is the same. The limits on bytes still apply.
    """
    for reference, table in _iter_tables(query, find_table):
        select = reference.parent_select
        if not table.requires_partition_filter or not select:
            continue
        column = exp.Column(this=make_identifier(table.partition_column, dialect), table=_copy_qualifier(reference))
        if _has_bound(select, column):
            continue
        condition = exp.or_(column >= _make_lowest_value(table, dialect), column.is_(exp.null()))
        if isinstance(reference.parent, exp.Join):
            reference.parent.on(exp.paren(condition), copy=False)
        else:
            select.where(exp.paren(condition), copy=False)


def qualify_namesakes(query: exp.Expr, find_table: TableLookup, dialect: Dialect) -> None:
    """Turn `SELECT city FROM city` into `SELECT city.city FROM city`, where the engine would select the whole row."""
    if not dialect.resolves_tables_before_columns:
        return
    for reference, table in _iter_tables(query, find_table):
        select = reference.parent_select
        if not select or reference.alias or not table.find_column(table.name):
            continue
        for column in select.find_all(exp.Column):
            if column.parent_select is select and not column.table and column.name.lower() == table.name.lower():
                column.set("table", _copy_qualifier(reference))


def _iter_tables(query: exp.Expr, find_table: TableLookup) -> Iterator[tuple[exp.Table, Table]]:
    for reference in find_table_references(query):
        if table := find_table(reference.db, reference.name):
            yield reference, table


def _copy_qualifier(reference: exp.Table) -> exp.Expr:
    name: exp.Expr = reference.args["alias"].this if reference.alias else reference.this
    return name.copy()


def _has_bound(select: exp.Select, column: exp.Column) -> bool:
    """Return whether WHERE requires the bare column to compare with constants."""
    where = select.args.get("where")
    if not where:
        return False
    conditions = where.this.flatten() if isinstance(where.this, exp.And) else [where.this]
    return any(
        isinstance(condition, exp.GT | exp.GTE | exp.LT | exp.LTE | exp.EQ | exp.In | exp.Between)
        and condition.this == column
        and len(list(condition.find_all(exp.Column))) == 1
        and not condition.find(exp.Query)
        for condition in conditions
    )


def _make_lowest_value(table: Table, dialect: Dialect) -> exp.Expr:
    column = table.find_column(table.partition_column)
    declared_type = column.type if column else ""
    if dialect.is_instant_type(declared_type):
        return dialect.make_time_literal(f"{_EARLIEST_TIME}+00:00", "timestamptz")
    if declared_type == "DATE":
        return dialect.make_time_literal(_EARLIEST_TIME.split()[0], "date")
    if "INT" in declared_type:
        return exp.convert(_LOWEST_INTEGER)
    return dialect.make_time_literal(_EARLIEST_TIME, "timestamp")
