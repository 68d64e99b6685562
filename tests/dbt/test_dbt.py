"""Against real dbt and MetricFlow. DBT_VENV names an environment with requirements.txt installed."""

import os

import pytest

from agents.core.question import Question
from bot.app.service import Service
from bot.app.settings import Settings
from kg.semantic.compiler import compile_query
from tests.dbt import bikes

pytestmark = [
    pytest.mark.skipif(not os.environ.get("DBT_VENV"), reason="DBT_VENV is not set"),
    pytest.mark.xdist_group("dbt"),
]


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bikes")
    bikes.build(folder)
    theirs = bikes.ask_metricflow("rows", folder)
    service = Service(Settings(warehouse=f"duckdb:///{folder}/bikes.duckdb", home=folder / "home"))
    return service, service.knowledge_base.import_files([folder / "target" / name for name in bikes.ARTIFACTS]), theirs


@pytest.mark.parametrize("number", range(len(bikes.REQUESTS)))
def test_results_equal_metricflows(project, number):
    service, _, theirs = project
    metric_query = bikes.REQUESTS[number]
    view = service.open_view()
    names = bikes.group_by(metric_query)
    width = len(metric_query.metrics)
    rows = view.run(compile_query(metric_query, view.semantic_model, service.calendar()).sql).rows
    length = {"month": 7, "year": 4}.get(metric_query.grain, 10)
    expected = {
        tuple(row[name][:length] if name.startswith("metric_time") else row[name] for name in names): pytest.approx(
            [row[metric] for metric in metric_query.metrics]
        )
        for row in theirs[number]
    }
    assert {tuple(row[:-width]): row[-width:] for row in rows} == expected
    assert len(rows) == len(theirs[number]) > 0


def test_what_cannot_be_carried_over_is_listed_by_name(project):
    listed = [line.split("`")[1] for line in project[1] if "not carried over: metric" in line]
    assert sorted(listed) == ["frequent_riders", "gain_since_first", "mean_weekly_riders"]


def test_only_percentages_get_a_unit(project):
    metrics = project[0].open_view().sources.load_model_spec().metrics
    assert {metric.name: metric.unit for metric in metrics if metric.unit} == {
        "electric_share": "share",
        "cargo_share": "share",
        "frozen_share": "share",
        "revenue_growth": "percent",
    }


def test_docs_tests_lineage_and_deprecation_reach_the_graph(project):
    view = project[0].open_view()
    rides = view.find_table("rides")
    assert (rides.description, rides.find_column("fare_cents").description) == (
        "One row per bicycle hire.",
        "What the rider paid.",
    )
    assert (rides.built_from, view.find_table("riders").primary_key) == (["stg_rides"], ["rider_id"])
    assert [str(join) for join in view.list_joins("old_riders")] == ["old_riders.home = cities.city_id"]
    assert view.find_table("old_rides").deprecated


def test_questions_use_dbts_names_and_labels(project):
    answers = [project[0].answer(Question(text)) for text in ("takings by city in 2024", "how many rides in austria")]
    assert [answer.trust for answer in answers] == ["governed"] * 2
