"""Rules follow views as each engine reports them, and know which of its types add up inexactly."""

import pytest

from kg.sql_checks.review import review_sql
from kg.sql_checks.rules import context
from tests.fixtures import servers

SCRIPT = """
CREATE TABLE bills (id INTEGER, cents INTEGER, fee REAL, tip REAL);
CREATE TABLE parts (bill_id INTEGER, units INTEGER);
INSERT INTO bills VALUES (1, 100, 1234567, 1.5), (2, 300, 765432.1, 19.99);
INSERT INTO parts VALUES (1, 1), (1, 2), (2, 4);
CREATE VIEW bill_parts AS
    WITH renamed AS (SELECT id AS bill_id, cents * 2 AS due FROM bills)
    SELECT r.due, p.units FROM renamed r JOIN parts p ON p.bill_id = r.bill_id;
"""
ENGINES = [pytest.param(engine, marks=pytest.mark.xdist_group(engine)) for engine in servers.ENGINES]


@pytest.fixture(scope="module", params=ENGINES)
def service(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("bills")
    return servers.open_service(request.param, folder, SCRIPT)


@pytest.fixture(autouse=True)
def wait_for_slow_servers(monkeypatch):
    monkeypatch.setattr(context, "PROBE_SECONDS", 60)


def list_codes(service, sql):
    return [issue.code for issue in review_sql(sql, service.open_view(), service.calendar())]


def test_a_join_inside_a_view_inflates_a_total_outside(service):
    assert list_codes(service, "SELECT sum(due) FROM bill_parts") == ["inflated_total"]
    assert list_codes(service, "SELECT sum(units) FROM bill_parts") == []


def test_a_total_of_small_floats_is_a_warning_if_it_is_off(service):
    has_small_floats = service.open_view().warehouse.dialect.name in ("postgres", "duckdb", "trino")
    expected = ["inexact_total"] if has_small_floats else []
    assert list_codes(service, "SELECT round(CAST(sum(fee) AS DECIMAL(12, 2)), 2) FROM bills") == expected
    assert list_codes(service, "WITH b AS (SELECT coalesce(fee, 0) AS x FROM bills) SELECT sum(x) FROM b") == expected
    assert list_codes(service, "SELECT sum(tip), sum(cents) FROM bills") == []
