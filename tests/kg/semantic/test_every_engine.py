"""The same data and the same metric query give the same answer on every engine."""

from datetime import UTC, datetime
from decimal import Decimal

import pytest

from kg.semantic.compiler import compile_query
from kg.semantic.query import MetricQuery
from kg.sql_checks.repairs import repair_without_llm
from kg.sql_checks.rules import collect_warnings, context
from kg.sql_checks.rules.context import QueryInspection
from kg.sql_checks.validate import validate_sql
from kg.text.periods import Calendar
from tests.fixtures import servers, store
from tests.fixtures.star import Star

NOW = datetime(2024, 4, 10, tzinfo=UTC)
SCRIPT = f"""{store.SCRIPT}
CREATE TABLE fees (sale_id INTEGER, amount DECIMAL(12, 2), paid_at TIMESTAMP);
INSERT INTO fees VALUES
    (1, 0.01, '2024-01-31 23:30:00'), (1, 0.01, '2024-03-31 22:30:00'), (2, 0.02, '2024-03-31 21:30:00');
"""
MODEL = (
    store.MODEL.replace(
        "relationships:",
        "  - {name: fees, table: fees, time: paid_at, attributes: [{name: paid_at, type: time, timezone: UTC}]}\n"
        "relationships:",
    )
    + """
  - {name: mean fee, entity: fees, sql: AVG(amount)}
  - {name: fee, entity: fees, sql: SUM(amount)}
  - {name: fee share, numerator: fee, denominator: revenue}
  - {name: mean sale, entity: sales, sql: AVG(cents)}
  - {name: rounded, entity: sales, sql: "ROUND(SUM(cents) / 7, 2)"}
  - {name: buyers, entity: sales, sql: COUNT(DISTINCT customer_id)}
"""
)
QUERIES = [
    {"metrics": ["revenue", "sale_count", "rps", "net_revenue", "mean_sale", "rounded", "buyers"]},
    {"metrics": ["mean_fee", "fee", "fee_share"]},
    {"metrics": ["rps", "revenue"], "period": "2020"},
    {"metrics": ["revenue", "returns"], "dimensions": ["bands", "sales.grade"]},
    {"metrics": ["sale_count"], "dimensions": ["customers"]},
    {"metrics": ["sale_count"], "dimensions": ["destination.countries", "customer.countries"]},
    {"metrics": ["revenue"], "period": "March 2024", "compare": True},
    {"metrics": ["rps", "mean_sale"], "dimensions": ["bands"], "period": "last month", "compare": True},
    {"metrics": ["mean_sale", "returns"], "dimensions": ["bands"], "order": "highest", "limit": 2},
    {"metrics": ["revenue"], "dimensions": ["sales.size"], "order": "lowest", "limit": 1},
    {"metrics": ["revenue"], "filters": ["early sales"], "period": "February 2024"},
    {"metrics": ["revenue", "target"], "grain": "month"},
    {"metrics": ["buyers"], "conditions": [{"dimension": "grade", "operator": "is_not", "values": ["A+"]}]},
    {"metrics": ["buyers"], "conditions": [{"dimension": "cents", "operator": ">=", "values": [4000]}]},
    {"metrics": ["buyers"], "conditions": [{"dimension": "bands", "operator": "is_set"}]},
    {
        "metrics": ["revenue"],
        "conditions": [{"dimension": "customers.city", "values": ["São Paulo", "x\\' OR '1'='1"]}],
    },
    *({"metrics": ["net_revenue"], "grain": grain} for grain in ("day", "week", "month", "quarter", "year")),
]
OTHER_ENGINES = [
    pytest.param(engine, marks=pytest.mark.xdist_group(engine)) for engine in servers.ENGINES if engine != "duckdb"
]


def serve(engine, folder, script=SCRIPT, model=MODEL, **settings):
    service = servers.open_service(engine, folder, script, **settings)
    service.knowledge_base.import_files([store.write(folder, model)])
    return service.open_view()


@pytest.fixture(scope="module", params=OTHER_ENGINES)
def view(request, tmp_path_factory):
    return serve(request.param, tmp_path_factory.mktemp("store"))


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    return serve("duckdb", tmp_path_factory.mktemp("store"))


def run_query(view, calendar, query):
    result = view.run(compile_query(query, view.semantic_model, calendar).sql)
    rows = [[float(cell) if isinstance(cell, Decimal) else cell for cell in row] for row in result.rows]
    return [name.lower() for name in result.columns], rows


def assert_same(view, reference, calendar, fields):
    columns, rows = run_query(reference, calendar, MetricQuery(**fields))
    close = [[pytest.approx(cell, rel=1e-12) if isinstance(cell, float) else cell for cell in row] for row in rows]
    assert rows
    assert run_query(view, calendar, MetricQuery(**fields)) == (columns, close)


@pytest.mark.parametrize("fields", QUERIES, ids=str)
def test_governed_answers_are_equal(view, reference, fields):
    assert_same(view, reference, Calendar(NOW), fields)


@pytest.mark.parametrize("grain", ["week", "quarter", "year"])
def test_answers_are_equal_with_weeks_from_sunday_and_years_from_february(view, reference, grain):
    assert_same(view, reference, Calendar(NOW, 6, 2), {"metrics": ["net_revenue"], "grain": grain})


@pytest.mark.parametrize("engine", servers.SERVERS)
def test_random_queries_equal_plain_python(engine, tmp_path):
    star = Star(3)
    view = serve(engine, tmp_path, star.write_script(), star.write_model())
    for _ in range(20):
        query = star.make_query()
        calendar = Calendar(NOW, star.random.randrange(7), star.random.choice([1, 2, 7, 12]))
        _, rows = run_query(view, calendar, query)
        star.assert_correct(rows, query, calendar)


@pytest.fixture(autouse=True)
def wait_for_slow_servers(monkeypatch):
    monkeypatch.setattr(context, "PROBE_SECONDS", 60)


def list_warning_codes(view, sql):
    return [issue.code for issue in collect_warnings(QueryInspection(sql, view, Calendar(NOW)))]


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("SELECT sum(s.cents) FROM sales s JOIN returns r ON r.sale_id = s.id", ["inflated_total"]),
        ("SELECT count(sales.id) FROM sales JOIN returns ON sale_id = sales.id", ["inflated_total"]),
        ("SELECT sum(f.amount) FROM fees f JOIN fees g ON g.sale_id = f.sale_id", ["inflated_total"]),
        ("SELECT s.grade, sum(f.amount) FROM fees f JOIN sales s ON s.id = f.sale_id GROUP BY 1", []),
        ("SELECT count(*) FROM sales WHERE sold_at <= CAST('2024-01-31' AS DATE)", ["last_day_dropped"]),
        ("SELECT count(*) FROM customers WHERE city = 'Berlim'", ["missing_value"]),
        ("SELECT name FROM bands WHERE id NOT IN (SELECT band_id FROM sales)", ["not_in_null"]),
    ],
)
def test_warnings_are_the_same(view, sql, expected):
    if view.warehouse.dialect.name == "sqlite":
        sql = sql.replace("CAST('2024-01-31' AS DATE)", "'2024-01-31'")
    assert [code for code in list_warning_codes(view, sql) if code != "empty_result"] == expected


def test_lost_fractions_are_pointed_out_where_they_are_lost(view):
    dialect = view.warehouse.dialect.name
    for_integers = ["integer_division"] if dialect in ("sqlite", "postgres", "trino") else []
    assert list_warning_codes(view, "SELECT sum(cents) / count(*) FROM sales") == for_integers
    for sql in ("SELECT 1.0 * sum(cents) / count(*) FROM sales", "SELECT sum(amount) / count(*) FROM fees"):
        assert list_warning_codes(view, sql) == (["rounded_quotient"] if dialect == "trino" else [])
    assert list_warning_codes(view, "SELECT CAST(sum(amount) AS DOUBLE PRECISION) / count(*) FROM fees") == []
    assert list_warning_codes(view, "SELECT round(sum(amount) / count(*), 2) FROM fees") == []


@pytest.mark.parametrize(
    ("sql", "code", "rows"),
    [
        ("SELECT max(cnets) FROM sales", "unknown_column", [[16000]]),
        ("SELECT count(*) FROM {schema}.custmers", "unknown_table", [[4]]),
        ("SELECT max(s.city) FROM sales s JOIN customers c ON c.id = s.customer_id", "unknown_column", [["São Paulo"]]),
        ("SELECT max(s.n) FROM sales s, (SELECT 7 AS n) one", "unknown_column", [[7]]),
    ],
)
def test_errors_are_found_and_repaired(view, sql, code, rows):
    sql = sql.format(schema=view.warehouse.default_schema)
    assert [issue.code for issue in validate_sql(sql, view)] == [code]
    assert view.run(repair_without_llm(sql, view)[0]).rows == rows


PRICES = """
entities: [{name: prices, table: prices, attributes: [{name: price, type: number}]}]
metrics:
  - {name: takings, entity: prices, sql: SUM(price)}
  - {name: mean, entity: prices, sql: AVG(price)}
  - {name: listed, entity: prices, sql: COUNT(*), where: price = 19.99}
"""


@pytest.mark.parametrize(
    ("engine", "column_type"), [("postgres", "REAL"), ("postgres", "MONEY"), ("duckdb", "REAL"), ("trino", "REAL")]
)
def test_inexact_types_sum_and_compare_as_the_numbers_they_show(engine, column_type, tmp_path):
    script = f"CREATE TABLE prices (price {column_type}); INSERT INTO prices VALUES {', '.join(['(19.99)'] * 1000)}"
    view = serve(engine, tmp_path, script, PRICES)
    conditions = [{"dimension": "price", "operator": ">=", "values": [19.99]}]
    query = MetricQuery(metrics=["takings", "mean", "listed"], conditions=conditions)
    assert run_query(view, Calendar(NOW), query)[1] == [pytest.approx([19990, 19.99, 1000], rel=1e-12)]


def test_a_metric_that_treats_money_as_money_still_works(tmp_path):
    script = "CREATE TABLE prices (price MONEY); INSERT INTO prices VALUES (4), (6)"
    model = PRICES + """  - {name: dear, entity: prices, sql: COUNT(*), where: ["price > '$5'", "price > 5::money"]}"""
    view = serve("postgres", tmp_path, script, model)
    assert run_query(view, Calendar(NOW), MetricQuery(metrics=["dear"]))[1] == [[1]]
