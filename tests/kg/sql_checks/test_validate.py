import sqlite3
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bot.app.service import Service
from bot.app.settings import Settings
from data.policy import Grant, Policy
from data.sql.quoting import make_identifier
from kg.schema.name_resolution import NameResolver
from kg.sql_checks.validate import validate_sql
from tests.fixtures import shop


@pytest.fixture(scope="module", params=["sqlite", "duckdb"])
def knowledge_base(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("check")
    return Service(Settings(warehouse=shop.create(folder, request.param), home=folder)).knowledge_base


@pytest.fixture(scope="module")
def view(knowledge_base):
    return knowledge_base.open_view(Policy())


def test_every_unknown_name_at_once_with_the_nearest_real_one(view):
    sql = "SELECT o.totl, c.contry, x.id, lenght(name) FROM orders o JOIN customers c ON c.id = o.id, order_line"
    assert [(issue.code, issue.message.split("`")[1]) for issue in validate_sql(sql, view)] == [
        ("unknown_function", "lenght"),
        ("unknown_table", "order_line"),
        ("unknown_column", "totl"),
        ("unknown_column", "contry"),
        ("unknown_alias", "x.id"),
    ]
    assert validate_sql(sql, view)[2].message == "There is no column `totl` in `orders`. Did you mean `total`?"


@pytest.mark.parametrize(
    ("sql", "unknown"),
    [
        ("WITH c AS (SELECT id FROM orders) SELECT total, nope FROM c", {"total", "nope"}),
        ("WITH c AS (SELECT * FROM orders) SELECT total, a, b FROM C", {"a", "b"}),
        ("WITH c(x) AS (SELECT id FROM orders) SELECT x, id, y FROM c", {"id", "y"}),
        ("SELECT s.n, s.m FROM (SELECT count(a) AS n FROM orders) s", {"a", "m"}),
        ("SELECT a FROM customers c WHERE EXISTS (SELECT 1 FROM orders WHERE b = c.id AND country = '')", {"a", "b"}),
        ("SELECT a FROM orders UNION SELECT b FROM customers", {"a", "b"}),
        ("SELECT sum(a) AS a, id AS n FROM orders GROUP BY n ORDER BY b", {"a", "b"}),
        ('SELECT "nope", "total" FROM orders WHERE "other" = 1', {"nope", "other"}),
    ],
)
def test_unknown_columns_through_scopes(view, sql, unknown):
    issues = validate_sql(sql, view)
    assert {issue.code for issue in issues} == {"unknown_column"}
    assert {issue.message.split("`")[1] for issue in issues} == unknown


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT ID, main.Orders.TOTAL, rowid FROM MAIN.orders",
        "SELECT total * 2 AS twice FROM orders WHERE twice > 1 ORDER BY twice",
        "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 3) SELECT i FROM n",
        "SELECT s.total, s.name FROM (SELECT o.*, c.name FROM orders o JOIN customers c USING (id)) s",
        "SELECT (SELECT max(total) FROM orders WHERE customer_id = c.id) FROM customers c",
        "SELECT j.value, big_orders.total FROM big_orders, json_each('[1]') j",
        "SELECT id FROM orders UNION SELECT id FROM customers ORDER BY id",
    ],
)
def test_valid_queries_have_no_issues(view, sql):
    resolver = NameResolver(view.warehouse.parse(sql), view.lookup_table)
    assert [column.sql() for scope, column in resolver.iter_columns() if not resolver.may_exist(scope, column)] == []
    assert validate_sql(sql, view) == []


def test_what_only_the_engine_sees_is_passed_on(view):
    [issue] = validate_sql("SELECT id FROM orders WHERE count(*) > 1", view)
    assert (issue.code, "aggregate" in issue.message.lower()) == ("engine_error", True)


def test_ambiguous_columns_come_with_the_other_errors(view):
    issues = validate_sql("SELECT id, customer_id, nope FROM orders o JOIN tickets t USING (customer_id)", view)
    assert [issue.code for issue in issues] == ["ambiguous_column", "unknown_column"]
    assert issues[0].message == "`id` is ambiguous. Write `o.id` or `t.id`."


def test_a_hidden_table_is_as_absent_as_an_unknown_one(knowledge_base):
    view = knowledge_base.open_view(Policy.from_grants(Grant(("main.orders",))))
    assert [issue.message for issue in validate_sql("SELECT * FROM salaries", view)] == [
        "There is no table `salaries`."
    ]
    assert [issue.message for issue in validate_sql("SELECT * FROM salarie", view)] == ["There is no table `salarie`."]


def test_a_column_added_since_the_build_is_valid(service, tmp_path):
    view = service.open_view()
    with closing(sqlite3.connect(tmp_path / "shop.sqlite")) as db:
        db.execute("ALTER TABLE orders ADD coupon")
    assert validate_sql("SELECT coupon FROM orders", view) == []


def test_a_deprecated_table_is_a_warning(service, jsonl):
    service.knowledge_base.import_files(
        [jsonl("docs", {"table": "big_orders", "description": "Deprecated: use orders."})]
    )
    [issue] = validate_sql("SELECT * FROM big_orders", service.open_view())
    assert (issue.severity, issue.code, "use orders" in issue.message) == ("warning", "deprecated_table", True)


@pytest.mark.parametrize(
    "name", ["7d_users", "geo.city", 'say "hi"', "注文", "order", "group", "update", "Name", "date"]
)
def test_any_stored_name_can_be_written(view, name):
    written = make_identifier(name, view.warehouse.dialect).sql(view.warehouse.dialect.name)
    assert view.run(f"SELECT {written} FROM (SELECT 1 AS {written})").columns == [name]


PIECES = """SELECT SELECT FROM FROM WHERE WITH AS JOIN ON USING UNION IN LATERAL VALUES UNNEST orders c id nope o.id c.*
    ( ) ( ) , * = 1 'x' "id" """


@given(st.lists(st.sampled_from(PIECES.split()), max_size=14))
def test_validation_never_crashes_and_passes_only_what_runs(view, pieces):
    sql = "SELECT " + " ".join(pieces)
    if not validate_sql(sql, view):
        assert view.run(sql).columns
