"""Shapes of dbt's artifacts that the real project in tests/dbt does not have."""

import json

import pytest

from agents.core.question import Question
from data.errors import SetupError


def write(folder, name, artifact):
    (folder / name).write_text(json.dumps(artifact))
    return folder / name


def test_sources_ephemeral_models_and_other_tests(service, tmp_path):
    def node(kind, name, parents=(), **more):
        return {
            "resource_type": kind,
            "name": name,
            "schema": "main",
            "columns": {},
            "depends_on": {"nodes": parents},
        } | more

    def test(name, kind, column, **more):
        return node("test", name, ["s"], test_metadata={"name": kind, "kwargs": {"column_name": column}}, **more)

    nodes = {
        "e": node("model", "step", ["s"], config={"materialized": "ephemeral"}),
        "m": node("model", "big", ["e"], alias="big_orders", deprecation_date="2999-01-01"),
        "t1": test("unique_order", "unique", "order_id"),
        "t2": test("unique_some", "unique", "quantity", config={"where": "quantity > 1"}),
        "t3": test("known_values", "accepted_values", "quantity"),
    }
    version = {"dbt_schema_version": "https://schemas.getdbt.com/dbt/manifest/v12.json"}
    manifest = {
        "metadata": version,
        "nodes": nodes,
        "sources": {"s": node("source", "lines", identifier="order_lines")},
    }
    lines = service.knowledge_base.import_files([write(tmp_path, "manifest.json", manifest)])
    assert lines[1].endswith("the tests unique_some, known_values")
    assert service.knowledge_base.build().remarks == [
        "These imported statements do not match the warehouse: order_lines is unique on order_id."
    ]
    big = service.open_view().find_table("big_orders")
    assert (big.built_from, big.deprecated, big.description) == (
        ["order_lines"],
        False,
        "Will be deprecated on 2999-01-01.",
    )


def test_metrics_without_measures_and_what_the_warehouse_lacks(service, tmp_path):
    def metric(name, column, how="sum", **more):
        aggregation = {"semantic_model": "sold", "agg": how, "agg_params": {"use_approximate_percentile": True}}
        return {
            "name": name,
            "type": "simple",
            "type_params": {"expr": column, "metric_aggregation_params": aggregation} | more,
        }

    model = {
        "name": "sold",
        "node_relation": {"schema_name": "main", "alias": "orders"},
        "entities": [],
        "dimensions": [],
    }
    metrics = [
        metric("takings", "total", join_to_timespine=True),
        metric("gone", "nope"),
        metric("p90", "total", "percentile"),
    ]
    artifact = {"semantic_models": [model], "metrics": metrics, "saved_queries": [{"name": "weekly"}]}
    lines = service.knowledge_base.import_files([write(tmp_path, "semantic_manifest.json", artifact)])
    assert [line.split("`")[1] for line in lines[1:]] == ["takings", "p90", "weekly", "nope", "gone"]
    assert service.answer(Question("takings")).result.rows == [[1000]]


@pytest.mark.parametrize("artifact", [[], {}, {"metadata": {"dbt_schema_version": "/dbt/manifest/v12"}}])
def test_other_json_is_refused(service, tmp_path, artifact):
    with pytest.raises(SetupError, match="as dbt writes them"):
        service.knowledge_base.import_files([write(tmp_path, "other.json", artifact)])


def test_a_deprecation_date_that_is_not_iso_is_refused_by_name(service, tmp_path):
    node = {"resource_type": "model", "name": "big", "schema": "main", "columns": {}, "deprecation_date": "01/02/2024"}
    manifest = {"metadata": {"dbt_schema_version": "/manifest/v12.json"}, "nodes": {"m": node}}
    with pytest.raises(SetupError, match=r"deprecation_date of main\.big is “01/02/2024”"):
        service.knowledge_base.import_files([write(tmp_path, "manifest.json", manifest)])
