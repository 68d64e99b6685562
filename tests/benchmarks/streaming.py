"""Peak memory of SELECT * through the door, on 1,000 and on 100 million rows, beside fetching every row.

eval "$(.ci/servers start DIR)"; uv run python -m tests.benchmarks.streaming [ENGINE …]
"""

import subprocess
import sys
import tempfile
from pathlib import Path
from zoneinfo import ZoneInfo

from data.engines import open_engine
from data.policy import Policy
from data.results import MemoryLimits
from data.warehouse import Warehouse, WarehouseLimits
from tests.benchmarks.timing import time_call

SIZES = {"small": 1_000, "medium": 1_000_000, "large": 100_000_000}
CAP = 1_000


def script():
    """Views that multiply a table of 1,000 rows, so that each row is made only if it is read."""
    rows = ", ".join(f"({at}, 'a name of some length, number {at}')" for at in range(1000))
    columns = "SELECT a.id, a.name, b.id AS other_id, b.name AS other_name FROM seed a CROSS JOIN seed b"
    return f"""CREATE TABLE seed (id INTEGER, name TEXT); INSERT INTO seed VALUES {rows};
        CREATE VIEW small AS {columns} WHERE b.id = 0;
        CREATE VIEW medium AS {columns};
        CREATE VIEW large AS {columns} CROSS JOIN seed c WHERE c.id < 100"""


def read(url, view, cap):
    """This runs in a process of its own. VmHWM starts anew there, as ru_maxrss does not."""
    warehouse = Warehouse(open_engine(url, ZoneInfo("UTC"), MemoryLimits(10**10)), WarehouseLimits(600, cap))
    seconds, result = time_call(warehouse.run, f"SELECT * FROM {view}", Policy())
    assert (len(result.rows), result.truncated) == (min(cap, SIZES[view]), SIZES[view] > cap)
    peak = next(line for line in Path("/proc/self/status").read_text().splitlines() if line.startswith("VmHWM"))
    print(f"peak {int(peak.split()[1]) / 1024:6.1f} MB   {seconds:5.2f} s")


def main(engines):
    from tests.fixtures import servers

    for engine in engines or ["sqlite", "duckdb", "postgres", *servers.MYSQL_SERVERS, "trino"]:
        with tempfile.TemporaryDirectory() as folder:
            url = servers.create_warehouse(engine, Path(folder), script())
            for view, cap in [("small", CAP), ("large", CAP), ("medium", SIZES["medium"])]:
                print(f"{engine:10} {SIZES[view]:11,} rows, cap {cap:9,}   ", end="", flush=True)
                subprocess.run([sys.executable, "-m", __spec__.name, "--read", url, view, str(cap)], check=True)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--read"]:
        read(sys.argv[2], sys.argv[3], int(sys.argv[4]))
    else:
        main(sys.argv[1:])
