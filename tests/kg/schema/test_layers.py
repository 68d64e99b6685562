import pytest

from data.catalog import Column
from kg.schema.layers import assign_marts
from kg.schema.tables import KnownTable
from kg.semantic.spec import Entity, Metric


def find_marts(lineage, modelled=()):
    tables = []
    for table_id, (label, parents) in enumerate(lineage.items()):
        schema, _, name = label.rpartition(".")
        tables.append(KnownTable(schema, name, label, columns=[Column("id", "INT")], id=table_id, built_from=parents))
    assign_marts(tables, modelled)
    return {table.label: table.marts for table in tables if table.marts}


@pytest.mark.parametrize(
    ("lineage", "marts"),
    [
        (
            {"shops": [], "int_shops": ["shops"], "sites": ["int_shops"], "report": ["sites"]},
            {"shops": ["sites"], "int_shops": ["sites"]},
        ),
        ({"stg_orders": [], "orders": ["stg_orders"], "items": ["stg_orders"]}, {"stg_orders": ["orders"]}),
        ({"stg_a": ["stg_b"], "stg_b": ["stg_a"]}, {}),
        (
            {"raw.orders": [], "stg_shop__orders": [], "fct_orders": []},
            {"raw.orders": ["fct_orders"], "stg_shop__orders": ["fct_orders"]},
        ),
        ({"raw_materials": [], "base_stations": [], "stations": []}, {}),
        ({"raw.users": [], "a.users": [], "b.users": []}, {}),
    ],
)
def test_marts_are_found_by_lineage_or_else_by_name(lineage, marts):
    assert find_marts(lineage) == marts


def test_a_table_in_the_teams_model_is_a_mart():
    assert find_marts({"stg_orders": [], "orders": ["stg_orders"]}, modelled={"stg_orders"}) == {}


def test_a_draft_names_a_layer_once_and_still_answers_to_its_stored_name(serve):
    script = "CREATE SCHEMA raw; CREATE TABLE raw.raw_shops AS SELECT 1 AS id;"
    model = serve(script, "duckdb").open_view().semantic_model
    assert model.get(Metric, "raw_raw_shop_count").name == "raw_shop_count"
    assert model.get(Entity, "raw_raw_shops").name == "raw_shops"
