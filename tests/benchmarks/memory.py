"""Peak memory of `askwell slack` for oversized work, with the default limits and with them lifted.

eval "$(.ci/servers start DIR)"; uv run python -m tests.benchmarks.memory [sqlite|duckdb|postgres …]
"""

import os
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

from ruamel.yaml import YAML

from tests.fakes.block_kit import visible_text
from tests.fakes.slack import Slack
from tests.fixtures import servers
from tests.fixtures.paths import ROOT

ASKWELL = Path(sys.executable).with_name("askwell")
LIFTED = {f"ASKWELL_{name}_MB": "10000" for name in ("CSV", "RESULT", "DUCKDB_MEMORY")}
WAIT_SECONDS = 300
CHAIN_LENGTH = 22


def make_script(engine):
    """50,000 rows of 4,000 characters, and one value of 100 MB."""

    def make_text(length):
        return f"printf('%.*c', {length}, 'x')" if engine == "sqlite" else f"repeat('x', {length})"

    numbers = ", ".join(f"({number})" for number in range(250))
    return f"""CREATE TABLE seed (id INTEGER); INSERT INTO seed VALUES {numbers};
        CREATE TABLE notes AS SELECT a.id * 200 + b.id AS id, a.id || ' ' || b.id || {make_text(4000)} AS body
            FROM seed a, seed b WHERE b.id < 200;
        CREATE TABLE documents AS SELECT 1 AS id, {make_text(100_000_000)} AS body"""


def export_wide_rows(slack, sql="SELECT * FROM notes"):
    slack.click(run_query(slack, sql), "Get CSV")
    file = slack.wait_file(WAIT_SECONDS)
    return f"{len(file['content']) / 1e6:.0f} MB: {file['title']}"


def export_sorted_rows(slack):
    return export_wide_rows(slack, "SELECT * FROM notes ORDER BY id DESC")


def select_large_value(slack):
    return visible_text(run_query(slack, "SELECT * FROM documents"))


def plan_chained_ctes(slack):
    steps = [f"c{at + 1} AS (SELECT a.id FROM c{at} a JOIN c{at} b ON a.id = b.id)" for at in range(CHAIN_LENGTH)]
    sql = f"WITH c0 AS (SELECT id FROM seed), {', '.join(steps)} SELECT id FROM c{CHAIN_LENGTH} LIMIT 1"
    return visible_text(run_query(slack, sql))


def run_query(slack, sql):
    return slack.command("/fix", sql).wait_response(WAIT_SECONDS)


@contextmanager
def run_bot(environment):
    with Slack(YAML(typ="safe").load(ROOT / "manifest.yml")) as slack:
        tokens = {
            "SLACK_BOT_TOKEN": slack.bot_token,
            "SLACK_APP_TOKEN": slack.app_token,
            "ASKWELL_SLACK_API_URL": slack.api_url,
        }
        with subprocess.Popen([ASKWELL, "slack"], env=environment | tokens, stderr=subprocess.DEVNULL) as bot:
            try:
                slack.wait_connected(WAIT_SECONDS)
                yield slack, bot
            finally:
                bot.terminate()


def measure(task, environment):
    with run_bot(environment) as (slack, bot):
        outcome = " ".join(task(slack).split())
        status = Path(f"/proc/{bot.pid}/status").read_text().splitlines()
    peak_kb = next(int(line.split()[1]) for line in status if line.startswith("VmHWM"))
    stored = sum(path.stat().st_size for path in Path(environment["ASKWELL_HOME"]).glob("team.db*"))
    return f"peak {peak_kb / 1024:5.0f} MB   team.db {stored / 1e6:5.1f} MB   {outcome[:90]}"


def main(engines):
    inherited = {name: value for name, value in os.environ.items() if name in ("PATH", "PYTHONPATH", "HOME")}
    for engine in engines or ["sqlite", "duckdb", "postgres"]:
        with tempfile.TemporaryDirectory() as folder:
            os.chdir(folder)  # Away from any .env.
            url = servers.create_warehouse(engine, Path(folder), make_script(engine))
            environment = inherited | {"ASKWELL_WAREHOUSE": url, "ASKWELL_HOME": folder, "MALLOC_ARENA_MAX": "2"}
            subprocess.run([ASKWELL, "build"], env=environment, check=True, capture_output=True)
            runs = [(task, limits) for task in (export_wide_rows, select_large_value) for limits in ({}, LIFTED)]
            if engine == "duckdb":
                runs += [(export_sorted_rows, {}), (plan_chained_ctes, {})]
            for task, limits in runs:
                label = f"{engine:9} {task.__name__:19} {'lifted' if limits else 'default':8}"
                print(label, measure(task, environment | limits), flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
