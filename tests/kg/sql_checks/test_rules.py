from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bot.app.service import Service
from bot.app.settings import Settings
from data.policy import Grant, Policy
from kg.sql_checks.repairs import repair_without_llm
from kg.sql_checks.review import review_sql
from kg.sql_checks.rules import collect_warnings, context
from kg.sql_checks.rules.context import QueryInspection
from kg.view import View
from tests.fixtures import shop

VISITS_SCRIPT = """
CREATE TABLE visits (id INTEGER PRIMARY KEY, customer_id INTEGER, seen TIMESTAMP, fee TEXT);
INSERT INTO visits VALUES (1, 1, '2024-01-05 09:00:00', '1,200'), (2, NULL, '2024-01-31 18:00:00', '30');
CREATE TABLE events (id INTEGER, spaced TEXT, created_at TEXT, epoch_at INTEGER, us_date TEXT, day DATE);
INSERT INTO events VALUES
    (1, '2024-03-05 10:00:00', '2024-03-05T10:00:00', 1709632800, '03/05/2024', '2024-03-05'),
    (2, '2024-03-06 00:00:00', '2024-03-06T10:00:00.250', 1709719200, '12/06/2023', '2023-12-06');
CREATE TABLE sold_items (id INTEGER, product_id INTEGER);
INSERT INTO sold_items VALUES (1, 1), (2, 1);
CREATE VIEW stg_orders AS
    WITH source AS (SELECT * FROM orders), renamed AS (SELECT id AS order_id, total * 100 AS cents FROM source)
    SELECT * FROM renamed;
CREATE VIEW wide (number, amount, quantity) AS
    SELECT o.order_id, o.cents, l.quantity FROM stg_orders o JOIN order_lines l ON l.order_id = o.order_id;
CREATE VIEW spending AS
    SELECT customer_id, sum(total) AS spent, sum(quantity) AS units FROM orders JOIN order_lines ON order_id = id
    GROUP BY 1;
"""


def load_cases():
    """Yield an engine, a query and its expected warning codes for each case in rules.sql."""
    _introduction, body = Path(__file__).with_name("rules.sql").read_text().split("\n\n", 1)
    for case in body.split(";")[:-1]:
        header, sql = case.strip().split("\n", 1)
        codes, engines = header.removeprefix("--").split("|")
        for engine in engines.split():
            yield engine, sql.strip(), set(codes.split()) - {"none"}


@pytest.fixture(scope="module")
def services(tmp_path_factory):
    def make(engine):
        folder = tmp_path_factory.mktemp(engine)
        return Service(Settings(warehouse=shop.create(folder, engine, shop.SCRIPT + VISITS_SCRIPT), home=folder))

    return {engine: make(engine) for engine in ("sqlite", "duckdb")}


def review(service, sql):
    return review_sql(sql, service.open_view(), service.calendar())


@pytest.mark.parametrize(("engine", "sql", "codes"), list(load_cases()))
def test_warnings(services, engine, sql, codes):
    assert {issue.code for issue in review(services[engine], sql)} == codes


def test_warnings_say_what_to_change(services):
    missing, empty = review(services["sqlite"], "SELECT id FROM customers WHERE id > 0 AND country = 'Germny'")
    assert missing.message == "No row of `customers.country` is “Germny”. It holds “Germany”."
    assert empty.message == "No rows match. Without `country = 'Germny'`, some would."


@pytest.mark.parametrize(
    ("question", "codes"),
    [
        ("orders of customers in Brazil", ["ignored_value"]),
        ("orders last month", ["ignored_period"]),
        ("orders in 2023", ["ignored_period"]),
        ("may I see the orders of customers in Germany", []),
    ],
)
def test_the_bots_own_query_is_compared_with_its_question(services, question, codes):
    service = services["sqlite"]
    sql = "SELECT count(*) FROM orders o JOIN customers c ON c.id = o.customer_id WHERE country = 'Germany'"
    inspection = QueryInspection(sql, service.open_view(), service.calendar(), question)
    assert [issue.code for issue in collect_warnings(inspection)] == codes


def test_a_view_is_followed_only_as_far_as_the_policy_shows(services):
    service = services["duckdb"]

    def list_messages(sql, *grant):
        view = service.knowledge_base.open_view(Policy.from_grants(Grant(*grant)))
        return " ".join(issue.message for issue in review_sql(sql, view, service.calendar()))

    joined = "SELECT sum(cents) FROM stg_orders JOIN order_lines USING (order_id)"
    assert "a row of `orders` more" in list_messages(joined, ("main.*",))
    assert "a row of `stg_orders` more" in list_messages(joined, ("main.stg_orders", "main.order_lines"))
    assert "a row of `stg_orders` more" in list_messages(joined, ("main.*",), ("total",))
    assert "In the view `spending`, `SUM(total)`" in list_messages("SELECT spent FROM spending", ("main.*",))
    assert list_messages("SELECT spent FROM spending", ("main.*",), ("total",)) == ""
    assert list_messages("SELECT sum(amount) FROM wide", ("main.wide",)) == ""


def chain_ctes(length, body):
    ctes = [f"c{number + 1} AS ({body.format(f'c{number}')})" for number in range(length)]
    return f"WITH c0 AS (SELECT id, total FROM orders), {', '.join(ctes)} SELECT sum(total) / 7 FROM c{length}"


def test_ctes_that_double_at_each_step_are_refused_before_the_engine_plans_them(services, monkeypatch):
    monkeypatch.setattr(View, "validate", lambda *_: pytest.fail("The query reached the engine."))
    sql = chain_ctes(22, "SELECT a.id, a.total + b.total AS total FROM {0} a JOIN {0} b ON a.id = b.id")
    assert [issue.code for issue in review(services["duckdb"], sql)] == ["too_complex"]


def test_a_lineage_with_exponentially_many_paths_is_given_up(services):
    service = services["sqlite"]
    sql = chain_ctes(40, "SELECT id, total + total AS total FROM {0}")
    issues = collect_warnings(QueryInspection(sql, service.open_view(), service.calendar()))
    assert [issue.code for issue in issues] == ["not_fully_checked"]


LAYERS = [
    "SELECT * FROM {}",
    "SELECT s.id, s.total + 0 AS total FROM {} s",
    "SELECT id, coalesce(total, 0) AS total FROM (SELECT * FROM {}) AS renamed",
    "SELECT DISTINCT id, total FROM {}",
    "SELECT id, max(total) AS total FROM {} GROUP BY id",
    "SELECT id, total FROM {} GROUP BY 1, 2",
    "SELECT id, total FROM (SELECT *, row_number() OVER (PARTITION BY id) AS n FROM {}) AS numbered WHERE n = 1",
    "SELECT s.* FROM {} s LEFT JOIN order_lines l ON l.order_id = s.id",
    "SELECT s.* FROM {} s LEFT JOIN (SELECT DISTINCT order_id FROM order_lines) l ON l.order_id = s.id",
    "SELECT s.* FROM {} s LEFT JOIN order_lines l ON l.order_id = s.id AND l.product_id = 1",
]


@given(st.lists(st.sampled_from(LAYERS), min_size=1, max_size=4), st.sampled_from(["sqlite", "duckdb"]))
def test_a_total_is_called_inflated_exactly_when_it_is(services, layers, engine):
    ctes = ", ".join(f"c{number + 1} AS ({layer.format(f'c{number}')})" for number, layer in enumerate(layers))
    sql = f"WITH c0 AS (SELECT id, total FROM orders), {ctes} SELECT sum(total) FROM c{len(layers)}"
    is_inflated = services[engine].open_view().run(sql).rows != [[1000]]
    assert ("inflated_total" in {issue.code for issue in review(services[engine], sql)}) == is_inflated


def test_no_probe_is_prepared_past_the_budget(services, monkeypatch):
    prepared = []
    probe = QueryInspection.probe
    monkeypatch.setattr(QueryInspection, "probe", lambda *given: prepared.append(1) or probe(*given))
    review(services["sqlite"], "SELECT 1 FROM orders WHERE " + " AND ".join(["id > 99"] * 100))
    assert len(prepared) <= context.MAX_PROBES + 1


def test_probes_have_a_budget_and_say_when_it_ran_out(services, monkeypatch):
    monkeypatch.setattr(context, "MAX_PROBES", 0)
    sql = "SELECT sum(o.total) FROM orders o JOIN order_lines l ON l.order_id = o.id"
    assert [issue.code for issue in review(services["sqlite"], sql)] == ["not_fully_checked"]


@pytest.mark.parametrize("engine", ["sqlite", "duckdb"])
@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("selct  Totl -- keep\nFORM ordrs", "select  total -- keep\nFROM orders"),
        ("SELECT DISTICT name FROM customers WHRE id > 1", "SELECT DISTINCT name FROM customers WHERE id > 1"),
        ("SELECT country FROM customers GRUOP BY country", "SELECT country FROM customers GROUP BY country"),
        ("SELECT id,, total FROM orders", "SELECT id, total FROM orders"),
        (
            "SELECT o.name FROM orders o JOIN customers C ON C.id = o.customer_id",
            "SELECT C.name FROM orders o JOIN customers C ON C.id = o.customer_id",
        ),
        ("SELECT ordrs.total FROM orders", "SELECT orders.total FROM orders"),
        ("SELECT CustomerId FROM order_line, orders", "SELECT customer_id FROM order_lines, orders"),
        ('SELECT id FROM customers WHERE country = "Brazil"', "SELECT id FROM customers WHERE country = 'Brazil'"),
        (
            "SELECT nvl(name, 'x'), LENGHT(name) FROM customers",
            "SELECT COALESCE(name, 'x'), LENGTH(name) FROM customers",
        ),
        ("SELECT zebra FROM orders", None),
        ("SELECT id FROM orders, customers", None),
        ("SELECT total2 FROM orders", None),
        ("SELECT x.id FROM orders o, customers c", None),
        ("SELECT timestampdiff(day, placed_on, placed_on) FROM orders", None),
        ("DELETE FORM orders", None),
    ],
)
def test_repairs_touch_nothing_else(services, engine, typed, expected):
    repaired = repair_without_llm(typed, services[engine].open_view())
    assert (repaired.sql if repaired.is_valid else None) == expected


def test_a_repair_says_what_changed_and_keeps_its_meaning(services):
    view = services["sqlite"].open_view()
    sql, changes, _ = repair_without_llm("SELECT YEAR(placed_on), FROM orders LIMIT 1", view)
    assert view.run(sql).rows == [[2024]]
    assert changes[0] == "Removed the stray comma in line 1"
    assert changes[1].startswith("`YEAR(placed_on)` → `CAST(")


def test_a_repair_never_reaches_a_hidden_table(services):
    view = services["sqlite"].knowledge_base.open_view(Policy.from_grants(Grant(("main.orders",))))
    assert repair_without_llm("SELECT * FROM salarie", view) == ("SELECT * FROM salarie", [], False)


OUTPUTS = [
    "o.id",
    "sum(total)",
    "count(*) / 2",
    "name",
    "*",
    "max(seen)",
    "(SELECT 1)",
    "avg(fee)",
    "totl",
    "rank() OVER ()",
]
SOURCES = [
    "",
    "JOIN customers c ON c.id = o.customer_id",
    "LEFT JOIN visits USING (id)",
    ", (SELECT 1 AS k) s",
    "NATURAL JOIN tickets",
]
CONDITIONS = [
    "1",
    "total = 'x'",
    "o.id NOT IN (SELECT id FROM visits UNION SELECT NULL)",
    "seen <= '2024-01-31'",
    "total IN ()",
]
ENDINGS = [
    "",
    "GROUP BY 1",
    "GROUP BY 9",
    "ORDER BY 1 LIMIT 1",
    "LIMIT 1 + 1",
    "UNION SELECT 1, 2",
    "HAVING count(*) > 0",
]


QUERIES = st.builds(
    "SELECT {}, {} FROM orders o {} WHERE {} {} {} {}".format,
    *map(st.sampled_from, (OUTPUTS, OUTPUTS, SOURCES, CONDITIONS, ["AND", "OR"], CONDITIONS, ENDINGS)),
)


@given(QUERIES, st.sampled_from(["sqlite", "duckdb"]))
def test_no_query_crashes_a_rule_or_a_repair(services, sql, engine):
    view = services[engine].open_view()
    assert all(issue.message for issue in review(services[engine], sql))
    repaired = repair_without_llm(sql, view)
    if repaired.is_valid:
        view.validate(repaired.sql)
