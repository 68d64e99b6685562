"""Stored names as sqlglot nodes, quoted only where the engine needs it."""

from sqlglot import exp

from data.catalog import Table
from data.dialects import Dialect


def make_identifier(name: str, dialect: Dialect) -> exp.Identifier:
    return exp.Identifier(this=name, quoted=dialect.needs_quotes(name))


def make_table_ref(table: Table, dialect: Dialect, alias: str = "") -> exp.Table:
    schema = make_identifier(table.schema, dialect) if table.label != table.name else None
    named = exp.TableAlias(this=make_identifier(alias, dialect)) if alias else None
    return exp.Table(this=make_identifier(table.name, dialect), db=schema, alias=named)


def make_column_ref(name: str, dialect: Dialect, table: str = "") -> exp.Column:
    return exp.Column(this=make_identifier(name, dialect), table=make_identifier(table, dialect) if table else None)
