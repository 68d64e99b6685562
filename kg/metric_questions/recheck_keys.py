"""Checks the keys that the last build could not, at the moment when a drafted figure depends on them."""

from data.errors import QueryError, QueryTimeout
from kg.schema.keys import build_duplicate_query
from kg.schema.tables import KnownTable
from kg.view import View

RECHECK_SECONDS = 10


def find_key_risk(table: KnownTable, view: View) -> str | None:
    """Return a reason why counting or joining the table's rows may mislead, if an unconfirmed key does not hold."""
    dialect = view.warehouse.dialect
    for key in table.unconfirmed_keys:
        if not view.can_read_columns([table.label], key):
            continue
        query = build_duplicate_query(table, key, dialect)
        try:
            has_duplicate = view.run(query.sql(dialect.name), row_cap=1, seconds=RECHECK_SECONDS).rows
        except (QueryError, QueryTimeout):
            return f"I could not check that no two rows of `{table.label}` share a value of {', '.join(key)}"
        if has_duplicate:
            return f"rows of `{table.label}` share a value of {', '.join(key)}"
    return None
