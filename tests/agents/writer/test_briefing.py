"""What the writer is told about tables and metrics, and what is kept from it."""

import json
from dataclasses import replace

import pytest

from agents.core.question import Question
from agents.core.run_context import RunContext
from agents.llm.budget import Budget
from agents.tools.prompt_context import format_declared_schema, format_schema
from agents.tools.schema_tools import SchemaTools
from agents.writer import table_selection
from agents.writer.briefing import build_briefing
from data.policy import Grant, Policy
from kg.metric_questions.omitted_metrics import describe_omitted_metrics
from kg.search.tables import search_tables
from kg.semantic.spec import Metric

SCRIPT = """
CREATE TABLE raw_shops (id INTEGER, title TEXT);
INSERT INTO raw_shops VALUES (1, 'Harbour'), (2, 'Uptown');
CREATE TABLE sites (site_id INTEGER, site_name TEXT, rent DECIMAL(6, 2), email TEXT);
INSERT INTO sites VALUES (1, 'Harbour', 10.5, 'a@example.com'), (2, 'Uptown', 20.5, 'b@example.com');
CREATE TABLE raw_sales (id INTEGER, sold_at TIMESTAMP);
INSERT INTO raw_sales VALUES (1, '2024-03-01 10:30:00'), (2, '2024-03-02 11:45:00');
CREATE TABLE sales (sale_id INTEGER, place INTEGER, sold_at TIMESTAMP, due TEXT, channel TEXT);
INSERT INTO sales VALUES
  (1, 1, '2024-03-01 00:00:00', '13/03/2024', 'web'), (2, 2, '2024-03-02 00:00:00', '02/04/2024', 'web');
CREATE TABLE lines (sale INTEGER, position INTEGER, amount INTEGER);
INSERT INTO lines VALUES (1, 1, 5), (1, 2, 6), (2, 1, 7);
CREATE VIEW dear_sites AS SELECT site_id FROM sites WHERE rent > 15;
CREATE TABLE stock (item_id INTEGER, depot_id INTEGER, units INTEGER);
INSERT INTO stock WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < 39)
  SELECT i % 8, i % 5, 1 FROM n;
"""
MODEL = """
entities:
  - {name: site, table: sites, key: site_id, attributes: [{name: site_name}]}
  - name: sale
    table: sales
    key: sale_id
    attributes: [{name: channel, description: Where the buyer paid.}]
  - {name: line, table: lines, key: [sale, position]}
relationships:
  - {name: site, from: sale, to: site, columns: {place: site_id}}
  - {name: sale, from: line, to: sale, columns: {sale: sale_id}}
metrics:
  - {name: turnover, entity: line, sql: SUM(amount)}
  - {name: wastage, entity: line, sql: MAX(amount), description: Goods thrown away.}
"""
MODEL_SQL = {
    "raw_shops": ([], ""),
    "raw_sales": ([], ""),
    "sites": (["raw_shops"], "select id as site_id, title as site_name from raw_shops"),
    "sales": (["raw_sales"], "select {{ day('sold_at') }} from {{ ref('raw_sales') }}"),
}


@pytest.fixture(params=["sqlite", "duckdb"])
def service(request, serve, tmp_path):
    nodes = {
        name: {
            "resource_type": "model",
            "schema": "main",
            "name": name,
            "columns": {},
            "depends_on": {"nodes": parents},
            "raw_code": sql,
        }
        for name, (parents, sql) in MODEL_SQL.items()
    }
    metadata = {"dbt_schema_version": "https://schemas.getdbt.com/dbt/manifest/v12.json"}
    (tmp_path / "manifest.json").write_text(json.dumps({"metadata": metadata, "nodes": nodes}))
    (tmp_path / "model.yml").write_text(MODEL)
    service = serve(SCRIPT, request.param)
    service.knowledge_base.import_files([tmp_path / "manifest.json", tmp_path / "model.yml"])
    return service


def open_view(service, tables=("main.*",), hidden=()):
    return service.knowledge_base.open_view(Policy.from_grants(Grant(tables, hidden)))


def show(table, view):
    return format_schema(view.find_table(table), view)


def brief(service, question, view):
    run = RunContext(llm=None, budget=Budget(), dialect=service.dialect, view=view, calendar=service.calendar())
    columns = table_selection.select_tables(Question(question), run)
    return list(columns), "\n".join(build_briefing(Question(question), columns, run)[0])


def test_a_schema_has_what_the_model_and_the_rows_show(service):
    view = service.open_view()
    sales = show("sales", view)
    assert "Rows: 2." in sales
    assert "Holds only whole days | raw_sales.sold_at has the time of day" in sales
    assert "Text as DD/MM/YYYY" in sales
    assert "Where the buyer paid." in sales
    assert "-- many to one: sales.place = sites.site_id" in sales
    assert "whole" not in show("raw_sales", view)
    assert "UNIQUE (sale, " in show("lines", view)
    assert "UNIQUE (item_id, depot_id)" in show("stock", view)
    assert 'all rows of ["site_id", "site_name", "rent"]: [1, "Harbour", 10.5' in show("sites", view)
    assert "example.com" not in show("sites", view)
    assert "--" not in format_declared_schema(view.find_table("sales"), view)


def test_a_schema_has_nothing_that_is_hidden_or_withheld(service):
    view = open_view(service, ("main.sales", "main.sites", "main.stock"), ("*.site_id", "*.rent", "*.depot_id"))
    _, text = brief(service, "turnover and wastage of sales by site, and stock", view)
    for hidden in ("raw_sales", "site_id", "rent", "10.5", "depot_id", "turnover", "wastage"):
        assert hidden not in text

    _, text = brief(service, "turnover of sales by site", replace(service.open_view(), shares_values=False))
    assert "Holds only whole days" in text
    for value in ("Harbour", "10.5", "2024", "web"):
        assert value not in text


def test_a_definition_is_shown_only_if_all_that_it_names_may_be(service):
    def define(table, view):
        return SchemaTools(view, service.calendar()).get_table_definition(table)

    view = service.open_view()
    assert define("sites", view) == f"Built from raw_shops.\n{MODEL_SQL['sites'][1]}"
    assert "rent > 15" in define("dear_sites", view)
    assert "title" in define("sites", open_view(service, hidden=("*.rent",)))
    assert "title" not in define("sites", open_view(service, hidden=("*.title",)))
    assert "rent" not in define("dear_sites", open_view(service, hidden=("*.rent",)))
    assert "15" not in define("dear_sites", replace(view, shares_values=False))
    for table in ("sites", "sales"):
        assert define(table, open_view(service, (f"main.{table}",))) == f"No SQL is available for `{table}`."


def test_a_metric_brings_its_tables_their_joins_and_its_dimensions(service, monkeypatch):
    monkeypatch.setattr(table_selection, "MAX_CANDIDATE_TABLES", 1)
    tables, text = brief(service, "turnover in Uptown site", service.open_view())
    assert tables == ["sites", "lines", "sales", "raw_sales"]
    assert "Dimensions of turnover, wastage: line, sale, sale.channel, site, site.site_name" in text


def test_a_metric_that_was_left_out_is_a_hint(service):
    view = service.open_view()
    view.graph.governed_elements.remove(("metric", "wastage"))
    [hint] = describe_omitted_metrics("wastage by hour", view, 3)
    assert hint.endswith("It means: Goods thrown away.")
    assert not describe_omitted_metrics("turnover by hour", view, 3)
    assert not describe_omitted_metrics("wastage by hour", open_view(service, ("main.sites",)), 3)


def test_a_mart_outranks_the_tables_behind_it(service):
    def find_best(question, view):
        return search_tables(question, view, 1)[0].table.label

    view = service.open_view()
    assert find_best("shops", view) == "sites"
    assert find_best("raw shops", view) == "raw_shops"
    assert find_best("shops", open_view(service, ("main.raw_*",))) == "raw_shops"
    assert view.find_semantic_names(Metric, "shop count") == ["site_count"]
    assert "FROM raw_" not in brief(service, "how many raw shops by title", view)[1]


def test_a_key_may_end_in_a_position(serve):
    rows = ", ".join(f"({order}, {line}, 5)" for order in range(10) for line in range(3))
    service = serve(f"CREATE TABLE items (order_id INT, line_no INT, amount INT); INSERT INTO items VALUES {rows}")
    assert "UNIQUE (order_id, line_no)" in show("items", service.open_view())
