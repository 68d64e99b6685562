"""Read Snowflake's tables, columns and keys, in parts that are small enough for it to answer."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import groupby
from operator import itemgetter
from typing import Any, Protocol

from sqlglot import exp

from data.catalog import ForeignKey, SchemaFilter, Table
from data.engines.base_server import FetchedRows, Row
from data.engines.snowflake_session import TooMuchMetadata

MAX_SHOW_ROWS = 10_000
"""Beyond this, a SHOW command either fails or silently leaves the rest out."""
TABLES_PER_PART = 500

_TABLES = """
    SELECT table_schema, table_name, table_type LIKE '%%VIEW', comment, NULL, row_count FROM information_schema.tables
    WHERE {0} AND table_type <> 'VIEW'
    UNION ALL
    SELECT table_schema, table_name, TRUE, comment, view_definition, NULL FROM information_schema.views WHERE {0}
"""
_COLUMNS = """
    SELECT table_schema, table_name, column_name,
           IFF(data_type = 'NUMBER', 'NUMBER(' || numeric_precision || ',' || numeric_scale || ')', data_type), comment
    FROM information_schema.columns WHERE {0} ORDER BY ordinal_position
"""

NamedRow = dict[str, Any]
"""A row of a SHOW command, keyed by lower-case column name."""
Tables = dict[tuple[str, str], Table]


class Fetch(Protocol):
    """Runs one of the driver's own statements."""

    def __call__(self, sql: str, *parameters: object) -> FetchedRows: ...


class CatalogReader:
    """The catalog of one database."""

    def __init__(self, fetch: Fetch, database: str) -> None:
        self._fetch = fetch
        self._database = database

    def read_tables_and_columns(self, schemas: SchemaFilter) -> tuple[list[Row], list[Row]]:
        """Return the rows that `ServerEngine._build_tables` takes."""
        table_rows: list[Row] = []
        column_rows: list[Row] = []
        for (schema,) in self._fetch("SELECT schema_name FROM information_schema.schemata").rows:
            if schema not in schemas or schema == "INFORMATION_SCHEMA":
                continue
            try:
                tables = self._select(_TABLES, schema)
            except TooMuchMetadata:
                tables = self._select_in_parts(_TABLES, schema, self._list_table_names(schema))
            table_rows += tables
            try:
                column_rows += self._select(_COLUMNS, schema) if tables else []
            except TooMuchMetadata:
                column_rows += self._select_in_parts(_COLUMNS, schema, [row[1] for row in tables])
        return table_rows, column_rows

    def add_keys(self, tables: Tables) -> None:
        """Give the tables their declared keys. A foreign key to another database is left out."""
        for key_rows in _group_keys(self._show_keys("PRIMARY", tables), "schema_name", "table_name"):
            first = key_rows[0]
            if table := tables.get((first["schema_name"], first["table_name"])):
                table.primary_key = [row["column_name"] for row in key_rows]
        for key_rows in _group_keys(self._show_keys("IMPORTED", tables), "fk_schema_name", "fk_table_name", "fk_name"):
            first = key_rows[0]
            table = tables.get((first["fk_schema_name"], first["fk_table_name"]))
            if table and first["pk_database_name"] == self._database:
                foreign_key = ForeignKey(
                    columns=[row["fk_column_name"] for row in key_rows],
                    schema=first["pk_schema_name"],
                    table=first["pk_table_name"],
                    references=[row["pk_column_name"] for row in key_rows],
                )
                table.foreign_keys.append(foreign_key)

    def _select(self, query: str, schema: str, names: list[str] | None = None) -> Sequence[Row]:
        """Run a query on the information schema for one schema, or for only some of its tables."""
        condition = "table_schema = %s AND table_name IN (%s)" if names else "table_schema = %s"
        parameters = [schema, names] if names else [schema]
        return self._fetch(query.format(condition), *parameters * query.count("{0}")).rows

    def _select_in_parts(self, query: str, schema: str, names: list[str]) -> list[Row]:
        """Run a query for a few tables at a time, and for half as many each time that Snowflake refuses."""
        rows: list[Row] = []
        size = TABLES_PER_PART
        while part := names[:size]:
            try:
                rows += self._select(query, schema, part)
                names = names[size:]
            except TooMuchMetadata:
                if len(part) == 1:
                    raise
                size = len(part) // 2
        return rows

    def _list_table_names(self, schema: str) -> list[str]:
        """Return the names of a schema's tables and views without the information schema, a page at a time."""
        command = f"SHOW TERSE OBJECTS IN SCHEMA {self._qualify(schema)} LIMIT {MAX_SHOW_ROWS}"
        names: list[str] = []
        while True:
            start = f" FROM {exp.convert(names[-1]).sql('snowflake')}" if names else ""
            page = name_columns(self._fetch(command + start))
            names += [row["name"] for row in page]
            if len(page) < MAX_SHOW_ROWS:
                return list(dict.fromkeys(names))

    def _show_keys(self, kind: str, tables: Tables) -> Iterator[NamedRow]:
        """Yield the rows of SHOW ... KEYS: for the database if they fit, or else by schema, or else by table."""
        if not tables:
            return
        with suppress(TooMuchMetadata):
            yield from self._show_whole(f"SHOW {kind} KEYS IN DATABASE")
            return
        for schema, keys in groupby(sorted(tables), itemgetter(0)):
            try:
                yield from self._show_whole(f"SHOW {kind} KEYS IN SCHEMA {self._qualify(schema)}")
            except TooMuchMetadata:
                for key in keys:
                    if not tables[key].is_view:
                        yield from self._show_whole(f"SHOW {kind} KEYS IN TABLE {self._qualify(*key)}")

    def _show_whole(self, command: str) -> list[NamedRow]:
        """Run a SHOW command. Raises `TooMuchMetadata` if its rows may have been cut short."""
        rows = name_columns(self._fetch(command))
        if len(rows) >= MAX_SHOW_ROWS:
            raise TooMuchMetadata(f"Snowflake lists only {MAX_SHOW_ROWS:,} rows for {command}.")
        return rows

    def _qualify(self, *names: str) -> str:
        return ".".join(map(quote_name, [self._database, *names]))


def quote_name(name: str) -> str:
    """Return a stored name in double quotes."""
    return exp.Identifier(this=name, quoted=True).sql("snowflake")


def name_columns(fetched: FetchedRows) -> list[NamedRow]:
    """Key each row of a SHOW command by its lower-case column names."""
    lower_names = [name.lower() for name in fetched.names]
    return [dict(zip(lower_names, row, strict=True)) for row in fetched.rows]


def _group_keys(rows: Iterator[NamedRow], *identifying_columns: str) -> list[list[NamedRow]]:
    """Return the rows of each key, in the order of the key's columns."""
    ordered = sorted(rows, key=itemgetter(*identifying_columns, "key_sequence"))
    return [list(key_rows) for _, key_rows in groupby(ordered, itemgetter(*identifying_columns))]
