"""Builds that meet slow views, locks and time limits."""

from contextlib import contextmanager

import pytest

from agents.core.question import Question
from bot.app.service import Service
from bot.app.settings import Settings
from bot.ops.doctor import run_checks
from data.engines.duckdb import DuckdbEngine
from data.engines.sqlite import SqliteEngine
from data.errors import QueryError, QueryTimeout
from kg.search.values import find_typo_matches, match_value
from tests.fixtures import servers, shop, store
from tests.kg.build.test_rebuilds import alter_shop

SCRIPT = """
CREATE TABLE regions (id INTEGER, name TEXT);
CREATE TABLE orders (id INTEGER, region_id INTEGER, status TEXT, created_at BIGINT, amount INTEGER);
INSERT INTO regions VALUES (1, 'Northern'), (2, 'Southern');
INSERT INTO orders VALUES (1, 1, 'shipped', 1707000000, 10), (2, 2, 'pending', 1707100000, 20),
    (3, 1, 'shipped', 1710000000, 40);
"""
ENDLESS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT max(i) AS i FROM n"
DRAFTS = {
    "how many orders": [[3]],
    "how many shipped orders": [[2]],
    "total amount in February 2024": [[30]],
    "how many orders in Northern": [[2]],
}
ERRORS = [QueryTimeout(1), QueryError("SQLite says: database is locked")]


def ask(service, text):
    answer = service.answer(Question(text))
    return answer.sections[0].query.result.rows if answer.status == "answered" else answer.summary


@contextmanager
def block(table, error=ERRORS[0], engine=SqliteEngine):
    """Make every statement on a table fail, and yield a list of those statements."""
    blocked = []

    def wrap(method):
        def call(self, sql, *arguments):
            if table in sql:
                blocked.append(sql)
                raise error
            return method(self, sql, *arguments)

        return call

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(engine, "run", wrap(engine.run))
        patch.setattr(engine, "explain", wrap(engine.explain))
        yield blocked


def test_slow_views_do_not_starve_a_table_and_are_reported_everywhere(serve):
    service = serve(f"{SCRIPT} CREATE VIEW alerts AS {ENDLESS}; CREATE VIEW backlogs AS {ENDLESS}", scan_seconds=4)
    [remark] = service.build().remarks
    assert remark.endswith("ASKWELL_QUERY_TIMEOUT allow: alerts, backlogs.")
    assert {text: ask(service, text) for text in DRAFTS} == DRAFTS
    assert "`alerts` was not profiled at the last build, because a lock or a slow" in ask(service, "how many alerts")
    assert ("graph", "warning", remark) in [
        (line.check, line.level, line.message) for line in run_checks(lambda: service)
    ]


@pytest.mark.parametrize("error", ERRORS)
@pytest.mark.parametrize("table", ["orders", "regions"])
def test_drafts_outlive_builds_that_cannot_read_a_table(serve, tmp_path, table, error):
    service = serve(SCRIPT)
    service.build()
    alter_shop(tmp_path, "CREATE TABLE other (x)")
    with block(table, error):
        for full in (False, True, False):
            assert any(f"{table} (keeps its profile of 20" in remark for remark in service.build(full).remarks)
    assert {text: ask(service, text) for text in DRAFTS} == DRAFTS
    assert service.build().remarks == []
    assert service.knowledge_base.list_build_gaps() == []


def test_a_kept_profile_claims_nothing_about_today(serve, tmp_path):
    service = serve(SCRIPT)
    service.build()
    assert find_typo_matches("shiped", service.open_view())[0].is_certain
    alter_shop(tmp_path, "INSERT INTO orders VALUES (3, 1, 'shiped', 1750000000, 40)")
    with block("orders"):
        service.build()
    view = service.open_view()
    orders = view.find_table("orders")
    assert (orders.rows, orders.estimated_rows) == (None, 3)
    assert not orders.is_unique("id")
    for profile in orders.profiles.values():
        assert (profile.filled, profile.distinct, profile.span, profile.values) == (None, None, [], [])
    assert match_value("pending", view)
    assert not view.graph.has_all_values("orders", "status")
    assert not find_typo_matches("shiped", view)[0].is_certain
    assert "rows of `orders` share a value of id" in ask(service, "how many orders")


def test_a_kept_join_is_checked_before_it_can_inflate_a_figure(serve, tmp_path):
    service = serve(SCRIPT)
    service.build()
    alter_shop(tmp_path, "INSERT INTO regions VALUES (1, 'Northern')")
    with block("regions"):
        service.build()
    assert "rows of `regions` share a value of id" in ask(service, "how many orders in Northern")


@pytest.mark.parametrize("change", ["columns", "warehouse", "no reading"])
def test_a_profile_is_kept_only_for_the_same_table(serve, tmp_path, change):
    service = serve(SCRIPT)
    service.build()
    settings = {"warehouse": f"sqlite:///{tmp_path}/shop.sqlite", "home": service.folder}
    alter_shop(tmp_path, "ALTER TABLE orders ADD note" if change == "columns" else "CREATE TABLE other (x)")
    if change == "warehouse":
        (tmp_path / "other").mkdir()
        settings["warehouse"] = shop.create(tmp_path / "other", script=SCRIPT)
    service = Service(Settings(**settings, scan_seconds=0 if change == "no reading" else 120))
    with block("orders"):
        service.build()
    assert not service.open_view().find_table("orders").is_profiled
    assert not match_value("pending", service.open_view())


@pytest.mark.parametrize(
    ("engine", "driver", "error"), [("duckdb", DuckdbEngine, ERRORS[0]), *(("sqlite", SqliteEngine, e) for e in ERRORS)]
)
def test_the_model_and_verified_queries_outlive_a_lock(serve, jsonl, tmp_path, engine, driver, error):
    computed_time = "      - {name: sold_on, type: time, sql: date(sold_at)}\n      - {name: grade}"
    model = store.write(tmp_path, store.MODEL.replace("      - {name: grade}", computed_time))
    verified = jsonl("log", {"question": "takings", "sql": "SELECT sum(cents) FROM sales", "verified_by": "ana"})
    service = serve(store.SCRIPT, engine)
    service.knowledge_base.import_files([model, verified])
    service.build()
    before = service.open_view().graph.load_model_spec()
    with block("sales", error, driver) as blocked:
        remarks = service.build(full=True).remarks
    assert [remark for remark in remarks if "Withdrawn" in remark] == []
    assert service.open_view().graph.load_model_spec() == before
    assert service.answer(Question("takings")).trust == "verified"
    assert ask(service, "revenue in February 2024") == [[60]]
    assert "sales (keeps its profile" in remarks[0]
    assert blocked


def test_what_was_withdrawn_stays_so_under_a_lock(own_store, tmp_path):
    service = own_store()
    alter_shop(
        tmp_path,
        """CREATE TABLE copy AS SELECT * FROM bands UNION ALL SELECT * FROM bands;
           DROP TABLE bands; ALTER TABLE copy RENAME TO bands""",
    )
    withdrawn = [remark for remark in service.build().remarks if "Withdrawn" in remark]
    assert "share a value of id" in withdrawn[0]
    with block("bands"):
        assert [remark for remark in service.build(full=True).remarks if "Withdrawn" in remark] == withdrawn


@pytest.mark.parametrize("options", ["", "?options=-c%20lock_timeout%3D50"])
def test_a_real_lock_on_postgres(tmp_path, jsonl, options):
    url = servers.create_warehouse("postgres", tmp_path, f"{SCRIPT} CREATE VIEW sales AS SELECT status FROM orders")
    service = Service(Settings(warehouse=url + options, home=tmp_path, query_timeout=1))
    verified = {"question": "takings", "sql": "SELECT sum(amount) FROM orders", "verified_by": "ana"}
    service.knowledge_base.import_files([jsonl("log", verified)])
    service.build()
    with pytest.importorskip("psycopg").connect(url) as loader:
        loader.execute("LOCK orders")
        report = service.build()
    [remark] = report.gaps
    assert not any("Withdrawn" in line for line in report.remarks)
    assert "orders (keeps its profile" in remark
    assert {text: ask(service, text) for text in DRAFTS} == DRAFTS
    assert service.answer(Question("takings")).trust == "verified"
