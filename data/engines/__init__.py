"""One file per engine, behind the `Engine` protocol."""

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
from data.results import Result

_LIBPQ_DEFAULTS = ("PGUSER", "PGHOST", "PGHOSTADDR", "PGPORT", "PGDATABASE", "PGSERVICE", "PGOPTIONS")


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
    Driver("snowflake", "data.engines.snowflake:SnowflakeEngine"),
)


class Engine(Protocol):
    """A read-only connection that any thread may use. Only `Warehouse` calls it.

    Every method raises `WarehouseUnreachable` when the warehouse cannot be opened.
    """

    dialect: Dialect

    @property
    def default_schema(self) -> str:
        """Where a bare table name is, or "" if nowhere. Reading this may connect."""

    @property
    def database(self) -> str:
        """The database or catalog whose schemas these are. A query may name no other. Reading this may connect."""

    def tables(self, schemas: SchemaFilter) -> list[Table]:
        """The tables and views of these schemas, without the engine's own. One that cannot be read has no columns."""

    def version(self) -> str:
        """Text that changes whenever any row may have."""

    def pure_functions(self) -> frozenset[str]:
        """The lower-case names of the functions that only compute."""

    def explain(self, sql: str, seconds: float) -> None:
        """Plan the query without running it. Raises `QueryError` with the engine's message."""

    def estimate(self, sql: str, seconds: float) -> int | None:
        """The bytes that the query would read, where the engine can tell."""

    def run(self, sql: str, seconds: float, cap: int, stop: threading.Event | None = None) -> Result:
        """Fetch at most `cap` rows. Raises `QueryError`, or `QueryTimeout` or `QueryCancelled` once it has stopped."""

    def history(self, since: datetime, limit: int) -> list[LoggedQuery]:
        """Other people's latest reads. Raises `QueryError`, with how to mend it, if the log exists and is closed."""

    def write_rights(self) -> list[str]:
        """What the warehouse's grants would let this login change, as phrases that follow "it may"."""


def open_engine(url: str, zone: ZoneInfo) -> Engine:
    """The engine for a URL as SQLAlchemy spells it. CURRENT_DATE is the date in `zone`. It connects when first used."""
    driver = _find_driver(url)
    place = _path_of(url) if driver.is_file else ServerUrl.parse(url)
    try:
        engine_class = resolve_name(driver.engine_class)
    except ImportError as error:
        raise SetupError(
            f"This warehouse needs the extra `{driver.name}` ({str(error).splitlines()[0]}). "
            f'In askwell\'s folder, run: uv tool install ".[{driver.name}]"'
        ) from error
    engine: Engine = engine_class(place, zone)
    return engine


def identify_warehouse(url: str) -> str:
    """A name for the warehouse as this URL's login sees it. It is fit for a folder, and holds no secret."""
    driver = _find_driver(url)
    if driver.is_file:
        path = _path_of(url)
        name, about = path.stem, str(path)
    else:
        address = ServerUrl.parse(url)
        name = "-".join([driver.name, *re.findall(r"\w+", "".join(address.path[:1]))])[:50]
        defaults = [os.environ.get(variable) for variable in driver.default_variables]
        about = repr([*address.identity(), *defaults])
    return f"{name}-{hashlib.sha256(f'{driver.name}:{about}'.encode()).hexdigest()[:10]}"


def _find_driver(url: str) -> Driver:
    scheme = url.partition("://")[0].partition("+")[0].lower()
    driver = next((driver for driver in DRIVERS if scheme in (driver.name, *driver.other_schemes)), None)
    if driver is None or (driver.is_file and not url.partition(":///")[2]):
        # The URL is not repeated: it may hold a password.
        raise SetupError(
            "ASKWELL_WAREHOUSE is no URL of a known engine. Write sqlite:////absolute/file or "
            "duckdb:////absolute/file, with three slashes for a relative path, or begin with postgresql://, "
            "trino:// or snowflake://."
        )
    return driver


def _path_of(url: str) -> Path:
    return Path(url.partition(":///")[2].partition("?")[0]).expanduser().resolve()
