"""What SQLite and DuckDB share: a database that is one file, with no logins, no query log and no bill for a scan."""

from datetime import datetime
from pathlib import Path
from zoneinfo import ZoneInfo

from data.catalog import LoggedQuery


class FileEngine:
    default_schema = "main"
    log_suffix: str
    """What the engine adds to the file's name for its write-ahead log."""

    def __init__(self, path: Path, zone: ZoneInfo) -> None:
        self._path, self._zone = path, zone

    def version(self) -> str:
        files = [it for it in (self._path, self._path.with_name(self._path.name + self.log_suffix)) if it.exists()]
        return str([(stat.st_ino, stat.st_size, stat.st_mtime_ns) for stat in map(Path.stat, files) if stat.st_size])

    def estimate(self, sql: str, seconds: float) -> int | None:
        return None

    def history(self, since: datetime, limit: int) -> list[LoggedQuery]:
        return []

    def write_rights(self) -> list[str]:
        return []
