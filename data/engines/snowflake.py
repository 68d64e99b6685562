"""The Snowflake driver."""

import json
import math
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import datetime
from itertools import groupby, pairwise
from operator import itemgetter
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

import snowflake.connector
from snowflake.connector import errors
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
from data.errors import QueryError, SetupError, not_read_only_error
from data.results import Bill, MemoryLimits, Result, make_result

_SUPPORTED_OPTIONS = (
    "warehouse",
    "role",
    "private_key_file",
    "private_key_file_pwd",
    "authenticator",
    "token",
    "account",
    "protocol",
)
_SESSION_PARAMETERS = {
    "QUERY_TAG": APPLICATION_NAME,
    "WEEK_START": 1,  # Monday, as on the other engines, whatever the account says.
    "QUOTED_IDENTIFIERS_IGNORE_CASE": False,
    "MULTI_STATEMENT_COUNT": 1,
    "ABORT_DETACHED_QUERY": True,
    "CLIENT_TELEMETRY_ENABLED": False,
    "CLIENT_RESULT_CHUNK_SIZE": 48,
}
# Without these, the user's other roles add their rights, and an unqualified name may mean a table in PUBLIC.
_SETUP_STATEMENTS = ("USE SECONDARY ROLES NONE", "ALTER SESSION SET SEARCH_PATH = '$current'")
_HOST_SUFFIXES = (".snowflakecomputing.com", ".snowflakecomputing.cn")
_HTTPS_PORT = 443
_NETWORK_TIMEOUT_SECONDS = 60
_LOST_SESSION_ERRNOS = range(390_100, 390_200)
_CONNECTION_SQLSTATE_CLASS = "08"
_READ_PRIVILEGES = {"USAGE", "SELECT", "REFERENCES", "MONITOR", "READ", "IMPORTED PRIVILEGES", "OPERATE"}

_TABLES = """
    SELECT table_schema, table_name, table_type LIKE '%%VIEW', comment, NULL, row_count FROM information_schema.tables
    WHERE table_schema IN (%s) AND table_type <> 'VIEW'
    UNION ALL
    SELECT table_schema, table_name, TRUE, comment, view_definition, NULL FROM information_schema.views
    WHERE table_schema IN (%s)
"""
_COLUMNS = """
    SELECT table_schema, table_name, column_name,
           IFF(data_type = 'NUMBER', 'NUMBER(' || numeric_precision || ',' || numeric_scale || ')', data_type), comment
    FROM information_schema.columns WHERE table_schema IN (%s) ORDER BY ordinal_position
"""
_QUERY_LOG = """
    SELECT query_text, user_name, start_time FROM snowflake.account_usage.query_history
    WHERE query_type = 'SELECT' AND execution_status = 'SUCCESS' AND query_tag IS DISTINCT FROM %s
      AND database_name = %s AND start_time >= %s::TIMESTAMP_TZ
    ORDER BY start_time DESC LIMIT %s
"""


NamedRow = dict[str, Any]
"""A row of a SHOW command, keyed by lower-case column name."""


class SnowflakeSession:
    """A connection that uses only the configured role and schema."""

    def __init__(self, options: dict[str, Any]) -> None:
        try:
            self._connection = snowflake.connector.connect(**options)
        except Exception as error:  # An unreadable key file raises whatever the cryptography library raises.
            raise Disconnected(getattr(error, "raw_msg", None) or str(error)) from None
        try:
            for statement in _SETUP_STATEMENTS:
                self.fetch(statement, CONNECT_SECONDS)
        except QueryError as error:
            self.close()
            raise Disconnected(str(error)) from None

    def fetch(self, sql: str, seconds: float, *, parameters: Row = ()) -> FetchedRows:
        with self._open_cursor() as cursor:
            cursor.execute(sql, parameters or None, timeout=math.ceil(seconds + GRACE_SECONDS))
            return FetchedRows([column.name for column in cursor.description], cursor.fetchall())

    def fetch_result(self, sql: str, seconds: float, row_cap: int, limits: MemoryLimits) -> Result:
        with self._open_cursor() as cursor:
            row_limit = {"ROWS_PER_RESULTSET": row_cap + 1}
            cursor.execute(sql, timeout=math.ceil(seconds + GRACE_SECONDS), _statement_params=row_limit)
            names = [column.name for column in cursor.description]
            return make_result(names, iter(cursor.fetchone, None), row_cap, limits)

    def compile(self, sql: str, seconds: float) -> None:
        """Have the server compile a query without running it."""
        with self._open_cursor() as cursor:
            cursor.describe(sql, timeout=math.ceil(seconds + GRACE_SECONDS))

    def interrupt(self) -> None:
        self.fetch("SELECT SYSTEM$CANCEL_ALL_QUERIES(%s)", CONNECT_SECONDS, parameters=[self._connection.session_id])

    def close(self) -> None:
        self._connection.close()

    @contextmanager
    def _open_cursor(self) -> Iterator[Any]:
        """Yield a cursor, and convert the connector's errors to `Disconnected` or `QueryError`."""
        try:
            with closing(self._connection.cursor()) as cursor:
                yield cursor
        except QueryError:
            raise
        except errors.Error as error:
            message = error.raw_msg or str(error)
            if _is_connection_failure(error):
                raise Disconnected(message) from None
            raise make_engine_error(SnowflakeEngine.dialect, message) from None
        except Exception as error:  # An expired sign-in or a failed download is not one of the connector's own errors.
            raise Disconnected(str(error) or type(error).__name__) from None


class SnowflakeEngine(ServerEngine[SnowflakeSession]):
    """One Snowflake database. Snowflake has no read-only session, so only a plain SELECT is ever sent."""

    dialect = DIALECTS["snowflake"]

    def __init__(self, url: ServerUrl, zone: ZoneInfo, limits: MemoryLimits) -> None:
        super().__init__(url, zone, limits)
        if not (url.user and url.host and len(url.path) in (1, 2)):
            raise SetupError(
                "Write ASKWELL_WAREHOUSE as snowflake://user@account/database/schema"
                "?warehouse=…&role=…&private_key_file=…. The schema is optional."
            )
        self.database = _fold_case(url.path[0])
        self._options = _build_connect_options(url, zone)

    @property
    def default_schema(self) -> str:
        return _fold_case(self._url.schema or "PUBLIC")

    def list_tables(self, schemas: SchemaFilter) -> list[Table]:
        schema_rows = self._fetch_rows("SELECT schema_name FROM information_schema.schemata")
        schema_names = [name for (name,) in schema_rows if name in schemas and name != "INFORMATION_SCHEMA"]
        if not schema_names:
            return []
        table_rows = self._fetch_rows(_TABLES, schema_names, schema_names)
        column_rows = self._fetch_rows(_COLUMNS, schema_names)
        tables = self._build_tables(table_rows, column_rows)
        self._add_primary_keys(tables)
        self._add_foreign_keys(tables)
        return list(tables.values())

    def explain(self, sql: str, seconds: float) -> None:
        self._check_and_send(sql, Deadline(seconds), lambda session, checked_sql: session.compile(checked_sql, seconds))

    def estimate(self, sql: str, seconds: float) -> int | None:
        [[plan]] = self._fetch_plan("EXPLAIN USING JSON", sql, seconds)
        size: int | None = json.loads(plan).get("GlobalStats", {}).get("bytesAssigned")
        return size

    def read_query_log(self, since: datetime, limit: int, bill: Bill | None = None) -> list[LoggedQuery]:
        try:
            log_rows = self._fetch_rows(_QUERY_LOG, APPLICATION_NAME, self.database, since.isoformat(), limit)
        except QueryError as error:
            raise QueryError(f"{error} GRANT DATABASE ROLE SNOWFLAKE.GOVERNANCE_VIEWER to this login's role.") from None
        return self._collect_logged_reads(log_rows, limit)

    def list_write_rights(self) -> list[str]:
        """Return the write privileges of the current role, of PUBLIC, and of every role that they inherit."""
        [[current_role]] = self._fetch_rows("SELECT CURRENT_ROLE()")
        quoted_role = exp.Identifier(this=current_role, quoted=True).sql(self.dialect.name)
        roles = [("ROLE", quoted_role), ("ROLE", "PUBLIC")]
        rights = []
        for role_kind, role_name in roles:  # The list grows as inherited roles are found.
            for grant in self._fetch_named_rows(f"SHOW GRANTS TO {role_kind} IDENTIFIER(%s)", role_name):
                object_kind = grant["granted_on"].replace("_", " ")
                object_name = grant["name"]
                if grant["privilege"] not in _READ_PRIVILEGES:
                    rights.append(f"use {grant['privilege']} on {object_kind.lower()} {object_name}")
                    continue
                is_inherited_role = object_kind in ("ROLE", "DATABASE ROLE") and not object_name.startswith(
                    "SNOWFLAKE."
                )
                if is_inherited_role and (object_kind, object_name) not in roles:
                    roles.append((object_kind, object_name))
        return list(dict.fromkeys(rights))

    def _add_primary_keys(self, tables: dict[tuple[str, str], Table]) -> None:
        for key_rows in self._fetch_keys("SHOW PRIMARY KEYS IN DATABASE", "schema_name", "table_name"):
            first = key_rows[0]
            if table := tables.get((first["schema_name"], first["table_name"])):
                table.primary_key = [row["column_name"] for row in key_rows]

    def _add_foreign_keys(self, tables: dict[tuple[str, str], Table]) -> None:
        keys = self._fetch_keys("SHOW IMPORTED KEYS IN DATABASE", "fk_schema_name", "fk_table_name", "fk_name")
        for key_rows in keys:
            first = key_rows[0]
            table = tables.get((first["fk_schema_name"], first["fk_table_name"]))
            if table and first["pk_database_name"] == self.database:
                foreign_key = ForeignKey(
                    columns=[row["fk_column_name"] for row in key_rows],
                    schema=first["pk_schema_name"],
                    table=first["pk_table_name"],
                    references=[row["pk_column_name"] for row in key_rows],
                )
                table.foreign_keys.append(foreign_key)

    def _fetch_keys(self, show_command: str, *identifying_columns: str) -> list[list[NamedRow]]:
        """Run a SHOW ... KEYS command, and return the rows of each key in the order of the key's columns."""
        rows = sorted(self._fetch_named_rows(show_command), key=itemgetter(*identifying_columns, "key_sequence"))
        return [list(key_rows) for _, key_rows in groupby(rows, itemgetter(*identifying_columns))]

    def _fetch_named_rows(self, sql: str, *parameters: object) -> list[NamedRow]:
        names, rows = self._fetch_internal(sql, *parameters)
        lower_names = [name.lower() for name in names]
        return [dict(zip(lower_names, row, strict=True)) for row in rows]

    def _connect(self) -> SnowflakeSession:
        return SnowflakeSession(self._options)

    def _check_engine_rules(
        self, tree: exp.Expr, tokens: list[Token], session: SnowflakeSession, seconds: float
    ) -> None:
        for previous, token in pairwise(tokens):
            if token.token_type == TokenType.DARROW:
                raise not_read_only_error("->> starts another statement")
            if previous.token_type == TokenType.DOT and token.text.upper() == "NEXTVAL":
                raise not_read_only_error("NEXTVAL advances a sequence")
        for source in tree.find_all(exp.Table, exp.TableFromRows):
            is_named_table = isinstance(source, exp.Table) and isinstance(source.this, exp.Identifier)
            is_table_function = isinstance(source.this, exp.Func)
            if not (is_named_table or is_table_function) or tree.find(exp.DynamicIdentifier):
                raise not_read_only_error("this query reads a stage, or gives a name as a string")
            if isinstance(source, exp.Table) and source.catalog and not source.db:
                raise QueryError("askwell cannot check a name with two dots. Write its schema between them.", "syntax")


def _is_connection_failure(error: errors.Error) -> bool:
    """Return whether an error is about the session or the network, and not about the statement."""
    return (
        error.errno in _LOST_SESSION_ERRNOS
        or (error.sqlstate or "").startswith(_CONNECTION_SQLSTATE_CLASS)
        or isinstance(error, errors.OperationalError)
        or not isinstance(error, errors.DatabaseError)
    )


def _fold_case(name: str) -> str:
    """Return a name as the catalog stores it: in capitals, unless it is in double quotes."""
    return name[1:-1] if name.startswith('"') and name.endswith('"') else name.upper()


def _build_connect_options(url: ServerUrl, zone: ZoneInfo) -> dict[str, Any]:
    """Convert a URL to arguments for the connector. Raises `SetupError` for an unknown option."""
    if unknown := sorted(url.options.keys() - set(_SUPPORTED_OPTIONS)):
        raise SetupError(
            f"ASKWELL_WAREHOUSE has the unknown option `{unknown[0]}`. Snowflake takes {', '.join(_SUPPORTED_OPTIONS)}."
        )
    options: dict[str, Any] = {"account": url.host, "user": url.user, "password": url.password or None}
    if url.port or url.host.endswith(_HOST_SUFFIXES):  # The URL gives a host name, and not just an account.
        options |= {"account": url.host.partition(".")[0], "host": url.host, "port": url.port or _HTTPS_PORT}
    options |= url.options
    if "private_key_file" in options:
        options["private_key_file"] = str(Path(options["private_key_file"]).expanduser())
        options.setdefault("authenticator", "SNOWFLAKE_JWT")
    return {
        **options,
        "database": url.path[0],
        "schema": url.schema or "PUBLIC",
        "application": APPLICATION_NAME,
        "session_parameters": _SESSION_PARAMETERS | {"TIMEZONE": zone.key},
        "paramstyle": "pyformat",
        "login_timeout": CONNECT_SECONDS,
        "network_timeout": _NETWORK_TIMEOUT_SECONDS,
        "client_prefetch_threads": 1,
        "platform_detection_timeout_seconds": 0.0,  # Otherwise it calls the metadata addresses of three clouds.
        "log_imported_packages_in_telemetry": False,
    }
