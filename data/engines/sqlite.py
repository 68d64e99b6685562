"""The SQLite driver."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from datetime import datetime
from functools import partial
from itertools import groupby
from pathlib import Path
from zoneinfo import ZoneInfo

from sqlglot.tokenizer_core import TokenType

from data.catalog import Column, ForeignKey, SchemaFilter, Table
from data.dialects import DIALECTS
from data.dialects.sqlite import CONVERT_TIMEZONE
from data.engines.base_file import FileEngine
from data.engines.deadline import Deadline
from data.engines.running_calls import RunningCalls
from data.errors import QueryError, RowTooLarge, WarehouseUnreachable
from data.results import Bill, MemoryLimits, Result, make_result
from data.sql.parsing import tokenize

_READ_ACTIONS = {sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_FUNCTION, sqlite3.SQLITE_RECURSIVE}
_VIRTUAL_TABLE_ACTIONS = {(sqlite3.SQLITE_UPDATE, "sqlite_master"), (sqlite3.SQLITE_PRAGMA, "data_version")}
"""What opening a virtual table such as json_each asks permission for. It never carries out the update."""
_DIRECT_ONLY_FLAG = 0x80000
"""The flag that SQLite puts on functions with side effects, such as load_extension."""
_UNFLAGGED_IMPURE_FUNCTIONS = {"optimize", "sqlite_log"}
_PURE_TABLE_FUNCTIONS = {"json_each", "json_tree"}
_CLOCK_FORMATS = {"current_date": "%Y-%m-%d", "current_timestamp": "%Y-%m-%d %H:%M:%S"}
_INSTRUCTIONS_PER_DEADLINE_CHECK = 10_000
_MAX_VALUE_BYTES = 2**31 - 1


class SqliteEngine(FileEngine):
    """A read-only SQLite file.

    Connections are reused until the file changes, because opening one reads the whole schema.
    """

    dialect = DIALECTS["sqlite"]
    wal_suffix = "-wal"
    database = ""

    def __init__(self, path: Path, zone: ZoneInfo, limits: MemoryLimits | None = None) -> None:
        super().__init__(path, zone, limits or MemoryLimits())
        self._calls = RunningCalls()
        self._lock = threading.Lock()
        self._idle_connections: list[sqlite3.Connection] = []
        self._idle_version = ""
        """The data version at which the idle connections were opened."""

    def list_tables(self, schemas: SchemaFilter) -> list[Table]:
        with self._borrow_connection() as connection:
            connection.set_progress_handler(None, 0)
            connection.set_authorizer(None)  # It would refuse the pragmas that describe a table.
            try:
                rows = connection.execute(
                    "SELECT name, CASE type WHEN 'view' THEN sql ELSE '' END FROM sqlite_master "
                    "WHERE type IN ('table', 'view') AND name NOT GLOB 'sqlite_*' ORDER BY name"
                ).fetchall()
                if self.default_schema not in schemas:
                    return []
                return [_describe_table(connection, name, view_sql) for name, view_sql in rows]
            finally:
                connection.set_authorizer(_authorize_action)

    def list_pure_functions(self) -> frozenset[str]:
        with closing(sqlite3.connect(":memory:")) as connection:
            rows = connection.execute("SELECT name FROM pragma_function_list WHERE NOT flags & ?", [_DIRECT_ONLY_FLAG])
            names = {name for (name,) in rows}
        return frozenset((names - _UNFLAGGED_IMPURE_FUNCTIONS) | _PURE_TABLE_FUNCTIONS | {CONVERT_TIMEZONE})

    def explain(self, sql: str, seconds: float) -> None:
        with self._open_cursor(Deadline(seconds)) as cursor:
            cursor.execute("EXPLAIN " + _requote_names(sql))

    def run(
        self,
        sql: str,
        seconds: float,
        row_cap: int,
        cancel_event: threading.Event | None = None,
        bill: Bill | None = None,
    ) -> Result:
        with self._open_cursor(Deadline(seconds, cancel_event)) as cursor:
            cursor.execute("EXPLAIN " + _requote_names(sql))  # This fails if a quoted name is unknown.
            cursor.execute(sql)
            names = [column[0] for column in cursor.description or []]
            return make_result(names, cursor, row_cap, self._limits)

    def fetch_distinct_rows(self, sql: str, seconds: float) -> set[tuple[object, ...]]:
        """Return all rows, with their values as stored, of any read that SQLite accepts, to score a benchmark."""
        with self._open_cursor(Deadline(seconds)) as cursor:
            return set(cursor.execute(sql))

    def close(self) -> None:
        self._calls.stop()
        with self._lock:
            self._close_idle_connections()

    def _connect(self) -> sqlite3.Connection:
        try:
            uri = f"{self._path.as_uri()}?mode=ro"
            connection = sqlite3.connect(uri, uri=True, cached_statements=0, check_same_thread=False)
            connection.execute("SELECT 1 FROM sqlite_master LIMIT 1")
        except sqlite3.Error as error:
            raise WarehouseUnreachable(
                f"The warehouse {self._path.name} cannot be opened: {error}. Check ASKWELL_WAREHOUSE."
            ) from error
        connection.text_factory = partial(_decode_text, self._limits.row_bytes)
        # This also bounds the values that a query only reads or computes, so it is higher than the limit for a row.
        connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, min(self._limits.result_bytes, _MAX_VALUE_BYTES))
        for name, pattern in _CLOCK_FORMATS.items():  # The built-in ones give the time in UTC.
            connection.create_function(name, 0, partial(self._format_now, pattern), deterministic=True)
        connection.create_function(CONVERT_TIMEZONE, 3, _convert_timezone, deterministic=True)
        connection.execute("PRAGMA query_only = ON")
        connection.set_authorizer(_authorize_action)
        return connection

    @contextmanager
    def _borrow_connection(self) -> Iterator[sqlite3.Connection]:
        """Yield an idle connection, or a new one if there is none or the file has changed."""
        version = self.read_data_version()
        with self._lock:
            if version != self._idle_version:
                self._close_idle_connections()
                self._idle_version = version
            idle_connection = self._idle_connections.pop() if self._idle_connections else None
        connection = idle_connection or self._connect()
        with self._calls.track(connection.interrupt):
            try:
                yield connection
            finally:
                with self._lock:
                    if version == self._idle_version:
                        self._idle_connections.append(connection)
                    else:
                        connection.close()

    def _close_idle_connections(self) -> None:
        while self._idle_connections:
            self._idle_connections.pop().close()

    def _format_now(self, pattern: str) -> str:
        return datetime.now(self._zone).strftime(pattern)

    @contextmanager
    def _open_cursor(self, deadline: Deadline) -> Iterator[sqlite3.Cursor]:
        """Yield a cursor that stops at the deadline, and convert the driver's errors."""
        # An unfinished statement would hold a lock that blocks the program that loads the data.
        with self._borrow_connection() as connection, closing(connection.cursor()) as cursor:
            deadline.raise_if_reached()
            connection.set_progress_handler(deadline.is_reached, _INSTRUCTIONS_PER_DEADLINE_CHECK)
            try:
                yield cursor
            except (sqlite3.Error, ValueError) as error:
                code = getattr(error, "sqlite_errorcode", None)
                if code == sqlite3.SQLITE_INTERRUPT:
                    raise deadline.make_error() from error
                if code == sqlite3.SQLITE_TOOBIG:
                    raise RowTooLarge(self._limits.row_bytes) from error
                raise QueryError(f"SQLite says: {error}") from error


def _decode_text(max_bytes: int, raw: bytes) -> str:
    if len(raw) > max_bytes:
        raise RowTooLarge(max_bytes)
    return raw.decode(errors="replace")


def _convert_timezone(source: str, target: str, text: str | None) -> str | None:
    """Return ISO text as the local time in `target`. An offset overrides `source`, and a date is not shifted."""
    if text is None:
        return None
    moment = datetime.fromisoformat(text)
    if len(text) > len("YYYY-MM-DD"):
        moment = moment.replace(tzinfo=moment.tzinfo or ZoneInfo(source)).astimezone(ZoneInfo(target))
    return moment.replace(tzinfo=None).isoformat(" ", "seconds")


def _authorize_action(action: int, name: str | None, *_: str | None) -> int:
    """Allow only reads. SQLite calls this for each action while it compiles a statement."""
    is_allowed = action in _READ_ACTIONS or (action, name) in _VIRTUAL_TABLE_ACTIONS
    return sqlite3.SQLITE_OK if is_allowed else sqlite3.SQLITE_DENY


def _requote_names(sql: str) -> str:
    """Put double-quoted names in backticks. SQLite reads an unknown "name" as a string, but rejects a `name`."""
    if '"' not in sql:
        return sql
    for token in reversed(tokenize(sql, SqliteEngine.dialect)):
        if token.token_type == TokenType.IDENTIFIER and sql[token.start] == '"':
            escaped = token.text.replace("`", "``")
            sql = f"{sql[: token.start]}`{escaped}`{sql[token.end + 1 :]}"
    return sql


def _describe_table(connection: sqlite3.Connection, name: str, view_sql: str) -> Table:
    table = Table(SqliteEngine.default_schema, name, label=name, is_view=bool(view_sql), definition=view_sql)
    with suppress(sqlite3.OperationalError):  # A view over a dropped table, or a missing extension.
        rows = connection.execute("SELECT name, type FROM pragma_table_xinfo(?) WHERE hidden <> 1", [name])
        table.columns = [Column(column_name, declared_type) for column_name, declared_type in rows]
        table.primary_key = _read_primary_key(connection, name)
        table.foreign_keys.extend(_read_foreign_keys(connection, name))
    return table


def _read_primary_key(connection: sqlite3.Connection, table: str) -> list[str]:
    rows = connection.execute("SELECT name FROM pragma_table_info(?) WHERE pk ORDER BY pk", [table])
    return [name for (name,) in rows]


def _read_foreign_keys(connection: sqlite3.Connection, table: str) -> Iterator[ForeignKey]:
    rows = connection.execute(
        'SELECT id, "table", "from", "to" FROM pragma_foreign_key_list(?) ORDER BY id, seq', [table]
    ).fetchall()
    for (_, target), key_rows in groupby(rows, key=lambda row: row[:2]):
        _, _, columns, references = zip(*key_rows, strict=True)
        # A key that names no target columns points to the target's primary key.
        target_columns = list(references) if all(references) else _read_primary_key(connection, target)
        yield ForeignKey(list(columns), SqliteEngine.default_schema, target, target_columns)
