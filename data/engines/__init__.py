"""The `Engine` protocol, and the registry of drivers that implement it."""

import hashlib
import os
import re
import threading
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from pkgutil import resolve_name
from typing import Protocol
from zoneinfo import ZoneInfo

from data.catalog import LoggedQuery, SchemaFilter, Table
from data.dialects import Dialect
from data.engines.url import ServerUrl
from data.errors import SetupError
from data.results import Bill, MemoryLimits, Result

_LIBPQ_DEFAULTS = ("PGUSER", "PGHOST", "PGHOSTADDR", "PGPORT", "PGDATABASE", "PGSERVICE", "PGOPTIONS")
_MAX_NAME_LENGTH = 50
_HASH_LENGTH = 10


@dataclass(frozen=True)
class Driver:
    """An entry of the engine registry. The class is given as text, because its library may not be installed."""

    name: str
    """The URL's scheme, and the name of the extra that installs the library."""
    engine_class: str
    other_schemes: tuple[str, ...] = ()
    is_file: bool = False
    default_variables: tuple[str, ...] = ()
    """The environment variables from which the library takes what a URL leaves out."""
    login_options: tuple[str, ...] = ()
    """Further options that say who signs in, or where."""


DRIVERS = (
    Driver("sqlite", "data.engines.sqlite:SqliteEngine", is_file=True),
    Driver("duckdb", "data.engines.duckdb:DuckdbEngine", is_file=True),
    Driver(
        "postgres",
        "data.engines.postgres:PostgresEngine",
        other_schemes=("postgresql",),
        default_variables=_LIBPQ_DEFAULTS,
    ),
    Driver("trino", "data.engines.trino:TrinoEngine"),
    Driver(
        "snowflake",
        "data.engines.snowflake:SnowflakeEngine",
        login_options=("oauth_client_id", "oauth_scope", "workload_identity_impersonation_path"),
    ),
    Driver("mysql", "data.engines.mysql:MysqlEngine", other_schemes=("mariadb",), login_options=("unix_socket",)),
    Driver(
        "bigquery", "data.engines.bigquery:BigqueryEngine", login_options=("credentials_path", "credentials_base64")
    ),
)


class Engine(Protocol):
    """A read-only connection that any thread may use. Only `Warehouse` calls it.

    Every method raises `WarehouseUnreachable` when the warehouse cannot be opened.
    """

    dialect: Dialect
    default_scope: SchemaFilter
    """The schemas that are read unless the operator names them."""

    @property
    def default_schema(self) -> str:
        """The schema of an unqualified table name, or "" if there is none. Reading this may connect."""

    @property
    def database(self) -> str:
        """The database or catalog that holds the schemas. A query may name no other. Reading this may connect."""

    def list_tables(self, schemas: SchemaFilter) -> list[Table]:
        """Return the tables and views in these schemas, without system tables. An unreadable one has no columns."""

    def read_data_version(self) -> str:
        """Return text that changes whenever any row may have changed."""

    def list_pure_functions(self) -> frozenset[str]:
        """Return the lower-case names of the functions that only compute a value."""

    def explain(self, sql: str, seconds: float) -> None:
        """Plan the query without running it. Raises `QueryError` with the engine's message."""

    def list_output_types(self, sql: str, seconds: float) -> list[str]:
        """Return the types of a query's columns, or nothing if the engine cannot tell without running it."""

    def estimate(self, sql: str, seconds: float) -> int | None:
        """Return how many bytes the query would read, or None if the engine cannot tell."""

    def run(
        self,
        sql: str,
        seconds: float,
        row_cap: int,
        cancel_event: threading.Event | None = None,
        bill: Bill | None = None,
    ) -> Result:
        """Run a query and fetch at most `row_cap` rows, and only as many as fit in the memory limits.

        Raises `QueryError` if it fails, and `QueryTimeout` or `QueryCancelled` once it has been stopped. An engine
        that bills scans fills in `bill`, and raises `TooExpensive` if the query would go over it.
        """

    def read_query_log(self, since: datetime, limit: int, bill: Bill | None = None) -> list[LoggedQuery]:
        """Return other users' recent SELECTs.

        Raises `QueryError`, saying what to grant, if there is a log but this login may not read it.
        """

    def list_write_rights(self) -> list[str]:
        """Return what the warehouse's grants would let this login change, as phrases that follow "it may"."""

    def close(self) -> None:
        """Stop the running statements and close the connections. A thread that still uses the engine exits."""


def open_engine(url: str, zone: ZoneInfo, limits: MemoryLimits | None = None) -> Engine:
    """Create the engine for a SQLAlchemy-style URL. It connects on first use, and takes CURRENT_DATE in `zone`."""
    driver = _find_driver(url)
    location = _parse_file_path(url) if driver.is_file else ServerUrl.parse(url)
    try:
        engine_class = resolve_name(driver.engine_class)
    except ImportError as error:
        raise SetupError(
            f"This warehouse needs the extra `{driver.name}` ({str(error).splitlines()[0]}). "
            f'In askwell\'s folder, run: uv tool install ".[{driver.name}]"'
        ) from error
    engine: Engine = engine_class(location, zone, limits or MemoryLimits())
    return engine


def identify_warehouse(url: str) -> str:
    """Return a name for the warehouse as this URL's login sees it. It suits a folder, and contains no secret.

    The default home folder is named by it, so it must stay the same from one release to the next.
    """
    driver = _find_driver(url)
    if driver.is_file:
        path = _parse_file_path(url)
        name = path.stem
        identity = str(path)
    else:
        server = ServerUrl.parse(url)
        database_words = re.findall(r"\w+", server.path[0]) if server.path else []
        name = "-".join([driver.name, *database_words])[:_MAX_NAME_LENGTH]
        defaults = [os.environ.get(variable) for variable in driver.default_variables]
        login = [(option, server.options[option]) for option in driver.login_options if option in server.options]
        identity = repr([*server.identity, *defaults, *login])
    digest = hashlib.sha256(f"{driver.name}:{identity}".encode()).hexdigest()
    return f"{name}-{digest[:_HASH_LENGTH]}"


def _find_driver(url: str) -> Driver:
    scheme = url.partition("://")[0].partition("+")[0].lower()  # As in postgresql+psycopg://.
    driver = next((driver for driver in DRIVERS if scheme in (driver.name, *driver.other_schemes)), None)
    has_file_path = bool(url.partition(":///")[2])
    if driver is None or (driver.is_file and not has_file_path):
        # The message does not repeat the URL, because it may contain a password.
        raise SetupError(
            "ASKWELL_WAREHOUSE is not the URL of a supported engine. Write sqlite:////absolute/file or "
            "duckdb:////absolute/file, with three slashes for a relative path, or begin with postgresql://, "
            "mysql://, trino://, snowflake:// or bigquery://."
        )
    return driver


def _parse_file_path(url: str) -> Path:
    path_and_options = url.partition(":///")[2]
    return Path(path_and_options.partition("?")[0]).expanduser().resolve()
