import random
import sqlite3
from contextlib import closing
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta

import pytest

from agents.watch.days.detector import judge_days
from agents.watch.days.explain import explain_days
from agents.watch.days.series import fetch_daily_series
from agents.watch.unusual import answer_unusual
from kg.semantic.query import MetricQuery
from kg.text.periods import Calendar
from tests.fixtures import store

THURSDAY = date(2024, 6, 13)
MODEL = """
entities:
  - {name: sales, table: sales, time: sold_at, attributes: [{name: sold_at, type: time}, {name: till}, {name: shop}]}
metrics:
  - {name: revenue, unit: USD, entity: sales, sql: SUM(amount)}
  - {name: sale count, entity: sales, sql: COUNT(*)}
  - {name: basket, unit: USD, numerator: revenue, denominator: sale count}
"""


def list_sales(first, days):
    chance = random.Random(1)
    return [
        (f"{first + timedelta(offset)} {hour:02}:00:00", shop, chance.choice("ab"), chance.randint(90, 110))
        for offset in range(days)
        for hour in range(9, 18)
        for shop in ("North", "South")
    ]


class Shop:
    """Sales up to `THURSDAY`, which a test may change after the build."""

    def __init__(self, serve, folder):
        rows = ", ".join(map(str, list_sales(THURSDAY - timedelta(70), 70)))
        columns = "sold_at TIMESTAMP, shop TEXT, till TEXT, amount INTEGER"
        self.service = serve(f"CREATE TABLE sales ({columns}); INSERT INTO sales VALUES {rows};")
        self.service.knowledge_base.import_files([store.write(folder, MODEL)])

    def change(self, sql):
        with closing(
            sqlite3.connect(self.service.settings.warehouse.get_secret_value().removeprefix("sqlite:///"))
        ) as db:
            db.executescript(sql)

    def call(self, function, *arguments, today=THURSDAY):
        calendar = Calendar(datetime(today.year, today.month, today.day, 12, tzinfo=UTC))
        with self.service.open_run(self.service.identify_local_user(), "") as run:
            return function(*arguments, replace(run, calendar=calendar))

    def ask(self, text, today=THURSDAY):
        return self.call(answer_unusual, text, today=today)


@pytest.fixture
def shop(serve, tmp_path):
    return Shop(serve, tmp_path)


def test_it_says_what_it_checked_when_nothing_is_unusual(shop):
    answer = shop.ask("Anything unusual this week?")
    assert answer.summary.startswith("Nothing unusual (10 to 12 Jun 2024). I checked ")
    assert all(name in answer.summary for name in ("Revenue", "Sale count", "Basket", "Today is not over"))
    assert (answer.question, answer.tables) == ("Anything unusual this week?", ["sales"])
    assert "Nothing unusual" in shop.ask(answer.suggestions[0].question).summary


@pytest.mark.parametrize("metric", ["revenue", "basket"])
def test_a_finding_has_its_sql_its_chart_and_who_accounts_for_it(shop, metric):
    shop.change("UPDATE sales SET amount = 300 WHERE shop = 'North' AND sold_at LIKE '2024-06-11%'")
    finding, breakdown = shop.ask(f"is {metric} unusual?").sections
    assert "unusually high on Tue 11 Jun 2024" in finding.text
    assert [row[-1] for row in finding.query.result.rows] == [*["usual"] * 5, "high", "usual"]
    assert (list(finding.chart.panels[0].series), finding.query.trust) == (["Actual", "Expected"], "governed")
    assert "By shop, North accounts for the most" in breakdown.text
    assert breakdown.query.result.rows[0][-1] == pytest.approx(100, abs=3)
    assert finding.query.sql != breakdown.query.sql
    assert "Nothing unusual" in shop.ask(f"any anomalies in {metric} in South this week").summary


def test_an_even_change_is_laid_to_no_one_value(shop):
    shop.change("UPDATE sales SET amount = amount / 2 WHERE sold_at LIKE '2024-06-12%'; UPDATE sales SET till = 'a'")
    finding, breakdown = shop.call(explain_days, MetricQuery(metrics=["revenue"]), [date(2024, 6, 12)])
    assert "unusually low" in finding.text
    assert "No one value stands out" in breakdown.text


@pytest.mark.parametrize(
    ("cut", "message"),
    [("2024-06-11", "no rows after 10 Jun 2024."), ("2024-06-12 12:30", "no rows after 12:00 on 12 Jun 2024.")],
)
def test_late_data_is_not_a_drop(shop, cut, message):
    shop.change(f"DELETE FROM sales WHERE sold_at >= '{cut}'")
    summary = shop.ask("anything odd this week").summary
    assert f"Data is late: `sales` has {message}" in summary
    assert "unusually" not in summary


def test_data_that_came_after_the_build_is_not_late(shop):
    shop.change(f"INSERT INTO sales VALUES {', '.join(map(str, list_sales(THURSDAY, 8)))}")
    answer = shop.ask("is revenue unusual?", THURSDAY + timedelta(8))
    assert (answer.summary, answer.issues) == ("Nothing unusual (14 to 20 Jun 2024). I checked Revenue.", [])


def test_a_few_rows_on_a_last_day_without_times_are_not_called_a_drop(shop):
    shop.change("DELETE FROM sales WHERE sold_at >= '2024-06-12 11'; UPDATE sales SET sold_at = DATE(sold_at)")
    assert "Data may be late: `sales` ends on 12 Jun 2024 with 4 of" in shop.ask("anything odd yesterday").summary
    shop.change("INSERT INTO sales VALUES ('2024-06-13', 'North', 'a', 100)")
    assert "Revenue: unusually low" in shop.ask("anything odd yesterday").summary


def test_a_closed_weekend_is_not_late(shop):
    shop.change("DELETE FROM sales WHERE STRFTIME('%w', sold_at) IN ('0', '6') OR sold_at > '2024-06-08'")
    assert shop.ask("is revenue unusual this week", date(2024, 6, 10)).summary == (
        "Nothing unusual (3 to 9 Jun 2024). I checked Revenue.\n"
        "No day of this week is over yet, so I looked at last week instead."
    )


def test_a_day_without_rows_is_zero_for_a_sum_and_unknown_for_a_ratio(shop):
    shop.change("DELETE FROM sales WHERE sold_at LIKE '2024-06-11%'")
    revenue, basket = (shop.call(fetch_daily_series, MetricQuery(metrics=[name]), 2) for name in ("revenue", "basket"))
    assert (revenue.values[-2], basket.values[-2], revenue.values[0], revenue.lateness) == (0, None, None, None)
    summary = shop.ask("anything unusual this week").summary
    assert "check whether a load was missed" in summary
    assert "I could not judge Basket on Tue 11 Jun 2024: there is no figure." in summary


def test_every_word_must_be_accounted_for(shop):
    for text in [
        "what's unusual this week?",
        "Hi, is there anything strange in the numbers lately?",
        "did anything odd happen yesterday",
        "were there any anomalies in revenue and basket last month",
        "does revenue look odd today",
        "anything unusual in North last week",
    ]:
        assert shop.ask(text).status == "answered", text
    for text in [
        "revenue last week",
        "anything unusual in the weather",
        "anything unusual in revenue by shop",
        "is revenue unusual vs last year",
        "is revenue not unusual",
        "odd revenue",
        "anything unusual this week except revenue",
    ]:
        assert shop.ask(text) is None, text


def test_it_says_what_it_cannot_judge(shop):
    assert "too little history" in shop.ask("anything unusual in revenue in April 2024").summary
    assert shop.ask("anything unusual in 2023").summary.startswith("I cannot say whether anything was unusual")
    assert shop.ask("anything unusual since 2020").status == "declined"
    assert "Data is late" in shop.ask("anything unusual last week", date(2025, 6, 1)).summary


def test_a_gap_that_is_ordinary_for_the_table_is_not_late(shop):
    empty = [THURSDAY - timedelta(age) for age in range(1, 70, 5) if age % 7 != 1 or age == 1]
    shop.change(f"DELETE FROM sales WHERE DATE(sold_at) IN {tuple(map(str, empty))}")
    assert "late" not in shop.ask("anything unusual this week").summary
    assert "Data is late" in shop.ask("anything unusual this week", THURSDAY + timedelta(4)).summary


def test_a_collapse_is_unusual_however_wide_the_spread():
    chance = random.Random(1)
    history = [4000 + chance.expovariate(1 / 20_000) for _ in range(120)]
    assert [day.direction for day in judge_days([*history, 4000.0, 485.0, 259.0], len(history))] == [0, -1, -1]
