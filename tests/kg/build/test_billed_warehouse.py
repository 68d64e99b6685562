"""Builds and answers on a warehouse that bills scans, with partitioned, sharded and nested tables."""

import threading
from contextlib import closing
from urllib.parse import urlsplit

import pytest

from agents.core.question import Question
from agents.tools.prompt_context import format_schema
from bot.app.service import Service
from bot.app.settings import Settings
from data.errors import QueryError, format_gigabytes
from data.policy import Grant, Policy
from data.warehouse import Warehouse
from kg.build import measure_table, samples
from kg.importers.dbt.filters import FilterTranslator
from kg.search.values import find_exact_matches
from kg.sql_checks.repairs import repair_without_llm
from kg.sql_checks.review import review_sql
from kg.sql_checks.rules import context
from tests.fixtures import servers, store

pytestmark = pytest.mark.xdist_group("bigquery")

GB = 10**9
SCRIPT = """
CREATE TABLE city (id INTEGER, city TEXT); INSERT INTO city VALUES (1, 'Oslo'), (2, 'Rome');
CREATE TABLE rides (id INTEGER, city_id INTEGER, day DATE, fare INTEGER);
INSERT INTO rides VALUES (1, 1, '2024-01-07', 10), (2, 1, '2024-01-08', 20), (3, 2, '2024-02-01', 40), (4, 2, NULL, 80);
CREATE TABLE hits_20240101 (page TEXT, ip TEXT); INSERT INTO hits_20240101 VALUES ('home', 'hidden-1');
CREATE TABLE hits_20240102 (page TEXT, ip TEXT); INSERT INTO hits_20240102 VALUES ('home', 'b'), ('help', 'c');
CREATE TABLE hits_intraday_20240103 (page TEXT, ip TEXT); INSERT INTO hits_intraday_20240103 VALUES ('home', 'd');
"""
CARTS = """CREATE TABLE public.carts (
    id INT64, total INT64, buyer STRUCT<tier STRING, home STRUCT<town STRING>>, card STRUCT<kind STRING, pin STRING>,
    items ARRAY<STRUCT<sku STRING, units INT64>>)"""
CART_ROWS = """INSERT INTO public.carts VALUES
    (1, 5, STRUCT('gold' AS tier, STRUCT('Bergen' AS town) AS home), STRUCT('debit' AS kind, 'hidden-2' AS pin),
        [STRUCT('a' AS sku, 1 AS units), STRUCT('b' AS sku, 2 AS units)]),
    (2, 7, STRUCT('plain' AS tier, STRUCT('Bergen' AS town) AS home), STRUCT('debit' AS kind, 'hidden-3' AS pin),
        [STRUCT('a' AS sku, 4 AS units)])"""
MODEL = """
entities:
  - {name: cities, table: city, key: id, label: city, attributes: [{name: city}]}
  - {name: rides, table: rides, key: id, time: day, attributes: [{name: day, type: time}]}
  - {name: hits, table: "hits_*", time: day, attributes: [{name: day, sql: _TABLE_SUFFIX, type: time}, {name: page}]}
  - {name: carts, table: carts, attributes: [{name: tier, sql: buyer.tier}, {name: town, sql: buyer.home.town}]}
relationships: [{name: city, from: rides, to: cities, columns: {city_id: id}}]
metrics:
  - {name: fares, entity: rides, sql: SUM(fare)}
  - {name: first week fares, entity: rides, sql: SUM(fare), where: "DATE_TRUNC(day, WEEK) = '2024-01-07'"}
  - {name: traffic, entity: hits, sql: COUNT(*)}
  - {name: spend, entity: carts, sql: SUM(total)}
  - {name: gold spend, entity: carts, sql: SUM(total), where: carts.buyer.tier = 'gold'}
"""


def create(folder):
    url = servers.create_warehouse("bigquery", folder, SCRIPT)
    servers.execute(url, CARTS, CART_ROWS)
    project = servers.bigquery().projects[urlsplit(url).hostname]
    project.resources["rides"] |= {"timePartitioning": {"type": "DAY", "field": "day"}, "requirePartitionFilter": True}
    project.sizes = dict.fromkeys(["city", "rides", "hits_*", "carts"], 1000)
    return url, project


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    folder = tmp_path_factory.mktemp("billed")
    with closing(Service(Settings(warehouse=create(folder)[0], home=folder, **servers.PATIENCE))) as service:
        service.knowledge_base.import_files([store.write(folder, MODEL)])
        assert service.build().gaps == []
        yield service


@pytest.mark.parametrize(
    ("question", "rows"),
    [
        ("fares", [[150]]),
        ("fares in Rome", [[120]]),
        ("fares by week in January 2024", [["2024-01-01", 10], ["2024-01-08", 20]]),
        ("traffic by day", [["2024-01-01", 1], ["2024-01-02", 2]]),
        ("traffic by page on 2024-01-02", [["help", 1], ["home", 1]]),
        ("spend by tier in Bergen", [["plain", 7], ["gold", 5]]),
        ("gold spend", [[5]]),
    ],
)
def test_governed_answers(service, question, rows):
    answer = service.answer(Question(question))
    assert answer.result, answer.text
    assert [row for row in answer.result.rows if row[-1]] == rows


def test_the_teams_own_week_is_left_to_start_on_sunday(service):
    """The emulator starts it on Monday, so this can only look at the SQL."""
    assert "DATE_TRUNC(rides.day, WEEK) = '2024-01-07'" in service.answer(Question("first week fares")).sql


def test_a_period_limits_the_partitions_and_shards_that_are_read(service):
    assert "0001-01-01" not in service.answer(Question("fares in January 2024")).sql
    assert "hits._TABLE_SUFFIX >= '20240102'" in service.answer(Question("traffic on 2024-01-02")).sql


def test_the_writer_is_told_of_partitions_shards_and_fields(service):
    view = service.open_view()
    assert "must compare the bare column day" in format_schema(view.find_table("rides"), view)
    assert "Reads 2 tables" in format_schema(view.find_table("hits_*"), view)
    carts = format_schema(view.find_table("carts"), view)
    assert "buyer.home.town STRING," in carts
    assert "items.sku STRING IN ARRAY items" in carts
    assert service.answer(Question("which table has hits?", intent="find")).tables[0] == "hits_*"


def test_an_array_that_repeats_a_total_and_a_suffix_with_dashes_are_warnings(service, monkeypatch):
    monkeypatch.setattr(context, "PROBE_SECONDS", 60)

    def list_codes(sql):
        return [issue.code for issue in review_sql(sql, service.open_view(), service.calendar())]

    assert list_codes("SELECT sum(c.total) FROM carts c, UNNEST(c.items) item") == ["inflated_total"]
    assert list_codes("SELECT sum(item.units) FROM carts c, UNNEST(c.items) item") == []
    assert list_codes("SELECT page FROM `hits_*` WHERE _TABLE_SUFFIX >= '2024-01-02'") == ["wrong_format"]


def test_a_table_is_repaired_inside_its_quotes(service):
    assert repair_without_llm("SELECT 1 FROM `public.cartz`", service.open_view()).sql == "SELECT 1 FROM public.carts"


def test_a_dbt_filter_may_name_a_nested_field(service):
    dimension = {"name": "tier", "type": "categorical", "expr": "buyer.tier"}
    models = [{"name": "carts", "entities": [{"name": "cart", "type": "primary"}], "dimensions": [dimension]}]
    gold = {"filter": {"where_filters": [{"where_sql_template": "{{ Dimension('cart__tier') }} = 'gold'"}]}}
    assert FilterTranslator(models, service.dialect).translate(gold) == ["cart.carts.buyer.tier = 'gold'"]


def test_a_policy_holds_inside_structs_and_wildcards(service):
    view = service.knowledge_base.open_view(Policy.from_grants(Grant(hidden=("pin", "hits_20240101.ip"))))
    for source in ("carts", "`public.carts`", "`hits_*`", "public.hits_*", "`hits_2024*` h"):
        rows = view.run(f"SELECT * FROM {source}").rows
        assert len(rows[0]) == (4 if "carts" in source else 1)
        assert "hidden" not in str(rows), source
    assert "card" not in format_schema(view.find_table("carts"), view)

    view = service.knowledge_base.open_view(Policy.from_grants(Grant(tables=("public.hits_[!2i]*", "*.hits_*02"))))
    assert view.list_table_names() == ["hits_20240102"]
    with pytest.raises(QueryError, match="no table"):
        view.run("SELECT * FROM `hits_*`")


def test_a_build_keeps_within_its_bytes_and_leaves_the_rest_unknown(tmp_path, monkeypatch):
    for module in (measure_table, samples):
        monkeypatch.setattr(module, "MAX_ROWS_READ_IN_FULL", 2)
    monkeypatch.setattr(measure_table, "MIN_SAMPLE_ROWS", 1)
    url, project = create(tmp_path)
    project.sizes |= {"rides": 5000 * GB, "hits_*": 20 * GB, "carts": 2 * GB}
    project.unestimated.add("carts")
    with closing(Service(Settings(warehouse=url, home=tmp_path, build_scan_gb=5, **servers.PATIENCE))) as service:
        report = service.build()
        billed = sum(size for _, size in project.billed)
        assert 0 < billed <= 5 * GB
        assert f"billed for {format_gigabytes(billed)} GB, of the 5 GB" in "".join(report.remarks)
        assert "ASKWELL_BUILD_SCAN_GB allows: " in report.gaps[0]

        view = service.open_view()
        assert view.find_table("city").profiles["city"].values == ["Oslo", "Rome"]
        assert view.find_table("carts").profiles == {}
        sampled = view.find_table("hits_*").profiles["page"]
        assert (sampled.estimated_fill, sampled.distinct, sampled.values) == (1, None, [])
        assert [match.values for match in find_exact_matches("help", view)] == [("help",)]
        assert service.answer(Question("how many rides?")).status != "answered"


def test_with_no_bytes_a_build_reads_only_metadata(tmp_path):
    url, project = create(tmp_path)
    with closing(Service(Settings(warehouse=url, home=tmp_path, build_scan_gb=0, **servers.PATIENCE))) as service:
        assert service.build().summary.startswith("tables: 7")
    assert project.billed == []


def test_probes_run_side_by_side(tmp_path, monkeypatch):
    three_at_once = threading.Barrier(3, timeout=60)
    waiting = iter(range(3))
    run = Warehouse.run

    def run_together(self, *arguments, **options):
        if next(waiting, None) is not None:
            three_at_once.wait()
        return run(self, *arguments, **options)

    monkeypatch.setattr(Warehouse, "run", run_together)
    with closing(Service(Settings(warehouse=create(tmp_path)[0], home=tmp_path, **servers.PATIENCE))) as service:
        assert service.build().gaps == []
    assert next(waiting, None) is None
