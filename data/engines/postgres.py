"""The PostgreSQL driver."""

from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from datetime import datetime
from functools import cached_property
from itertools import chain, islice, pairwise
from typing import Any
from zoneinfo import ZoneInfo

import psycopg
from psycopg import generators
from psycopg.pq.abc import PGresult
from psycopg.types.string import TextLoader
from sqlglot import exp
from sqlglot.dialects.postgres import Postgres
from sqlglot.tokenizer_core import Token, TokenType

from data.catalog import ForeignKey, LoggedQuery, SchemaFilter, Table
from data.dialects import DIALECTS
from data.engines import postgres_queries as queries
from data.engines import postgres_redshift as redshift
from data.engines.base_server import (
    APPLICATION_NAME,
    CONNECT_SECONDS,
    GRACE_SECONDS,
    Disconnected,
    FetchedRows,
    Row,
    ServerEngine,
    make_engine_error,
    strip_char_padding,
)
from data.engines.url import ServerUrl
from data.errors import QueryError, RowTooLarge
from data.results import Bill, MemoryLimits, Result, make_result
from data.sql import guard
from data.sql.parsing import find_table_references

_STATEMENT_TAG = f"/* {APPLICATION_NAME} */"
_DEFAULT_OPTIONS = {
    "connect_timeout": CONNECT_SECONDS,
    "application_name": APPLICATION_NAME,
    "tcp_user_timeout": 30_000,
    "keepalives_idle": 15,
    "keepalives_interval": 5,
    "keepalives_count": 3,
}
_MAX_TIMEOUT_MILLISECONDS = 2**31 - 1
_TYPES_LOADED_AS_TEXT = ("interval", "date", "timestamp", "timestamptz", "time", "timetz", "json", "jsonb")
"""Python's own types have no months in an interval, no infinite dates, and no exact numbers in JSON."""
_CHAR_TYPE_OID = psycopg.postgres.types["bpchar"].oid

_SYNTAX_FUNCTIONS = ("current_time", "current_timestamp", "greatest", "least", "localtime", "localtimestamp", "trim")
"""Parts of PostgreSQL's grammar that look like functions, but are not in its catalog."""
_GRAMMAR_WORDS = {
    *guard.SYNTAX_FUNCTIONS,
    *_SYNTAX_FUNCTIONS,
    *(name.lower() for name in Postgres.parser_class.FUNCTION_PARSERS),
}
_UNSAFE_NAME_ERRORS = {
    "table": ("There is no table `{}`.", "unknown_table"),
    "type": ("The type `{}` describes the catalog, which askwell does not read. Leave the cast out.", "not_read_only"),
    "call": ("PostgreSQL may read `.{}` as a call of that function. Write it without the dot.", "unknown_function"),
    "overload": (
        "This database defines its own `{}`, which may do more than read. Write the query without it.",
        "unknown_function",
    ),
}
"""The message and issue code for each kind of name that `queries.UNSAFE_NAMES` finds."""


class PostgresSession:
    """A connection that runs each statement in its own read-only transaction, and then rolls it back."""

    def __init__(self, url: ServerUrl, zone: ZoneInfo) -> None:
        options = _build_connect_options(url)
        try:
            self._connection = psycopg.connect(prepare_threshold=None, **options)
        except (psycopg.Error, TypeError) as error:
            raise Disconnected(str(error).partition("\n")[0] + redshift.describe_port(options)) from None
        redshift.refuse_by_greeting(self._connection)
        self._connection.read_only = True
        self._zone = zone
        for type_name in _TYPES_LOADED_AS_TEXT:
            self._connection.adapters.register_loader(type_name, TextLoader)

    def fetch(self, sql: str, seconds: float, *, parameters: Row = ()) -> FetchedRows:
        with self._open_transaction(seconds), self._stream(sql, parameters) as (names, rows):
            return FetchedRows(names, list(rows))

    def fetch_result(self, sql: str, seconds: float, row_cap: int, limits: MemoryLimits) -> Result:
        checked_sql = queries.WITH_ROW_SIZE_CHECK.format(sql=sql, max_bytes=limits.row_bytes)
        try:
            with self._open_transaction(seconds), self._stream(checked_sql) as (names, rows):
                return make_result(names, rows, row_cap, limits)
        except QueryError as error:
            if queries.ROW_TOO_LARGE in str(error):
                raise RowTooLarge(limits.row_bytes) from None
            raise

    def interrupt(self) -> None:
        self._connection.cancel_safe(timeout=CONNECT_SECONDS)

    def close(self) -> None:
        self._connection.close()

    @contextmanager
    def _open_transaction(self, seconds: float) -> Iterator[None]:
        """Run the block in a transaction with a time limit, and convert the driver's errors."""
        try:
            try:
                self._apply_settings(seconds)
                yield
            finally:
                if not self._connection.closed:
                    self._connection.rollback()
        except psycopg.Error as error:
            message = error.diag.message_primary or str(error)
            if self._connection.closed:
                raise Disconnected(message) from None
            raise make_engine_error(PostgresEngine.dialect, message) from None

    def _apply_settings(self, seconds: float) -> None:
        timeout = min(1000 * (seconds + GRACE_SECONDS), _MAX_TIMEOUT_MILLISECONDS)
        try:
            self._connection.execute(f"{_STATEMENT_TAG} {queries.APPLY_SETTINGS}", [self._zone.key, timeout])
        except psycopg.Error:
            redshift.refuse_by_version(self._connection)
            raise

    @contextmanager
    def _stream(self, sql: str, parameters: Row = ()) -> Iterator[tuple[list[str], Iterator[Row]]]:
        """Yield the column names, and the rows as they arrive.

        Like a named cursor, a stream accepts only one statement. Unlike one, it lets the server work in parallel.
        """
        cursor = self._connection.cursor()
        stream: Any = cursor.stream(f"{_STATEMENT_TAG} {sql}", parameters or None)
        with closing(stream):  # Closing it cancels the rest of the query.
            first_rows = list(islice(stream, 1))
            description = cursor.pgresult if first_rows and cursor.pgresult else self._describe_last_statement()
            indexes = range(description.nfields)
            names = [(description.fname(index) or b"").decode() for index in indexes]
            is_char_column = [description.ftype(index) == _CHAR_TYPE_OID for index in indexes]
            yield names, (strip_char_padding(row, is_char_column) for row in chain(first_rows, stream))

    def _describe_last_statement(self) -> PGresult:
        """Ask the server for the columns of the last statement. A stream without rows does not report them."""
        self._connection.pgconn.send_describe_prepared(b"")
        descriptions: list[PGresult] = self._connection.wait(generators.execute(self._connection.pgconn))
        return descriptions[0]


class PostgresEngine(ServerEngine[PostgresSession]):
    """One PostgreSQL database."""

    dialect = DIALECTS["postgres"]

    def __init__(self, url: ServerUrl, zone: ZoneInfo, limits: MemoryLimits) -> None:
        super().__init__(url, zone, limits)
        redshift.refuse_by_host(_build_connect_options(url))

    @property
    def database(self) -> str:
        database, _ = self._current_database_and_schema
        return str(database)

    @property
    def default_schema(self) -> str:
        _, schema = self._current_database_and_schema
        return str(schema or "public")

    def list_tables(self, schemas: SchemaFilter) -> list[Table]:
        schema_names = [name for (name,) in self._fetch_rows(queries.SCHEMAS) if name in schemas]
        table_rows = self._fetch_rows(queries.TABLES, schema_names)
        column_rows = self._fetch_rows(queries.COLUMNS, schema_names)
        tables = self._build_tables(table_rows, column_rows)
        for schema, name, columns, target_schema, target, references in self._fetch_rows(queries.KEYS, schema_names):
            table = tables.get((schema, name))
            if not table or not all(table.find_column(column) for column in columns):
                continue
            if target:
                table.foreign_keys.append(ForeignKey(columns, target_schema, target, references))
            else:
                table.primary_key = columns
        return list(tables.values())

    def explain(self, sql: str, seconds: float) -> None:
        self._fetch_plan("EXPLAIN (COSTS FALSE)", sql, seconds)

    def estimate(self, sql: str, seconds: float) -> int | None:
        return None

    def read_query_log(self, since: datetime, limit: int, bill: Bill | None = None) -> list[LoggedQuery]:
        """Return the most frequent queries, with $1 for each value: pg_stat_statements keeps no times or values."""
        installations = self._fetch_rows(queries.QUERY_LOG_SCHEMA)
        if not installations:
            return []
        schema, may_read = installations[0]
        if not may_read:
            raise QueryError("Other people's queries are hidden from this login. GRANT pg_read_all_stats to it.")
        view = exp.table_("pg_stat_statements", schema, quoted=True).sql(self.dialect.name)
        try:
            log_rows = self._fetch_rows(queries.QUERY_LOG.format(view.replace("%", "%%")), _STATEMENT_TAG)
        except QueryError as error:
            raise QueryError(
                f"{error}. Its log needs pg_stat_statements in shared_preload_libraries, and SELECT on that view."
            ) from None
        return self._collect_logged_reads(log_rows, limit)

    def list_write_rights(self) -> list[str]:
        rights = [right for (right,) in self._fetch_rows(queries.WRITE_RIGHTS)]
        return [queries.SUPERUSER_RIGHT] if queries.SUPERUSER_RIGHT in rights else rights

    @cached_property
    def _current_database_and_schema(self) -> Row:
        return self._fetch_rows("SELECT current_database(), current_schema()")[0]

    def _connect(self) -> PostgresSession:
        return PostgresSession(self._url, self._zone)

    def _load_pure_functions(self) -> Iterable[str]:
        rows = self._fetch_rows(queries.PURE_FUNCTIONS, queries.HARMLESS_MUTABLE_FUNCTIONS.split())
        return [*(name for (name,) in rows), *_SYNTAX_FUNCTIONS]

    def _check_engine_rules(
        self, tree: exp.Expr, tokens: list[Token], session: PostgresSession, seconds: float
    ) -> None:
        """Ask the catalog whether any name in the query means more than it seems to: see `queries.UNSAFE_NAMES`."""
        names_by_kind = [
            [_fold_case(table.this) for table in find_table_references(tree) if not table.db],
            _find_type_names(tree),
            list(_find_field_names(tree) - self._pure_functions),
            list(_find_called_words(tokens) & _GRAMMAR_WORDS),
        ]
        if not any(names_by_kind):
            return
        unsafe_names = session.fetch(queries.UNSAFE_NAMES, seconds, parameters=names_by_kind).rows
        if unsafe_names:
            kind, name = unsafe_names[0]
            message, code = _UNSAFE_NAME_ERRORS[kind]
            raise QueryError(message.format(name), code)


def _build_connect_options(url: ServerUrl) -> dict[str, Any]:
    parts = {
        "user": url.user,
        "password": url.password,
        "host": url.host,
        "port": url.port,
        "dbname": "/".join(url.path),
    }
    given_parts = {name: value for name, value in parts.items() if value}
    return {**_DEFAULT_OPTIONS, **given_parts, **url.options, "client_encoding": "utf8"}


def _find_type_names(tree: exp.Expr) -> list[str]:
    """Return the names of the types in a query that sqlglot does not know as ordinary built-in ones."""
    names = [node.name.lower() for node in tree.find_all(exp.ObjectIdentifier)]
    for data_type in tree.find_all(exp.DataType):
        names += [_fold_case(identifier) for identifier in data_type.find_all(exp.Identifier)]
    return names


def _find_field_names(tree: exp.Expr) -> set[str]:
    """Return each `name` that the query writes as `x.name`."""
    fields = [column.this for column in tree.find_all(exp.Column) if column.table]
    fields += [dot.expression for dot in tree.find_all(exp.Dot)]
    return {_fold_case(field) for field in fields if isinstance(field, exp.Identifier)}


def _find_called_words(tokens: list[Token]) -> set[str]:
    """Return, in lower case, each word that is followed by an opening bracket."""
    return {word.text.lower() for word, following in pairwise(tokens) if following.token_type == TokenType.L_PAREN}


def _fold_case(name: exp.Identifier) -> str:
    """Return a name as the catalog stores it. PostgreSQL lowers only the ASCII letters of an unquoted name."""
    return name.name if name.quoted else name.name.encode().lower().decode()
