"""What people see of a governed answer: its headline, finding, chart and buttons."""

import math
from dataclasses import replace
from datetime import UTC, datetime

import pytest

from agents.core.question import MetricQuestion, Question, SavedQuery
from bot.app.service import Service
from bot.app.settings import Settings
from bot.render.chart_png import draw_chart
from bot.render.table_preview import build_preview
from kg.semantic.query import MetricQuery
from kg.store.sections import SavedSection
from kg.text.periods import Calendar
from tests.fixtures import shop, store

CALENDAR = Calendar(datetime(2024, 4, 10, 9, tzinfo=UTC))
# Each day, North takes 10 and South 5. In March 2024, North takes 20 and West 5.
SCRIPT = """
CREATE TABLE customers (id INTEGER PRIMARY KEY, first_name TEXT, last_name TEXT, first_ordered_on DATE, spend INTEGER);
INSERT INTO customers VALUES (1, 'Ada', 'Byron', '2023-01-01', 7), (2, 'Max', 'Born', '2023-01-01', 8),
    (3, 'Max', 'Born', '2024-03-01', 9);
CREATE TABLE orders AS
WITH days AS (SELECT range::DATE AS sold_on FROM range(DATE '2023-01-01', DATE '2024-04-11', INTERVAL 1 DAY)),
sold AS (
    SELECT sold_on, 1 AS customer_id, 'North' AS region, IF(strftime(sold_on, '%Y%m') = '202403', 20, 10) AS total
    FROM days
    UNION ALL SELECT sold_on, 2, 'South', 5 FROM days
    UNION ALL SELECT sold_on, 3, 'West', 5 FROM days WHERE strftime(sold_on, '%Y%m') = '202403')
SELECT row_number() OVER (ORDER BY sold_on, region) AS id, * FROM sold;
CREATE TABLE balances (held_on DATE, account TEXT, held INTEGER);
INSERT INTO balances VALUES ('2024-02-28', 'a', 5), ('2024-03-10', 'a', 6), ('2024-03-29', 'a', 7);
"""
MODEL = """
entities:
  - name: customers
    table: customers
    key: id
    label: [first_name, last_name]
    time: first_ordered_on
    attributes: [{name: first_name}, {name: last_name}, {name: first_ordered_on, type: time}]
  - name: orders
    table: orders
    key: id
    time: sold_on
    attributes: [{name: region}, {name: total, type: number}, {name: sold_on, type: time}]
  - {name: balances, table: balances, time: held_on, attributes: [{name: held_on, type: time}]}
relationships:
  - {name: customer, from: orders, to: customers, columns: {customer_id: id}}
metrics:
  - {name: revenue, description: Money taken., entity: orders, sql: SUM(total), where: [region <> 'Test'], unit: USD}
  - {name: order count, entity: orders, sql: COUNT(*)}
  - {name: big orders, entity: orders, sql: COUNT(*), where: [total > 5]}
  - {name: big rate, numerator: big orders, denominator: order count}
  - {name: spend, entity: customers, sql: SUM(spend)}
  - {name: cash, entity: balances, sql: SUM(held), snapshot: last}
  - {name: recent orders, entity: orders, sql: COUNT(*), cumulative: 7 days}
"""
REGION = "orders.region"
FEBRUARY = "February 2024"
MARCH = "March 2024"


@pytest.fixture(scope="module")
def shared_service(tmp_path_factory):
    folder = tmp_path_factory.mktemp("findings")
    service = Service(Settings(warehouse=shop.create(folder, "duckdb", SCRIPT), home=folder))
    service.knowledge_base.import_files([store.write(folder, MODEL)])
    return service


@pytest.fixture
def service(shared_service, monkeypatch):
    monkeypatch.setattr(shared_service, "calendar", lambda: CALENDAR)
    return shared_service


def run(service, metrics=("revenue",), **fields):
    return press(service, MetricQuestion(MetricQuery(metrics=metrics, **fields), False))


def press(service, asked):
    return service.answer(Question("a button", intent="write", metric_question=asked))


def over(operator, value):
    return [{"metric": "revenue", "operator": operator, "value": value}]


FINDINGS = [
    ({"period": MARCH, "compare": True}, "$930.00, up 113.8% from $435.00"),
    (
        {"period": FEBRUARY, "dimensions": [REGION]},
        "North is highest at $290.00 (66.7% of the total), then South at $145.00",
    ),
    ({"period": MARCH, "dimensions": [REGION], "limit": 1}, "North, with $620.00"),
    (
        {"period": MARCH, "dimensions": [REGION], "limit": 1, "order": "lowest"},
        "South and West tie for lowest at $155.00",
    ),
    (
        {"period": MARCH, "dimensions": [REGION], "limit": 2},
        "North is highest at $620.00, then South and West, which tie; with ties, that makes 3 rows",
    ),
    (
        {"period": FEBRUARY, "dimensions": [REGION], "share": {}},
        "North is highest at 66.7% ($290.00), then South at 33.3% ($145.00)",
    ),
    (
        {"period": MARCH, "dimensions": [REGION], "compare": True},
        "up in 3 of 3; North rose most, to $620.00 (up 113.8% from $290.00)",
    ),
    (
        {"period": MARCH, "dimensions": ["customers"]},
        "Ada Byron is highest at $620.00 (66.7% of the total), then Max Born (#2) and Max Born (#3), which tie",
    ),
    (
        {"period": "this month", "grain": "week"},
        "$105.00 in the week of 1 Apr 2024; the week of 8 Apr 2024 so far has $45.00",
    ),
    ({"period": "2023", "grain": "quarter"}, "from $1,350.00 in Q1 2023 to $1,380.00 in Q4 2023"),
    (
        {"period": "Q1 2024", "grain": "month", "compare": True, "compare_to": "previous month"},
        "Mar 2024 had $930.00, up 113.8% from $435.00; it was up in 1 of 3 months",
    ),
    ({"period": "Q1 2024", "grain": "month", "running": "period"}, "it reaches $1,830.00 by the end of Mar 2024"),
    ({"period": "Q1 2024", "grain": "month", "rolling": 2}, "from $465.00 in Jan 2024 to $682.50 in Mar 2024"),
    ({"period": MARCH, "average_per": "day"}, "$30.00"),
    (
        {
            "period": "2024-02-01 to 2024-03-31",
            "grain": "month",
            "dimensions": [REGION],
            "limit": 1,
            "limit_within": ["month"],
        },
        "in Feb 2024, North is highest at $290.00; in Mar 2024, North is highest at $620.00",
    ),
    ({"period": MARCH, "dimensions": [REGION], "thresholds": over(">", 200)}, "there is 1; North, with $620.00"),
    ({"dimensions": [REGION], "thresholds": over(">", 1e6)}, "there are none"),
    ({"dimensions": [REGION], "thresholds": over(">", 1e6), "count_groups": True}, "0"),
    (
        {
            "dimensions": ["customers"],
            "thresholds": over(">", 1e6),
            "conditions": [{"dimension": REGION, "values": ["West"]}],
        },
        "there are none",
    ),
    ({"metrics": ["big_rate"], "period": MARCH, "compare": True}, "33.3%, down 16.7 points from 50.0%"),
    (
        {"metrics": ["records:orders"], "records": {"sort_by": "orders.total"}, "limit": 3},
        "31 rows, because of a tie for the last place; 31 tie for the highest total, $20.00",
    ),
]


@pytest.mark.parametrize(("fields", "finding"), FINDINGS)
def test_the_summary_states_the_finding_and_each_button_answers(service, fields, finding):
    answer = run(service, **fields)
    assert (answer.status, answer.summary) == ("answered", f"{answer.query.subject}: {finding}")
    assert len(answer.suggestions) <= 4
    for suggestion in answer.suggestions:
        assert press(service, suggestion.query).status == "answered", suggestion.label


@pytest.mark.parametrize(
    ("fields", "remarks"),
    [
        ({}, "all time"),
        ({"period": "last quarter"}, "Jan to Mar 2024"),
        ({"period": "this month"}, "Apr 2024, not over yet"),
        (
            {"period": "this month", "compare": True},
            "1 to 9 Apr 2024 against 1 to 9 Mar 2024; 9 finished days against as many",
        ),
        ({"metrics": ["spend"], "period": MARCH}, "dated by each customer's “first ordered on”"),
        ({"metrics": ["cash"], "period": MARCH}, "as of 29 Mar 2024"),
        ({"metrics": ["cash"]}, "as of 29 Mar 2024"),
        (
            {"metrics": ["cash"], "period": MARCH, "compare": True},
            "Mar 2024 against Feb 2024; as of 29 Mar 2024 and 28 Feb 2024",
        ),
        ({"metrics": ["cash"], "period": "Q1 2024", "grain": "month"}, "read on each month's last day with data"),
        ({"metrics": ["recent_orders"], "period": MARCH}, "the 7 days up to 31 Mar 2024"),
        (
            {"period": MARCH, "dimensions": [REGION], "thresholds": over("<", 200)},
            "only those that have rows are counted",
        ),
    ],
)
def test_the_headline_says_how_to_read_the_figures(service, fields, remarks):
    answer = run(service, **fields)
    assert answer.query.subject == f"{answer.question} ({remarks})"


@pytest.mark.parametrize(
    ("period", "compare_to", "warnings"),
    [
        ("today", "", {"unfinished_day"}),
        ("yesterday", "today", {"unfinished_day"}),
        ("this week", "", set()),
        (MARCH, "March 2022", {"partly_covered"}),
        ("January 2023", MARCH, set()),
    ],
)
def test_a_comparison_warns_of_an_unfinished_day_and_of_missing_data(service, period, compare_to, warnings):
    answer = run(service, period=period, compare=True, compare_to=compare_to)
    assert {issue.code for issue in answer.issues if issue.severity == "warning"} == warnings


def test_zeros_listed_for_periods_outside_the_data_are_no_answer(service):
    assert run(service, period="2019", grain="month", running="period").status == "declined"


@pytest.mark.parametrize(
    ("question", "start"),
    [
        ("what is revenue?", "“revenue” means: Money taken.\nRevenue (all time): $"),
        ("what's big rate", "“big rate” is computed as big_orders / order_count.\n"),
        ("what is revenue in March 2024", "Revenue in March 2024: $"),
    ],
)
def test_what_a_metric_is_comes_with_its_figure(service, question, start):
    assert service.answer(Question(question)).summary.startswith(start)


@pytest.mark.parametrize(
    ("question", "labels"),
    [
        ("revenue by region last month", ["As a share", "Compare with before", "By day", "Same period last year"]),
        ("revenue last month", ["Compare with before", "By day", "By region", "Show the rows"]),
        ("revenue by month", ["Growth", "Running total", "By region"]),
        ("revenue in January 2023", ["By day", "By region", "Show the rows"]),
        ("revenue per order", ["By order", "By month", "By region"]),
        ("revenue today vs yesterday", []),
        ("cash by month", []),
    ],
)
def test_the_buttons_fit_the_answer(service, question, labels):
    answer = service.answer(Question(question))
    assert [suggestion.label for suggestion in answer.suggestions] == labels
    assert all(press(service, suggestion.query).status == "answered" for suggestion in answer.suggestions)


@pytest.mark.parametrize(("year_start", "name"), [(1, "Q3 2023"), (4, "Q2 FY2024")])
def test_a_quarter_is_named_for_people_and_stays_a_date_in_the_rows(service, monkeypatch, year_start, name):
    monkeypatch.setattr(service, "calendar", lambda: replace(CALENDAR, year_start=year_start))
    answer = run(service, period="2023-07-01 to 2024-03-31", grain="quarter")
    assert build_preview(answer.query, "", 5).rows[0][0] == answer.sections[0].chart.labels[0] == name
    assert answer.result.rows[0][0] == "2023-07-01"


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("fields", "panels"),
    [
        ({"dimensions": [REGION], "share": {}}, {"Revenue share": [""]}),
        ({"period": MARCH, "dimensions": [REGION], "compare": True}, {"Revenue": ["Mar 2024", "Feb 2024"]}),
        (
            {"period": "Q1 2024", "grain": "month", "compare": True, "compare_to": "previous year"},
            {"Revenue": ["Jan to Mar 2024", "Jan to Mar 2023"], "Revenue change percent": [""]},
        ),
        ({"period": "Q1 2024", "grain": "month", "running": "period"}, {"Running revenue": [""]}),
        ({"period": MARCH, "grain": "day", "rolling": 7}, {"Revenue 7 day average": ["Over 7 days", "Each day"]}),
        ({"metrics": ["records:orders"], "records": {"sort_by": "orders.total"}, "limit": 3}, {"Total": [""]}),
    ],
)
def test_each_transform_draws_what_it_is_about(service, fields, panels):
    chart = run(service, **fields).sections[0].chart
    assert {panel.name: list(panel.series) for panel in chart.panels} == panels
    assert draw_chart(chart).startswith(b"\x89PNG")


def test_the_columns_beside_a_single_metric_have_short_headings(service):
    answer = run(service, period=MARCH, compare=True)
    assert build_preview(answer.query, "", 5).headings == ["Revenue", "Before", "Change", "Change %"]
    assert answer.result.columns == ["revenue", "revenue_before", "revenue_change", "revenue_change_percent"]


def test_growth_from_before_the_data_is_not_drawn(service):
    answer = run(service, grain="week", compare=True, compare_to="previous week")
    growth = answer.sections[0].chart.panels[1].series[""]
    assert [math.isnan(height) for height in growth[:3]] == [True, True, False]


@pytest.mark.parametrize(
    ("sql", "summary"),
    [
        (
            "SELECT round(avg(o.total)) mean FROM orders o WHERE sold_on >= '2024-03-01' AND sold_on < '2024-04-01'",
            "Mar 2024. Mean: $10.00",
        ),
        (
            "SELECT count(total) AS n FROM orders WHERE sold_on BETWEEN DATE '2024-03-09' - 2 AND DATE '2024-03-08'",
            "7 to 8 Mar 2024. N: 6",
        ),
        ("SELECT sum(total) * 100 AS cents FROM orders WHERE sold_on < '2023-01-02' OR id = 0", "Cents: 1,500"),
        ("SELECT sum(total) AS n FROM orders WHERE NOT sold_on >= '2023-01-02'", "N: $15.00"),
        (
            "SELECT date_trunc('quarter', sold_on) AS q, sum(total) AS taken FROM orders WHERE id < 3 GROUP BY 1",
            "Q: Q1 2023; taken: $15.00",
        ),
        (
            "SELECT first_name, last_name, spend FROM customers WHERE id < 3 ORDER BY id",
            "Spend by name — Ada Byron: 7; Max Born: 8",
        ),
    ],
)
def test_written_sql_gains_only_the_units_and_dates_that_are_certain(service, sql, summary):
    assert (
        service.answer(Question("saved", saved_query=SavedQuery((SavedSection(sql),), is_exact=True))).summary
        == summary
    )
