"""Snowflake. One database is the warehouse. It has no read-only session, so only a plain SELECT is ever sent."""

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
    APPLICATION,
    CATALOG_SECONDS,
    CONNECT_SECONDS,
    GRACE_SECONDS,
    Disconnected,
    Row,
    Rows,
    ServerEngine,
    complaint,
)
from data.engines.deadline import Deadline
from data.engines.url import ServerUrl
from data.errors import QueryError, SetupError
from data.sql import guard

_OPTIONS = (
    "warehouse",
    "role",
    "private_key_file",
    "private_key_file_pwd",
    "authenticator",
    "token",
    "account",
    "protocol",
)
_PARAMETERS = {
    "QUERY_TAG": APPLICATION,
    "WEEK_START": 1,  # Monday, as on the other engines, whatever the account says.
    "QUOTED_IDENTIFIERS_IGNORE_CASE": False,
    "MULTI_STATEMENT_COUNT": 1,
    "ABORT_DETACHED_QUERY": True,
    "CLIENT_TELEMETRY_ENABLED": False,
    "CLIENT_RESULT_CHUNK_SIZE": 48,
}
# Otherwise the user's other roles add their rights, and a bare name may be a table of PUBLIC.
_OPENING = ("USE SECONDARY ROLES NONE", "ALTER SESSION SET SEARCH_PATH = '$current'")
_SESSION_GONE = range(390_100, 390_200)
_READING_RIGHTS = {"USAGE", "SELECT", "REFERENCES", "MONITOR", "READ", "IMPORTED PRIVILEGES", "OPERATE"}

_TABLES = """
    SELECT table_schema, table_name, table_type LIKE '%%VIEW', comment FROM information_schema.tables
    WHERE table_schema IN (%s) AND table_type <> 'VIEW'
    UNION ALL
    SELECT table_schema, table_name, TRUE, comment FROM information_schema.views WHERE table_schema IN (%s)
"""
_COLUMNS = """
    SELECT table_schema, table_name, column_name,
           IFF(data_type = 'NUMBER', 'NUMBER(' || numeric_precision || ',' || numeric_scale || ')', data_type), comment
    FROM information_schema.columns WHERE table_schema IN (%s) ORDER BY ordinal_position
"""
_LOG = """
    SELECT query_text, user_name, start_time FROM snowflake.account_usage.query_history
    WHERE query_type = 'SELECT' AND execution_status = 'SUCCESS' AND query_tag IS DISTINCT FROM %s
      AND database_name = %s AND start_time >= %s::TIMESTAMP_TZ
    ORDER BY start_time DESC LIMIT %s
"""


class SnowflakeSession:
    def __init__(self, options: dict[str, Any]) -> None:
        try:
            self._db = snowflake.connector.connect(**options)
        except Exception as error:  # A key file that cannot be read raises what its library raises.
            raise Disconnected(getattr(error, "raw_msg", None) or str(error)) from None
        try:
            for statement in _OPENING:
                self.fetch(statement, CONNECT_SECONDS)
        except QueryError as error:
            self.close()
            raise Disconnected(str(error)) from None

    def fetch(self, sql: str, seconds: float, count: int | None = None, parameters: Row = ()) -> Rows:
        with self._cursor() as cursor:
            cap = {"ROWS_PER_RESULTSET": count} if count else None
            cursor.execute(sql, parameters or None, timeout=math.ceil(seconds + GRACE_SECONDS), _statement_params=cap)
            return [it.name for it in cursor.description], cursor.fetchmany(count) if count else cursor.fetchall()

    def compile(self, sql: str, seconds: float) -> None:
        with self._cursor() as cursor:
            cursor.describe(sql, timeout=math.ceil(seconds + GRACE_SECONDS))

    def interrupt(self) -> None:
        self.fetch("SELECT SYSTEM$CANCEL_ALL_QUERIES(%s)", CONNECT_SECONDS, None, [self._db.session_id])

    def close(self) -> None:
        self._db.close()

    @contextmanager
    def _cursor(self) -> Iterator[Any]:
        try:
            with closing(self._db.cursor()) as cursor:
                yield cursor
        except errors.Error as error:
            message = error.raw_msg or str(error)
            is_gone = error.errno in _SESSION_GONE or (error.sqlstate or "").startswith("08")
            if is_gone or not isinstance(error, errors.DatabaseError) or isinstance(error, errors.OperationalError):
                raise Disconnected(message) from None
            raise complaint("Snowflake", message) from None
        except Exception as error:  # An expired sign-in, or a failed download, is no error of the connector's own kind.
            raise Disconnected(str(error) or type(error).__name__) from None


class SnowflakeEngine(ServerEngine[SnowflakeSession]):
    dialect = DIALECTS["snowflake"]

    def __init__(self, address: ServerUrl, zone: ZoneInfo) -> None:
        super().__init__(address, zone)
        if not (address.user and address.host and len(address.path) in (1, 2)):
            raise SetupError(
                "Write ASKWELL_WAREHOUSE as snowflake://user@account/database/schema"
                "?warehouse=…&role=…&private_key_file=…. The schema is optional."
            )
        self.database = _stored(address.path[0])
        self._options = _options(address, zone)

    @property
    def default_schema(self) -> str:
        return _stored(self._address.path[1]) if self._address.path[1:] else "PUBLIC"

    def tables(self, schemas: SchemaFilter) -> list[Table]:
        listed = self._rows("SELECT schema_name FROM information_schema.schemata")
        if not (names := [name for (name,) in listed if name in schemas and name != "INFORMATION_SCHEMA"]):
            return []
        tables = self._assemble(self._rows(_TABLES, names, names), self._rows(_COLUMNS, names))
        for key in self._keys("SHOW PRIMARY KEYS IN DATABASE", "schema_name", "table_name"):
            if table := tables.get((key[0]["schema_name"], key[0]["table_name"])):
                table.primary_key = [part["column_name"] for part in key]
        for key in self._keys("SHOW IMPORTED KEYS IN DATABASE", "fk_schema_name", "fk_table_name", "fk_name"):
            table, far = tables.get((key[0]["fk_schema_name"], key[0]["fk_table_name"])), key[0]
            if table and far["pk_database_name"] == self.database:
                ours, theirs = ([part[side] for part in key] for side in ("fk_column_name", "pk_column_name"))
                table.foreign_keys.append(ForeignKey(ours, far["pk_schema_name"], far["pk_table_name"], theirs))
        return list(tables.values())

    def explain(self, sql: str, seconds: float) -> None:
        self._read(sql, Deadline(seconds), lambda it, text: it.compile(text, seconds))

    def estimate(self, sql: str, seconds: float) -> int | None:
        _, [[plan]] = self._read(
            sql, Deadline(seconds), lambda it, text: it.fetch("EXPLAIN USING JSON " + text, seconds)
        )
        size: int | None = json.loads(plan).get("GlobalStats", {}).get("bytesAssigned")
        return size

    def history(self, since: datetime, limit: int) -> list[LoggedQuery]:
        try:
            return self._reads_among(self._rows(_LOG, APPLICATION, self.database, since.isoformat(), limit), limit)
        except QueryError as error:
            raise QueryError(f"{error} GRANT DATABASE ROLE SNOWFLAKE.GOVERNANCE_VIEWER to this login's role.") from None

    def write_rights(self) -> list[str]:
        [[role]] = self._rows("SELECT CURRENT_ROLE()")
        holders, rights = (
            [("ROLE", exp.Identifier(this=role, quoted=True).sql(self.dialect.name)), ("ROLE", "PUBLIC")],
            [],
        )
        for kind, name in holders:  # The list grows by the roles that each inherits.
            for grant in self._shown(f"SHOW GRANTS TO {kind} IDENTIFIER(%s)", name):
                subject = grant["granted_on"].replace("_", " ")
                if grant["privilege"] not in _READING_RIGHTS:
                    rights.append(f"use {grant['privilege']} on {subject.lower()} {grant['name']}")
                elif subject in ("ROLE", "DATABASE ROLE") and not grant["name"].startswith("SNOWFLAKE."):
                    holders += {(subject, grant["name"])}.difference(holders)
        return list(dict.fromkeys(rights))

    def _shown(self, sql: str, *parameters: object) -> list[dict[str, Any]]:
        names, rows = self._in_session(
            Deadline(CATALOG_SECONDS), lambda it: it.fetch(sql, CATALOG_SECONDS, None, parameters)
        )
        return [dict(zip(map(str.lower, names), row, strict=True)) for row in rows]

    def _keys(self, sql: str, *naming: str) -> list[list[dict[str, Any]]]:
        """Each key as its columns' rows, in order."""
        rows = sorted(self._shown(sql), key=itemgetter(*naming, "key_sequence"))
        return [list(parts) for _, parts in groupby(rows, itemgetter(*naming))]

    def _connect(self) -> SnowflakeSession:
        return SnowflakeSession(self._options)

    def _inspect(self, tree: exp.Expr, tokens: list[Token], session: SnowflakeSession, seconds: float) -> None:
        for before, token in pairwise(tokens):
            if token.token_type == TokenType.DARROW:
                raise guard.not_read_only_error("->> starts another statement")
            if before.token_type == TokenType.DOT and token.text.upper() == "NEXTVAL":
                raise guard.not_read_only_error("NEXTVAL advances a sequence")
        for source in tree.find_all(exp.Table, exp.TableFromRows):
            is_named = isinstance(source.this, exp.Identifier) and isinstance(source, exp.Table)
            if not (is_named or isinstance(source.this, exp.Func)) or tree.find(exp.DynamicIdentifier):
                raise guard.not_read_only_error("this query reads a stage, or names something through a text")
            if isinstance(source, exp.Table) and source.catalog and not source.db:
                raise QueryError("askwell cannot check a name with two dots. Write its schema between them.", "syntax")


def _stored(name: str) -> str:
    return name[1:-1] if name.startswith('"') and name.endswith('"') else name.upper()


def _options(address: ServerUrl, zone: ZoneInfo) -> dict[str, Any]:
    if unknown := sorted(address.options.keys() - set(_OPTIONS)):
        raise SetupError(f"ASKWELL_WAREHOUSE has the option `{unknown[0]}`. Snowflake takes {', '.join(_OPTIONS)}.")
    options: dict[str, Any] = {"user": address.user, "password": address.password or None, **address.options}
    if address.port or address.host.endswith((".snowflakecomputing.com", ".snowflakecomputing.cn")):
        options = {
            "account": address.host.partition(".")[0],
            "host": address.host,
            "port": address.port or 443,
        } | options
    if "private_key_file" in options:
        options["private_key_file"] = str(Path(options["private_key_file"]).expanduser())
        options.setdefault("authenticator", "SNOWFLAKE_JWT")
    return {
        "account": address.host,
        **options,
        "database": address.path[0],
        "schema": "".join(address.path[1:]) or "PUBLIC",
        "application": APPLICATION,
        "session_parameters": _PARAMETERS | {"TIMEZONE": zone.key},
        "paramstyle": "pyformat",
        "login_timeout": CONNECT_SECONDS,
        "network_timeout": 60,
        "client_prefetch_threads": 1,
        "platform_detection_timeout_seconds": 0.0,  # Or it calls the metadata addresses of three clouds.
        "log_imported_packages_in_telemetry": False,
    }
