"""The base class of engines whose database is a single file."""

from datetime import datetime
from pathlib import Path
from zoneinfo import ZoneInfo

from data.catalog import LoggedQuery, SchemaFilter
from data.results import Bill, MemoryLimits


class FileEngine:
    """The part of `Engine` that file databases share. They have no logins, no query log and no charge for a scan."""

    default_schema = "main"
    default_scope = SchemaFilter()
    wal_suffix: str
    """What the engine appends to the file's name to name its write-ahead log."""

    def __init__(self, path: Path, zone: ZoneInfo, limits: MemoryLimits) -> None:
        self._path = path
        self._zone = zone
        self._limits = limits

    def read_data_version(self) -> str:
        wal_path = self._path.with_name(self._path.name + self.wal_suffix)
        stats = [path.stat() for path in (self._path, wal_path) if path.exists()]
        return str([(stat.st_ino, stat.st_size, stat.st_mtime_ns) for stat in stats if stat.st_size])

    def list_output_types(self, sql: str, seconds: float) -> list[str]:
        return []

    def estimate(self, sql: str, seconds: float) -> int | None:
        return None

    def read_query_log(self, since: datetime, limit: int, bill: Bill | None = None) -> list[LoggedQuery]:
        return []

    def list_write_rights(self) -> list[str]:
        return []
