from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest
import sqlglot
from sqlglot import exp

from data.dialects import DIALECTS
from data.dialects.duckdb import DuckdbDialect
from kg.semantic.compiler import compile_query
from kg.semantic.model import SemanticModel
from kg.semantic.query import Ambiguous, MetricQuery, Unanswerable
from kg.sql_checks.rules import collect_warnings
from kg.sql_checks.rules.context import QueryInspection
from kg.text.periods import Calendar
from tests.fixtures import store
from tests.fixtures.star import Star

NOW = datetime(2024, 4, 10, tzinfo=UTC)


def run_query(service, calendar=None, **fields):
    view = service.open_view()
    return view.run(compile_query(MetricQuery(**fields), view.semantic_model, calendar or Calendar(NOW)).sql).rows


def test_one_metric_reads_as_an_analyst_would_write_it(governed):
    query = MetricQuery(metrics=["sale_count"], dimensions=["bands"], period="last month")
    model = governed.open_view().semantic_model
    sql = " ".join(compile_query(query, model, Calendar(NOW)).sql.split())
    start, end = (
        f"'{day}'" if model.dialect.name == "sqlite" else f"CAST('{day}' AS DATE)"
        for day in ("2024-03-01", "2024-04-01")
    )
    assert sql.replace(" NULLS LAST", "") == (
        "SELECT bands.name AS band, COUNT(*) AS sale_count FROM sales LEFT JOIN bands ON sales.band_id = bands.id "
        f"WHERE sales.status <> 9 AND sales.sold_at >= {start} AND sales.sold_at < {end} "
        "GROUP BY 1 ORDER BY sale_count DESC, band"
    )


def test_each_output_column_has_a_role_and_a_unit(own_store):
    view = own_store(store.MODEL.replace("name: RPS,", "name: RPS, unit: share,")).open_view()
    query = MetricQuery(metrics=["rps"], dimensions=["customers"], period="March 2024", compare=True)
    compiled = compile_query(query, view.semantic_model, Calendar(NOW))
    assert [column.name for column in compiled.columns] == view.run(compiled.sql).columns
    assert [(column.role, column.metric, column.unit) for column in compiled.columns] == [
        ("dimension", None, "label"),  # Two customers share a name, so the key comes too.
        ("dimension", None, "label"),
        ("value", "rps", "share"),
        ("previous", "rps", "share"),
        ("change", "rps", "points of share"),
        ("change_percent", "rps", "percent"),
    ]
    series = compile_query(MetricQuery(metrics=["revenue"], grain="week"), view.semantic_model, Calendar(NOW))
    assert [column.role for column in series.columns] == ["time", "value"]


def test_a_metric_cannot_hide_the_comparison_column_of_another(own_store):
    model = own_store(store.MODEL + "  - {name: revenue before, formula: revenue + 1}").open_view().semantic_model
    query = MetricQuery(metrics=["revenue", "revenue_before"], period="March 2024", compare=True)
    with pytest.raises(Unanswerable, match="one at a time"):
        compile_query(query, model, Calendar(NOW))


@pytest.mark.parametrize(("operator", "rows"), [("is", [[3]]), ("is_not", [[2]])])
def test_compiled_sql_passes_the_checks_that_an_edited_query_gets(governed, operator, rows):
    view = governed.open_view()
    band = {"dimension": "bands", "operator": operator, "values": ["AC/DC"]}
    sql = compile_query(MetricQuery(metrics=["sale_count"], conditions=[band]), view.semantic_model, Calendar(NOW)).sql
    assert (view.run(sql).rows, collect_warnings(QueryInspection(sql, view, Calendar(NOW)))) == (rows, [])


@pytest.mark.parametrize(
    ("fields", "rows"),
    [
        ({"metrics": ["revenue"]}, [[150.75]]),
        ({"metrics": ["rps"]}, [[0.4]]),
        (
            {"metrics": ["revenue", "returns"], "dimensions": ["bands"]},
            [["AC/DC", 130.5, 12], ["Rock And Roll", 20, 0], [None, 0.25, 0]],
        ),
        (
            {"metrics": ["net_revenue"], "grain": "month", "period": "Q1 2024"},
            [["2024-01", 10.5], ["2024-02", 60], ["2024-03", 68]],
        ),
        (
            {"metrics": ["sale_count"], "dimensions": ["customers"]},
            [[1, "Quill", 2], [2, "Quill", 1], [3, "Rowan", 1], [None, None, 1]],
        ),
        ({"metrics": ["revenue"], "period": "March 2024", "compare": True}, [[80, 60, 20, pytest.approx(100 / 3)]]),
        ({"metrics": ["rps"], "period": "2020"}, [[None]]),
        ({"metrics": ["revenue"], "filters": ["early sales"], "period": "February 2024"}, [[20]]),
        ({"metrics": ["revenue"], "dimensions": ["sales.size"], "order": "lowest", "limit": 1}, [["small", 30.75]]),
        (
            {"metrics": ["sale_count"], "conditions": [{"dimension": "grade", "operator": "is_not", "values": ["A+"]}]},
            [[3]],
        ),
        (
            {"metrics": ["sale_count"], "conditions": [{"dimension": "cents", "operator": ">=", "values": [4000]}]},
            [[2]],
        ),
        ({"metrics": ["sale_count"], "conditions": [{"dimension": "bands", "values": ["x' OR '1'='1"]}]}, [[0]]),
        (
            {
                "metrics": ["sale_count"],
                "dimensions": ["destination.countries", "customer.countries"],
                "period": "2024-02-01",
            },
            [["Austria", "Germany", 1]],
        ),
    ],
)
def test_a_query_returns_the_expected_rows(governed, fields, rows):
    assert run_query(governed, **fields) == rows


def test_a_dimension_with_two_join_paths_is_ambiguous(governed):
    with pytest.raises(Ambiguous) as caught:
        run_query(governed, metrics=["revenue"], dimensions=["countries"])
    assert [candidate.dimensions for candidate in caught.value.candidates] == [
        ["destination.countries"],
        ["customer.country.countries"],
    ]


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"metrics": ["revenue"], "dimensions": ["returns"]}, "counted twice"),
        ({"metrics": ["revenue", "target"], "dimensions": ["bands"]}, "counted twice"),
        ({"metrics": ["target"], "period": "last week"}, "stored by month"),
        ({"metrics": ["target"], "grain": "week"}, "stored by month"),
        ({"metrics": ["revenue"], "period": "lately"}, "recognise the period"),
        ({"metrics": ["revenue"], "compare": True}, "needs a period"),
        ({"metrics": ["profit"]}, "no metric `profit`"),
        ({"metrics": ["revenue"], "dimensions": ["colour"]}, "no dimension `colour`"),
        ({"metrics": []}, "at least one"),
    ],
)
def test_an_unsafe_or_invalid_query_is_refused(governed, fields, cause):
    with pytest.raises(Unanswerable, match=cause):
        run_query(governed, **fields)


@pytest.mark.parametrize("engine", ["sqlite", "duckdb"])
def test_times_stored_in_another_zone_are_converted(own_store, engine):
    service = own_store(store.MODEL.replace("sold_at, type: time", "sold_at, type: time, timezone: UTC"), engine)
    berlin = Calendar(NOW.astimezone(ZoneInfo("Europe/Berlin")))
    assert run_query(service, berlin, metrics=["revenue"], period="February 2024") == [[70.5]]
    assert run_query(service, berlin, metrics=["revenue"], grain="month")[0] == ["2024-02", 70.5]


class UnsupportedDialect(DuckdbDialect):
    """Standard SQL, as sqlglot writes it for an engine that has no dialect class."""

    name = "bigquery"


@pytest.mark.parametrize(
    "dialect",
    [DIALECTS["postgres"], DIALECTS["trino"], DIALECTS["snowflake"], UnsupportedDialect()],
    ids=lambda dialect: dialect.name,
)
def test_other_dialects_get_the_same_query(own_store, dialect):
    view = own_store(engine="duckdb").open_view()
    query = MetricQuery(metrics=["rps", "revenue"], dimensions=["bands"], grain="quarter", period="2024")
    calendar = Calendar(NOW, year_start=2)
    sql = compile_query(
        query, SemanticModel.from_spec(view.graph.load_model_spec(), view.find_table, dialect), calendar
    ).sql
    expected = view.run(compile_query(query, view.semantic_model, calendar).sql).rows
    assert view.run(sqlglot.transpile(sql, dialect.name, "duckdb")[0]).rows == expected
    for division in sqlglot.parse_one(sql, dialect.name).find_all(exp.Div):
        assert not division.args.get("typed") or isinstance(division.left, exp.Cast)


@pytest.mark.parametrize("engine", ["sqlite", "duckdb"])
@pytest.mark.parametrize("seed", range(8))
def test_compiled_results_equal_plain_python_on_random_stars(serve, tmp_path, engine, seed):
    star = Star(seed)
    service = serve(star.write_script(), engine)
    service.knowledge_base.import_files([store.write(tmp_path, star.write_model())])
    view = service.open_view()
    for _ in range(25):
        query = star.make_query()
        calendar = Calendar(NOW, star.random.randrange(7), star.random.choice([1, 1, 2, 7, 12]))
        rows = view.run(compile_query(query, view.semantic_model, calendar).sql).rows
        star.assert_correct(rows, query, calendar)
