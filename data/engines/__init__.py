"""One file per engine, behind the `Engine` protocol."""

import hashlib
import threading
from datetime import datetime
from pathlib import Path
from typing import Protocol
from zoneinfo import ZoneInfo

from data.catalog import LoggedQuery, Schemas, Table
from data.errors import SetupError
from data.results import Result


class Engine(Protocol):
    """A read-only connection that any thread may use. Only `Warehouse` calls it.

    Every method raises `WarehouseUnreachable` when the warehouse cannot be opened.
    """

    dialect: str
    """sqlglot's name for the engine's SQL."""
    default_schema: str
    database: str
    """The database or catalog whose schemas these are. A query may name no other."""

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
    scheme, path = split_url(url)
    if scheme == "sqlite":
        from data.engines.sqlite import SqliteEngine

        return SqliteEngine(path, zone)
    from data.engines.duckdb import DuckdbEngine

    return DuckdbEngine(path, zone)


def identity_of(url: str) -> str:
    """A name for the warehouse as this URL's login sees it. It is fit for a folder, and holds no secret."""
    scheme, path = split_url(url)
    return f"{path.stem}-{hashlib.sha256(f'{scheme}:{path}'.encode()).hexdigest()[:10]}"


def split_url(url: str) -> tuple[str, Path]:
    scheme, _, path = url.partition(":///")
    scheme = scheme.partition("+")[0].lower()
    if scheme not in ("sqlite", "duckdb") or not path:
        # The URL is not repeated: it may hold a password.
        raise SetupError(
            "ASKWELL_WAREHOUSE is not a SQLite or DuckDB URL. Write sqlite:////absolute/file or "
            "duckdb:////absolute/file, with three slashes for a relative path."
        )
    return scheme, Path(path.partition("?")[0]).expanduser().resolve()


def file_version(path: Path, log_suffix: str) -> str:
    """The version of a database that is one file and its write-ahead log."""
    files = [file for file in (path, path.with_name(path.name + log_suffix)) if file.exists()]
    return str([(stat.st_ino, stat.st_size, stat.st_mtime_ns) for stat in map(Path.stat, files) if stat.st_size])
