"""Each way of storing a time gives the days, weeks and months that zoneinfo gives, on every engine."""

import random
import sqlite3
from collections import Counter
from contextlib import closing
from datetime import UTC, date, datetime, timedelta
from itertools import cycle
from zoneinfo import ZoneInfo

import pytest
from sqlglot import exp

from agents.core.question import Question
from data.dialects import DIALECTS
from data.errors import AskwellError
from kg.semantic.compiler import compile_query
from kg.semantic.query import MetricQuery
from kg.text.periods import Calendar
from tests.fixtures import servers, store

ZONES = ["Australia/Adelaide", "America/New_York", "UTC"]
ENGINES_AND_ZONES = [
    pytest.param(engine, zone, marks=pytest.mark.xdist_group(engine))
    for engine in servers.ENGINES
    for zone in (ZONES[:1] if engine in servers.SLOW_ENGINES else ZONES)
]
TOKYO = ZoneInfo("Asia/Tokyo")
DENVER = ZoneInfo("America/Denver")


def make_moments():
    """Moments around the ends of months and the changes to summer time, and some at random."""
    seeded = random.Random(7)
    edges = [datetime(2024, month, day, tzinfo=UTC) for month, day in [(1, 1), (3, 10), (3, 31), (4, 1), (4, 7)]]
    near_edges = [edge + timedelta(hours=hours, seconds=-1) for edge in edges for hours in range(-14, 12, 3)]
    return near_edges + [edges[0] + timedelta(seconds=seeded.randrange(200 * 86_400)) for _ in range(15)]


def read_as_instant(moment, zone):
    return moment.astimezone(zone).date()


def read_as_is(moment, zone):
    return moment.date()


def wall_time(moment, separator=" "):
    return f"'{moment.replace(tzinfo=None).isoformat(separator)}'"


MOMENTS = make_moments()
# By column: its type, how a moment is written in it, its attribute's fields, and the team's day of that moment.
STORAGES = {
    "plain_date": ("DATE", lambda moment: f"'{moment.date()}'", "timezone: UTC", read_as_is),
    "team_time": ("TIMESTAMP", wall_time, "", read_as_is),
    "utc_time": ("TIMESTAMP", wall_time, "timezone: UTC", read_as_instant),
    "tokyo_time": ("TIMESTAMP", lambda moment: wall_time(moment.astimezone(TOKYO)), "timezone: Japan", read_as_instant),
    "instant": ("TIMESTAMPTZ", lambda moment: f"'{moment.astimezone(TOKYO)}'", "timezone: Japan", read_as_instant),
    "date_text": ("TEXT", lambda moment: f"'{moment.date()}'", "timezone: UTC", read_as_is),
    "team_text": ("TEXT", lambda moment: wall_time(moment, "T"), "", read_as_is),
    "utc_text": ("TEXT", lambda moment: wall_time(moment, "T"), "timezone: UTC", read_as_instant),
    "z_text": ("TEXT", lambda moment: f"'{moment:%Y-%m-%dT%H:%M:%S}.250Z'", "", read_as_instant),
    "offset_text": ("TEXT", lambda moment: f"'{moment.astimezone(DENVER)}'", "timezone: UTC", read_as_instant),
    "short_offset_text": ("TEXT", lambda moment: f"'{moment:%Y-%m-%d %H:%M:%S}+00'", "", read_as_instant),
    "epoch_s": ("BIGINT", lambda moment: int(moment.timestamp()), "timezone: Japan", read_as_instant),
    "epoch_ms": ("BIGINT", lambda moment: int(moment.timestamp()) * 1000 + 999, "", read_as_instant),
    "epoch_us": ("BIGINT", lambda moment: int(moment.timestamp()) * 10**6, "", read_as_instant),
    "epoch_date": ("BIGINT", lambda moment: int(moment.timestamp()) // 86_400 * 86_400, "", read_as_is),
    "epoch_text": ("TEXT", lambda moment: f"'{int(moment.timestamp())}'", "", read_as_instant),
    "date_number": ("INTEGER", lambda moment: f"{moment:%Y%m%d}", "timezone: UTC", read_as_is),
    "date_digits": ("TEXT", lambda moment: f"'{moment:%Y%m%d}'", "", read_as_is),
}
# Expressions have no declared type.
EXPRESSIONS = {f"{name}_expression": name for name in ("plain_date", "utc_time", "instant", "epoch_s", "z_text")}
BUCKETS = {
    "day": str,
    "week": lambda day: str(day - timedelta(days=day.weekday())),
    "month": lambda day: f"{day:%Y-%m}",
    "quarter": lambda day: str(date(day.year, (day.month - 1) // 3 * 3 + 1, 1)),
    "year": lambda day: str(day.year),
}


def write_script():
    columns = ", ".join(f"{name} {storage[0]}" for name, storage in STORAGES.items())
    rows = (", ".join(str(storage[1](moment)) for storage in STORAGES.values()) for moment in MOMENTS)
    return f"CREATE TABLE calls ({columns}); INSERT INTO calls VALUES {', '.join(f'({row})' for row in rows)}"


def write_model(engine):
    sources = {name: (name, name) for name in STORAGES}
    sources |= {name: (f"COALESCE({column}, {column})", column) for name, column in EXPRESSIONS.items()}
    attributes = [
        f'{{name: {name}, sql: "{sql}", type: time, {STORAGES[column][2]}}}' for name, (sql, column) in sources.items()
    ]
    metrics = [f"{{name: by_{name}, entity: calls, sql: COUNT(*), time: {name}}}" for name in sources]
    day = DIALECTS["mysql" if engine == "mariadb" else engine].write_truncation(exp.column("metric_time"), "day")
    late = f"{day} >= '2024-04-01 00:00:00'"
    metrics += [
        f'{{name: late_{name}, entity: calls, sql: COUNT(*), time: {name}, where: "{late}"}}' for name in sources
    ]
    entity = f"{{name: calls, table: calls, attributes: [{', '.join(attributes)}]}}"
    return f"entities: [{entity}]\nmetrics: [{', '.join(metrics)}]"


def serve(engine, folder, script, model=None, **settings):
    service = servers.open_service(engine, folder, script, **settings)
    if model:
        service.knowledge_base.import_files([store.write(folder, model)])
    return service


@pytest.mark.parametrize(("engine", "zone"), ENGINES_AND_ZONES)
def test_periods_and_grains_agree_with_zoneinfo(engine, zone, tmp_path):
    view = serve(engine, tmp_path, write_script(), write_model(engine), timezone=zone).open_view()
    calendar = Calendar(datetime(2024, 9, 1, tzinfo=ZoneInfo(zone)))

    def run(metric, **fields):
        return view.run(compile_query(MetricQuery(metrics=[metric], **fields), view.semantic_model, calendar).sql).rows

    for name, other_grain in zip([*STORAGES, *EXPRESSIONS], cycle(list(BUCKETS)[1:]), strict=False):
        read_day = STORAGES[EXPRESSIONS.get(name, name)][3]
        days = [read_day(moment, ZoneInfo(zone)) for moment in MOMENTS]
        for grain in ("day", other_grain) if engine in servers.SLOW_ENGINES else BUCKETS:
            assert dict(run(f"by_{name}", grain=grain)) == Counter(map(BUCKETS[grain], days)), (name, grain)
        in_period = sum(date(2024, 3, 10) <= day <= date(2024, 3, 31) for day in days)
        assert run(f"by_{name}", period="2024-03-10 to 2024-03-31") == [[in_period]], name
        assert run(f"late_{name}") == [[sum(day >= date(2024, 4, 1) for day in days)]], name


ONE_TIME = """
entities: [{name: sales, table: sales, time: sold_at, attributes: [{name: sold_at, type: time}]}]
metrics: [{name: volume, entity: sales, sql: COUNT(*)}]
"""


def test_sqlite_reads_each_value_of_mixed_text_by_its_own_form(tmp_path):
    script = """CREATE TABLE sales (sold_at DATETIME);
        INSERT INTO sales VALUES ('2024-04-01'), ('2024-04-01 01:00'), ('2024-04-01T01:00:00Z'), (NULL)"""
    service = serve("sqlite", tmp_path, script, ONE_TIME, timezone="America/New_York")
    assert service.answer(Question("volume in April 2024")).result.rows == [[2]]


@pytest.mark.parametrize("engine", ["sqlite", "duckdb"])
@pytest.mark.parametrize(
    ("column_type", "values", "cause"),
    [
        ("TEXT", "('2024-03-05'), ('05/03/2024')", "It holds “05/03/2024”"),
        ("TEXT", "('2024-03-05 10:00 PM')", "It holds “2024-03-05 10:00 PM”"),
        ("TEXT", "('5 Mar 24')", "It holds “5 Mar 24”"),
        ("BIGINT", "(1709640000), (1709640000000)", "numbers from 1709640000 to 1709640000000"),
        ("BIGINT", "(2024030512)", "neither epoch times nor dates"),
        ("BIGINT", "(202403051200)", "neither epoch times nor dates"),
        ("BIGINT", "(20240305120000)", "neither epoch times nor dates"),
        ("BIGINT", "(2023), (2024)", "neither epoch times nor dates"),
    ],
)
def test_values_in_no_known_form_are_refused_with_the_cause(engine, column_type, values, cause, tmp_path):
    with pytest.raises(AskwellError, match=cause):
        serve(
            engine, tmp_path, f"CREATE TABLE sales (sold_at {column_type}); INSERT INTO sales VALUES {values}", ONE_TIME
        )


@pytest.mark.parametrize("engine", ["sqlite", "duckdb"])
@pytest.mark.parametrize(
    ("column", "march", "april"),
    [
        ("created_at BIGINT", 1709640000, 1712750400),
        ("created_at BIGINT", 1709640000000, 1712750400000),
        ("sale_date INTEGER", 20240305, 20240410),
        ("sale_date TEXT", "'20240305'", "'20240410'"),
        ("created_at TEXT", "'2024-04-01T03:00:00Z'", "'2024-04-01T05:00:00Z'"),
    ],
)
def test_a_drafted_metric_is_dated_by_any_known_form(engine, column, march, april, tmp_path):
    script = (
        f"CREATE TABLE sales (id INTEGER PRIMARY KEY, {column}); INSERT INTO sales VALUES (1, {march}), (2, {april})"
    )
    answer = serve(engine, tmp_path, script, timezone="America/New_York").answer(Question("how many sales by month"))
    assert (answer.trust, answer.result.rows) == ("drafted", [["2024-03", 1], ["2024-04", 1]])


@pytest.mark.parametrize("engine", ["sqlite", "duckdb"])
@pytest.mark.parametrize(
    ("column_type", "march", "blank"),
    [
        ("TEXT", "'2024-03-05T10:00:00Z'", "''"),
        ("TEXT", "'1709640000'", "''"),
        ("BIGINT", 1709640000, 0),
        ("INT", 20240305, 0),
    ],
)
def test_a_blank_is_no_time_and_in_no_period(engine, column_type, march, blank, tmp_path):
    script = f"CREATE TABLE sales (sold_at {column_type}); INSERT INTO sales VALUES ({march}), ({blank})"
    service = serve(engine, tmp_path, script, ONE_TIME)
    assert service.answer(Question("volume before 2025")).result.rows == [[1]]
    assert service.answer(Question("volume by month")).result.rows == [["2024-03", 1], [None, 1]]


def test_a_time_that_turns_unreadable_is_withdrawn_and_the_build_goes_on(tmp_path):
    service = serve(
        "sqlite", tmp_path, "CREATE TABLE sales (sold_at TEXT); INSERT INTO sales VALUES ('2024-03-05')", ONE_TIME
    )
    with closing(sqlite3.connect(tmp_path / "shop.sqlite")) as db:
        db.executescript("INSERT INTO sales VALUES ('soon')")
    assert any("It holds “soon”" in remark for remark in service.build().remarks)
    assert service.answer(Question("volume")).result.rows == [[2]]
    assert service.answer(Question("volume in 2024")).status == "declined"


def test_a_number_that_is_not_named_like_a_time_stays_a_number(tmp_path):
    script = "CREATE TABLE sales (id INTEGER PRIMARY KEY, cents BIGINT); INSERT INTO sales VALUES (1, 1709640000)"
    assert serve("sqlite", tmp_path, script).answer(Question("total cents")).result.rows == [[1709640000]]


@pytest.mark.parametrize("engine", ["sqlite", "duckdb"])
@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        ("(DATE_TRUNC('day', metric_time)) >= '2024-03-05 00:00:00'", 2),
        ("DATE(DATE_TRUNC('month', metric_time)) = '2024-03-01'", 2),
        ("DATE_TRUNC('day', metric_time) > '2024-03-05 09:00'", 1),
        ("DATE_TRUNC('hour', metric_time) <= '2024-03-05T10:00'", 2),
        ("DATE_TRUNC('week', sold_at) BETWEEN '2024-03-04' AND '2024-03-04'", 2),
    ],
)
def test_a_condition_on_a_truncated_time_works_in_any_form(engine, condition, expected, tmp_path):
    script = """CREATE TABLE sales (sold_at TIMESTAMP);
        INSERT INTO sales VALUES ('2024-02-01 08:00:00'), ('2024-03-05 10:30:00'), ('2024-03-06 00:00:00')"""
    model = ONE_TIME.replace("COUNT(*)", f'COUNT(*), where: "{condition}"')
    assert serve(engine, tmp_path, script, model).answer(Question("volume")).result.rows == [[expected]]
