"""The Trino driver."""

import json
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

import requests
from dateutil.relativedelta import relativedelta
from sqlglot import exp
from trino import auth, dbapi, exceptions

from data.catalog import LoggedQuery, SchemaFilter, Table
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
    strip_char_padding,
)
from data.engines.url import ServerUrl
from data.errors import QueryError, SetupError
from data.results import Bill, MemoryLimits, Result, make_result

_JSON_OPTIONS = ("session_properties", "http_headers", "extra_credential", "client_tags", "roles", "verify")
_OTHER_OPTIONS = ("access_token", "cert", "key", "http_scheme", "source")
_OUTAGE_ERRORS = ("SERVER_STARTING_UP", "SERVER_SHUTTING_DOWN", "CATALOG_NOT_AVAILABLE")
_HTTPS_PORT = 443
_READ_TIMEOUT_SECONDS = 30
_MAX_ERROR_CHARACTERS = 300
_MAX_SCHEMAS_TRIED_FOR_WRITES = 10

_TABLES = "SELECT table_schema, table_name, table_type = 'VIEW' FROM information_schema.tables"
_FIRST_TABLE_IN_SCHEMA = _TABLES + " WHERE table_schema = ? AND table_type <> 'VIEW' LIMIT 1"
_VIEWS = "SELECT table_schema, table_name, view_definition FROM information_schema.views"
_COMMENTS = "SELECT schema_name, table_name, comment FROM system.metadata.table_comments WHERE catalog_name = ?"
_COLUMNS = """
    SELECT table_schema, table_name, column_name, data_type, comment FROM information_schema.columns
    ORDER BY ordinal_position
"""
_QUERY_LOG = """
    SELECT query, "user", created FROM system.runtime.queries
    WHERE state = 'FINISHED' AND source IS DISTINCT FROM ? AND to_unixtime(created) >= ? ORDER BY created DESC
"""


class TrinoSession:
    """A kept-alive HTTP session with the coordinator."""

    def __init__(self, options: dict[str, Any]) -> None:
        self._options = options
        self._http = requests.Session()
        self._http.verify = options.get("verify", True)
        self._cursor: Any = None

    def fetch(self, sql: str, seconds: float, *, parameters: Row = ()) -> FetchedRows:
        with self._stream(sql, seconds, parameters) as (names, rows):
            return FetchedRows(names, list(rows))

    def fetch_result(self, sql: str, seconds: float, row_cap: int, limits: MemoryLimits) -> Result:
        with self._stream(sql, seconds) as (names, rows):
            return make_result(names, rows, row_cap, limits)

    def interrupt(self) -> None:
        if self._cursor:
            self._cursor.cancel()

    def close(self) -> None:
        self._http.close()

    @contextmanager
    def _stream(self, sql: str, seconds: float, parameters: Row = ()) -> Iterator[tuple[list[str], Iterator[Row]]]:
        """Yield the column names and the rows as they arrive, and convert the driver's errors."""
        time_limit = {"query_max_run_time": f"{math.ceil(seconds + GRACE_SECONDS)}s"}
        options = self._options | {"session_properties": time_limit | self._options.get("session_properties", {})}
        try:
            connect: Any = dbapi.connect
            self._cursor = connect(**options, http_session=self._http).cursor()
            self._cursor.execute(sql, list(parameters))
            names, types = zip(*(column[:2] for column in self._cursor.description), strict=True)
            is_char_column = [type_name.startswith("char") for type_name in types]
            rows = (list(map(_format_month_interval, row)) for row in iter(self._cursor.fetchone, None))
            yield list(names), (strip_char_padding(row, is_char_column) for row in rows)
        except exceptions.TrinoQueryError as error:
            if error.error_name in _OUTAGE_ERRORS:
                raise Disconnected(error.message) from None
            raise make_engine_error(TrinoEngine.dialect, error.message) from None
        except (exceptions.TrinoDataError, ValueError, OverflowError) as error:
            raise QueryError(f"A value in the result cannot be read: {error}. Cast it to VARCHAR.") from None
        except (exceptions.Error, exceptions.HttpError, requests.RequestException) as error:
            raise Disconnected(str(error)[:_MAX_ERROR_CHARACTERS]) from None
        finally:
            with suppress(Exception):
                self.interrupt()  # The rows that were not read are not needed.


class TrinoEngine(ServerEngine[TrinoSession]):
    """One Trino catalog. Trino has no read-only session, so only a plain SELECT is ever sent."""

    dialect = DIALECTS["trino"]

    def __init__(self, url: ServerUrl, zone: ZoneInfo, limits: MemoryLimits) -> None:
        super().__init__(url, zone, limits)
        if not (url.user and url.host and len(url.path) in (1, 2)):
            raise SetupError("Write ASKWELL_WAREHOUSE as trino://user@host:port/catalog, with an optional /schema.")
        self.database = url.path[0].lower()
        self._options = _build_connect_options(url) | {"catalog": self.database, "timezone": zone.key}

    @property
    def default_schema(self) -> str:
        return (self._url.schema or "").lower()

    def list_tables(self, schemas: SchemaFilter) -> list[Table]:
        schema_names = [name for name in self._list_schemas() if name in schemas]
        if not schema_names:
            return []

        def fetch_in_schemas(sql: str, schema_column: str, *parameters: object) -> Sequence[Row]:
            query = exp.maybe_parse(sql, into=exp.Select).where(exp.column(schema_column).isin(*schema_names))
            return self._fetch_rows(query.sql(self.dialect.name), *parameters)

        comments = {}
        with suppress(QueryError):  # This user may have no access to the catalog `system`.
            for schema, name, comment in fetch_in_schemas(_COMMENTS, "schema_name", self.database):
                comments[schema, name] = comment
        definitions = {}
        with suppress(QueryError):  # Some connectors fail on views that another engine wrote.
            definitions = {(schema, name): sql for schema, name, sql in fetch_in_schemas(_VIEWS, "table_schema")}
        table_rows = [
            (schema, name, is_view, comments.get((schema, name)), definitions.get((schema, name)), None)
            for schema, name, is_view in fetch_in_schemas(_TABLES, "table_schema")
        ]
        # Some connectors list a column more than once.
        column_rows = dict.fromkeys(tuple(row) for row in fetch_in_schemas(_COLUMNS, "table_schema"))
        return list(self._build_tables(table_rows, column_rows).values())

    def explain(self, sql: str, seconds: float) -> None:
        self._fetch_plan("EXPLAIN (TYPE VALIDATE)", sql, seconds)

    def estimate(self, sql: str, seconds: float) -> int | None:
        """Return the total over the tables that have statistics, or None if the query reads only tables without."""
        plan = json.loads(self._fetch_plan("EXPLAIN (TYPE IO, FORMAT JSON)", sql, seconds)[0][0])
        sizes = [float(table["estimate"]["outputSizeInBytes"]) for table in plan["inputTableColumnInfos"]]
        known_sizes = [size for size in sizes if math.isfinite(size)]
        if sizes and not known_sizes:
            return None
        return round(sum(known_sizes))

    def read_query_log(self, since: datetime, limit: int, bill: Bill | None = None) -> list[LoggedQuery]:
        try:
            log_rows = self._fetch_rows(_QUERY_LOG, APPLICATION_NAME, since.timestamp())
        except QueryError as error:
            raise QueryError(f"{error}. Let this user read system.runtime.queries and view others' queries.") from None
        return self._collect_logged_reads(log_rows, limit)

    def list_write_rights(self) -> list[str]:
        """Find the rights by validating sample writes, which checks the grants and runs nothing.

        Trino cannot list the grants of most connectors.
        """
        rights = []
        for right, statement in self._build_sample_writes():
            with suppress(QueryError):
                self._fetch_rows("EXPLAIN (TYPE VALIDATE) " + statement.sql(self.dialect.name))
                rights.append(right)
        return rights

    def _build_sample_writes(self) -> Iterator[tuple[str, exp.Expr]]:
        """Yield each right to test, with a statement that needs it."""
        schemas = [self.default_schema] if self.default_schema else self._list_schemas()[:_MAX_SCHEMAS_TRIED_FOR_WRITES]
        for schema in schemas:
            new_table = exp.table_("askwell_trial", schema, quoted=True)
            yield f"create tables in {schema}", exp.select("1 AS a").ctas(new_table)
            for _, name, _ in self._fetch_rows(_FIRST_TABLE_IN_SCHEMA, schema):
                table = exp.table_(name, schema, quoted=True)
                yield f"add rows in {schema}", exp.insert(exp.select("*").from_(table), table)

    def _list_schemas(self) -> list[str]:
        return [name for (name,) in self._fetch_rows("SHOW SCHEMAS") if name != "information_schema"]

    def _connect(self) -> TrinoSession:
        return TrinoSession(self._options | {"schema": self.default_schema or None})


def _build_connect_options(url: ServerUrl) -> dict[str, Any]:
    """Convert a URL to arguments for the driver. Raises `SetupError` for an unknown, malformed or unsafe option."""
    url.require_known_options("Trino", sorted([*_JSON_OPTIONS, *_OTHER_OPTIONS]))
    options: dict[str, Any] = {
        "host": url.host,
        "port": url.port,
        "user": url.user,
        "source": APPLICATION_NAME,
        "request_timeout": (CONNECT_SECONDS, _READ_TIMEOUT_SECONDS),
        **_parse_json_options(url),
    }
    authentication = _choose_authentication(url)
    default_scheme = "https" if authentication or url.port == _HTTPS_PORT else "http"
    options["http_scheme"] = url.options.get("http_scheme", default_scheme)
    if authentication:
        if options["http_scheme"] != "https":
            raise SetupError(
                "Trino takes a password or token only over HTTPS. Remove http_scheme from ASKWELL_WAREHOUSE."
            )
        options["auth"] = authentication
    return options


def _parse_json_options(url: ServerUrl) -> dict[str, Any]:
    options = {}
    for name in url.options.keys() & set(_JSON_OPTIONS):
        try:
            options[name] = json.loads(url.options[name])
        except ValueError:
            raise SetupError(f"In ASKWELL_WAREHOUSE, write the value of `{name}` as JSON.") from None
    if "extra_credential" in options:
        options["extra_credential"] = [tuple(pair) for pair in options["extra_credential"]]
    return options


def _choose_authentication(url: ServerUrl) -> auth.Authentication | None:
    if url.password:
        return auth.BasicAuthentication(url.user, url.password)
    if "access_token" in url.options:
        return auth.JWTAuthentication(url.options["access_token"])
    if "cert" in url.options and "key" in url.options:
        return auth.CertificateAuthentication(url.options["cert"], url.options["key"])
    return None


def _format_month_interval(value: object) -> object:
    """Write an interval of years and months as text, and return any other value unchanged."""
    if isinstance(value, relativedelta):
        return f"{value.years} years {value.months} months"
    return value
