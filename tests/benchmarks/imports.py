"""Time and peak memory of `askwell import` on files over a limit and on large ordinary ones, beside a tiny file.

uv run python -m tests.benchmarks.imports
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.fixtures import shop
from tests.kg.importers.test_limits import REFUSED

RUN_IMPORT = """
import atexit, pathlib, re, time
from bot.cli import main
def report():
    peak = int(re.search(r"VmHWM:\\s*(\\d+)", pathlib.Path("/proc/self/status").read_text())[1])
    print(f"{time.process_time():6.2f} s of CPU   peak {peak / 1024:5.0f} MB")
atexit.register(report)
main()
"""


def write_manifest(model_count):
    columns = {f"c{number}": {"name": f"c{number}", "description": "Some words. " * 8} for number in range(30)}
    node = {"resource_type": "model", "schema": "main", "columns": columns, "raw_code": "select 1 " * 700}
    nodes = {f"model.p.m{number}": node | {"name": f"m{number}"} for number in range(model_count)}
    return json.dumps({"metadata": {"dbt_schema_version": "/manifest/v12"}, "nodes": nodes})


def iter_files():
    yield "tiny.csv", "term,meaning\na,b\n"
    yield from ((name, text) for name, (text, _) in REFUSED.items())
    yield "10mb-field.csv", f"sql,user\n{'x' * 10_500_000},ana\n"
    query = "SELECT customer_id, SUM(total) FROM orders WHERE status = 'paid' AND id > {} GROUP BY customer_id"
    rows = (f'"{query.format(number)}",user{number % 500},2024-03-05 10:00:00\n' for number in range(300_000))
    yield "300k-queries.csv", "query_text,user_name,start_time\n" + "".join(rows)
    yield "5k-models.json", write_manifest(5000)


def main():
    with tempfile.TemporaryDirectory() as folder:
        environment = os.environ | {"ASKWELL_WAREHOUSE": shop.create(Path(folder)), "ASKWELL_HOME": folder}
        for name, text in iter_files():
            path = Path(folder, name)
            path.write_text(text)
            command = [sys.executable, "-c", RUN_IMPORT, "import", path]
            done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
            outcome = {0: "imported", 2: "refused"}[done.returncode]
            print(f"{name:18} {len(text) / 1e6:6.2f} MB   {outcome:9} {done.stdout.splitlines()[-1]}", flush=True)


if __name__ == "__main__":
    main()
