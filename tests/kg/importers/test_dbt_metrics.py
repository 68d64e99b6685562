"""Filters, other databases and left-out metrics, through dbt's own file formats."""

import json

import pytest

from agents.core.question import Question
from data.dialects import DIALECTS
from data.policy import Grant, Policy
from kg.importers.dbt.filters import UnsupportedMetric
from kg.importers.dbt.measures import convert_aggregate
from kg.metric_questions.omitted_metrics import explain_omitted_metric
from tests.fakes.messages_api import say
from tests.fakes.replies import written
from tests.fixtures import servers

SCRIPT = """
CREATE TABLE visits (id INTEGER PRIMARY KEY, seen_at TIMESTAMP, kind TEXT, spend INTEGER);
INSERT INTO visits VALUES
    (1, '2024-02-29 23:00:00', 'paid', 1), (2, '2024-03-09 00:00:00', 'free', 10),
    (3, '2024-03-11 08:30:00', 'paid', 100);
CREATE TABLE members (id INTEGER PRIMARY KEY, status TEXT, credit INTEGER);
INSERT INTO members VALUES (1, 'active', 5), (2, 'lapsed', 7);
"""


def make_model(name="visits", database="shop", measure="spend"):
    return {
        "name": name,
        "defaults": {"agg_time_dimension": "seen_at"},
        "node_relation": {"database": database, "schema_name": "main", "alias": "visits"},
        "entities": [{"name": name.removesuffix("s"), "type": "primary", "expr": "id"}],
        "dimensions": [
            {"name": "seen_at", "type": "time", "type_params": {"time_granularity": "day"}},
            {"name": "kind", "type": "categorical"},
        ],
        "measures": [
            {"name": measure, "agg": "sum", "expr": "spend"},
            {"name": f"{measure}_gone", "agg": "sum", "expr": "nope"},
        ],
    }


def make_filter(template):
    return {"where_filters": [{"where_sql_template": template}]}


def make_metric(name, kind="simple", measure="spend", **fields):
    return {"name": name, "type": kind, "type_params": {"measure": {"name": measure}}} | fields


def make_derived(name, formula, *inputs):
    return {"name": name, "type": "derived", "type_params": {"expr": formula, "metrics": inputs}}


@pytest.fixture
def load(tmp_path, request):
    def import_metrics(*metrics, engine="sqlite", models=()):
        service = servers.open_service(engine, tmp_path, SCRIPT)
        request.addfinalizer(service.close)
        own_model = make_model()
        own_model["node_relation"]["schema_name"] = service.connect().default_schema
        manifest = {"semantic_models": [own_model, *models], "metrics": [*metrics, make_metric("spend")]}
        (tmp_path / "semantic_manifest.json").write_text(json.dumps(manifest))
        service.knowledge_base.import_files([tmp_path / "semantic_manifest.json"])
        return service

    return import_metrics


@pytest.mark.parametrize(("formula", "alias"), [("SPEND * 2", None), ("paid + PAID", "Paid")])
def test_an_input_keeps_its_filter_in_any_letter_case(load, formula, alias):
    paid = {"name": "spend", "alias": alias, "filter": make_filter("{{ Dimension('visit__kind') }} = 'paid'")}
    assert load(make_derived("doubled", formula, paid)).answer(Question("doubled")).result.rows == [[202]]


TIME_FILTERS = {
    "{{ TimeDimension('metric_time', 'day') }} >= '2024-03-09'": 110,
    "{{ TimeDimension('metric_time') }} <= '2024-03-11'": 111,
    "{{ TimeDimension('metric_time', 'DAY') }} > '2024-03-09 00:00:00'": 100,
    "{{ TimeDimension('metric_time', 'month') }} = '2024-03-01'": 110,
    "{{ TimeDimension('visit__seen_at', 'week') }} = '2024-03-04'": 10,
    "{{ TimeDimension('visit__seen_at', 'quarter') }} = '2024-01-01'": 111,
    "{{ Dimension('visit__seen_at') }} BETWEEN '2024-02-29' AND '2024-03-09'": 11,
    "{{ Dimension('metric_time__year') }} IN ('2024-01-01')": 111,
    "'2024-03-09' < {{ Dimension('visit__seen_at__day') }}": 100,
    "{{ Dimension('visit__seen_at') }} IS NOT NULL": 111,
    "{{ TimeDimension('metric_time', 'day') }} < CURRENT_DATE": 111,
    "{{ TimeDimension('metric_time', 'day') }} = DATE('2024-03-09')": 10,
    "{{ TimeDimension('metric_time', 'day') }} >= CAST('2024-03-09' AS DATE)": 110,
}


@pytest.mark.parametrize("engine", ["sqlite", "duckdb", "mysql", "bigquery"])
def test_time_filters_keep_the_same_rows_on_each_engine(load, engine):
    names = {template: f"slice_{number}" for number, template in enumerate(TIME_FILTERS)}
    service = load(
        *(make_metric(name, filter=make_filter(template)) for template, name in names.items()), engine=engine
    )
    answers = {template: service.answer(Question(name.replace("_", " "))) for template, name in names.items()}
    assert {
        template: answer.result and answer.result.rows[0][0] for template, answer in answers.items()
    } == TIME_FILTERS


@pytest.mark.parametrize("engine", ["trino", "mysql", "bigquery"])
def test_no_estimate_stands_in_for_a_percentile(engine):
    with pytest.raises(UnsupportedMetric, match="no aggregate for an exact percentile"):
        convert_aggregate({"agg": "percentile", "name": "spend", "agg_params": {"percentile": 0.9}}, DIALECTS[engine])


LEFT_OUT = [
    make_derived("twice_as_much", "member_count * 2", {"name": "member_count"}),
    make_metric("member_count", "conversion", label="Seats taken"),
    make_metric("total_credit", "conversion"),
    make_metric("active_visits", "conversion"),
    make_metric("paid_spend", "conversion"),
    make_metric("spend_ytd", "conversion"),
    make_metric("average_credit", measure="spend_gone"),
]


def test_a_left_out_metric_is_explained_and_nothing_stands_in(load):
    service = load(*LEFT_OUT)
    unsupported = "was left out: askwell does not support conversion metrics"
    reasons = {
        "member count": f"`member_count` (semantic_manifest.json) {unsupported}",
        "how many members": "`member_count`",
        "number of members by status": "`member_count`",
        "seats taken last month": "`member_count`",
        "why did seats taken drop?": "`member_count`",
        "sum of member credit": f"`total_credit` (semantic_manifest.json) {unsupported}",
        "paid spend": "`paid_spend`",
        "active visits": "conversion metrics",
        "twice as much": "it is built on `member_count`",
        "mean credit": "`average_credit` (semantic_manifest.json) was left out: its definition does not fit",
    }
    for question, reason in reasons.items():
        answer = service.answer(Question(question))
        assert answer.status == "declined", question
        assert reason in answer.summary, question
    for question, figure in {"spend": 111, "free spend": 10, "maximum credit": 7}.items():
        assert service.answer(Question(question)).result.rows == [[figure]]
    assert "left out" not in service.answer(Question("spend YTD")).summary


def test_a_label_blocks_the_count_but_not_a_sum(load):
    service = load(make_metric("base", "conversion", label="Members"))
    assert "`base`" in service.answer(Question("how many members")).summary
    assert service.answer(Question("sum of member credit")).result.rows == [[12]]


def test_written_sql_warns_of_the_left_out_metric(load, key, api):
    route = {"intent": "write", "question": "", "reply": "", "request": None, "unplaced": [], "assumptions": []}
    api.script(say(route), *written("SELECT COUNT(*) AS n FROM members"))
    answer = load(*LEFT_OUT).answer(Question("member count"))
    assert answer.trust == "generated"
    assert [issue.code for issue in answer.general_issues] == ["omitted_metric"]


def test_a_policy_hides_a_left_out_metric_with_its_table(load):
    knowledge = load(*LEFT_OUT).knowledge_base
    views = [knowledge.open_view(Policy.from_grants(Grant((table,)))) for table in ("main.members", "main.visits")]
    assert [bool(explain_omitted_metric("seats taken", view)) for view in views] == [False, True]


@pytest.mark.parametrize("edit", ["", "# Edited.\n"])
def test_a_left_out_metric_survives_an_export(load, serve, tmp_path, edit):
    service = load(*LEFT_OUT)
    (tmp_path / "export.yml").write_text(edit + "".join(service.knowledge_base.export(without=[])))
    moved = serve(SCRIPT, "duckdb")
    moved.knowledge_base.import_files([tmp_path / "export.yml"])
    assert "`member_count`" in moved.answer(Question("how many members")).summary


def test_a_metric_of_another_database_is_not_computed_on_a_namesake(load):
    other = make_model("old_visits", "archive", "old_spend")
    service = load(make_metric("old_spend", measure="old_spend"), engine="duckdb", models=[other])
    assert "it reads a table in another database" in service.answer(Question("old spend")).summary


@pytest.mark.parametrize("artifact", ["manifest", "catalog"])
@pytest.mark.parametrize(
    ("built_in", "source_in", "expected"), [("SHOP", "raw", "Built"), ("dev", "raw", "Built"), ("dev", "shop", "Raw")]
)
def test_a_node_of_another_database_describes_no_table(serve, tmp_path, artifact, built_in, source_in, expected):
    def make_node(kind, database, text):
        fields = {"database": database, "schema": "main", "name": "visits", "description": text, "comment": text}
        return {"resource_type": kind, "columns": {}, "metadata": fields} | fields

    content = {
        "metadata": {"dbt_schema_version": f"https://schemas.getdbt.com/dbt/{artifact}/v1.json"},
        "nodes": {"model.p.visits": make_node("model", built_in, "Built")},
        "sources": {f"source.p.{name}.visits": make_node("source", source_in, "Raw") for name in "ab"},
    }
    (tmp_path / "dbt.json").write_text(json.dumps(content))
    service = serve(SCRIPT, "duckdb")
    assert "other databases" in service.knowledge_base.import_files([tmp_path / "dbt.json"])[-1]
    assert service.open_view().find_table("visits").description == expected


def test_a_metric_is_featured_by_its_meta(load):
    service = load(
        make_metric("plain", config={"meta": {"featured": False}}),
        make_metric("newer", config={"meta": {"featured": True}}),
        make_metric("older", meta={"featured": True}),
    )
    assert [row[0] for row in service.answer(Question("key metrics for March 2024")).result.rows] == ["Newer", "Older"]
