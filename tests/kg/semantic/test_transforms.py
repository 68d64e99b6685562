"""Each transform, and each pair of them, equals a plain Python computation on every engine."""

import random
from decimal import Decimal
from itertools import combinations

import pytest

from data.policy import Grant, Policy
from kg.semantic.compiler import compile_query
from kg.semantic.query import MetricQuery, Unanswerable
from tests.fixtures import ledger, servers
from tests.fixtures.analyst import Analyst, describe_row
from tests.fixtures.analyst_days import list_days
from tests.fixtures.analyst_scopes import meets

LEDGER = ledger.Ledger(0)
EXCLUSIVE = [{"running", "rolling"}, {"running", "average"}, {"rolling", "average"}]
PAIRS = [pair for pair in map(set, combinations(ledger.TRANSFORMS, 2)) if pair not in EXCLUSIVE]
COMBINATIONS = [set(), *({name} for name in ledger.TRANSFORMS), *PAIRS]
QUERIES_BY_ENGINE = {"sqlite": 6, "duckdb": 3, "postgres": 3, "trino": 1, "snowflake": 1, "mysql": 2, "bigquery": 1}
MAX_TRIES = 40
ALL_ROWS = 100_000


@pytest.fixture(
    scope="module", params=[pytest.param(name, marks=pytest.mark.xdist_group(name)) for name in servers.ENGINES]
)
def service(request, tmp_path_factory):
    return LEDGER.serve(request.param, tmp_path_factory.mktemp("ledger"))


def name_transforms(transforms):
    return "+".join(sorted(transforms)) or "none"


def normalize(rows):
    def round_number(cell):
        return float(f"{round(float(cell), 9):.9g}") + 0.0 if isinstance(cell, int | float | Decimal) else cell

    return sorted(([round_number(cell) for cell in row] for row in rows), key=repr)


def assert_equal_to_analyst(view, transforms, count):
    """Check that `count` random queries with these transforms are answered, and rightly."""
    rng = random.Random(f"{view.warehouse.dialect.name} {name_transforms(transforms)}")
    answered = 0
    for _ in range(MAX_TRIES):
        query = ledger.make_query(rng, transforms)
        calendar = ledger.make_calendar(rng)
        try:
            compiled = compile_query(query, view.semantic_model, calendar)
        except Unanswerable:
            continue
        result = view.run(compiled.sql, ALL_ROWS)
        assert [name.lower() for name in result.columns] == [column.name for column in compiled.columns]
        assert normalize(result.rows) == normalize(Analyst(LEDGER, query, calendar).answer()), (query, calendar)
        answered += 1
        if answered == count:
            return
    pytest.fail(f"Only {answered} of {MAX_TRIES} queries were answered.")


@pytest.mark.parametrize("transforms", COMBINATIONS, ids=name_transforms)
def test_transforms_equal_plain_python(service, transforms):
    view = service.open_view()
    assert_equal_to_analyst(view, transforms, QUERIES_BY_ENGINE[view.warehouse.dialect.name])


def test_a_policy_that_hides_another_column_changes_no_figure(service):
    view = service.knowledge_base.open_view(Policy.from_grants(Grant(hidden=("sales.id", "refunds.id", "levels.id"))))
    for name in ledger.TRANSFORMS:
        assert_equal_to_analyst(view, {name}, 1)


def test_records_are_the_rows_behind_a_figure_with_ties_and_without_personal_columns(service):
    view = service.open_view()
    rng = random.Random(0)
    for _ in range(6):
        figure = ledger.make_query(rng, {"exclude"})
        calendar = ledger.make_calendar(rng)
        period = calendar.parse_period(figure.period or "2023")
        query = MetricQuery(
            metrics=[rng.choice(["revenue", "buyers"])],
            conditions=figure.conditions,
            period=figure.period or "2023",
            records={"sort_by": "amount"},
            order=rng.choice(["highest", "lowest"]),
            limit=rng.choice([0, 1, 5]),
        )
        days = set(list_days(period.start, period.end))
        rows = [describe_row(row, calendar.now.tzinfo) for row in LEDGER.tables["sales"]]
        rows = [row for row in rows if row["day"] in days and meets(row, query.conditions[0])]
        if query.limit:
            amounts = sorted(
                (row["amount"] for row in rows if row["amount"] is not None), reverse=query.order == "highest"
            )
            rows = [row for row in rows if row["amount"] in amounts[: query.limit]]
        result = view.run(compile_query(query, view.semantic_model, calendar).sql)
        assert [name.lower() for name in result.columns] == ["id", "seen", "amount"]
        assert sorted(row[0] for row in result.rows) == [row["id"] for row in rows], (query, calendar)


ODD_VALUES = {
    "metrics": [[], ["revenue", "revenue"], ["rows:revenue", "sale_count"], ["rows:net"], ["a/b/"], ["records:sales"]],
    "dimensions": [["metric_time"], ["metric_time.minute"], ["shops"], ["seen"], ["shops.kind", "shops.kind"], [""]],
    "conditions": [
        [{"dimension": "metric_time.day_of_week", "values": [True, 9]}],
        [{"dimension": "metric_time.day_of_week", "operator": ">", "values": []}],
        [{"dimension": "metric_time.hour_of_day", "operator": "key_is", "values": ["9"]}],
        [{"dimension": "amount", "operator": ">", "values": [float("inf")]}],
    ],
    "period": ["0001-01-01 to 9999-12-30", "last 2000 years", "before 2023", "after 2030", "2031", "1999", "lately"],
    "grain": ["year", ""],
    "compare_to": ["previous", "since 2023", "0001-01-01", "2031", "previous day"],
    "share": [{"of": ["x"]}, {"within": ["month"]}, {}],
    "rolling": [-1, 1, 1000],
    "average_per": ["year", "week"],
    "thresholds": [[{"metric": "revenue", "operator": "<", "value": value}] for value in (float("nan"), 1e300, -0.5)],
    "count_groups": [True],
    "records": [{}, {"sort_by": "shops"}, {"show": ["shops", "metric_time.hour_of_day"]}],
    "limit": [-1, 10**30, 1],
    "limit_within": [["x"], ["month"], [""]],
    "rank_by": ["change"],
}


def test_any_valid_query_runs_or_is_refused(tmp_path):
    view = LEDGER.serve("sqlite", tmp_path).open_view()
    rng = random.Random(0)
    answered = 0
    for _ in range(400):
        fields = ledger.make_query(rng, rng.choice(COMBINATIONS)).model_dump()
        fields |= {name: rng.choice(ODD_VALUES[name]) for name in rng.sample(list(ODD_VALUES), rng.randint(1, 2))}
        try:
            compiled = compile_query(MetricQuery(**fields), view.semantic_model, ledger.make_calendar(rng))
        except Unanswerable:
            continue
        assert view.run(compiled.sql).columns == [column.name for column in compiled.columns], fields
        answered += 1
    assert answered > 40
