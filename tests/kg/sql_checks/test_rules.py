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
from tests.fixtures import shop

VISITS_SCRIPT = """
CREATE TABLE visits (id INTEGER PRIMARY KEY, customer_id INTEGER, seen TIMESTAMP, fee TEXT);
INSERT INTO visits VALUES (1, 1, '2024-01-05 09:00:00', '1,200'), (2, NULL, '2024-01-31 18:00:00', '30');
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
