"""Checks the keys that the last build could not, at the moment when a figure depends on them."""

from data.errors import QueryError, QueryTimeout
from data.sql.own_queries import adapt_to_tables
from kg.schema.issues import Issue
from kg.schema.keys import build_duplicate_query
from kg.schema.tables import KnownTable
from kg.semantic.compiler import CompiledQuery
from kg.semantic.spec import Entity
from kg.view import View

RECHECK_SECONDS = 10


def find_key_risk(table: KnownTable, view: View) -> str | None:
    """Return a reason why counting or joining the table's rows may mislead, if an unconfirmed key does not hold."""
    for key in table.unconfirmed_keys:
        if view.can_read_columns([table.label], key) and (is_unique := _check_unique(table, key, view)) is not True:
            return _describe_unchecked(table, key) if is_unique is None else _describe_repeats(table, key)
    return None


def check_joined_keys(compiled: CompiledQuery, view: View) -> list[Issue]:
    """Check the unconfirmed keys that the team's own relationships join on.

    A key that is repeated gives an error, and one that stays unknown a warning.
    """
    issues = []
    for step in compiled.steps:
        table = view.find_table(view.semantic_model.get(Entity, step.target).table)
        columns = {column.lower() for column in step.columns.values()}
        keys = (key for key in (table.unconfirmed_keys if table else []) if set(map(str.lower, key)) == columns)
        if step.inferred or not table or not (key := next(keys, None)):
            continue
        is_unique = _check_unique(table, key, view)
        if is_unique is None:
            message = f"{_describe_unchecked(table, key)}. If some do, the join makes these figures too high."
            issues.append(Issue("warning", "unchecked_key", message))
        elif not is_unique:
            message = (
                f"The figure would count rows twice, because {_describe_repeats(table, key)}. "
                "Remove the repeats, or correct the relationship in the semantic model."
            )
            issues.append(Issue("error", "inflated_total", message))
    return list(dict.fromkeys(issues))


def _check_unique(table: KnownTable, key: list[str], view: View) -> bool | None:
    dialect = view.warehouse.dialect
    query = build_duplicate_query(table, key, dialect)
    adapt_to_tables(query, view.lookup_table, dialect)
    try:
        return not view.run(query.sql(dialect.name), row_cap=1, seconds=RECHECK_SECONDS).rows
    except (QueryError, QueryTimeout):
        return None


def _describe_unchecked(table: KnownTable, key: list[str]) -> str:
    return f"I could not check that no two rows of `{table.label}` share a value of {', '.join(key)}"


def _describe_repeats(table: KnownTable, key: list[str]) -> str:
    return f"rows of `{table.label}` share a value of {', '.join(key)}"
