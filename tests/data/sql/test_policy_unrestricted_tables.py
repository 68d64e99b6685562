"""Under `hidden_columns`, a table with nothing hidden is read as it is, until it gains a column."""

import sqlite3
from contextlib import closing
from dataclasses import replace
from zoneinfo import ZoneInfo

import pytest

from data.engines import open_engine
from data.errors import QueryError
from data.policy import Grant, Policy
from data.warehouse import QueryContext, Warehouse
from tests.fixtures import servers

SCRIPT = """
CREATE TABLE people (id INTEGER PRIMARY KEY, email TEXT);
CREATE TABLE carts (id INTEGER PRIMARY KEY, label TEXT);
CREATE TABLE leads (id INTEGER PRIMARY KEY, email TEXT);
INSERT INTO people VALUES (1, 'ann@secret');
INSERT INTO carts VALUES (1, 'red'), (2, 'blue');
INSERT INTO leads VALUES (1, 'bo@secret');
"""
POLICY = Policy.from_grants(Grant(hidden=("email",)))
ROW_IDS = [
    "SELECT rowid, * FROM carts",
    "SELECT c.rowid FROM carts c JOIN people p ON p.id = c.id",
    "SELECT id FROM people WHERE id IN (SELECT rowid FROM carts)",
]
VALID = {
    "sqlite": [*ROW_IDS, "SELECT id FROM carts NOT INDEXED"],
    "duckdb": [*ROW_IDS, "SELECT id FROM carts c TABLESAMPLE (100 PERCENT)"],
    "postgres": [
        "SELECT c.id, c.label, count(*) FROM carts c JOIN people p ON p.id = c.id GROUP BY c.id",
        "SELECT c.*, count(*) FROM public./* x */carts c GROUP BY c.id ORDER BY 1",
        "SELECT id FROM carts TABLESAMPLE BERNOULLI (100) REPEATABLE (1)",
        "SELECT * FROM ONLY carts",
        "SELECT ctid FROM carts",
    ],
    "trino": ["SELECT id FROM carts TABLESAMPLE BERNOULLI (100) ORDER BY 1"],
    "snowflake": ["SELECT id FROM carts TABLESAMPLE BERNOULLI (100) ORDER BY 1"],
    "mysql": ["SELECT id FROM carts FORCE INDEX (PRIMARY) ORDER BY 1"],
    "bigquery": ["SELECT id FROM `public.carts` TABLESAMPLE SYSTEM (100 PERCENT) ORDER BY 1"],
}
ON_A_NEW_COLUMN = [
    "SELECT * FROM leads",
    "SELECT email FROM leads",
    "SELECT l FROM leads l",
    "SELECT to_json(l) FROM leads l",
    "SELECT COLUMNS('mail') FROM leads",
    "SELECT #2 FROM leads",
    "SELECT b FROM leads l (a, b)",
    "SELECT * FROM ONLY leads",
    "SELECT * FROM leads TABLESAMPLE BERNOULLI (100)",
    "SELECT * FROM carts, leads",
]


@pytest.fixture(
    scope="module", params=[pytest.param(name, marks=pytest.mark.xdist_group(name)) for name in servers.ENGINES]
)
def warehouse(request, tmp_path_factory):
    url = servers.create_warehouse(request.param, tmp_path_factory.mktemp("w"), SCRIPT)
    return Warehouse(open_engine(url, ZoneInfo("UTC")))


@pytest.fixture(scope="module")
def context(warehouse):
    """A catalog from before `leads` gained its email."""
    tables = {table.name.lower(): table for table in warehouse.list_tables()}
    tables["leads"] = replace(tables["leads"], columns=tables["leads"].columns[:1])
    return QueryContext(lambda schema, name: tables.get(name.lower()))


def test_valid_sql_on_a_table_with_nothing_hidden_gives_the_same_rows(warehouse, context):
    for sql in VALID[warehouse.dialect.name]:
        assert warehouse.run(sql, POLICY, context=context).rows == warehouse.run(sql, Policy()).rows != [], sql


def test_a_hidden_column_that_is_newer_than_the_catalog_cannot_be_read(warehouse, context):
    assert warehouse.run("SELECT * FROM leads", POLICY, context=context).rows == [[1]]
    for sql in ON_A_NEW_COLUMN:
        try:
            shown = str(warehouse.run(sql, POLICY, context=context))
        except QueryError as error:
            shown = str(error)
        assert "secret" not in shown, sql


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT p.rowid FROM carts c JOIN people p ON p.id = c.id",
        "SELECT id FROM carts WHERE id IN (SELECT rowid FROM people)",
        "SELECT id FROM carts WHERE id IN (SELECT rowid FROM (SELECT * FROM people) p)",
        "SELECT id FROM people WHERE id IN (SELECT rowid)",
    ],
)
def test_the_row_id_of_a_table_with_hidden_columns_is_refused(warehouse, context, sql):
    with pytest.raises(QueryError, match="use a key"):
        warehouse.run(sql, POLICY, context=context)


@pytest.mark.parametrize("warehouse", ["trino", "snowflake"], indirect=True)
def test_an_earlier_version_of_a_table_is_limited_to_the_known_columns(warehouse, context):
    clause = "FOR VERSION AS OF 1" if warehouse.dialect.name == "trino" else "AT (OFFSET => -60)"
    sent = []
    with pytest.raises(QueryError):
        warehouse.run(f"SELECT * FROM carts {clause}", POLICY, context=replace(context, record_statement=sent.append))
    assert '(select "id", "label" from carts)' in sent[0].sql.lower()


def test_a_column_that_appears_between_two_queries_is_not_read(serve, tmp_path):
    view = serve(SCRIPT, policies={"a": {"ways": ["terminal"], "hidden_columns": ["email"]}}).open_view()
    assert view.run("SELECT rowid FROM carts").rows == [[1], [2]]
    with closing(sqlite3.connect(tmp_path / "shop.sqlite")) as db:
        db.execute("ALTER TABLE carts ADD COLUMN email TEXT")
    assert view.run("SELECT * FROM carts").columns == ["id", "label"]
