"""Fixed dates that stand for a relative period move with the calendar, or are refused."""

import random
from datetime import date, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from data.dialects import DIALECTS
from data.sql.parsing import parse
from kg.semantic.compiler import compile_query
from kg.semantic.query import MetricQuery, Unanswerable
from kg.taught.dates.merge_edit import merge_edit
from kg.taught.dates.relative import UnclearPlace, move_dates, require_movable
from kg.taught.editable_sql import apply_splices
from kg.text.periods import Calendar
from tests.fixtures import servers
from tests.kg.semantic.test_time_storage import STORAGES, serve, write_model, write_script

AS_OF = date(2024, 4, 10)
LATER = date(2024, 6, 5)
PERIODS = ["yesterday", "today", "last week", "this month", "last month", "month to date", "last 7 days", "this year"]
SHAPES = [
    {},
    {"compare": True},
    {"compare": True, "compare_to": "previous year"},
    {"grain": "day"},
    {"grain": "week", "compare": True},
    {"grain": "day", "running": "period"},
    {"grain": "day", "rolling": 3},
    {"average_per": "day"},
]
COUNT = "SELECT COUNT(*) FROM sales WHERE "


def on(day, zone="UTC"):
    return Calendar(datetime(day.year, day.month, day.day, 9, tzinfo=ZoneInfo(zone)))


def pick_day(seeded):
    first = date(2024, seeded.randint(2, 11), 1)
    return first + timedelta(days=seeded.choice([-1, 0, 1, seeded.randrange(28)]))


def test_moving_an_edit_equals_editing_what_is_compiled_that_day(governed):
    view = governed.open_view()
    seeded = random.Random(17)
    moved = 0
    for _ in range(120):
        query = MetricQuery(metrics=["revenue"], period=seeded.choice(PERIODS), **seeded.choice(SHAPES))
        days = pick_day(seeded), pick_day(seeded)
        try:
            old, new = (
                compile_query(query, view.semantic_model, on(day)).sql.replace("<> 9", "NOT IN (2, 9)") for day in days
            )
        except Unanswerable:
            continue
        sql = move_dates(old, f"revenue {query.period}", days[0], view, on(days[1]), query)
        assert view.warehouse.parse(sql) == view.warehouse.parse(new), (query, days)
        moved += 1
    assert moved > 90


@pytest.mark.parametrize("zone", ["Europe/London", "Australia/Adelaide"])
@pytest.mark.parametrize("engine", ["sqlite", "duckdb"])
def test_every_storage_moves_with_or_without_the_metric_query(engine, zone, tmp_path):
    view = serve(engine, tmp_path, write_script(), write_model(engine), timezone=zone).open_view()
    seeded = random.Random(3)
    for name in [*STORAGES] * 2:
        query = MetricQuery(metrics=[f"by_{name}"], period=seeded.choice(PERIODS))
        days = pick_day(seeded), pick_day(seeded)
        old, new = (compile_query(query, view.semantic_model, on(day, zone)).sql for day in days)
        for given in (query, None):
            assert move_dates(old, f"calls {query.period}", days[0], view, on(days[1], zone), given) == new, name


def test_a_unix_time_that_is_turned_into_an_instant_moves_across_a_clock_change(tmp_path):
    zone = ZoneInfo("Pacific/Auckland")
    script = "CREATE TABLE sales AS SELECT TIMESTAMPTZ '2024-03-05 10:00:00+00' AS sold_at"
    view = servers.open_service("duckdb", tmp_path, script, timezone=zone.key).open_view()

    def write(month):
        start, end = (int(datetime(2024, month + step, 1, tzinfo=zone).timestamp()) for step in (0, 1))
        return f"{COUNT}sold_at >= TO_TIMESTAMP({start}) AND sold_at < TO_TIMESTAMP({end})"

    assert move_dates(write(3), "sales last month", AS_OF, view, on(LATER, zone.key)) == write(5)


@pytest.mark.parametrize("name", ["postgres", "trino", "snowflake", "mysql", "bigquery"])
def test_the_merge_reads_every_dialect(governed, name):
    view = governed.open_view()
    query = MetricQuery(metrics=["revenue"], period="last month", grain="day", compare=True)
    old, new = (compile_query(query, view.semantic_model, on(day)).tree.sql(name) for day in (AS_OF, date(2024, 5, 2)))
    edited = old.replace("<> 9", "= 1")
    merge = merge_edit(edited, old, new, DIALECTS[name])
    assert parse(apply_splices(edited, merge.splices), DIALECTS[name]) == parse(
        new.replace("<> 9", "= 1"), DIALECTS[name]
    )


@pytest.mark.parametrize(
    ("period", "template", "old", "new"),
    [
        ("last month", "sold_at >= '{}' AND sold_at < '{}' -- kept", "2024-03-01 2024-04-01", "2024-05-01 2024-06-01"),
        ("last month", "date(sold_at) BETWEEN '{}' AND '{}'", "2024-03-01 2024-03-31", "2024-05-01 2024-05-31"),
        ("last week", "'{}' <= sold_at AND sold_at <= '{} 23:59:59'", "2024-04-01 2024-04-07", "2024-05-27 2024-06-02"),
        ("yesterday", "CAST(sold_at AS DATE) = DATE '{}'", "2024-04-09", "2024-06-04"),
        ("last month", "substr(sold_at, 1, 7) = '{}'", "2024-03", "2024-05"),
        ("this month", "sold_at >= '{}'", "2024-04-01", "2024-06-01"),
        ("this month", "date(sold_at) BETWEEN '{}' AND '{}'", "2024-04-01 2024-04-10", "2024-06-01 2024-06-05"),
        (
            "last month",
            "sold_at >= '{}' AND sold_at < '{}' "
            "AND customer_id IN (SELECT id FROM customers WHERE joined_on > '2023-01-01')",
            "2024-03-01 2024-04-01",
            "2024-05-01 2024-06-01",
        ),
        (
            "last month and the month before",
            "sold_at >= '{}' AND sold_at < '{}' GROUP BY sold_at >= '{}'",
            "2024-02-01 2024-04-01 2024-03-01",
            "2024-04-01 2024-06-01 2024-05-01",
        ),
        (
            "last month and in February 2024",
            "(sold_at >= '{}' AND sold_at < '{}') OR (sold_at >= '2024-02-01' AND sold_at < '2024-03-01')",
            "2024-03-01 2024-04-01",
            "2024-05-01 2024-06-01",
        ),
    ],
)
def test_written_dates_move(governed, period, template, old, new):
    view = governed.open_view()
    sql = COUNT + template.format(*old.split())
    assert move_dates(sql, f"sales {period}", AS_OF, view, on(LATER)) == COUNT + template.format(*new.split())
    assert move_dates(sql, f"sales {period}", AS_OF, view, on(AS_OF)) == sql
    require_movable(sql, f"sales {period}", AS_OF, view, on(AS_OF))


MARCH = "sold_at >= '2024-03-01' AND sold_at < '2024-04-01'"


@pytest.mark.parametrize(
    ("period", "as_of", "sql"),
    [
        ("last month", AS_OF, COUNT + "sold_at >= '2024-03-02' AND sold_at < '2024-04-01'"),
        ("last month", AS_OF, COUNT + "status = 1"),
        ("last month", AS_OF, f"SELECT COUNT(*) / 31.0 FROM sales WHERE {MARCH}"),
        ("last month", AS_OF, f"SELECT 'March', COUNT(*) FROM sales WHERE {MARCH}"),
        ("last month", AS_OF, f"SELECT COUNT(*) AS march_sales FROM sales WHERE {MARCH}"),
        ("last month", AS_OF, f"{COUNT}{MARCH} AND id IN (SELECT id FROM customers WHERE joined_on < '2024-03-01')"),
        ("last month", AS_OF, f"{COUNT}({MARCH}) OR (sold_at >= '2022-03-01' AND sold_at < '2022-04-01')"),
        ("month to date", date(2024, 4, 1), COUNT + "date(sold_at) = '2024-04-01'"),
        ("yesterday or last Monday", date(2024, 4, 9), COUNT + "date(sold_at) = '2024-04-08'"),
        ("last weekend", AS_OF, COUNT + "date(sold_at) BETWEEN '2024-04-06' AND '2024-04-07'"),
    ],
)
def test_doubtful_dates_are_refused(governed, period, as_of, sql):
    with pytest.raises(UnclearPlace):
        require_movable(sql, f"sales {period}", as_of, governed.open_view(), on(as_of))


def test_the_question_outranks_a_metric_query_with_fixed_dates(governed):
    view = governed.open_view()
    query = MetricQuery(metrics=["revenue"], period="March 2024")
    sql = compile_query(query, view.semantic_model, on(AS_OF)).sql
    moved = move_dates(sql, "revenue last month", AS_OF, view, on(LATER), query)
    assert moved == sql.replace("2024-03-01", "2024-05-01").replace("2024-04-01", "2024-06-01")
