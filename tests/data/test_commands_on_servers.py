"""The commands from end to end, on warehouses that need a server."""

import json

import pytest

from tests.fixtures import servers, store


@pytest.fixture
def command(askwell, monkeypatch, tmp_path):
    def on(url):
        monkeypatch.setenv("ASKWELL_WAREHOUSE", url)
        monkeypatch.setenv("ASKWELL_HOME", str(tmp_path / "home"))
        for name, seconds in servers.PATIENCE.items():
            monkeypatch.setenv(f"ASKWELL_{name.upper()}", str(seconds))
        assert askwell("build").exit_code == 0
        return lambda *words: json.loads(askwell(*words, "--json").stdout)

    return on


@pytest.fixture
def tiny(monkeypatch):
    """The URL of a TPC catalog, without its schemas of up to 100 TB."""
    server = servers.server_url("trino")
    monkeypatch.setenv("ASKWELL_SCHEMAS", "tiny")
    return lambda catalog: f"{server}/{catalog}/tiny"


@pytest.mark.parametrize("engine", servers.SERVERS)
def test_from_a_draft_to_a_governed_answer(command, askwell, tmp_path, engine):
    run = command(servers.create_warehouse(engine, tmp_path, store.SCRIPT))
    drafted = run("ask", "how many sales by band?")
    assert (drafted["trust"], drafted["rows"]) == ("drafted", [["AC/DC", 3], ["Rock And Roll", 2], [None, 1]])
    assert run("find", "which city do customers live in?")["tables"][0]["name"].lower() == "customers"
    assert [issue["code"] for issue in run("check", "SELECT cty FROM customers")["issues"]] == ["unknown_column"]
    assert run("fix", "SELECT cty FORM customers")["sql"].lower() == "select city from customers"
    assert askwell("import", store.write(tmp_path)).exit_code == 0
    governed = run("ask", "net revenue by month in Q1 2024 for AC/DC")
    assert (governed["trust"], governed["rows"]) == ("governed", [["2024-01", 10.5], ["2024-02", 40], ["2024-03", 68]])


def test_a_key_that_snowflake_does_not_enforce_is_not_trusted(command, askwell, tmp_path, monkeypatch):
    url = servers.create_warehouse(
        "snowflake", tmp_path, store.SCRIPT.replace("bands (id INTEGER PRIMARY KEY", "bands (id INT")
    )
    servers.execute(url, "INSERT INTO bands VALUES (1, 'Twin')")
    engine = pytest.importorskip("data.engines.snowflake").SnowflakeEngine

    def with_a_false_key(self, schemas, list_tables=engine.list_tables):  # fakesnow would enforce a declared one.
        tables = list_tables(self, schemas)
        next(table for table in tables if table.name == "BANDS").primary_key = ["ID"]
        return tables

    monkeypatch.setattr(engine, "list_tables", with_a_false_key)
    assert command(url)("ask", "how many sales by band?")["status"] != "answered"
    assert "share a value of ID" in askwell("import", store.write(tmp_path)).output


def test_tpch(command, tiny, askwell, tmp_path):
    run = command(tiny("tpch"))
    assert run("ask", "how many orders?")["rows"] == [[15000]]
    inflated = "SELECT sum(totalprice) FROM orders o JOIN lineitem l ON l.orderkey = o.orderkey"
    issues = run("check", inflated)["issues"]
    assert [issue["code"] for issue in issues if issue["severity"] != "note"] == ["inflated_total"]
    model = """
        entities:
          - {name: orders, table: orders, key: orderkey, time: orderdate, attributes: [{name: orderdate, type: time}]}
          - {name: lines, table: lineitem}
        relationships: [{name: order, from: lines, to: orders, columns: {orderkey: orderkey}}]
        metrics: [{name: units, entity: lines, sql: SUM(quantity), time: orders.orderdate}]"""
    assert askwell("import", store.write(tmp_path, model)).exit_code == 0
    by_hand = "SELECT sum(quantity) FROM lineitem JOIN orders USING (orderkey) WHERE year(orderdate) = 1995"
    assert run("ask", "units in 1995")["rows"] == servers.execute(tiny("tpch"), by_hand)
