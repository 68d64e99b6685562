"""The driver for MySQL and MariaDB."""

import glob
import math
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta, tzinfo
from functools import cached_property
from itertools import groupby, pairwise
from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from mysql.connector import ClientFlag, FieldFlag, FieldType, MySQLConnection, errorcode, errors
from sqlglot import exp
from sqlglot.tokenizer_core import Token, TokenType

from data.catalog import ForeignKey, LoggedQuery, SchemaFilter, Table
from data.dialects import DIALECTS
from data.engines.base_server import (
    APPLICATION_NAME,
    CONNECT_SECONDS,
    GRACE_SECONDS,
    Disconnected,
    FetchedRows,
    Row,
    ServerEngine,
    make_engine_error,
)
from data.engines.deadline import Deadline
from data.engines.url import ServerUrl
from data.engines.zone_offsets import list_offset_changes, list_shifts
from data.errors import QueryError, SetupError
from data.results import Bill, MemoryLimits, Result, make_result
from data.sql.parsing import parse, tokenize

_STATEMENT_TAG = f"/* {APPLICATION_NAME} */"
_TEXT_OPTIONS = ("unix_socket", "ssl_ca", "ssl_cert", "ssl_key", "auth_plugin")
_FLAG_OPTIONS = ("ssl_verify_cert", "ssl_verify_identity", "ssl_disabled")
_IGNORED_OPTIONS = ("charset",)
"""URLs that were written for other programs often have these. The connection always uses UTF-8."""
_OLDEST_MYSQL = (8, 0, 17)
_OLDEST_MARIADB = (10, 5)
_MAX_SECONDS = 86_400
_NO_ROW_LIMIT = 2**64 - 1
_CLIENT_ERRNOS = range(2000, 3000)
_LOST_SESSION_ERRNOS = (errorcode.ER_SERVER_SHUTDOWN, errorcode.ER_CLIENT_INTERACTION_TIMEOUT, 1927)
"""The last is MariaDB's "Connection was killed"."""
_UNKNOWN_FUNCTION_ERRNOS = (errorcode.ER_SP_DOES_NOT_EXIST, errorcode.ER_PROCACCESS_DENIED_ERROR)
_SYSTEM_SCHEMAS = ("information_schema", "mysql", "performance_schema", "sys")
_READ_PRIVILEGES = {"USAGE", "SELECT", "SHOW VIEW", "SHOW DATABASES", "PROCESS", "REFERENCES"}
_GRANT = re.compile(r"GRANT (?P<privileges>.+?) ON (?P<object>.+?) TO ")

_SETUP_STATEMENTS = (
    "SET NAMES utf8mb4",
    # Other modes change how quotes, backslashes and operators are read, and the guard must read SQL as the server does.
    "SET SESSION sql_mode = 'NO_UNSIGNED_SUBTRACTION', lc_time_names = 'en_US', group_concat_max_len = 1000000",
    "SET SESSION TRANSACTION READ ONLY",
)
_MISREAD_VALUE = "could not read some values as numbers or dates, and used 0, NULL or only their first part instead"
_WARNINGS = {
    errorcode.ER_TRUNCATED_WRONG_VALUE: _MISREAD_VALUE,
    errorcode.ER_TRUNCATED_WRONG_VALUE_FOR_FIELD: _MISREAD_VALUE,
    errorcode.ER_WRONG_VALUE_FOR_TYPE: _MISREAD_VALUE,
    errorcode.ER_CUT_VALUE_GROUP_CONCAT: "cut a result of GROUP_CONCAT short",
    errorcode.ER_WARN_DATA_OUT_OF_RANGE: "replaced a value that is too large for its type by the largest that fits",
    1931: "stopped early at a limit on the rows that it examines",  # MariaDB's LIMIT ROWS EXAMINED.
}
"""The server's warnings that may mean a wrong figure. Their own text is not shown, because it quotes rows."""

_TABLES = """
    SELECT table_schema, table_name, table_type = 'VIEW', IF(table_type = 'VIEW', '', table_comment), NULL, table_rows
    FROM information_schema.tables WHERE table_schema = %s AND table_type <> 'SEQUENCE'
"""
_VIEWS = "SELECT table_name, view_definition FROM information_schema.views WHERE table_schema = %s"
_COLUMNS = """
    SELECT table_schema, table_name, column_name,
           CASE WHEN column_type IN ('tinyint(1)', 'bit(1)') THEN 'boolean' WHEN data_type = 'year' THEN 'smallint'
                ELSE CAST(column_type AS CHAR) END,
           CAST(column_comment AS CHAR)
    FROM information_schema.columns WHERE table_schema = %s ORDER BY ordinal_position
"""
_KEYS = """
    SELECT table_name, constraint_name, referenced_table_schema, referenced_table_name, column_name,
           referenced_column_name
    FROM information_schema.key_column_usage
    WHERE table_schema = %s AND (constraint_name = 'PRIMARY' OR referenced_table_name IS NOT NULL)
    ORDER BY CAST(table_name AS BINARY), constraint_name, ordinal_position
"""
_INSTANT_COLUMNS = """
    SELECT DISTINCT LOWER(table_name), LOWER(column_name) FROM information_schema.columns WHERE data_type = 'timestamp'
"""
_QUERY_LOG = """
    SELECT query_sample_text, UNIX_TIMESTAMP(last_seen) FROM performance_schema.events_statements_summary_by_digest
    WHERE schema_name = %s AND UNIX_TIMESTAMP(last_seen) >= %s AND count_star > sum_errors
      AND INSTR(query_sample_text, %s) = 0 AND RIGHT(query_sample_text, 3) <> '...'
    ORDER BY count_star DESC
"""


class MysqlSession:
    """A connection on which each statement is a read-only transaction of its own."""

    def __init__(self, options: dict[str, Any], zone: ZoneInfo) -> None:
        self._options = options
        self._zone = zone
        self._connection = _connect(options)
        self._id = self._connection.connection_id
        self._has_unread_rows = False
        try:
            self.is_mariadb = self._check_version()
            with self._open_cursor() as cursor:
                for statement in _SETUP_STATEMENTS:
                    cursor.execute(statement)
                cursor.execute("SELECT CONVERT_TZ('2000-01-01', '+00:00', %s) IS NOT NULL", [zone.key])
                [[self.knows_zones]] = cursor.fetchall()
        except QueryError as error:
            self.close()
            raise Disconnected(str(error)) from None

    def fetch(self, sql: str, seconds: float, *, parameters: Row = ()) -> FetchedRows:
        with self._open_cursor() as cursor:
            self._apply_limits(cursor, seconds, _NO_ROW_LIMIT)
            cursor.execute(f"{_STATEMENT_TAG} {sql}", parameters)
            return FetchedRows(list(cursor.column_names), cursor.fetchall())

    def fetch_result(self, sql: str, seconds: float, row_cap: int, limits: MemoryLimits) -> Result:
        with self._open_cursor() as cursor:
            self._apply_limits(cursor, seconds, row_cap + 1)
            cursor.execute(f"{_STATEMENT_TAG} {sql if self.knows_zones else _spell_out_zones(sql)}")
            self._has_unread_rows = True
            try:
                rows = (list(map(_convert_value, row)) for row in iter(cursor.fetchone, None))
                result = make_result(cursor.column_names, rows, row_cap, limits)
                self._has_unread_rows = result.is_over_byte_limit or cursor.fetchone() is not None
            finally:
                if self._has_unread_rows:  # The protocol has no way to skip them.
                    self._abandon()
            return result if self._has_unread_rows else replace(result, warnings=self._read_warnings(cursor))

    def describe(self, sql: str, seconds: float) -> list[str]:
        """Prepare a query and return its columns' types. Unlike EXPLAIN, this needs no rights on a view's tables."""
        with self._open_cursor() as cursor:
            self._apply_limits(cursor, seconds, _NO_ROW_LIMIT)
            statement: Any = self._connection.cmd_stmt_prepare(f"{_STATEMENT_TAG} {sql}".encode())
            self._connection.cmd_stmt_close(statement["statement_id"])
            return [_name_type(column[1], column[7]) for column in statement["columns"]]

    def interrupt(self) -> None:
        with _connect(self._options) as other:
            other.cmd_query(f"KILL QUERY {self._id}")

    def close(self) -> None:
        self._connection.close()

    def _check_version(self) -> bool:
        """Return whether the server is MariaDB. Raises `SetupError` if it is too old."""
        version = (self._connection.server_info or "").removeprefix("5.5.5-")  # MariaDB poses as that version.
        is_mariadb = "mariadb" in version.lower()
        if tuple(map(int, re.findall(r"\d+", version)[:3])) < (_OLDEST_MARIADB if is_mariadb else _OLDEST_MYSQL):
            self.close()
            raise SetupError(f"This server is version {version}. askwell needs MySQL 8.0.17 or MariaDB 10.5, or later.")
        return is_mariadb

    def _apply_limits(self, cursor: Any, seconds: float, rows: int) -> None:
        """Set the limits and the zone of the next statement. An offset that stands in for a zone may change any day."""
        seconds = math.ceil(min(seconds + GRACE_SECONDS, _MAX_SECONDS))
        self._connection.read_timeout = seconds + CONNECT_SECONDS
        time_limit = f"max_statement_time = {seconds}" if self.is_mariadb else f"max_execution_time = {1000 * seconds}"
        offset = datetime.now(self._zone).isoformat()[-len("+hh:mm") :]
        cursor.execute(
            f"SET SESSION {time_limit}, lock_wait_timeout = {seconds}, sql_select_limit = {rows}, time_zone = %s",
            [self._zone.key if self.knows_zones else offset],
        )

    def _read_warnings(self, cursor: Any) -> tuple[str, ...]:
        if not cursor.warning_count:
            return ()
        cursor.execute("SHOW WARNINGS LIMIT 1000")
        effects = dict.fromkeys(_WARNINGS[code] for _, code, _ in cursor.fetchall() if code in _WARNINGS)
        return tuple(f"MySQL {effect}. Check the values that the query reads." for effect in effects)

    def _abandon(self) -> None:
        """Stop the query and drop the connection, without reading the rest of the result."""
        with suppress(Disconnected, errors.Error):
            self.interrupt()
        self._connection.shutdown()

    @contextmanager
    def _open_cursor(self) -> Iterator[Any]:
        """Yield a cursor that reads rows as they are asked for, and convert the connector's errors."""
        if self._has_unread_rows:
            raise Disconnected("The connection was closed.")
        try:
            yield self._connection.cursor()
        except errors.Error as error:
            if error.errno < 0 or error.errno in _CLIENT_ERRNOS or error.errno in _LOST_SESSION_ERRNOS:
                raise Disconnected(error.msg) from None
            if error.errno in _UNKNOWN_FUNCTION_ERRNOS and (name := re.search(r"\w+\.(\w+)", str(error.msg))):
                message = f"`{name[1]}` is not a function of MySQL, or this login may not call it."
                raise QueryError(message, "unknown_function") from None
            raise make_engine_error(MysqlEngine.dialect, str(error.msg)) from None


class MysqlEngine(ServerEngine[MysqlSession]):
    """One server. What MySQL calls a database is a schema here."""

    dialect = DIALECTS["mysql"]
    database = "def"

    def __init__(self, url: ServerUrl, zone: ZoneInfo, limits: MemoryLimits) -> None:
        super().__init__(url, zone, limits)
        if not url.user or len(url.path) != 1:
            raise SetupError("Write ASKWELL_WAREHOUSE as mysql://user:password@host:port/database.")
        self._options = _build_connect_options(url)
        # The other databases of a server often belong to other applications.
        self.default_scope = SchemaFilter((glob.escape(self.default_schema),))

    @property
    def default_schema(self) -> str:
        return self._url.path[0]

    def list_tables(self, schemas: SchemaFilter) -> list[Table]:
        names = [name for (name,) in self._fetch_rows("SHOW DATABASES") if name not in _SYSTEM_SCHEMAS]
        return [table for name in sorted(names) if name in schemas for table in self._list_tables_in(name)]

    def explain(self, sql: str, seconds: float) -> None:
        self.list_output_types(sql, seconds)

    def list_output_types(self, sql: str, seconds: float) -> list[str]:
        return self._check_and_send(sql, Deadline(seconds), lambda session, text: session.describe(text, seconds))

    def estimate(self, sql: str, seconds: float) -> int | None:
        return None

    def read_query_log(self, since: datetime, limit: int, bill: Bill | None = None) -> list[LoggedQuery]:
        """Return one sample of each kind of query, without its user. MariaDB keeps no samples."""
        if self._use_session(Deadline(CONNECT_SECONDS), lambda session: session.is_mariadb):
            return []
        try:
            rows = self._fetch_rows(_QUERY_LOG, self.default_schema, since.timestamp(), _STATEMENT_TAG)
        except QueryError as error:
            table = "performance_schema.events_statements_summary_by_digest"
            raise QueryError(f"{error}. GRANT SELECT ON {table} to this login.") from None
        log_rows = ((sql, "", datetime.fromtimestamp(float(seconds), UTC)) for sql, seconds in rows)
        return self._collect_logged_reads(log_rows, limit)

    def list_write_rights(self) -> list[str]:
        rights = []
        for grant in filter(None, (_GRANT.match(text) for (text,) in self._fetch_rows("SHOW GRANTS"))):
            privileges = re.split(r", ?", re.sub(r" \(.*?\)", "", grant["privileges"]))
            if others := [privilege for privilege in privileges if privilege not in _READ_PRIVILEGES]:
                listed = ", ".join(others[:3]) + (" and more" if others[3:] else "")
                rights.append(f"use {listed} on {grant['object']}")
        return rights

    def _list_tables_in(self, schema: str) -> list[Table]:
        tables = self._build_tables(self._fetch_rows(_TABLES, schema), self._fetch_rows(_COLUMNS, schema))
        for name, definition in self._fetch_rows(_VIEWS, schema):
            if view := tables.get((schema, name)):
                view.definition = definition or ""
        for (name, _, target_schema, target), rows in groupby(self._fetch_rows(_KEYS, schema), lambda row: row[:4]):
            columns, references = map(list, zip(*(row[4:] for row in rows), strict=True))
            table = tables.get((schema, name))
            if not table or not all(table.find_column(column) for column in columns):
                continue
            if target:
                table.foreign_keys.append(ForeignKey(columns, target_schema, target, references))
            else:
                table.primary_key = columns
        return list(tables.values())

    def _connect(self) -> MysqlSession:
        return MysqlSession(self._options, self._zone)

    def _fetch_result(self, session: MysqlSession, sql: str, seconds: float, row_cap: int, bill: Bill) -> Result:
        result = session.fetch_result(sql, seconds, row_cap, self._limits)
        if session.knows_zones or not list_offset_changes(self._zone) or not self._reads_instants_as_local(sql):
            return result
        warning = (
            f"This MySQL server has no time zone tables, so TIMESTAMP values are read with today's offset of "
            f"{self._zone.key}. Those from before a clock change are off by that change. Load the tables on the server."
        )
        return replace(result, warnings=(*result.warnings, warning))

    @cached_property
    def _instant_columns(self) -> set[tuple[str, str]]:
        return {(table, column) for table, column in self._fetch_rows(_INSTANT_COLUMNS)}

    def _reads_instants_as_local(self, sql: str) -> bool:
        """Return whether the result may depend on the zone in which the session shows a TIMESTAMP column."""
        tree = parse(sql, self.dialect)
        tables = {table.name.lower() for table in tree.find_all(exp.Table)}
        names = {column for table, column in self._instant_columns if table in tables}
        if names and tree.is_star:
            return True
        return any(column.name.lower() in names and not _ignores_zone(column) for column in tree.find_all(exp.Column))


def _ignores_zone(column: exp.Column) -> bool:
    use = column.parent.parent if isinstance(column.parent, exp.Nullif) else column.parent
    if isinstance(use, exp.Select):  # A subquery only passes it on, under the same name.
        return isinstance(use.parent, exp.Subquery | exp.CTE) and use.parent.alias != ""
    if isinstance(use, exp.Anonymous):
        return use.name.lower() == "unix_timestamp"
    is_compared_with_epoch = isinstance(use, exp.Predicate) and isinstance(use.expression, exp.UnixToTime)
    return is_compared_with_epoch or isinstance(use, exp.Is | exp.Count | exp.Ordered)


def _spell_out_zones(sql: str) -> str:
    """Replace each CONVERT_TZ that names a zone by arithmetic. Without time zone tables, it would give NULL."""
    if "convert_tz" not in sql.lower():
        return sql
    tokens = tokenize(sql, MysqlEngine.dialect)
    pieces = []
    copied_until = 0
    for position, (token, following) in enumerate(pairwise(tokens)):
        is_call = token.text.lower() == "convert_tz" and following.token_type == TokenType.L_PAREN
        if is_call and token.start >= copied_until:
            call = _take_call(tokens[position:])
            if arithmetic := _write_conversion(call, sql):
                pieces += [sql[copied_until : token.start], arithmetic]
                copied_until = call[-1].end + 1
    return "".join([*pieces, sql[copied_until:]])


def _take_call(tokens: Sequence[Token]) -> Sequence[Token]:
    """Return the tokens of the call that these begin with."""
    depth = 0
    for position, token in enumerate(tokens[1:], 1):
        depth += {TokenType.L_PAREN: 1, TokenType.R_PAREN: -1}.get(token.token_type, 0)
        if not depth:
            return tokens[: position + 1]
    return tokens


def _write_conversion(call: Sequence[Token], sql: str) -> str | None:
    """Return SQL that does what a call of CONVERT_TZ means, or None if the server can run the call itself."""
    expected = [TokenType.COMMA, TokenType.STRING, TokenType.COMMA, TokenType.STRING, TokenType.R_PAREN]
    if [token.token_type for token in call[-5:]] != expected:
        raise QueryError("This MySQL server has no time zone tables. Give CONVERT_TZ both zones as quoted text.")
    names = [call[-4].text, call[-2].text]
    if all(name.startswith(("+", "-")) or name.upper() == "SYSTEM" for name in names):
        return None
    starts, seconds = list_shifts(*map(_parse_zone, names))
    value = f"CAST({_spell_out_zones(sql[call[2].start : call[-6].end + 1])} AS DATETIME(6))"
    position = f"INTERVAL(TIMESTAMPDIFF(SECOND, '1970-01-01', {value}), {', '.join(map(str, starts))}) + 1"
    shift = f"CAST(ELT({position}, {', '.join(map(str, seconds))}) AS SIGNED)" if starts else seconds[0]
    return f"TIMESTAMPADD(SECOND, {shift}, {value})"


def _parse_zone(name: str) -> tzinfo:
    try:
        if name.startswith(("+", "-")):
            return datetime.strptime(name[0] + name[1:].zfill(len("hh:mm")), "%z").tzinfo or UTC
        return ZoneInfo(name)
    except (ValueError, OSError, ZoneInfoNotFoundError):
        raise QueryError(f"“{name}” is not a known time zone. Write one like Europe/Paris or +01:00.") from None


def _connect(options: dict[str, Any]) -> MySQLConnection:
    """Connect with the pure Python class. The compiled one reads all the rest of a result before it lets go."""
    try:
        return MySQLConnection(**options)
    except (errors.Error, AttributeError, OSError) as error:  # It rejects a bad TLS option with AttributeError.
        raise Disconnected(getattr(error, "msg", str(error))) from None


def _build_connect_options(url: ServerUrl) -> dict[str, Any]:
    """Convert a URL to arguments for the connector. Raises `SetupError` for an unknown option."""
    url.require_known_options("MySQL", [*_TEXT_OPTIONS, *_FLAG_OPTIONS, *_IGNORED_OPTIONS])
    options: dict[str, Any] = {name: url.options[name] for name in _TEXT_OPTIONS if name in url.options}
    options |= {name: url.get_flag(name) for name in _FLAG_OPTIONS if name in url.options}
    options |= {name: value for name, value in (("host", url.host), ("port", url.port)) if value}
    return {
        **options,
        "user": url.user,
        "password": url.password,
        "database": url.path[0],
        "collation": "utf8mb4_general_ci",  # Both servers have this one.
        "autocommit": True,
        "client_flags": [-ClientFlag.MULTI_STATEMENTS],
        "allow_local_infile": False,
        "connection_timeout": CONNECT_SECONDS,
        "read_timeout": CONNECT_SECONDS,
        "conn_attrs": {"program_name": APPLICATION_NAME},
    }


def _name_type(code: int, flags: int) -> str:
    """Name the type of a result's column as the catalog would, closely enough to tell its kind."""
    if code in FieldType.get_timestamp_types() or code in (FieldType.DATE, FieldType.TIME, FieldType.JSON):
        return str(FieldType.get_info(code))
    if code in FieldType.get_number_types():
        return "DECIMAL"
    return "BLOB" if flags & FieldFlag.BINARY and flags & FieldFlag.BLOB else "TEXT"


def _convert_value(value: object) -> object:
    """Write a SET and a TIME as the server does."""
    if isinstance(value, set):
        return ",".join(sorted(value))
    if isinstance(value, timedelta):
        minutes, seconds = divmod(int(abs(value.total_seconds())), 60)
        return f"{'-' if value < timedelta() else ''}{minutes // 60:02}:{minutes % 60:02}:{seconds:02}"
    return value
