"""Transforms at the edges of periods and of the data, with figures worked out by hand."""

from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from agents.core.run_context import RunContext
from agents.writer.time_checks import require_times_of_day, warn_of_unfinished_comparison
from kg.semantic.compiler import compile_query
from kg.semantic.date_parts import DAY_OF_WEEK, HOUR_OF_DAY
from kg.semantic.query import MetricQuery, Unanswerable
from kg.text.periods import Calendar
from tests.fixtures.ledger import serve_model

FIRST_DAY = date(2023, 1, 20)
DAYS = [FIRST_DAY + timedelta(days=index) for index in range(447)]  # The last is 10 April 2024.
MONTHS = [day for day in DAYS if day.day == 1]
SCRIPT = f"""
CREATE TABLE visits (id INTEGER, row_rank INTEGER, step_start TEXT, seen TIMESTAMP, left_at TIMESTAMP);
INSERT INTO visits VALUES {", ".join(f"({day.day}, 1, 'a', '{day} 00:00:00', '{day} 09:30:00')" for day in DAYS)};
CREATE TABLE listed_periods (month DATE, goal INTEGER);
INSERT INTO listed_periods VALUES {", ".join(f"('{day}', 10)" for day in MONTHS)};
"""
MODEL = """
entities:
- name: visits
  table: visits
  time: seen
  attributes:
  - {name: seen, type: time, timezone: UTC}
  - {name: left_at, type: time}
  - {name: row_rank}
  - {name: step_start}
- {name: goals, table: listed_periods, time: month, attributes: [{name: month, type: time, grain: month}]}
metrics:
- {name: traffic, entity: visits, sql: COUNT(*)}
- {name: departures, entity: visits, sql: COUNT(*), time: left_at}
- {name: visit_count, entity: visits, sql: COUNT(DISTINCT id)}
- {name: latest, entity: visits, sql: COUNT(*), snapshot: last}
- {name: traffic_a_year_ago, formula: traffic, offset: 1 year}
- {name: goal, entity: goals, sql: SUM(goal)}
- {name: goal_so_far, entity: goals, sql: SUM(goal), cumulative: all time}
"""


@pytest.fixture(scope="module", params=["sqlite", "duckdb"])
def view(request, tmp_path_factory):
    return serve_model(request.param, tmp_path_factory.mktemp("visits"), SCRIPT, MODEL).open_view()


def make_calendar(today="2024-04-10"):
    return Calendar(datetime.fromisoformat(f"{today} 14:00").replace(tzinfo=UTC))


def compile_fields(view, today="2024-04-10", **fields):
    return compile_query(MetricQuery(**{"metrics": ["traffic"]} | fields), view.semantic_model, make_calendar(today))


@pytest.mark.parametrize(
    ("today", "period", "compare_to", "covered", "against"),
    [
        ("2024-04-10", "this month", "", "2024-04-01 to 2024-04-09", "2024-03-01 to 2024-03-09"),
        ("2024-04-10", "last month", "this month", "2024-03-01 to 2024-03-09", "2024-04-01 to 2024-04-09"),
        ("2024-04-10", "last month", "", "2024-03-01 to 2024-03-31", "2024-02-01 to 2024-02-29"),
        ("2024-04-10", "last week", "previous year", "2024-04-01 to 2024-04-07", "2023-04-03 to 2023-04-09"),
        ("2024-04-10", "since 2024-04-01", "2023-04", "2024-04-01 to 2024-04-09", "2023-04-01 to 2023-04-09"),
        ("2024-03-31", "this month", "", "2024-03-01 to 2024-03-30", "2024-02-01 to 2024-02-29"),
        ("2024-04-01", "this month", "", "2024-04-01", "2024-03-01"),
        ("2024-04-10", "today", "yesterday", "2024-04-10", "2024-04-09"),
    ],
)
def test_a_comparison_is_like_for_like_or_warns(view, today, period, compare_to, covered, against):
    compiled = compile_fields(view, today, period=period, compare=True, compare_to=compare_to)
    assert (str(compiled.period), str(compiled.previous_period)) == (covered, against)
    assert len(list(warn_of_unfinished_comparison(compiled))) == (covered == today)


@pytest.mark.parametrize(
    ("fields", "rows"),
    [
        ({"period": "Q1 2023", "average_per": "month"}, [[29.5]]),  # The data starts late in January.
        ({"period": "February 2023", "average_per": "day", "compare": True}, [[1, 1, 0, 0]]),
        (
            {"period": "2023-01-19 to 2023-01-21", "grain": "day", "rolling": 7},
            [["2023-01-20", 1, 1], ["2023-01-21", 1, 1]],
        ),
        ({"period": "2023", "grain": "month", "order": "lowest", "limit": 1}, [["2023-02", 28]]),
        (
            {"period": "2024-03-29 to 2024-03-30", "grain": "day", "compare": True, "compare_to": "previous month"},
            [["2024-03-29", 1, 1, 0, 0], ["2024-03-30", 1, None, None, None]],
        ),
        ({"period": "this month", "grain": "month", "running": "period"}, [["2024-04", 10, 10]]),
        (
            {"metrics": ["traffic_a_year_ago"], "period": "2024-02 to 2024-03", "grain": "month", "running": "period"},
            [["2024-02", 28, 28], ["2024-03", 31, 59]],
        ),
        (
            {
                "period": "March 2024",
                "average_per": "day",
                "conditions": [{"dimension": DAY_OF_WEEK, "values": [6, 7]}],
            },
            [[1]],
        ),
        ({"metrics": ["goal"], "period": "this year", "compare": True, "compare_to": "2023"}, [[30, 20, 10, 50]]),
        ({"metrics": ["goal"], "period": "this quarter", "grain": "month", "running": "period"}, [["2024-04", 10, 10]]),
        ({"metrics": ["goal_so_far"], "period": "this month"}, [[150]]),
        (
            {"metrics": ["latest"], "dimensions": ["step_start"], "period": "January 2023", "compare": True},
            [["a", 1, None, None, None]],
        ),
        (
            {"metrics": ["visit_count/rows:traffic"], "period": "2023-03 to 2023-04", "compare": True},
            [[31 / 61, 31 / 40]],
        ),
        ({"dimensions": ["row_rank"], "limit": 1}, [[1, 447]]),
        ({"dimensions": ["step_start"], "period": "last week", "average_per": "day"}, [["a", 1]]),
        (
            {"dimensions": ["step_start"], "thresholds": [{"metric": "traffic", "operator": ">=", "value": 0}]},
            [["a", 447]],
        ),
    ],
    ids=str,
)
def test_a_query_returns_the_expected_rows(view, fields, rows):
    found = view.run(compile_fields(view, **fields).sql).rows
    assert [row[: len(rows[0])] for row in found] == [pytest.approx(row) for row in rows]


def test_a_series_may_list_more_periods_than_a_union_may_have_parts(view):
    rows = view.run(compile_fields(view, "2025-01-01", period="2023 to 2024", grain="day", running="period").sql).rows
    assert (len(rows), rows[-1]) == (712, ["2024-12-31", 0, 447])


def test_a_series_with_an_open_end_says_that_it_stops_with_the_known_data(view):
    compiled = compile_fields(view, "2024-09-01", grain="month", running="period")
    assert view.run(compiled.sql).rows[-1] == ["2024-04", 10, 447]
    assert compiled.notes == ["The figures end where the data did when I last checked it."]


def test_without_a_profile_a_series_says_where_it_starts_and_its_total_is_whole(view, monkeypatch):
    monkeypatch.setattr("kg.semantic.data_span.find_profile", lambda *_: None)
    compiled = compile_fields(view, grain="month", running="period")
    rows = view.run(compiled.sql).rows
    assert (rows[0], rows[-1]) == (["2023-04", 30, 101], ["2024-04", 10, 447])
    assert compiled.notes == ["I started at 2023-04-01. Name a period to go further back."]


def test_the_records_behind_a_balance_are_its_snapshot(view):
    [row] = view.run(compile_fields(view, metrics=["latest"], period="last month", records={}).sql).rows
    assert str(row[0]).startswith("2024-03-31")


@pytest.mark.parametrize("zone", ["UTC", "America/New_York"])
def test_hours_are_refused_for_a_timestamp_that_holds_only_midnights(view, zone):
    calendar = Calendar(make_calendar().now.astimezone(ZoneInfo(zone)))
    run = RunContext(llm=None, dialect=view.warehouse.dialect, view=view, calendar=calendar)

    def check(metric):
        query = MetricQuery(metrics=[metric], dimensions=[HOUR_OF_DAY])
        require_times_of_day(query, compile_query(query, view.semantic_model, calendar), run)

    check("departures")
    with pytest.raises(Unanswerable, match="no time of day"):
        check("traffic")
