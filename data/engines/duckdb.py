"""The DuckDB driver."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

import duckdb

from data.catalog import Column, ForeignKey, SchemaFilter, Table, make_table_label
from data.dialects import DIALECTS
from data.engines.base_file import FileEngine
from data.engines.deadline import Deadline
from data.errors import QueryError, WarehouseUnreachable
from data.results import Result, make_result
from data.sql.parsing import tokenize

IDLE_SECONDS_BEFORE_CLOSE = 1.0

_LOCKED_DOWN_CONFIG: dict[str, Any] = {
    "enable_external_access": False,
    "autoinstall_known_extensions": False,
    "python_enable_replacements": False,
    "allowed_configs": ["TimeZone"],
    "lock_configuration": True,
}

# The built-in functions, except those that have side effects or look into the catalog, and the macros that call
# them. Table functions mostly read files or the catalog, so only the ones named here are included.
_PURE_FUNCTIONS = """
    WITH listed AS (SELECT * FROM duckdb_functions() WHERE internal),
    impure AS (
        SELECT DISTINCT function_name AS name FROM listed
        WHERE (has_side_effects OR function_type IN ('table', 'table_macro', 'pragma') OR function_name ^@ '__'
               OR function_name IN ('current_setting', 'getvariable', 'json_serialize_plan', 'make_type', 'index_key'))
          AND function_name NOT IN ('range', 'generate_series', 'unnest', 'json_each', 'json_tree',
                                    'repeat', 'histogram', 'error', 'random', 'uuid', 'gen_random_uuid'))
    SELECT lower(function_name) FROM listed
    EXCEPT SELECT lower(function_name) FROM listed JOIN impure
    ON function_name = name OR function_name <> 'histogram' AND contains(macro_definition, name || '(')
"""
_TABLES = """
    SELECT schema_name, table_name, false, comment, '', estimated_size FROM duckdb_tables()
    WHERE database_name = current_database()
    UNION ALL
    SELECT schema_name, view_name, true, comment, sql, NULL FROM duckdb_views()
    WHERE database_name = current_database() AND NOT internal
    ORDER BY 1, 2
"""
_COLUMNS = """
    SELECT schema_name, table_name, column_name, data_type, comment FROM duckdb_columns()
    WHERE database_name = current_database() AND NOT internal ORDER BY table_oid, column_index
"""
_KEYS = """
    SELECT schema_name, table_name, constraint_column_names, referenced_table, referenced_column_names
    FROM duckdb_constraints()
    WHERE database_name = current_database() AND constraint_type IN ('PRIMARY KEY', 'FOREIGN KEY')
"""


class DuckdbEngine(FileEngine):
    """A read-only DuckDB file.

    An open reader blocks the program that loads the data, so the file is closed soon after the last statement.
    """

    dialect = DIALECTS["duckdb"]
    wal_suffix = ".wal"

    def __init__(self, path: Path, zone: ZoneInfo) -> None:
        super().__init__(path, zone)
        self.database = path.stem
        self._lock = threading.Lock()
        self._connection: duckdb.DuckDBPyConnection | None = None
        self._open_cursors = 0
        self._close_timer: threading.Timer | None = None

    def list_tables(self, schemas: SchemaFilter) -> list[Table]:
        tables = {}
        with self._open_cursor() as cursor:
            for schema, name, is_view, comment, definition, estimated_rows in cursor.execute(_TABLES).fetchall():
                label = make_table_label(schema, name, self.default_schema)
                tables[schema, name] = Table(
                    schema, name, label, is_view, comment or "", definition=definition, estimated_rows=estimated_rows
                )
            for schema, name, column_name, declared_type, comment in cursor.execute(_COLUMNS).fetchall():
                if column_name is not None:
                    tables[schema, name].columns.append(Column(column_name, declared_type, comment or ""))
            for schema, name, columns, target, references in cursor.execute(_KEYS).fetchall():
                if target:
                    tables[schema, name].foreign_keys.append(ForeignKey(columns, schema, target, references))
                else:
                    tables[schema, name].primary_key = columns
        return [table for table in tables.values() if table.schema in schemas]

    def list_pure_functions(self) -> frozenset[str]:
        with self._open_cursor() as cursor:
            return frozenset(name for (name,) in cursor.execute(_PURE_FUNCTIONS).fetchall())

    def explain(self, sql: str, seconds: float) -> None:
        with self._open_query_cursor(sql, seconds) as cursor:
            cursor.execute("EXPLAIN " + sql)

    def run(self, sql: str, seconds: float, row_cap: int, cancel_event: threading.Event | None = None) -> Result:
        with self._open_query_cursor(sql, seconds, cancel_event) as cursor:
            description = cursor.execute(sql).description
            names = [column[0] for column in description]
            is_interval_column = [str(column[1]) == "INTERVAL" for column in description]
            if any(is_interval_column):
                # The driver would turn each month of an interval into 30 days, so run it again with those as text.
                cursor.abort()
                query = cursor.sql(self._strip_trailing_semicolons(sql))
                rows = query.project(_project_intervals_as_text(is_interval_column)).limit(row_cap + 1).fetchall()
            else:
                rows = cursor.fetchmany(row_cap + 1)
            return make_result(names, rows, row_cap)

    def _strip_trailing_semicolons(self, sql: str) -> str:
        tokens = tokenize(sql, self.dialect)
        # The string ';' has the same text as a semicolon, but spans more than one character.
        last = next(token for token in reversed(tokens) if token.text != ";" or token.end > token.start)
        return sql[: last.end + 1]

    @contextmanager
    def _open_query_cursor(
        self, sql: str, seconds: float, cancel_event: threading.Event | None = None
    ) -> Iterator[duckdb.DuckDBPyConnection]:
        """Check that `sql` is one SELECT, yield a cursor that stops at the deadline, and convert errors."""
        with self._open_cursor() as cursor:
            try:
                # DuckDB runs several statements in one call, and some of them write even on a read-only connection.
                statement_types = [statement.type.name for statement in cursor.extract_statements(sql)]
                if statement_types not in (["SELECT"], ["MULTI"]):  # MULTI is a PIVOT.
                    raise QueryError("DuckDB does not read this as one SELECT.", "not_read_only")
                cursor.execute("SET TimeZone = ?", [self._zone.key])
                with Deadline(seconds, cancel_event).enforce(cursor.interrupt):
                    yield cursor
            except (duckdb.Error, OverflowError) as error:
                # The rest of the message repeats the SQL, or suggests names that a policy may hide.
                message = str(error).partition("\n")[0].partition(" Did you mean")[0]
                raise QueryError(f"DuckDB says: {message}") from error

    @contextmanager
    def _open_cursor(self) -> Iterator[duckdb.DuckDBPyConnection]:
        """Yield a cursor on the shared connection, opening the file if it is closed."""
        with self._lock:
            self._connection = self._connection or self._connect()
            cursor = self._connection.cursor()
            self._open_cursors += 1
        try:
            yield cursor
        finally:
            cursor.close()
            with self._lock:
                self._open_cursors -= 1
                self._restart_close_timer()

    def _connect(self) -> duckdb.DuckDBPyConnection:
        try:
            return duckdb.connect(self._path, read_only=True, config=_LOCKED_DOWN_CONFIG)
        except duckdb.Error as error:
            message_without_path = str(error).lower().replace(str(self._path).lower(), "")
            if "lock" in message_without_path.split():
                cause = "another program is writing to it. Ask again when that has finished."
            else:
                cause = "it is missing or not a DuckDB file. Check ASKWELL_WAREHOUSE."
            raise WarehouseUnreachable(f"The warehouse {self._path.name} cannot be opened: {cause}") from error

    def _restart_close_timer(self) -> None:
        if self._close_timer:
            self._close_timer.cancel()
        self._close_timer = threading.Timer(IDLE_SECONDS_BEFORE_CLOSE, self._close_if_idle)
        self._close_timer.daemon = True
        self._close_timer.start()

    def _close_if_idle(self) -> None:
        with self._lock:
            if self._connection and not self._open_cursors:
                self._connection.close()
                self._connection = None


def _project_intervals_as_text(is_interval_column: list[bool]) -> str:
    """Return a select list that keeps every column by its position, and casts the intervals to text."""
    return ", ".join(
        f"#{position}::VARCHAR" if is_interval else f"#{position}"
        for position, is_interval in enumerate(is_interval_column, start=1)
    )
