"""What one build learns, and how its graph is swapped in."""

import random
import sqlite3
from collections import Counter
from contextlib import closing

import pytest

from bot.app.service import Service
from bot.app.settings import Settings
from data.errors import SetupError, WarehouseUnreachable
from data.policy import Grant, Policy
from kg.build.steps.clusters import find_clusters
from kg.search.examples import search_examples
from kg.search.tables import search_tables
from kg.search.verified import find_related_questions
from kg.taught.matching import VerifiedQueries
from tests.fixtures.finding import found


def list_joins(view, table):
    return [(str(join), join.declared, join.uses) for join in view.list_joins(table)]


def test_usage_is_mined_through_ctes_and_repeats_count_once(service, jsonl):
    through_cte = "WITH t AS (SELECT customer_id AS who FROM tickets) SELECT 1 FROM customers c JOIN t ON t.who = c.id"
    log = [
        *[{"sql": "SELECT 1 FROM orders o, customers c WHERE c.id = o.customer_id", "user": "dashboard"}] * 50,
        {"sql": through_cte, "user": "a"},
        {"sql": through_cte, "user": "b"},
        {"sql": "SELEC nonsense FROM", "user": "a"},
        {"sql": "SELECT * FROM dropped", "user": "a"},
    ]
    service.knowledge_base.import_files([jsonl("log", *log)])
    assert service.knowledge_base.build().remarks == [
        "Past queries skipped because they are not SELECTs on existing tables: 2."
    ]
    view = service.open_view()
    assert [view.find_table(name).queries for name in ("customers", "tickets", "orders", "products")] == [3, 2, 1, 0]
    assert list_joins(view, "customers") == [
        ("customers.id = tickets.customer_id", False, 2),
        ("orders.customer_id = customers.id", True, 1),
    ]


@pytest.mark.parametrize("seed", range(5))
def test_clusters_recover_planted_teams(seed):
    rng = random.Random(seed)
    reads = Counter()
    for team in range(5):
        for person in range(6):
            reads.update((f"{team}-{person}", team * 8 + rng.randrange(8)) for _ in range(60))
            reads.update((f"{team}-{person}", rng.randrange(40)) for _ in range(3))
    clusters = find_clusters(reads)
    assert {table for cluster in clusters.tables for table in cluster} == set(range(40))
    for user, favourites in clusters.users.items():
        assert {table // 8 for table in clusters.tables[favourites[0].cluster]} == {int(user[0])}


@pytest.mark.parametrize("reads", [{}, {("a", 1): 1}, {(user, table): 1 for user in "abc" for table in range(5)}])
def test_too_little_history_gives_no_clusters(reads):
    assert find_clusters(reads).tables == []


def test_search_uses_names_descriptions_jargon_examples_and_joins(service, jsonl):
    service.knowledge_base.import_files(
        [
            jsonl("docs", {"table": "SALARIES", "column": "Amount", "description": "Monthly wages"}),
            jsonl("terms", {"term": "basket size", "meaning": "the quantity in order_lines"}),
            jsonl("log", {"question": "complaints so far", "sql": "SELECT count(*) FROM tickets"}),
        ]
    )
    view = service.open_view()
    firsts = [found(question, view)[0] for question in ("product titles", "wage", "basket sizes", "complaints")]
    assert firsts == ["products", "salaries", "order_lines", "tickets"]
    assert [(hit.table.label, hit.reason) for hit in search_tables("price", view, 2)] == [
        ("products", "Has price"),
        ("order_lines", "Joins products"),
    ]
    assert found("zebra", view) == []


def test_names_in_other_scripts_are_found_unchanged(serve):
    view = serve('CREATE TABLE "注文" ("金額" INT); CREATE TABLE t ("город" TEXT)').open_view()
    assert found("注文の合計は?", view, 1) == ["注文"]
    assert found("Город", view, 1) == ["t"]


def test_what_a_policy_hides_is_absent(service, jsonl):
    pay = {"question": "total pay", "sql": "SELECT sum(amount) FROM salaries", "verified_by": "ana"}
    service.knowledge_base.import_files([jsonl("log", pay)])
    whole = service.open_view()
    narrow = service.knowledge_base.open_view(Policy.from_grants(Grant(("main.order*",))))
    assert VerifiedQueries(whole, service.calendar()).find("total pay")
    assert search_examples("total pay", whole, 3)
    assert not VerifiedQueries(narrow, service.calendar()).find("total pay")
    assert not search_examples("total pay", narrow, 3)
    assert not find_related_questions("pay", narrow)
    assert set(found("salaries of customers with orders", narrow)) == {"orders", "order_lines"}
    assert list_joins(narrow, "orders") == [("order_lines.order_id = orders.id", True, 0)]


def test_a_frozen_period_is_not_verified(service, jsonl):
    sql = "SELECT count(*) FROM orders WHERE placed_on >= '2024-02-01'"
    service.knowledge_base.import_files(
        [jsonl("log", {"question": "orders last month", "sql": sql, "verified_by": "ana"})]
    )
    assert "fixed dates for “last month”" in service.knowledge_base.build().remarks[0]
    assert VerifiedQueries(service.open_view(), service.calendar()).find("orders last month") is None


def test_importing_again_replaces_and_a_bad_file_changes_nothing(service, jsonl, tmp_path):
    service.knowledge_base.import_files([jsonl("terms", {"term": "a", "meaning": "1"}, {"term": "b", "meaning": "2"})])
    service.knowledge_base.import_files([jsonl("terms", {"term": "b", "meaning": "3"})])
    with pytest.raises(SetupError, match=r"missing\.csv"):
        service.knowledge_base.import_files([jsonl("terms", {"term": "c", "meaning": "4"}), tmp_path / "missing.csv"])
    assert [(entry.term, entry.meaning) for entry in service.knowledge_base.glossary.list_current()] == [("b", "3")]


def test_sources_in_settings_are_read_at_each_build(shop_settings, jsonl):
    knowledge_base = Service(Settings(sources=[jsonl("terms", {"term": "a", "meaning": "1"})])).knowledge_base
    knowledge_base.build()
    jsonl("terms", {"term": "a", "meaning": "2"})
    knowledge_base.build()
    assert [entry.meaning for entry in knowledge_base.glossary.list_current()] == ["2"]
    Service(Settings()).knowledge_base.build()
    assert knowledge_base.glossary.list_current() == []


def test_a_new_graph_is_swapped_in_under_a_running_question(service, tmp_path):
    before = service.open_view()
    with closing(sqlite3.connect(tmp_path / "shop.sqlite")) as db:
        db.execute("CREATE TABLE zebras (id)")
    Service(Settings()).knowledge_base.build()
    assert found("zebras", before) == []
    assert found("zebras", service.open_view(), 1) == ["zebras"]


def test_a_failed_build_leaves_the_old_graph(service, tmp_path):
    service.knowledge_base.build()
    (tmp_path / "shop.sqlite").unlink()
    with pytest.raises(WarehouseUnreachable):
        service.knowledge_base.build()
    assert found("tickets", service.open_view())[0] == "tickets"


def test_a_damaged_graph_or_another_warehouses_is_built_again(service, tmp_path):
    service.knowledge_base.build()
    (tmp_path / "home/graph.db").write_text("damaged")
    assert found("tickets", service.open_view())[0] == "tickets"
    (tmp_path / "empty.sqlite").touch()
    assert found("tickets", Service(Settings(warehouse=f"sqlite:///{tmp_path}/empty.sqlite")).open_view()) == []


def test_a_store_from_a_newer_version_is_refused(service):
    step = {"migration_set": "team", "name": "from_the_future", "applied_at": "2099"}
    service.knowledge_base.team_store.db["_sqlite_migrations"].insert(step)
    with pytest.raises(SetupError, match="newer askwell"):
        Service(Settings())
