"""Open a DuckDB file with its limits set and locked, and close it whenever it is idle."""

import os
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb

from data.engines.deadline import POLL_SECONDS, Deadline
from data.engines.running_calls import RunningCalls
from data.errors import WarehouseUnreachable

IDLE_SECONDS_BEFORE_CLOSE = 1.0
MIN_BYTES_PER_THREAD = 125_000_000
"""With less, DuckDB's threads run out of memory in ordinary joins before they can spill to disk."""

_WASTEFUL_OPTIMIZERS = "SELECT name FROM duckdb_optimizers() WHERE name = 'distinct_aggregate_rewrite'"
"""With this one, a few dozen COUNT(DISTINCT …) over a small table run out of memory. A later version may lack it."""
_LOCKED_DOWN_SETTINGS = {
    "enable_external_access": False,
    "autoinstall_known_extensions": False,
    "python_enable_replacements": False,
    "allowed_configs": ["TimeZone"],
    "lock_configuration": True,
}


class DuckdbFile:
    """One read-only connection that all threads share.

    An open reader blocks the program that loads the data, so the file is closed soon after the last statement.
    """

    _configuring = threading.Lock()
    """A process's connections to one file share their settings, so only the first may set them."""

    def __init__(self, path: Path, memory_bytes: int) -> None:
        self._path = path
        self._memory_bytes = memory_bytes
        self._calls = RunningCalls()
        self._lock = threading.Lock()
        self._connection: duckdb.DuckDBPyConnection | None = None
        self._resources = ExitStack()
        self._cursors: list[duckdb.DuckDBPyConnection] = []
        self._queued_cursors: list[duckdb.DuckDBPyConnection] = []
        self._close_timer: threading.Timer | None = None

    @contextmanager
    def open_cursor(self) -> Iterator[duckdb.DuckDBPyConnection]:
        """Yield a cursor, opening the file if it is closed."""
        with self._calls.track(self._interrupt_cursors):
            with self._lock:
                self._connection = self._connection or self._connect()
                cursor = self._connection.cursor()
                self._cursors.append(cursor)
            try:
                yield cursor
            finally:
                with self._lock:
                    self._cursors.remove(cursor)
                    cursor.close()
                    self._restart_close_timer()

    @contextmanager
    def take_turn(self, cursor: duckdb.DuckDBPyConnection, deadline: Deadline) -> Iterator[None]:
        """Wait until every other cursor has finished, or is queued behind this one, so that the memory is free."""
        with self._lock:
            self._queued_cursors.append(cursor)
        try:
            while not self._has_turn(cursor):
                deadline.raise_if_reached()
                self._calls.exit_if_stopped()
                time.sleep(POLL_SECONDS)
            yield
        finally:
            with self._lock:
                self._queued_cursors.remove(cursor)

    def close(self) -> None:
        """Stop the running statements, and close the file for good."""
        self._calls.stop()
        if self._close_timer:
            self._close_timer.cancel()
        self.close_if_idle()

    def close_if_idle(self) -> None:
        """Free the file and DuckDB's memory until the next statement, unless one is running."""
        with self._lock:
            if not self._cursors:
                self._resources.close()
                self._connection = None

    def _connect(self) -> duckdb.DuckDBPyConnection:
        with ExitStack() as resources:
            # By default DuckDB spills beside the warehouse, where askwell may not write and other processes do.
            spill_folder = resources.enter_context(TemporaryDirectory(prefix="askwell-duckdb-"))
            connection = resources.enter_context(closing(self._open_file()))
            self._configure(connection, spill_folder)
            self._resources = resources.pop_all()
        return connection

    def _open_file(self) -> duckdb.DuckDBPyConnection:
        try:
            return duckdb.connect(self._path, read_only=True)
        except duckdb.Error as error:
            message_without_path = str(error).lower().replace(str(self._path).lower(), "")
            if "lock" in message_without_path.split():
                cause = "another program is writing to it. Ask again when that has finished."
            else:
                cause = "it is missing or not a DuckDB file. Check ASKWELL_WAREHOUSE."
            raise WarehouseUnreachable(f"The warehouse {self._path.name} cannot be opened: {cause}") from error

    def _configure(self, connection: duckdb.DuckDBPyConnection, spill_folder: str) -> None:
        """Apply the settings one by one, because the later ones forbid changing the earlier ones."""
        affordable_threads = max(1, self._memory_bytes // MIN_BYTES_PER_THREAD)
        settings = {
            "temp_directory": spill_folder,
            "memory_limit": f"{self._memory_bytes}B",
            "threads": min(affordable_threads, os.cpu_count() or 1),
            "disabled_optimizers": ",".join(name for (name,) in connection.execute(_WASTEFUL_OPTIMIZERS).fetchall()),
            **_LOCKED_DOWN_SETTINGS,
        }
        with self._configuring:
            [(is_locked,)] = connection.execute("SELECT current_setting('lock_configuration')").fetchall()
            if not is_locked:
                for name, value in settings.items():
                    connection.execute(f"SET GLOBAL {name} = ?", [value])

    def _has_turn(self, cursor: duckdb.DuckDBPyConnection) -> bool:
        with self._lock:
            return self._queued_cursors[0] is cursor and len(self._queued_cursors) == len(self._cursors)

    def _interrupt_cursors(self) -> None:
        with self._lock:
            for cursor in self._cursors:
                cursor.interrupt()

    def _restart_close_timer(self) -> None:
        if self._close_timer:
            self._close_timer.cancel()
        self._close_timer = threading.Timer(IDLE_SECONDS_BEFORE_CLOSE, self.close_if_idle)
        self._close_timer.daemon = False  # If Python exits while a daemon thread is inside DuckDB, the process aborts.
        self._close_timer.start()
