"""Importing, drafting and exporting a semantic model."""

import sqlite3
from contextlib import closing

import pytest

from agents.core.question import Question
from bot.app.service import Service
from bot.app.settings import Settings
from data.errors import SetupError
from data.policy import Grant, Policy
from kg.search.metrics import search_metrics
from kg.search.values import match_value
from kg.semantic.spec import Metric
from tests.fixtures import store

BROKEN_MODEL = """\
entities:
  - name: sales
    table: sales
    key: customer_id
  - name: people
    table: custmers
  - name: returns
    table: returns
    time: when
    attributes:
      - {name: reason}
      - {name: cents, type: colour}
  - name: deals
    table: sales
    attributes:
      - {name: grade, type: time}
  - {name: bands, table: bands}
relationships:
  - {name: deal, from: bands, to: deals, columns: {id: band_id}}
  - {name: band, from: deals, to: bands, columns: {band_id: id}}
metrics:
  - {name: plain, entity: deals, sql: cents}
  - {name: inflated, entity: deals, sql: SUM(bands.id)}
  - {name: circle, formula: circle + 1}
  - {name: resting, formula: plain + 1}
  - {name: half, numerator: plain}
  - {name: twin, entity: deals, sql: COUNT(*)}
  - {name: twin, entity: deals, sql: COUNT(id)}
  - {name: text, entity: deals, sql: AVG(grade)}
  - {name: typo, entity: deals, sql: SUM(cnts), descripton: x}
verified_queries:
  - {question: all of it, sql: SELECT nope FROM sales, verified_by: ana}
metrcs: []
"""


def test_every_error_is_reported_with_its_line_and_nothing_is_imported(serve, tmp_path):
    service = serve(store.SCRIPT)
    with pytest.raises(SetupError) as caught:
        service.knowledge_base.import_files([store.write(tmp_path, BROKEN_MODEL)])
    reported = {int(line.split(":")[1]): line for line in str(caught.value).splitlines()[1:]}
    causes = {
        2: "share a value of customer_id",
        5: "Did you mean `customers`?",
        12: "Input should be 'category'",
        16: "It holds “A+”, which is not a time",
        19: "not many_to_one",
        22: "must aggregate",
        23: "It repeats `bands.id`",
        24: "in terms of itself",
        25: "no metric `plain`",
        26: "give `entity` and `sql`",
        28: "defined differently at model.yml:27",
        29: "`grade` holds “A+”, which is not a number",
        30: "descripton",
        32: "nope",
        33: "`metrcs` is not a section",
    }
    assert reported.keys() == causes.keys()
    assert [line for line, cause in causes.items() if cause not in reported[line]] == []
    assert service.open_view().graph.governed_elements == []


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("filters: [{name: a, entity: b, sql: c, inferred: true}]", "`inferred` is not a field"),
        ("", "empty"),
        ("- a", "a mapping"),
        ("metrics: {a: b}", "must be a list"),
        ("a: b\n\tc: [", "model.yml:2"),
    ],
)
def test_a_file_that_is_not_a_model(service, tmp_path, text, cause):
    with pytest.raises(SetupError, match=cause):
        service.knowledge_base.import_files([store.write(tmp_path, text)])


def test_files_depend_on_each_other_and_verified_queries_count(own_store, tmp_path):
    service = own_store()
    more = "metrics: [{name: double, formula: 2 * revenue}]\n"
    more += "verified_queries: [{question: one, sql: SELECT 1, verified_by: ana}]"
    assert service.knowledge_base.import_files([store.write(tmp_path, more, "more.yaml")]) == [
        "more.yaml: metrics: 1, queries: 1"
    ]
    assert service.answer(Question("double")).result.rows == [[301.5]]
    assert service.answer(Question("one")).trust == "verified"


def test_what_the_warehouse_no_longer_supports_is_withdrawn(own_store, tmp_path):
    service = own_store()
    with closing(sqlite3.connect(tmp_path / "shop.sqlite")) as db:
        db.execute("ALTER TABLE returns DROP COLUMN cents")
    remarks = service.knowledge_base.build().remarks
    assert [remark.split("`")[1] for remark in remarks] == ["returns", "net_revenue"]
    statuses = [service.answer(Question(text)).status for text in ("net revenue", "revenue")]
    assert statuses == ["declined", "answered"]


def test_a_policy_hides_metrics_and_values(governed):
    view = governed.knowledge_base.open_view(Policy.from_grants(Grant(("main.sales",))))
    assert [metric.name for metric in search_metrics("net revenue returns", view, 5)] == ["revenue"]
    assert (
        view.find_semantic_names(Metric, "net revenue"),
        match_value("Germany", view),
        match_value("germny", view),
    ) == ([], [], [])


def relationships(service):
    spec = service.open_view().graph.load_model_spec()
    return {(relationship.source, relationship.name, relationship.target) for relationship in spec.relationships}


def test_relationships_are_drafted_from_names_and_past_joins_and_confirmed(serve, jsonl):
    service = serve(
        store.SCRIPT
        + """DELETE FROM sales WHERE id = 6;
        CREATE TABLE visits (id INTEGER, customer_id INTEGER, main_band_id INTEGER);
        INSERT INTO visits VALUES (1, 500, 1), (2, 600, 2), (3, 1, 2);"""
    )
    joins = [
        "sales s JOIN countries c ON c.code = s.ship_to",
        "sales JOIN returns ON sales.cents = returns.cents",
        "sales JOIN bands USING (id)",
    ]
    service.knowledge_base.import_files([jsonl("log", *({"sql": f"SELECT 1 FROM {join}"} for join in joins))])
    assert relationships(service) == {
        ("sales", "customer", "customers"),
        ("sales", "band", "bands"),
        ("sales", "ship_to", "countries"),
        ("returns", "sale", "sales"),
        ("visits", "main_band", "bands"),
    }


def test_a_declared_key_to_a_column_with_duplicates_is_not_followed(serve):
    script = "CREATE TABLE a (k); CREATE TABLE b (k REFERENCES a (k)); INSERT INTO a VALUES (1), (1)"
    assert relationships(serve(script)) == set()


def test_an_exported_draft_is_governed_once_its_mark_is_deleted(shop_settings, askwell, tmp_path):
    exported = askwell("export").stdout
    answers = []
    for text in (exported, exported.replace("    drafted: true\n", "")):
        assert askwell("import", store.write(tmp_path, text)).exit_code == 0
        answers.append(Service(Settings()).answer(Question("how many order lines per product")))
    assert [answer.trust for answer in answers] == ["drafted", "governed"]
    assert answers[0].result.rows == answers[1].result.rows == [["Tent", 2], ["up;down", 2]]


def test_a_teams_model_survives_export_and_import(own_store, askwell, tmp_path, monkeypatch):
    monkeypatch.setenv("ASKWELL_WAREHOUSE", own_store().settings.warehouse.get_secret_value())
    monkeypatch.setenv("ASKWELL_HOME", str(tmp_path / "home-sqlite"))
    exported = askwell("export").stdout
    monkeypatch.setenv("ASKWELL_HOME", str(tmp_path / "empty"))
    askwell("import", store.write(tmp_path, exported, "all.yml"))
    assert askwell("export").stdout == exported
    assert askwell("ask", "gifted RPS").stdout.startswith("RPS where")


def test_a_metric_that_the_question_names_outranks_a_rarer_word(own_store):
    model = store.MODEL + "  - {name: sales, description: Sales., entity: sales, sql: COUNT(*)}\n"
    model += "  - {name: basket, description: The number of things in sales., entity: sales, sql: AVG(cents)}\n"
    assert search_metrics("number of sales", own_store(model).open_view(), 5)[0].name == "sales"
