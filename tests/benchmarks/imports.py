"""Time and peak memory of `askwell import` on files over a limit and on large ordinary ones, beside a tiny file.

Then the same for exporting a million past queries, and importing that export into an empty home.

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

RUN_COMMAND = """
import atexit, pathlib, re, sys, time
from bot.cli import main
def report():
    peak = int(re.search(r"VmHWM:\\s*(\\d+)", pathlib.Path("/proc/self/status").read_text())[1])
    print(f"{time.process_time():6.2f} s of CPU   peak {peak / 1024:5.0f} MB", file=sys.stderr)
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
    yield "300k-queries.csv", write_log(300_000)
    yield "5k-models.json", write_manifest(5000)


def write_log(row_count):
    query = "SELECT customer_id, SUM(total) FROM orders WHERE status = 'paid' AND id > {} GROUP BY customer_id"
    rows = (f'"{query.format(number)}",user{number % 500},2024-03-05 10:00:00\n' for number in range(row_count))
    return "query_text,user_name,start_time\n" + "".join(rows)


def measure(environment, path, command="import"):
    words = [sys.executable, "-c", RUN_COMMAND, command, *([path] if command == "import" else [])]
    done = subprocess.run(words, env=environment, capture_output=True, text=True, check=False)
    if command == "export":
        path.write_text(done.stdout)
    outcome = {0: f"{command}ed", 2: "refused"}[done.returncode]
    print(
        f"{path.name:18} {path.stat().st_size / 1e6:6.2f} MB   {outcome:9} {done.stderr.splitlines()[-1]}", flush=True
    )


def measure_export(environment, folder):
    """The graph is built first and never again, so that no figure includes parsing the queries."""
    subprocess.run([sys.executable, "-c", RUN_COMMAND, "build"], env=environment, capture_output=True, check=True)
    (folder / "1m-queries.csv").write_text(write_log(1_000_000))
    graph = Path(environment["ASKWELL_HOME"], "graph.db")
    set_aside = graph.rename(folder / "set-aside.db")
    measure(environment, folder / "1m-queries.csv")
    set_aside.rename(graph)
    measure(environment, folder / "1m-export.yml", "export")
    measure(environment | {"ASKWELL_HOME": str(folder / "empty")}, folder / "1m-export.yml")


def main():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        environment = os.environ | {"ASKWELL_WAREHOUSE": shop.create(folder), "ASKWELL_HOME": name}
        for file_name, text in iter_files():
            (folder / file_name).write_text(text)
            measure(environment, folder / file_name)
        measure_export(environment | {"ASKWELL_HOME": str(folder / "large")}, folder)


if __name__ == "__main__":
    main()
