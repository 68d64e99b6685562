"""Repairs of mistyped tables and columns, of wrong qualifiers, and of text in double quotes."""

from collections.abc import Iterator

from sqlglot import exp
from sqlglot.optimizer.scope import Scope

from data.catalog import make_table_label
from data.dialects import Dialect
from data.dialects.foreign import FOREIGN_DEFAULT_SCHEMA
from data.sql.parsing import find_table_references, is_in_semantic_view
from data.sql.quoting import make_identifier
from kg.schema.name_resolution import NameResolver
from kg.sql_checks.repairs.edit import Edit, find_only_similar_name, is_similar_name
from kg.sql_checks.repairs.quoted_text import QuotedText, quote_as_text
from kg.view import View

_TIME_UNITS = ("year", "quarter", "month", "week", "day", "hour", "minute", "second")


def correct_tables(sql: str, view: View) -> Iterator[Edit]:
    """Yield an edit for each unknown table that is a misspelling of just one table or CTE, or has a foreign schema."""
    tree = view.warehouse.parse(sql)
    cte_names = [cte.alias for cte in tree.find_all(exp.CTE)]
    for table in find_table_references(tree):
        # A reference without a parent comes from `x IN name`, where the name may also be a list column.
        if not table.parent or is_in_semantic_view(table) or view.lookup_table(table.db, table.name):
            continue
        if table.db.lower() == FOREIGN_DEFAULT_SCHEMA and view.lookup_table("", table.name):
            schema = _quote_name(view.warehouse.default_schema, view.warehouse.dialect)
            yield _replace_identifier(table.args["db"], schema, "that is this warehouse's default schema")
        elif name := find_only_similar_name(table.name, _list_tables_of_schema(table.db, view) + cte_names):
            parts = [part.name for part in table.parts[:-1] if part.meta.get("start") == table.this.meta["start"]]
            # One pair of quotes may hold the whole path.
            replacement = ".".join(_quote_name(part, view.warehouse.dialect) for part in [*parts, name])
            yield _replace_identifier(table.this, replacement, "the only table with so close a name")


def correct_columns(sql: str, view: View) -> Iterator[Edit]:
    """Yield an edit for each unknown column that has the wrong qualifier, is mistyped, or was meant as text."""
    quoted_text = QuotedText(sql, view)
    resolver = quoted_text.resolver
    dialect = view.warehouse.dialect
    for scope, column in resolver.iter_columns():
        if resolver.may_exist(scope, column) or _is_time_unit(column):
            continue
        usable_names = _list_usable_names(resolver, scope, column)
        resembles_a_column = any(is_similar_name(column.name, name) for name in usable_names)
        similar_name = find_only_similar_name(column.name, usable_names)
        aliases = _find_intended_aliases(resolver, scope, column)
        if len(aliases) == 1 and not similar_name:
            qualifier = _find_alias_as_typed(scope, aliases[0]).sql(dialect.name, comments=False)
            yield _replace_identifier(column.args["table"], qualifier, f"that is the table with `{column.name}`")
        elif quoted_text.is_text(scope, column, resembles_a_column=resembles_a_column):
            yield quote_as_text(column, dialect)
        elif similar_name and not aliases and not quoted_text.may_be_text(scope, column):
            replacement = _quote_name(similar_name, dialect)
            yield _replace_identifier(column.this, replacement, "the only column with so close a name")


def _is_time_unit(column: exp.Column) -> bool:
    """Return whether a word may be a unit, as in `DATEADD(day, 1, x)`, and so is no typo for a column `days`."""
    is_argument = isinstance(column.parent, exp.Func) and not isinstance(column.parent, exp.AggFunc)
    return is_argument and not column.table and column.name.lower() in _TIME_UNITS


def _list_tables_of_schema(schema: str, view: View) -> list[str]:
    """Return the visible tables of one schema, without the schema in their names."""
    prefix = make_table_label(schema, "", view.warehouse.default_schema).lower()
    if not prefix:  # The labels of the default schema have no prefix.
        return [label for label in view.list_table_names() if "." not in label]
    return [label[len(prefix) :] for label in view.list_table_names() if label.lower().startswith(prefix)]


def _list_usable_names(resolver: NameResolver, scope: Scope, column: exp.Column) -> list[str]:
    """Return the names that would be valid in place of the column's own."""
    relations = resolver.find_candidate_relations(scope, column)
    names = [name for relation in relations for name in relation.list_column_names()]
    if not column.table:
        names += [output.alias for output in scope.expression.expressions if output.alias]
    return names


def _find_intended_aliases(resolver: NameResolver, scope: Scope, column: exp.Column) -> list[str]:
    """Return the aliases that a column's qualifier may have been meant to be. An unqualified column has none."""
    if not column.table:
        return []
    visible = resolver.get_visible_relations(scope)
    aliases = [alias for alias, relation in visible if column.name.lower() in relation.columns]

    if column.table.lower() not in dict(visible):  # The qualifier itself may be mistyped.
        similar = [
            alias
            for alias, relation in visible
            if alias in aliases and _resembles_one_name(column.table, [alias, relation.title])
        ]
        if len(similar) == 1:
            aliases = similar

    # A join condition compares two different tables, so the table on its other side is not the one meant.
    if len(aliases) > 1 and isinstance(column.parent, exp.EQ):
        other_side = column.parent.right if column.arg_key == "this" else column.parent.left
        if isinstance(other_side, exp.Column) and other_side.table:
            aliases = [alias for alias in aliases if alias != other_side.table.lower()]
    return list(dict.fromkeys(aliases))


def _resembles_one_name(typed: str, names: list[str]) -> bool:
    """Return whether exactly one of the names is the same as `typed` or similar to it."""
    return len({name.lower() for name in names if name and is_similar_name(typed, name)}) == 1


def _find_alias_as_typed(scope: Scope, alias: str) -> exp.Expr:
    """Return the identifier that declares a lower-case alias. Its quotes matter, since they decide its letter case."""
    for name, node in scope.references:
        if name.lower() != alias:
            continue
        source = node.parent if isinstance(node.parent, exp.Subquery) and not isinstance(node, exp.Table) else node
        identifier = (source.args.get("alias") or source).this
        if isinstance(identifier, exp.Identifier):
            return identifier
    return _find_alias_as_typed(scope.parent, alias) if scope.parent else exp.to_identifier(alias)


def _quote_name(name: str, dialect: Dialect) -> str:
    return make_identifier(name, dialect).sql(dialect.name)


def _replace_identifier(identifier: exp.Expr, replacement: str, reason: str) -> Edit:
    return Edit(identifier.meta["start"], identifier.meta["end"] + 1, replacement, reason)
