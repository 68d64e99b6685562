"""Stored names as sqlglot nodes, quoted only where the engine needs it."""

from sqlglot import exp

from data.catalog import Table
from data.dialects import Dialect


def identifier(name: str, dialect: Dialect) -> exp.Identifier:
    return exp.Identifier(this=name, quoted=dialect.needs_quotes(name))


def table_of(table: Table, dialect: Dialect, alias: str = "") -> exp.Table:
    schema = identifier(table.schema, dialect) if table.label != table.name else None
    named = exp.TableAlias(this=identifier(alias, dialect)) if alias else None
    return exp.Table(this=identifier(table.name, dialect), db=schema, alias=named)


def column_named(name: str, dialect: Dialect, table: str = "") -> exp.Column:
    return exp.Column(this=identifier(name, dialect), table=identifier(table, dialect) if table else None)
