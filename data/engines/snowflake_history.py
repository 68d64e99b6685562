"""Find the queries in a Snowflake account's history that read one database.

The history has the database and schema of each query's session, which need not be those of its tables.
"""

from collections.abc import Iterator
from datetime import UTC, datetime
from functools import cache, partial
from itertools import islice

from sqlglot import exp

from data.catalog import LoggedQuery
from data.dialects import DIALECTS
from data.engines.base_server import APPLICATION_NAME, Row
from data.engines.snowflake_catalog import Fetch
from data.engines.snowflake_options import PUBLIC_SCHEMA
from data.errors import QueryError
from data.sql import guard
from data.sql.parsing import find_table_references, parse
from data.sql.quoting import make_identifier

MIN_PAGE_ROWS = 10_000
MAX_PAGES = 10
"""Ends the search in an account where most of the queries that might read the database turn out not to."""

_DIALECT = DIALECTS["snowflake"]
# A query can read a database only from a session in it, or by naming it.
_PAGE = """
    SELECT query_text, database_name, schema_name, user_name, start_time, query_id
    FROM snowflake.account_usage.query_history
    WHERE query_type = 'SELECT' AND execution_status = 'SUCCESS' AND query_tag IS DISTINCT FROM %s
      AND (database_name = %s OR CONTAINS(UPPER(query_text), %s) OR CONTAINS(UPPER(query_text), %s))
      AND start_time >= %s::TIMESTAMP_TZ {after}
    ORDER BY start_time DESC, query_id DESC LIMIT %s
"""
_AFTER_ROW = "AND start_time <= %s::TIMESTAMP_TZ AND (start_time < %s::TIMESTAMP_TZ OR query_id < %s)"


def read_history(fetch: Fetch, database: str, default_schema: str, since: datetime, limit: int) -> list[LoggedQuery]:
    """Return the latest queries that read only this database, each written to mean the same in askwell's session."""
    qualify = cache(partial(_qualify_tables, database, default_schema))  # Dashboards repeat their queries.
    rows = _iter_candidates(fetch, database, since, max(limit, MIN_PAGE_ROWS))
    queries = (
        LoggedQuery(qualified, user or "", time.astimezone(UTC).isoformat(timespec="seconds"))
        for sql, session_database, session_schema, user, time, _ in rows
        if (qualified := qualify(sql or "", session_database, session_schema or PUBLIC_SCHEMA))
    )
    return list(islice(queries, limit))


def find_unnamed_source(tree: exp.Expr) -> exp.Expr | None:
    """Return a part of a query that reads a stage, or that gives a name as a string, if there is one."""
    for source in tree.find_all(exp.Table, exp.TableFromRows):
        is_named = isinstance(source, exp.Table) and isinstance(source.this, exp.Identifier | exp.SemanticView)
        if not (is_named or isinstance(source.this, exp.Func)):
            return source
    return tree.find(exp.DynamicIdentifier)


def _iter_candidates(fetch: Fetch, database: str, since: datetime, page_rows: int) -> Iterator[Row]:
    """Yield the log's rows that may read the database, the latest first. A page is fetched only when it is needed."""
    name = database.upper().replace('"', '""')
    filters = [APPLICATION_NAME, database, f"{name}.", f'{name}".', since.isoformat()]
    position: list[str] = []
    for _ in range(MAX_PAGES):
        rows = fetch(_PAGE.format(after=_AFTER_ROW if position else ""), *filters, *position, page_rows).rows
        yield from rows
        if len(rows) < page_rows:
            return
        *_, time, query_id = rows[-1]
        position = [time.isoformat(), time.isoformat(), query_id]


def _qualify_tables(
    database: str, default_schema: str, sql: str, session_database: str | None, session_schema: str
) -> str | None:
    """Write the schema before each table that needs it. Return None unless the query reads only `database`."""
    try:
        tree = parse(sql, _DIALECT)
        guard.require_read_only(tree)
    except QueryError:
        return None
    tables = [table for table in find_table_references(tree) if table.parent]
    if not tables or find_unnamed_source(tree):
        return None
    insertions = []
    for table in tables:
        table_database = _get_stored_name(table.args["catalog"]) if table.catalog else session_database
        if table_database != database or "start" not in table.this.meta:
            return None
        start = table.this.meta["start"]
        if table.catalog and not table.db:  # `database..table`
            insertions.append((sql.rindex(".", 0, start), PUBLIC_SCHEMA))
        elif not table.db and session_schema != default_schema:
            space = " " if sql[start - 1].isalnum() else ""  # As in FROM"orders".
            insertions.append((start, f"{space}{make_identifier(session_schema, _DIALECT).sql(_DIALECT.name)}."))
    for position, text in sorted(insertions, reverse=True):
        sql = sql[:position] + text + sql[position:]
    return sql


def _get_stored_name(name: exp.Expr) -> str:
    return name.name if name.args.get("quoted") else name.name.upper()
