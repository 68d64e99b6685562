"""Build sqlglot nodes from stored names, with quotes only where the engine needs them."""

from sqlglot import exp

from data.catalog import Table
from data.dialects import Dialect


def make_identifier(name: str, dialect: Dialect) -> exp.Identifier:
    return exp.Identifier(this=name, quoted=dialect.needs_quotes(name))


def make_table_ref(table: Table, dialect: Dialect, alias: str = "") -> exp.Table:
    """Build a reference to a table. It includes the schema only if that is not the default one."""
    schema = make_identifier(table.schema, dialect) if table.label != table.name else None
    table_alias = exp.TableAlias(this=make_identifier(alias, dialect)) if alias else None
    return exp.Table(this=make_identifier(table.name, dialect), db=schema, alias=table_alias)


def make_column_ref(name: str, dialect: Dialect, table: str = "") -> exp.Column:
    """Build a reference to a column, qualified by a table's name or alias if one is given."""
    qualifier = make_identifier(table, dialect) if table else None
    return exp.Column(this=make_identifier(name, dialect), table=qualifier)
