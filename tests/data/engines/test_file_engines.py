"""What is special to SQLite and DuckDB, with no guard in front of them."""

import subprocess
import sys
import threading
from decimal import Decimal
from zoneinfo import ZoneInfo

import pytest

from data.catalog import ForeignKey, SchemaFilter
from data.engines import open_engine
from data.errors import QueryError, SetupError, WarehouseUnreachable
from data.results import to_json
from tests.fixtures import shop

UTC = ZoneInfo("UTC")
COUNT_ORDERS = "SELECT count(*) FROM orders"


def create_engine(folder, kind, script):
    return open_engine(shop.create(folder, kind, script), UTC)


def test_lists_tables_views_columns_and_keys(engine):
    tables = {table.label: table for table in engine.list_tables(SchemaFilter())}
    assert len(tables) == 7
    assert [name for name, table in tables.items() if table.is_view] == ["big_orders"]
    assert [column.name for column in tables["big_orders"].columns] == ["id", "total"]
    assert tables["orders"].find_column("PLACED_ON").type == "DATE"
    assert tables["orders"].primary_key == ["id"]
    assert tables["orders"].foreign_keys == [ForeignKey(["customer_id"], "main", "customers", ["id"])]


def test_duckdb_comments_and_schemas(tmp_path):
    script = """CREATE SCHEMA eu; CREATE TABLE eu."注文" ("geo.city" TEXT);
        COMMENT ON TABLE eu."注文" IS 'Заказы'; COMMENT ON COLUMN eu."注文"."geo.city" IS 'Город'"""
    [table] = create_engine(tmp_path, "duckdb", script).list_tables(SchemaFilter())
    assert (table.label, table.description) == ("eu.注文", "Заказы")
    assert [(column.name, column.description) for column in table.columns] == [("geo.city", "Город")]


def test_sqlite_broken_view_and_implicit_key(tmp_path):
    script = """CREATE TABLE a (x, y, PRIMARY KEY (y, x)); CREATE TABLE b (p, q, FOREIGN KEY (p, q) REFERENCES a);
        CREATE TABLE gone (z); CREATE VIEW v AS SELECT z FROM gone; DROP TABLE gone"""
    _, b, view = create_engine(tmp_path, "sqlite", script).list_tables(SchemaFilter())
    assert b.foreign_keys == [ForeignKey(["p", "q"], "main", "a", ["y", "x"])]
    assert view.columns == []


@pytest.mark.parametrize(
    "sql",
    [
        "DELETE FROM orders",
        "CREATE TEMP TABLE t AS SELECT 1",
        "ATTACH '{file}' AS other",
        "VACUUM INTO '{file}'",
        "PRAGMA query_only = OFF",
        "PRAGMA writable_schema = ON",
        "UPDATE sqlite_master SET name = 'x'",
        "COPY orders TO '{file}'",
        "SET enable_external_access = true",
        "SET TimeZone = 'Asia/Tokyo'",
        "SELECT 1; CREATE TEMP TABLE t AS SELECT 1",
        "SELECT * FROM read_csv('{readable}')",
        "SELECT * FROM '{readable}'",
        "SELECT load_extension('{file}')",
    ],
)
def test_the_connection_itself_is_read_only(engine, tmp_path, sql):
    readable = tmp_path / "readable.csv"
    readable.write_text("a\n1\n")
    with pytest.raises(QueryError):
        engine.run(sql.format(file=tmp_path / "written", readable=readable), 5, 10)
    assert list(tmp_path.iterdir()) == [readable]
    assert engine.run(COUNT_ORDERS, 5, 10).rows == [[4]]


def test_json_each_works(engine):
    assert engine.run("SELECT count(*) FROM json_each('[1, 2]')", 5, 10).rows == [[2]]


def test_an_unknown_quoted_name_is_an_error_not_a_string(engine):
    with pytest.raises(QueryError, match="nope"):
        engine.run('SELECT "nope" FROM orders', 5, 10)
    assert engine.run("""SELECT "update", 'a "b"' FROM "tickets" """, 5, 10).rows == [["none", 'a "b"']]


def test_columns_with_the_same_name_get_distinct_headings(engine):
    result = engine.run("SELECT o.id, c.id FROM orders o JOIN customers c ON c.id = o.customer_id", 5, 1)
    assert result.columns == ["id", "id (2)"]


def test_duckdb_values_stay_exact_and_distinguishable(tmp_path):
    sql = """SELECT 1234567890.10::DECIMAL(12, 2), 'nan'::DOUBLE, '-inf'::DOUBLE, NULL, '\\x80\\xFF'::BLOB,
        DATE '2024-01-02', [1, 2], TIMESTAMPTZ '2024-01-02 03:04:05+00'"""
    [row] = create_engine(tmp_path, "duckdb", "CREATE TABLE t (a INT)").run(sql, 5, 1).rows
    assert row[0] == Decimal("1234567890.10")
    assert to_json(row) == (
        '[1234567890.10, "NaN", "-Infinity", null, "(2 bytes)", "2024-01-02", "[1, 2]", "2024-01-02 03:04:05+00:00"]'
    )


def test_duckdb_intervals_keep_their_months(tmp_path):
    sql = "SELECT 1 AS a, age(DATE '2024-01-01', DATE '2020-01-01') AS a; -- four years"
    assert create_engine(tmp_path, "duckdb", "CREATE TABLE t (a INT)").run(sql, 5, 1).rows == [[1, "4 years"]]


def test_sqlite_shows_what_is_stored(tmp_path):
    script = """CREATE TABLE t (seen TIMESTAMP);
        INSERT INTO t VALUES (1700000000.5), ('n/a'), (x'80FF00'), (CAST(x'41FF' AS TEXT))"""
    rows = create_engine(tmp_path, "sqlite", script).run("SELECT seen FROM t", 5, 10).rows
    assert rows == [[1700000000.5], ["n/a"], ["(3 bytes)"], ["A�"]]


def test_a_duckdb_file_can_be_written_between_questions(tmp_path):
    engine = create_engine(tmp_path, "duckdb", shop.SCRIPT)
    engine.run(COUNT_ORDERS, 5, 1)
    for closer in [thread for thread in threading.enumerate() if isinstance(thread, threading.Timer)]:
        closer.join()
    load = "import duckdb, sys; db = duckdb.connect(sys.argv[1]); db.execute(sys.argv[2]); print(); input()"
    command = [
        sys.executable,
        "-u",
        "-c",
        load,
        tmp_path / "shop.duckdb",
        "INSERT INTO orders (id) VALUES (5)",
    ]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as loader:
        loader.stdout.readline()
        with pytest.raises(WarehouseUnreachable, match="another program is writing"):
            engine.run(COUNT_ORDERS, 5, 1)
        loader.communicate(b"\n")
    assert engine.run(COUNT_ORDERS, 5, 1).rows == [[5]]


@pytest.mark.parametrize("kind", ["sqlite", "duckdb"])
@pytest.mark.parametrize("content", [None, b"not a database at all" * 100])
def test_a_missing_or_foreign_file_is_unreachable(tmp_path, kind, content):
    path = tmp_path / "odd name#.db"
    if content:
        path.write_bytes(content)
    with pytest.raises(WarehouseUnreachable, match="ASKWELL_WAREHOUSE"):
        open_engine(f"{kind}:///{path}", UTC).list_tables(SchemaFilter())
    assert path.exists() == bool(content)


def test_an_unknown_url_is_refused_without_its_password():
    with pytest.raises(SetupError, match="sqlite:////") as caught:
        open_engine("oracle://me:hunter2@localhost/db", UTC)
    assert "hunter2" not in str(caught.value)
