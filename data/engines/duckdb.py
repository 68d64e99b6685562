"""DuckDB. An open reader blocks the loader, so the file is closed soon after the last statement."""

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

LINGER_SECONDS = 1.0

_LOCKED_DOWN: dict[str, Any] = {
    "enable_external_access": False,
    "autoinstall_known_extensions": False,
    "python_enable_replacements": False,
    "allowed_configs": ["TimeZone"],
    "lock_configuration": True,
}

# Built-in functions, less those with side effects, those that look into the catalog and the macros that call one.
# Of the table functions, which mostly read files or the catalog, only the named ones are in.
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
    SELECT schema_name, table_name, false, comment FROM duckdb_tables()
    WHERE database_name = current_database()
    UNION ALL
    SELECT schema_name, view_name, true, comment FROM duckdb_views()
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
    dialect = DIALECTS["duckdb"]
    log_suffix = ".wal"

    def __init__(self, path: Path, zone: ZoneInfo) -> None:
        super().__init__(path, zone)
        self.database = path.stem
        self._lock = threading.Lock()
        self._db: duckdb.DuckDBPyConnection | None = None
        self._readers = 0
        self._closer: threading.Timer | None = None

    def tables(self, schemas: SchemaFilter) -> list[Table]:
        with self._cursor() as cursor:
            tables = {
                (schema, name): Table(schema, name, make_table_label(schema, name, "main"), is_view, comment or "")
                for schema, name, is_view, comment in cursor.execute(_TABLES).fetchall()
            }
            for schema, name, column, kind, comment in cursor.execute(_COLUMNS).fetchall():
                if column is not None:
                    tables[schema, name].columns.append(Column(column, kind, comment or ""))
            for schema, name, columns, target, references in cursor.execute(_KEYS).fetchall():
                if target:
                    tables[schema, name].foreign_keys.append(ForeignKey(columns, schema, target, references))
                else:
                    tables[schema, name].primary_key = columns
        return [table for table in tables.values() if table.schema in schemas]

    def pure_functions(self) -> frozenset[str]:
        with self._cursor() as cursor:
            return frozenset(name for (name,) in cursor.execute(_PURE_FUNCTIONS).fetchall())

    def explain(self, sql: str, seconds: float) -> None:
        with self._session(sql, seconds) as cursor:
            cursor.execute("EXPLAIN " + sql)

    def run(self, sql: str, seconds: float, cap: int, stop: threading.Event | None = None) -> Result:
        with self._session(sql, seconds, stop) as cursor:
            columns = cursor.execute(sql).description
            names, spans = [column[0] for column in columns], [str(column[1]) == "INTERVAL" for column in columns]
            if any(spans):  # The driver would turn each month of an interval into 30 days.
                cursor.abort()
                outputs = (f"#{at}::VARCHAR" if is_span else f"#{at}" for at, is_span in enumerate(spans, 1))
                last = next(it for it in reversed(tokenize(sql, self.dialect)) if it.text != ";" or it.end > it.start)
                return make_result(
                    names, cursor.sql(sql[: last.end + 1]).project(", ".join(outputs)).limit(cap + 1).fetchall(), cap
                )
            return make_result(names, cursor.fetchmany(cap + 1), cap)

    @contextmanager
    def _session(
        self, sql: str, seconds: float, stop: threading.Event | None = None
    ) -> Iterator[duckdb.DuckDBPyConnection]:
        with self._cursor() as cursor:
            try:
                # DuckDB runs several statements in one call, and even read-only some of them write.
                kinds = [statement.type.name for statement in cursor.extract_statements(sql)]
                if kinds not in (["SELECT"], ["MULTI"]):  # MULTI is a PIVOT.
                    raise QueryError("DuckDB does not read this as one SELECT.", "not_read_only")
                cursor.execute("SET TimeZone = ?", [self._zone.key])
                with Deadline(seconds, stop).enforced(cursor.interrupt):
                    yield cursor
            except (duckdb.Error, OverflowError) as error:
                # What follows the message repeats the SQL, or suggests names that a policy may hide.
                message = str(error).partition("\n")[0].partition(" Did you mean")[0]
                raise QueryError(f"DuckDB says: {message}") from error

    @contextmanager
    def _cursor(self) -> Iterator[duckdb.DuckDBPyConnection]:
        with self._lock:
            self._db = self._db or self._connect()
            cursor = self._db.cursor()
            self._readers += 1
        try:
            yield cursor
        finally:
            cursor.close()
            with self._lock:
                self._readers -= 1
                if self._closer:
                    self._closer.cancel()
                self._closer = threading.Timer(LINGER_SECONDS, self._close_if_idle)
                self._closer.daemon = True
                self._closer.start()

    def _connect(self) -> duckdb.DuckDBPyConnection:
        try:
            return duckdb.connect(self._path, read_only=True, config=_LOCKED_DOWN)
        except duckdb.Error as error:
            if "lock" in str(error).lower().replace(str(self._path).lower(), "").split():
                cause = "another program is writing to it. Ask again when that has finished."
            else:
                cause = "it is missing or not a DuckDB file. Check ASKWELL_WAREHOUSE."
            raise WarehouseUnreachable(f"The warehouse {self._path.name} cannot be opened: {cause}") from error

    def _close_if_idle(self) -> None:
        with self._lock:
            if self._db and not self._readers:
                self._db.close()
                self._db = None
