"""Measures a build on one large table, and compares with profiling every row exactly.

uv run python -m tests.benchmarks.large_table [ENGINE …] [--rows N]

PostgreSQL needs TEST_POSTGRES_URL, and its CPU time is counted only if it runs on this machine. Linux only.
"""

import argparse
import os
import tempfile
import threading
import time
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from unittest.mock import patch

import psycopg

from agents.core.question import Question
from bot.app.service import Service
from bot.app.settings import Settings
from kg.build import measure_table, pipeline, samples
from tests.fixtures import servers

DAYS = 300
NO_LIMITS = {"scan_seconds": 10_000, "query_timeout": 1_000}
"""So that a busy machine makes a build slower, and not shorter."""
SELECT = """
    SELECT n AS id, n * 7919 % 50000 AS customer_id, {time} AS created_at,
           CASE n % 10 WHEN 0 THEN 'refunded' WHEN 1 THEN 'open' ELSE 'paid' END AS status,
           'Country ' || (n % 40) AS country, {uuid} AS session_id, n % 9973 AS amount
"""


def write_script(engine, rows):
    """Return SQL that makes a table without a declared key, whose rows are spread evenly over the last days."""
    first_day = datetime.now(UTC).date() - timedelta(days=DAYS)
    seconds = f"n * {DAYS * 86_400} / {rows}"
    if engine == "sqlite":
        select = SELECT.format(time=f"datetime('{first_day}', ({seconds}) || ' seconds')", uuid="hex(randomblob(16))")
        return f"""
            CREATE TABLE payments (
                id INT, customer_id INT, created_at TEXT, status TEXT, country TEXT, session_id TEXT, amount INT);
            INSERT INTO payments
            WITH RECURSIVE t(n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM t WHERE n + 1 < {rows}) {select} FROM t"""
    moment = f"TIMESTAMP '{first_day}' + floor({seconds})::int * INTERVAL '1 second'"
    select = SELECT.format(time=moment, uuid="gen_random_uuid()")
    return f"CREATE TABLE payments AS {select} FROM generate_series(0::bigint, {rows - 1}) t(n); ANALYZE payments"


class Meter:
    """Follows the CPU time and the temporary files of this process and of a PostgreSQL database's sessions."""

    def __init__(self, url):
        self.cpu_seconds_by_process = {}
        self.peak_temporary_bytes = 0
        self._server = psycopg.connect(url, autocommit=True) if url.startswith("postgres") else None

    @contextmanager
    def measure(self, title):
        finished = threading.Event()
        watcher = threading.Thread(target=self._watch, args=[finished])
        self._look()
        self.peak_temporary_bytes = 0
        cpu_before = sum(self.cpu_seconds_by_process.values())
        started = time.perf_counter()
        watcher.start()
        yield
        finished.set()
        watcher.join()
        cpu_seconds = sum(self.cpu_seconds_by_process.values()) - cpu_before
        print(
            f"{title:40} {time.perf_counter() - started:6.1f} s   CPU {cpu_seconds:6.1f} s   "
            f"temporary files {self.peak_temporary_bytes / 1e6:5.0f} MB",
            flush=True,
        )

    def _watch(self, finished):
        while not finished.wait(0.1):
            self._look()
        self._look()

    def _look(self):
        temporary_bytes = 0
        for process in [Path("/proc/self"), *self._find_server_processes()]:
            with suppress(OSError):
                user, system = (process / "stat").read_text().rpartition(")")[2].split()[11:13]
                self.cpu_seconds_by_process[process] = (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")
                for file in (process / "fd").iterdir():
                    with suppress(OSError):
                        if any(mark in file.readlink().as_posix() for mark in ("pgsql_tmp", "etilqs", "duckdb_temp")):
                            temporary_bytes += file.stat().st_size
        self.peak_temporary_bytes = max(self.peak_temporary_bytes, temporary_bytes)

    def _find_server_processes(self):
        if not self._server:
            return []
        query = "SELECT pid FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()"
        return [Path(f"/proc/{pid}") for (pid,) in self._server.execute(query)]


def measure_engine(engine, rows, folder):
    url = servers.create_warehouse(engine, folder, write_script(engine, rows))
    if engine == "postgres":
        servers.execute(url, "VACUUM payments")
    meter = Meter(url)
    profile_tables = pipeline.profile_tables

    def build(title):
        def profile_and_measure(*arguments):
            with Meter(url).measure(f"{engine}, {title}: profile"):
                profile_tables(*arguments)

        service = Service(Settings(warehouse=url, home=folder / title, anthropic_api_key=None, **NO_LIMITS))
        with patch.object(pipeline, "profile_tables", profile_and_measure), meter.measure(f"{engine}, {title}: build"):
            remarks = service.build().remarks
        for remark in remarks:
            print("   ", remark)
        return service

    service = build("sampled")
    for question in ("how many payments", "total amount last month"):
        answer = service.answer(Question(question))
        print(f"    {answer.status}: {answer.summary}")
        assert answer.status == "answered"
    with (
        patch.object(measure_table, "MAX_ROWS_READ_IN_FULL", rows),
        patch.object(samples, "MAX_ROWS_READ_IN_FULL", rows),
    ):
        build("exact")


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("engines", nargs="*", default=["duckdb", "sqlite", "postgres"])
    parser.add_argument("--rows", type=int, default=10_000_000)
    arguments = parser.parse_args()
    for engine_name in arguments.engines:
        with tempfile.TemporaryDirectory() as temporary_folder:
            measure_engine(engine_name, arguments.rows, Path(temporary_folder))
