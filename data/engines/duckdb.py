"""The DuckDB driver."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from zoneinfo import ZoneInfo

import duckdb

from data.catalog import Column, ForeignKey, SchemaFilter, Table, make_table_label
from data.dialects import DIALECTS
from data.engines.base_file import FileEngine
from data.engines.deadline import Deadline
from data.engines.duckdb_ctes import materialize_repeated_ctes
from data.engines.duckdb_file import DuckdbFile
from data.errors import QueryError, RowTooLarge
from data.results import Bill, MemoryLimits, Result, make_result
from data.sql.parsing import tokenize

_ROW_TOO_LARGE = "askwell: the row is too large"
_UNBOUNDED_TYPES = {"varchar", "list", "array", "struct", "tuple", "map", "union", "variant", "bit", "geometry"}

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
    """A read-only DuckDB file."""

    dialect = DIALECTS["duckdb"]
    wal_suffix = ".wal"

    def __init__(self, path: Path, zone: ZoneInfo, limits: MemoryLimits) -> None:
        super().__init__(path, zone, limits)
        self.database = path.stem
        self._file = DuckdbFile(path, limits.engine_bytes)

    def list_tables(self, schemas: SchemaFilter) -> list[Table]:
        tables = {}
        with self._file.open_cursor() as cursor:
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
        with self._file.open_cursor() as cursor:
            return frozenset(name for (name,) in cursor.execute(_PURE_FUNCTIONS).fetchall())

    def explain(self, sql: str, seconds: float) -> None:
        with self._open_query_cursor(sql, Deadline(seconds)) as cursor:
            cursor.execute("EXPLAIN " + materialize_repeated_ctes(sql, self.dialect))

    def run(
        self,
        sql: str,
        seconds: float,
        row_cap: int,
        cancel_event: threading.Event | None = None,
        bill: Bill | None = None,
    ) -> Result:
        deadline = Deadline(seconds, cancel_event)
        with self._open_query_cursor(sql, deadline) as cursor:
            result = self._fetch_with_retry(cursor, sql, row_cap, deadline)
        if result.is_over_byte_limit:  # Make room for the copies that are about to be made of it.
            self._file.close_if_idle()
        return result

    def close(self) -> None:
        self._file.close()

    def _fetch_with_retry(
        self, cursor: duckdb.DuckDBPyConnection, sql: str, row_cap: int, deadline: Deadline
    ) -> Result:
        with suppress(duckdb.OutOfMemoryException):
            return self._fetch_result(cursor, sql, row_cap)
        with self._file.take_turn(cursor, deadline):  # Other queries may have been holding the memory.
            return self._fetch_result(cursor, sql, row_cap)

    def _fetch_result(self, cursor: duckdb.DuckDBPyConnection, sql: str, row_cap: int) -> Result:
        query = cursor.sql(materialize_repeated_ctes(self._strip_trailing_semicolons(sql), self.dialect))
        type_names = [column_type.id for column_type in query.types]
        fetchable = query.project(_build_select_list(type_names, self._limits.row_bytes))
        cursor.execute(fetchable.sql_query())  # Unlike a relation, a cursor streams its rows.
        rows = (row[:-1] for row in iter(cursor.fetchone, None))
        return make_result(query.columns, rows, row_cap, self._limits)

    def _strip_trailing_semicolons(self, sql: str) -> str:
        tokens = tokenize(sql, self.dialect)
        # The string ';' has the same text as a semicolon, but spans more than one character.
        last = next(token for token in reversed(tokens) if token.text != ";" or token.end > token.start)
        return sql[: last.end + 1]

    @contextmanager
    def _open_query_cursor(self, sql: str, deadline: Deadline) -> Iterator[duckdb.DuckDBPyConnection]:
        """Check that `sql` is one SELECT, yield a cursor that stops at the deadline, and convert errors."""
        with self._file.open_cursor() as cursor:
            try:
                # DuckDB runs several statements in one call, and some of them write even on a read-only connection.
                statement_types = [statement.type.name for statement in cursor.extract_statements(sql)]
                if statement_types not in (["SELECT"], ["MULTI"]):  # MULTI is a PIVOT.
                    raise QueryError("DuckDB does not read this as one SELECT.", "not_read_only")
                cursor.execute("SET TimeZone = ?", [self._zone.key])
                with deadline.enforce(cursor.interrupt):
                    yield cursor
            except duckdb.OutOfMemoryException as error:
                raise QueryError(
                    f"The query needs more than the {self._limits.engine_bytes / 1e6:g} MB of memory that DuckDB "
                    "may use. Narrow it, or raise ASKWELL_DUCKDB_MEMORY_MB."
                ) from error
            except (duckdb.Error, OverflowError) as error:
                if _ROW_TOO_LARGE in str(error):
                    raise RowTooLarge(self._limits.row_bytes) from error
                # The rest of the message repeats the SQL, or suggests names that a policy may hide.
                message = str(error).partition("\n")[0].partition(" Did you mean")[0]
                raise QueryError(f"DuckDB says: {message}") from error


def _build_select_list(type_names: Sequence[str], row_bytes: int) -> str:
    """Return a select list that keeps each column by its position, and adds one that fails on too large a row."""
    outputs = []
    sizes = ["0"]
    for position, type_name in enumerate(type_names, start=1):
        column = f"#{position}"
        if type_name == "interval":  # The driver would turn each month into 30 days.
            outputs.append(f"{column}::VARCHAR")
        elif type_name == "blob":  # Only its size is shown.
            outputs.append(f"'(' || octet_length({column}) || ' bytes)'")
        else:
            outputs.append(column)
        if type_name in _UNBOUNDED_TYPES:
            sizes.append(f"strlen({column}::VARCHAR)")
    size_check = f"CASE WHEN list_sum([{', '.join(sizes)}]) > {row_bytes} THEN error('{_ROW_TOO_LARGE}') END"
    return ", ".join([*outputs, size_check])
