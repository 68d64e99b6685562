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
_EARLIEST_SHARD = "19000101"
_LATEST_SHARD = "20991231"
_EARLIEST_TIME = "0001-01-01 00:00:00"


def adapt_to_tables(query: exp.Expr, find_table: TableLookup, dialect: Dialect) -> None:
    """Edit a query that reads whole tables, so that the engine takes its names and partitions as they are meant."""
    qualify_namesakes(query, find_table, dialect)
    choose_partitions(query, find_table, dialect)


def choose_partitions(query: exp.Expr, find_table: TableLookup, dialect: Dialect) -> None:
    """Edit a query so that it reads all the partitions that it did not rule out itself, and nothing else.

    A table that requires a partition filter gets one that holds for every row; the limits on bytes still apply. A
    wildcard table is kept to its dated shards.
    """
    for reference, table in _iter_tables(query, find_table):
        select = reference.parent_select
        condition = _build_partition_filter(reference, table, select, dialect) if select else None
        if condition and isinstance(reference.parent, exp.Join):
            reference.parent.on(condition, copy=False)
        elif condition and select:
            select.where(condition, copy=False)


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


def _build_partition_filter(
    reference: exp.Table, table: Table, select: exp.Select, dialect: Dialect
) -> exp.Expr | None:
    qualifier = None if table.wildcard and not reference.alias else _copy_qualifier(reference)
    if table.wildcard:
        suffix = exp.Column(this=make_identifier(table.wildcard.suffix_column, dialect), table=qualifier)
        is_dated = suffix.between(_EARLIEST_SHARD, _LATEST_SHARD)
        if any(test == is_dated for test in select.find_all(exp.Between)):
            return None
        has_lookalikes = any(name[len(table.name) - 1 :][:1].isdigit() for name in table.wildcard.others)
        return is_dated.and_(exp.Length(this=suffix.copy()).eq(len(_LATEST_SHARD))) if has_lookalikes else is_dated
    if not table.requires_partition_filter:
        return None
    column = exp.Column(this=make_identifier(table.partition_column, dialect), table=qualifier)
    if _has_bound(select, column):
        return None
    return exp.paren(exp.or_(column >= _make_lowest_value(table, dialect), column.is_(exp.null())))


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
