"""One file per engine, behind the `Engine` protocol."""

import hashlib
import os
import re
import threading
from datetime import datetime
from importlib import import_module
from pathlib import Path
from typing import Protocol
from zoneinfo import ZoneInfo

from data.catalog import LoggedQuery, Schemas, Table
from data.engines.address import Address
from data.errors import SetupError
from data.results import Result

_FILES = ("sqlite", "duckdb")
_KINDS = {kind: kind for kind in (*_FILES, "postgres", "trino", "snowflake")} | {"postgresql": "postgres"}
"""By a URL's scheme, the name of the engine's module, and of its extra."""
_LIBPQ_DEFAULTS = ("PGUSER", "PGHOST", "PGHOSTADDR", "PGPORT", "PGDATABASE", "PGSERVICE", "PGOPTIONS")
"""Where PostgreSQL's driver finds what a URL leaves out."""


class Engine(Protocol):
    """A read-only connection that any thread may use. Only `Warehouse` calls it.

    Every method raises `WarehouseUnreachable` when the warehouse cannot be opened.
    """

    dialect: str
    """sqlglot's name for the engine's SQL."""

    @property
    def default_schema(self) -> str:
        """Where a bare table name is, or "" if nowhere. Reading this may connect."""

    @property
    def database(self) -> str:
        """The database or catalog whose schemas these are. A query may name no other. Reading this may connect."""

    def tables(self, schemas: Schemas) -> list[Table]:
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
    kind = _kind_of(url)
    place = _path_of(url) if kind in _FILES else Address.of(url)
    try:
        module = import_module(f"data.engines.{kind}")
    except ImportError as error:
        raise SetupError(
            f"This warehouse needs the extra `{kind}` ({str(error).splitlines()[0]}). "
            f'In askwell\'s folder, run: uv tool install ".[{kind}]"'
        ) from error
    engine: Engine = getattr(module, f"{kind.title()}Engine")(place, zone)
    return engine


def identity_of(url: str) -> str:
    """A name for the warehouse as this URL's login sees it. It is fit for a folder, and holds no secret."""
    kind = _kind_of(url)
    if kind in _FILES:
        path = _path_of(url)
        name, about = path.stem, str(path)
    else:
        address = Address.of(url)
        name = "-".join([kind, *re.findall(r"\w+", "".join(address.path[:1]))])[:50]
        defaults = [os.environ.get(variable) for variable in _LIBPQ_DEFAULTS if kind == "postgres"]
        about = repr([*address.identity(), *defaults])
    return f"{name}-{hashlib.sha256(f'{kind}:{about}'.encode()).hexdigest()[:10]}"


def _kind_of(url: str) -> str:
    scheme = url.partition("://")[0].partition("+")[0].lower()
    if scheme not in _KINDS or (scheme in _FILES and not url.partition(":///")[2]):
        # The URL is not repeated: it may hold a password.
        raise SetupError(
            "ASKWELL_WAREHOUSE is no URL of a known engine. Write sqlite:////absolute/file or "
            "duckdb:////absolute/file, with three slashes for a relative path, or begin with postgresql://, "
            "trino:// or snowflake://."
        )
    return _KINDS[scheme]


def _path_of(url: str) -> Path:
    return Path(url.partition(":///")[2].partition("?")[0]).expanduser().resolve()
