"""What every engine must do, with no guard in front of it."""

import re
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from decimal import Decimal
from zoneinfo import ZoneInfo

import pytest
import sqlglot
from sqlglot import exp

from data.catalog import SchemaFilter
from data.engines import open_engine
from data.errors import QueryCancelled, QueryError, QueryTimeout
from data.policy import Policy
from data.results import to_json
from data.sql.quoting import make_column_ref, make_table_ref
from data.warehouse import Warehouse
from kg.schema.tables import classify_column
from tests.fixtures import servers, shop

ODD_TABLE = "注文"
ODD_COLUMNS = ["7d_users", "geo.city", "金額", "order", "leading", "100%", 'a "b"', "it's"]
# BigQuery allows no dot or quotation mark in a column's name, and its emulator only ASCII in that of a table.
LESS_ODD = ("order", ["7d_users", "金額", "order", "leading", "100%"])
SCRIPT = f"""{shop.SCRIPT}
CREATE TABLE kinds (
    n BIGINT, price DECIMAL(12, 2), share DOUBLE PRECISION, word TEXT, ok BOOLEAN, day DATE, seen TIMESTAMP);
INSERT INTO kinds VALUES
    (9007199254740993, 1234567890.10, 0.5, '東京 5% up;', true, '2024-01-02', '2024-01-02 03:04:05');
CREATE TABLE digits (d INTEGER);
INSERT INTO digits VALUES {", ".join(f"({digit})" for digit in range(200))};
"""
SCHEMAS = """
CREATE SCHEMA eu; CREATE SCHEMA us;
CREATE TABLE eu.refunds (cents INTEGER); CREATE TABLE us.refunds (cents INTEGER);
INSERT INTO eu.refunds VALUES (1); INSERT INTO us.refunds VALUES (2);
COMMENT ON TABLE eu.refunds IS 'Возвраты'; COMMENT ON COLUMN eu.refunds.cents IS 'Сумма';
"""
VAST = "FROM digits a, digits b, digits c, digits d, digits e, digits f"
ENDLESS = f"SELECT max(a.d * b.d + c.d * d.d + e.d * f.d) {VAST}"
COUNT_ORDERS = "SELECT count(*) FROM orders"


def choose_odd_names(engine_name):
    return LESS_ODD if engine_name == "bigquery" else (ODD_TABLE, ODD_COLUMNS)


@pytest.fixture(
    scope="module", params=[pytest.param(name, marks=pytest.mark.xdist_group(name)) for name in servers.ENGINES]
)
def url(request, tmp_path_factory):
    table, columns = choose_odd_names(request.param)
    outputs = [f"{at} AS {exp.to_identifier(name, quoted=True).sql()}" for at, name in enumerate(columns)]
    script = f'{SCRIPT} CREATE TABLE "{table}" AS SELECT {", ".join(outputs)};'
    script += "" if request.param == "sqlite" else SCHEMAS
    return servers.create_warehouse(request.param, tmp_path_factory.mktemp("conformance"), script)


@pytest.fixture(scope="module")
def engine(url):
    return open_engine(url, ZoneInfo("UTC"))


@pytest.fixture(scope="module")
def prefix(engine):
    """What the names of the other schemas begin with. On MySQL they are databases, and other tests have some too."""
    return f"{engine.default_schema}_" if engine.dialect.name == "mysql" else ""


@pytest.fixture(scope="module")
def tables(engine, prefix):
    listed = engine.list_tables(SchemaFilter((engine.default_schema, f"{prefix}*")))
    return {table.label.lower().removeprefix(prefix): table for table in listed}


def lower(names):
    return [name.lower() for name in names]


def test_catalog(engine, tables):
    own = {name for name, table in tables.items() if table.schema == engine.default_schema}
    assert own == {"customers", "products", "orders", "order_lines", "tickets", "salaries", "big_orders"} | {
        choose_odd_names(engine.dialect.name)[0],
        "kinds",
        "digits",
    }
    assert tables.keys() - own == (set() if engine.dialect.name == "sqlite" else {"eu.refunds", "us.refunds"})
    assert [name for name, table in tables.items() if table.is_view] == ["big_orders"]
    assert lower(column.name for column in tables["big_orders"].columns) == ["id", "total"]


def test_a_view_comes_with_its_sql(tables):
    assert "total > 20" in re.sub(r'["`()]|(\w+`\.`)?orders`?\.', "", tables["big_orders"].definition.lower())
    assert tables["orders"].definition == ""


def test_keys(engine, tables):
    orders = tables["orders"]
    links = [lower([*key.columns, key.schema, key.table, *key.references]) for key in orders.foreign_keys]
    declared = (["id"], [["customer_id", engine.default_schema.lower(), "customers", "id"]])
    assert (lower(orders.primary_key), links) == (([], []) if engine.dialect.name == "trino" else declared)


def test_schemas_are_included_and_excluded(engine, prefix):
    def listed(*patterns):
        return lower(table.label for table in engine.list_tables(SchemaFilter(*patterns)))

    assert listed(("nowhere",)) == []
    assert "orders" not in listed((engine.default_schema, f"{prefix}*"), (engine.default_schema.swapcase(),))
    if engine.dialect.name != "sqlite":
        assert listed((f"{prefix}E?", f"{prefix}us"), (f"{prefix}US",)) == [f"{prefix}eu.refunds"]
        both = f"SELECT e.cents, u.cents FROM {prefix}eu.refunds e, {prefix}us.refunds u"
        assert engine.run(both, 30, 5).rows == [[1, 2]]


def test_comments(engine, tables):
    assert tables["orders"].description == tables["orders"].columns[0].description == ""
    if engine.dialect.name != "sqlite":
        assert tables["eu.refunds"].description == "Возвраты"
        assert tables["eu.refunds"].columns[0].description == "Сумма"


def test_odd_names(engine, tables):
    table_name, names = choose_odd_names(engine.dialect.name)
    table = tables[table_name]
    assert [column.name for column in table.columns] == names
    query = exp.select(*(make_column_ref(name, engine.dialect) for name in names)).from_(
        make_table_ref(table, engine.dialect)
    )
    result = engine.run(query.sql(engine.dialect.name), 30, 5)
    assert (result.columns, result.rows) == (names, [list(range(len(names)))])


def test_types(engine, tables):
    assert list(map(classify_column, tables["kinds"].columns)) == ["number"] * 3 + ["text", "flag", "time", "time"]
    [row] = engine.run("SELECT kinds.*, NULL FROM kinds WHERE word LIKE '%5% up;'", 30, 5).rows
    price = {"sqlite": "1234567890.1", "bigquery": "1234567890.100000000"}.get(engine.dialect.name, "1234567890.10")
    flag = "1" if engine.dialect.name in ("sqlite", "mysql") else "true"
    assert to_json(row) == (
        f'[9007199254740993, {price}, 0.5, "東京 5% up;", {flag}, "2024-01-02", "2024-01-02 03:04:05", null]'
    )
    assert isinstance(row[1], float if engine.dialect.name == "sqlite" else Decimal)


def test_headings_are_distinct_and_come_without_rows_too(engine):
    twins = "SELECT o.id, c.id FROM orders o JOIN customers c ON c.id = o.customer_id"
    assert lower(engine.run(twins, 30, 1).columns)[0] == "id"
    assert len(set(engine.run(twins, 30, 1).columns)) == 2
    empty = engine.run("SELECT id, total FROM orders WHERE id < 0", 30, 1)
    assert (lower(empty.columns), empty.rows) == (["id", "total"], [])


def test_comments_and_a_semicolon_may_surround_a_query(engine):
    sql = "-- how many?\nWITH c AS (SELECT * FROM customers) SELECT count(*) FROM c; -- done"
    engine.explain(sql, 30)
    assert engine.run(sql, 30, 5).rows == [[3]]


def test_validation_runs_nothing_and_suggests_no_name(engine):
    engine.explain(ENDLESS, 30)
    for sql, wrong, right in [
        ("SELECT amout FROM salaries", "amout", "amount"),
        ("SELECT 1 FROM salares", "salares", "salaries"),
    ]:
        with pytest.raises(QueryError) as caught:
            engine.explain(sql, 30)
        assert wrong in str(caught.value).lower()
        assert right not in str(caught.value).lower()


def test_the_time_limit_stops_the_query_and_only_that_one(engine):
    with ThreadPoolExecutor() as pool:
        endless = pool.submit(engine.run, ENDLESS, 0.5, 10)
        while not endless.done():
            assert engine.run(COUNT_ORDERS, 60, 10).rows == [[4]]
    assert isinstance(endless.exception(), QueryTimeout)
    assert "ASKWELL_QUERY_TIMEOUT" in str(endless.exception())


@pytest.mark.parametrize("delay", [0, 0.5])
def test_cancel(engine, delay):
    stop = threading.Event()
    threading.Timer(delay, stop.set).start()
    started = datetime.now(UTC)
    with pytest.raises(QueryCancelled):
        engine.run(ENDLESS, 120, 10, stop)
    assert (datetime.now(UTC) - started).seconds < 100  # It did not wait for the time limit.
    assert engine.run(COUNT_ORDERS, 30, 10, threading.Event()).rows == [[4]]


@pytest.mark.parametrize(("cap", "truncated"), [(3, True), (4, False), (5, False)])
def test_the_row_cap_is_reported_when_rows_are_cut_off(engine, cap, truncated):
    result = engine.run("SELECT id FROM orders", 30, cap)
    assert (len(result.rows), result.truncated) == (min(cap, 4), truncated)


def test_the_row_cap_applies_while_fetching(engine):
    result = engine.run(f"SELECT a.d, f.d AS last {VAST}", 60, 3)
    assert (len(result.rows), result.truncated) == (3, True)
    assert engine.run(COUNT_ORDERS, 30, 10).rows == [[4]]


@pytest.mark.parametrize(
    "sql",
    [
        "DELETE FROM orders",
        "INSERT INTO salaries SELECT * FROM salaries",
        "DROP TABLE salaries",
        "CREATE TABLE spare AS SELECT 1 AS a",
        "SELECT * INTO spare FROM orders",
        "WITH c AS (UPDATE salaries SET amount = 0 RETURNING amount) SELECT * FROM c",
        "EXPLAIN ANALYZE INSERT INTO salaries SELECT * FROM salaries",
        "SELECT 1; DELETE FROM salaries",
        "COMMIT; INSERT INTO salaries VALUES ('x', 1)",
    ],
)
def test_it_refuses_to_write(engine, sql):
    with pytest.raises(QueryError):
        engine.run(sql, 30, 10)
    assert engine.run("SELECT amount FROM salaries", 30, 10).rows == [[77777]]
    with pytest.raises(QueryError):
        engine.explain("SELECT * FROM spare", 30)


@pytest.mark.parametrize("zone", ["Pacific/Kiritimati", "Pacific/Pago_Pago"])
def test_current_date_is_in_the_set_zone(url, zone):
    before = datetime.now(ZoneInfo(zone)).date()
    [[today]] = open_engine(url, ZoneInfo(zone)).run("SELECT CURRENT_DATE", 30, 1).rows
    assert today in {str(before), str(datetime.now(ZoneInfo(zone)).date())}


def test_many_threads_each_get_their_own_rows(engine):
    def echo(number):
        return engine.run(f"SELECT d FROM digits WHERE d = {number}", 60, 5).rows

    with ThreadPoolExecutor(12) as pool:
        assert list(pool.map(echo, range(24))) == [[[number]] for number in range(24)]


def test_ordinary_analytic_sql_passes_the_guard(engine):
    sql = """
        SELECT upper(trim(c.name)), round(avg(o.total), 1), coalesce(nullif(sum(abs(o.total)), 0), 1),
               rank() OVER (ORDER BY count(DISTINCT o.id) DESC), length(replace(substring(c.name, 1, 3), 'o', '')),
               CAST(max(o.total) AS TEXT), strftime(CAST(min(o.placed_on) AS DATE), '%Y-%m')
        FROM orders o JOIN customers c ON c.id = o.customer_id GROUP BY c.name ORDER BY 4 LIMIT 1"""
    [row] = Warehouse(engine).run(sqlglot.transpile(sql, "duckdb", engine.dialect.name)[0], Policy()).rows
    assert row == ["NORTH", 20, 40, 1, 2, "30", "2024-01"]
