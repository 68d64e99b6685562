"""The running bot rebuilds the graph and its clusters at the set time."""

import json
import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta

from tests.fakes.loopback import wait_until
from tests.release.driver import StoredSlack, Team

TEAMS = {"red": ["apples", "pears", "red_ledger"], "blue": ["bolts", "nuts", "blue_ledger"]}


def write_log(path, newcomers_table):
    """The newcomer reads one table once, so only its cluster ties them to a ledger."""
    reads = [(f"{team}_{number}", table) for team, tables in TEAMS.items() for table in tables for number in range(3)]
    reads.append(("newcomer", newcomers_table))
    path.write_text(
        "".join(json.dumps({"user": user, "sql": f"SELECT * FROM {table}"}) + "\n" for user, table in reads)
    )


def test_the_nightly_build_takes_in_new_tables_and_new_clusters(tmp_path):
    def best_table(words):
        tables = team.json("find", words, "--as", "newcomer")["tables"]
        return tables[0]["name"] if tables else None

    def create(*tables):
        with closing(sqlite3.connect(tmp_path / "warehouse.db")) as warehouse:
            warehouse.executescript("".join(f"CREATE TABLE {table} (id INTEGER);" for table in tables))

    team = Team(tmp_path)
    log = tmp_path / "log.jsonl"
    team.environment = {
        "ASKWELL_WAREHOUSE": f"sqlite:///{tmp_path}/warehouse.db",
        "ASKWELL_HOME": str(team.home),
        "ASKWELL_SOURCES": str(log),
    }
    create(*TEAMS["red"], *TEAMS["blue"])
    write_log(log, "apples")
    team.run("build")

    create("shipments")
    write_log(log, "bolts")
    assert best_table("ledger") == "red_ledger"
    assert best_table("shipments") is None

    due = datetime.now(UTC) + timedelta(seconds=1)
    with StoredSlack() as slack, team.bot(slack, ASKWELL_REBUILD_AT=f"{due:%H:%M:%S}"):
        wait_until(lambda: best_table("shipments") == "shipments")
    assert best_table("ledger") == "blue_ledger"
