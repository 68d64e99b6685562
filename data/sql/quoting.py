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
    path = [*([table] if table else []), *split_field_path(name, dialect)]
    parts = [make_identifier(part, dialect) for part in path]
    return exp.Column(**dict(zip(("this", "table", "db", "catalog"), reversed(parts), strict=False)))


def split_field_path(name: str, dialect: Dialect) -> list[str]:
    """Split the name of a nested field into that of its column and those of the fields on the way to it."""
    return name.split(".") if dialect.lists_nested_fields else [name]
