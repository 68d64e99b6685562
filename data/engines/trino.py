"""Trino. One catalog is the warehouse. It has no read-only session, so only a plain SELECT is ever sent."""

import json
import math
from collections.abc import Iterator
from contextlib import suppress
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
    APPLICATION,
    CONNECT_SECONDS,
    GRACE_SECONDS,
    Disconnected,
    Row,
    Rows,
    ServerEngine,
    complaint,
    unpadded,
)
from data.engines.deadline import Deadline
from data.engines.url import ServerUrl
from data.errors import QueryError, SetupError

_JSON_OPTIONS = ("session_properties", "http_headers", "extra_credential", "client_tags", "roles", "verify")
_OTHER_OPTIONS = ("access_token", "cert", "key", "http_scheme", "source")
_LOST = ("SERVER_STARTING_UP", "SERVER_SHUTTING_DOWN", "CATALOG_NOT_AVAILABLE")

_TABLES = "SELECT table_schema, table_name, table_type = 'VIEW' FROM information_schema.tables"
_COMMENTS = "SELECT schema_name, table_name, comment FROM system.metadata.table_comments WHERE catalog_name = ?"
_COLUMNS = """
    SELECT table_schema, table_name, column_name, data_type, comment FROM information_schema.columns
    ORDER BY ordinal_position
"""
_LOG = """
    SELECT query, "user", created FROM system.runtime.queries
    WHERE state = 'FINISHED' AND source IS DISTINCT FROM ? AND to_unixtime(created) >= ? ORDER BY created DESC
"""


class TrinoSession:
    def __init__(self, options: dict[str, Any]) -> None:
        self._options, self._http = options, requests.Session()
        self._http.verify = options.get("verify", True)
        self._cursor: Any = None

    def fetch(self, sql: str, seconds: float, count: int | None = None, parameters: Row = ()) -> Rows:
        limit = {"query_max_run_time": f"{math.ceil(seconds + GRACE_SECONDS)}s"}
        options = self._options | {"session_properties": limit | self._options.get("session_properties", {})}
        try:
            connect: Any = dbapi.connect
            self._cursor = cursor = connect(**options, http_session=self._http).cursor()
            cursor.execute(sql, list(parameters))
            rows = cursor.fetchall() if count is None else cursor.fetchmany(count)
            names, kinds = zip(*(column[:2] for column in cursor.description), strict=True)
        except exceptions.TrinoQueryError as error:
            if error.error_name in _LOST:
                raise Disconnected(error.message) from None
            raise complaint("Trino", error.message) from None
        except (exceptions.TrinoDataError, ValueError, OverflowError) as error:
            raise QueryError(f"A value of the result cannot be read: {error}. Cast it to VARCHAR.") from None
        except (exceptions.Error, exceptions.HttpError, requests.RequestException) as error:
            raise Disconnected(str(error)[:300]) from None
        finally:
            with suppress(Exception):
                self.interrupt()  # The rows past `count` are not wanted.
        if "INTERVAL YEAR TO MONTH" in map(str.upper, kinds):
            rows = [[_months(it) if isinstance(it, relativedelta) else it for it in row] for row in rows]
        return list(names), unpadded(rows, [kind.startswith("char") for kind in kinds])

    def interrupt(self) -> None:
        if self._cursor:
            self._cursor.cancel()

    def close(self) -> None:
        self._http.close()


class TrinoEngine(ServerEngine[TrinoSession]):
    dialect = DIALECTS["trino"]

    def __init__(self, address: ServerUrl, zone: ZoneInfo) -> None:
        super().__init__(address, zone)
        if not (address.user and address.host and len(address.path) in (1, 2)):
            raise SetupError("Write ASKWELL_WAREHOUSE as trino://user@host:port/catalog, with an optional /schema.")
        self.database = address.path[0].lower()
        self._options = _options(address) | {"catalog": self.database, "timezone": zone.key}

    @property
    def default_schema(self) -> str:
        return "".join(self._address.path[1:]).lower()

    def tables(self, schemas: SchemaFilter) -> list[Table]:
        if not (names := [name for name in self._schemas() if name in schemas]):
            return []

        def within(sql: str, column: str) -> str:
            return exp.maybe_parse(sql, into=exp.Select).where(exp.column(column).isin(*names)).sql(self.dialect.name)

        comments = {}
        with suppress(QueryError):  # The catalog `system` may be closed to this user.
            comments = {(row[0], row[1]): row[2] for row in self._rows(within(_COMMENTS, "schema_name"), self.database)}
        listed = [(*row, comments.get((row[0], row[1]))) for row in self._rows(within(_TABLES, "table_schema"))]
        columns = dict.fromkeys(
            map(tuple, self._rows(within(_COLUMNS, "table_schema")))
        )  # Some connectors repeat them.
        return list(self._assemble(listed, columns).values())

    def explain(self, sql: str, seconds: float) -> None:
        self._explained("EXPLAIN (TYPE VALIDATE) ", sql, seconds)

    def estimate(self, sql: str, seconds: float) -> int | None:
        """The sum over the tables that have statistics."""
        plan = json.loads(self._explained("EXPLAIN (TYPE IO, FORMAT JSON) ", sql, seconds))
        sizes = [float(table["estimate"]["outputSizeInBytes"]) for table in plan["inputTableColumnInfos"]]
        known = list(filter(math.isfinite, sizes))
        return round(sum(known)) if known or not sizes else None

    def history(self, since: datetime, limit: int) -> list[LoggedQuery]:
        try:
            return self._reads_among(self._rows(_LOG, APPLICATION, since.timestamp()), limit)
        except QueryError as error:
            raise QueryError(f"{error}. Let this user read system.runtime.queries and view others' queries.") from None

    def write_rights(self) -> list[str]:
        """Trino shows no grants of most connectors, but validating a statement checks them and runs nothing."""
        rights = []
        for right, statement in self._trial_writes():
            with suppress(QueryError):
                self._rows("EXPLAIN (TYPE VALIDATE) " + statement.sql(self.dialect.name))
                rights.append(right)
        return rights

    def _trial_writes(self) -> Iterator[tuple[str, exp.Expr]]:
        for schema in [self.default_schema] if self.default_schema else self._schemas()[:10]:
            new = exp.table_("askwell_trial", schema, quoted=True)
            yield f"create tables in {schema}", exp.select("1 AS a").ctas(new)
            for _, name, _ in self._rows(_TABLES + " WHERE table_schema = ? AND table_type <> 'VIEW' LIMIT 1", schema):
                table = exp.table_(name, schema, quoted=True)
                yield f"add rows in {schema}", exp.insert(exp.select("*").from_(table), table)

    def _schemas(self) -> list[str]:
        return [name for (name,) in self._rows("SHOW SCHEMAS") if name != "information_schema"]

    def _explained(self, prefix: str, sql: str, seconds: float) -> Any:
        return self._read(sql, Deadline(seconds), lambda it, text: it.fetch(prefix + text, seconds))[1][0][0]

    def _connect(self) -> TrinoSession:
        return TrinoSession(self._options | {"schema": self.default_schema or None})


def _options(address: ServerUrl) -> dict[str, Any]:
    given = address.options
    if unknown := sorted(given.keys() - {*_JSON_OPTIONS, *_OTHER_OPTIONS}):
        known = ", ".join(sorted([*_JSON_OPTIONS, *_OTHER_OPTIONS]))
        raise SetupError(f"ASKWELL_WAREHOUSE has the option `{unknown[0]}`. For Trino it takes {known}.")
    options: dict[str, Any] = {"host": address.host, "port": address.port, "user": address.user, "source": APPLICATION}
    for name in given.keys() & set(_JSON_OPTIONS):
        try:
            options[name] = json.loads(given[name])
        except ValueError:
            raise SetupError(f"In ASKWELL_WAREHOUSE, write the value of `{name}` as JSON.") from None
    if "extra_credential" in options:
        options["extra_credential"] = list(map(tuple, options["extra_credential"]))
    if address.password:
        options["auth"] = auth.BasicAuthentication(address.user, address.password)
    elif "access_token" in given:
        options["auth"] = auth.JWTAuthentication(given["access_token"])
    elif "cert" in given and "key" in given:
        options["auth"] = auth.CertificateAuthentication(given["cert"], given["key"])
    options["http_scheme"] = given.get("http_scheme", "https" if "auth" in options or address.port == 443 else "http")
    if "auth" in options and options["http_scheme"] != "https":
        raise SetupError("Trino takes a password or token only over HTTPS. Remove http_scheme from ASKWELL_WAREHOUSE.")
    return options | {"request_timeout": (CONNECT_SECONDS, 30)}


def _months(span: relativedelta) -> str:
    return f"{span.years} years {span.months} months"
