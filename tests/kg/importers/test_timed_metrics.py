"""Snapshot, cumulative and offset metrics, from YAML and from dbt: figures, errors, policies and exports."""

import json

import pytest

from agents.core.question import Question
from data.errors import SetupError
from data.policy import Grant, Policy
from kg.semantic.compiler import compile_query
from kg.semantic.query import MetricQuery
from kg.semantic.spec import Metric
from tests.kg.importers.test_dbt_metrics import make_derived, make_filter, make_metric

SCRIPT = """
CREATE TABLE readings (id INTEGER PRIMARY KEY, read_at TIMESTAMP, meter_no INTEGER, state TEXT, amount INTEGER);
INSERT INTO readings VALUES
    (1, '2024-02-01 09:00:00', 1, 'final', 1), (2, '2024-03-01 09:00:00', 1, 'final', 2),
    (3, '2024-03-20 08:00:00', 1, 'draft', 4), (4, '2024-03-20 09:00:00', 1, 'draft', 8),
    (5, '2024-03-10 09:00:00', 2, 'final', 16), (6, '2024-03-31 09:00:00', NULL, 'draft', 32);
CREATE TABLE holders (id INTEGER PRIMARY KEY, joined_on DATE);
INSERT INTO holders VALUES (1, '2024-01-05'), (2, '2024-03-05');
"""
ENTITIES = """
entities:
  - {name: readings, table: readings, key: id, time: read_at, attributes: [{name: read_at, type: time}]}
  - {name: undated, table: holders}
  - {name: monthly, table: holders, time: joined_on, attributes: [{name: joined_on, type: time, grain: month}]}
metrics:
  - {name: flow, entity: readings, sql: SUM(amount)}
  - {name: closing, entity: readings, sql: SUM(amount), snapshot: last, snapshot_by: meter_no}
  - {name: opening, entity: readings, sql: SUM(amount), snapshot: first}
  - {name: recent, formula: flow, cumulative: 30 days, cumulative_at: first}
  - {name: earlier, formula: flow, offset: 1 month}
"""
FINAL = make_filter("{{ Dimension('reading__state') }} = 'final'")
SINCE_MARCH = make_filter("{{ TimeDimension('metric_time', 'day') }} >= '2024-03-01'")
MONTH = {"count": 1, "granularity": "month"}


def make_balance(name, choice="max", groupings=(), over="read_at"):
    options = {"name": over, "window_choice": choice, "window_groupings": groupings}
    return {"name": name, "agg": "sum", "expr": "amount", "non_additive_dimension": options}


def make_cumulative(name, measure="flow", **options):
    params = {"measure": measure and {"name": measure}, "cumulative_type_params": options}
    return {"name": name, "type": "cumulative", "type_params": params}


def make_manifest(*metrics):
    model = {
        "name": "readings",
        "defaults": {"agg_time_dimension": "read_at"},
        "node_relation": {"schema_name": "main", "alias": "readings"},
        "entities": [
            {"name": "reading", "type": "primary", "expr": "id"},
            {"name": "meter", "type": "foreign", "expr": "meter_no"},
        ],
        "dimensions": [{"name": "read_at", "type": "time"}, {"name": "state", "type": "categorical"}],
        "measures": [
            {"name": "flow", "agg": "sum", "expr": "amount"},
            make_balance("latest"),
            make_balance("latest_by_meter", groupings=["meter"]),
            make_balance("earliest_by_meter", "min", ["meter"]),
            make_balance("otherwise_dated", over="billed_at"),
        ],
    }
    return json.dumps({"semantic_models": [model], "metrics": [make_metric("flow", measure="flow"), *metrics]})


DBT_METRICS = [
    make_metric("holder_count", measure="latest"),
    make_metric("closing", measure="latest_by_meter"),
    make_metric("opening", measure="earliest_by_meter"),
    make_metric("settled", measure="latest_by_meter", filter=FINAL),
    make_derived("settled_twice", "closing * 2", {"name": "closing", "filter": FINAL}),
    make_cumulative("ever"),
    make_cumulative("recent", window={"count": 15, "granularity": "days"}, period_agg="last"),
    make_cumulative("settled_ever", None, metric={"name": "flow", "filter": FINAL}, period_agg="last"),
    {"name": "legacy", "type": "cumulative", "type_params": {"measure": {"name": "flow"}, "grain_to_date": "month"}},
    make_derived("gain", "flow - old", {"name": "flow"}, {"name": "flow", "alias": "old", "offset_window": MONTH}),
]
DBT_FIGURES = {
    "holder_count": 32,
    "closing": 28,
    "opening": 18,
    "settled": 18,
    "settled_twice": 36,
    "ever": 3,
    "recent": 44,
    "settled_ever": 19,
    "legacy": 2,
    "gain": 61,
}
YAML_FIGURES = {"closing": 56, "opening": 2, "recent": 3, "earlier": 1}
FILES = {
    "semantic_manifest.json": (make_manifest(*DBT_METRICS), DBT_FIGURES),
    "model.yml": (ENTITIES, YAML_FIGURES),
}


@pytest.fixture
def load(serve, tmp_path):
    def import_text(file_name, text, engine="sqlite"):
        service = serve(SCRIPT, engine)
        (tmp_path / file_name).write_text(text)
        return service, service.knowledge_base.import_files([tmp_path / file_name])

    return import_text


def compute_march(service, names):
    view = service.open_view()
    queries = {name: MetricQuery(metrics=[name], period="March 2024", grain="month") for name in names}
    return {
        name: view.run(compile_query(query, view.semantic_model, service.calendar()).sql).rows[0][1]
        for name, query in queries.items()
    }


@pytest.mark.parametrize("file_name", FILES)
@pytest.mark.parametrize("edit", ["", "# Edited.\n"])
def test_figures_are_right_and_survive_an_export(load, file_name, edit):
    text, figures = FILES[file_name]
    service, _ = load(file_name, text)
    assert compute_march(service, figures) == figures
    moved, _ = load("export.yml", edit + "".join(service.knowledge_base.export(without=[])), "duckdb")
    assert compute_march(moved, figures) == figures


def test_importing_again_brings_a_metric_that_was_left_out(load, tmp_path):
    service, _ = load("semantic_manifest.json", make_manifest(make_metric("closing", "conversion")))
    assert "left out" in service.answer(Question("closing in March 2024")).summary
    (tmp_path / "semantic_manifest.json").write_text(make_manifest(*DBT_METRICS))
    report = service.knowledge_base.import_files([tmp_path / "semantic_manifest.json"])
    assert report == ["semantic_manifest.json: entities: 1, metrics: 11"]
    service.knowledge_base.build()
    assert service.answer(Question("closing in March 2024")).result.rows == [[28]]


def test_a_metric_outranks_the_drafted_count_of_the_same_name(load):
    service, _ = load("semantic_manifest.json", make_manifest(*DBT_METRICS))
    assert service.answer(Question("holder count in March 2024")).result.rows == [[32]]


def test_the_column_of_a_balance_is_never_summed_over_time(load):
    service, _ = load("semantic_manifest.json", make_manifest(*DBT_METRICS))
    assert service.answer(Question("sum of reading amount")).status == "declined"


def test_a_series_says_when_it_is_read_on_each_first_day(load):
    service, _ = load("semantic_manifest.json", make_manifest(*DBT_METRICS))
    model = service.open_view().semantic_model
    notes = [
        compile_query(MetricQuery(metrics=[name], grain=grain, period="March 2024"), model, service.calendar()).notes
        for name, grain in [("ever", "month"), ("ever", "day"), ("recent", "month")]
    ]
    assert notes == [["The cumulative figure is that of the first day of each month, as its metric defines."], [], []]


def test_what_has_no_exact_equivalent_is_listed_with_its_reason(load):
    reasons = {
        "not as its average": make_cumulative("a", period_agg="average"),
        "by `hour`": make_cumulative("b", window={"count": 3, "granularity": "hour"}),
        "by `fiscal_year`": make_cumulative("c", grain_to_date="fiscal_year"),
        "no window of 0 days": make_cumulative("d", window={"count": 0, "granularity": "day"}),
        "accumulates a non-additive measure": make_cumulative("e", "latest"),
        "filter on its own time": make_cumulative("f") | {"filter": SINCE_MARCH},
        "also has a filter": make_derived("g", "flow", {"name": "flow", "offset_window": MONTH, "filter": SINCE_MARCH}),
        "start of its month": make_derived("h", "flow", {"name": "flow", "offset_to_grain": "month"}),
        "dated by another dimension": make_metric("i", measure="otherwise_dated"),
    }
    _, report = load("semantic_manifest.json", make_manifest(*reasons.values()))
    listed = {line.split("`")[1]: line for line in report[1:]}
    assert len(listed) == len(reasons)
    for reason, metric in reasons.items():
        assert reason in listed[metric["name"]]


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ("entity: undated, sql: COUNT(*), snapshot: last", "Give the entity `undated` or the metric `bad` a `time`"),
        ("entity: undated, sql: COUNT(*), cumulative: all time", "needs to know when each row is from"),
        ("entity: undated, sql: COUNT(*), offset: 1 year", "needs to know when each row is from"),
        ("entity: monthly, sql: COUNT(*), cumulative: 3 months", "`joined_on` is stored by month"),
        ("entity: readings, sql: COUNT(*), snapshot: last, snapshot_by: nope", "There is no column `nope`"),
        ("entity: readings, sql: COUNT(*), snapshot: last, snapshot_by: MAX(id)", "cannot use an aggregate"),
        ("entity: readings, sql: COUNT(*), snapshot_by: id", "`snapshot_by` needs `snapshot`"),
        ("entity: readings, sql: COUNT(*), snapshot_grain: day", "need `snapshot`"),
        ("formula: flow, cumulative_at: first", "`cumulative_at` needs `cumulative`"),
        ("formula: closing, cumulative: all time", "It accumulates a snapshot"),
        ("formula: recent, cumulative: all time", "or a cumulative metric"),
        ("formula: flow, cumulative: lately", "write `all time`"),
        ("formula: flow, offset: -1 month", "write a length"),
    ],
)
def test_a_bad_definition_gets_its_line_and_a_reason(load, fields, message):
    with pytest.raises(SetupError, match=r"model\.yml:12: ") as error:
        load("model.yml", f"{ENTITIES}  - {{name: bad, {fields}}}\n")
    assert message in str(error.value)


@pytest.mark.parametrize(("column", "visible"), [("meter_no", ["opening", "recent", "earlier"]), ("read_at", [])])
def test_a_policy_hides_a_metric_with_its_time_or_owner(load, column, visible):
    service, _ = load("model.yml", ENTITIES)
    policy = Policy.from_grants(Grant(("*",), (f"*.readings.{column}",)))
    model = service.knowledge_base.open_view(policy).semantic_model
    assert [name for name in YAML_FIGURES if model.find(Metric, name)] == visible
