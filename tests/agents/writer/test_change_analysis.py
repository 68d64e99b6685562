import random
from datetime import UTC, datetime

import pytest

from agents.core.question import Question, ThreadMessage
from kg.text.periods import Calendar
from tests.fixtures import store

SCRIPT = """
CREATE TABLE sales (id INTEGER PRIMARY KEY, sold_on DATE, shop TEXT, till TEXT, buyer INTEGER, amount INTEGER);
INSERT INTO sales VALUES {};
"""
ROWS = [
    ("2024-02-05", "North", "a", 1, 100),
    ("2024-02-06", "South", "b", 1, 100),
    ("2024-02-07", "Gone", "a", 2, 10),
    ("2024-03-05", "North", "b", 1, 20),
    ("2024-03-05", "North", "a", 2, 20),
    ("2024-03-06", "South", "a", 1, 55),
    ("2024-03-06", "South", "b", 2, 55),
    ("2024-03-07", None, "a", 1, 10),
]
MODEL = """
entities:
  - {name: sales, table: sales, time: sold_on, attributes: [{name: sold_on, type: time}, {name: till}, {name: shop}]}
metrics:
  - {name: revenue, unit: USD, entity: sales, sql: SUM(amount)}
  - {name: sale count, entity: sales, sql: COUNT(*)}
  - {name: buyers, entity: sales, sql: COUNT(DISTINCT buyer)}
  - {name: basket, numerator: revenue, denominator: sale count}
  - {name: margin, unit: percent, formula: 100 * (revenue - sale_count) / revenue}
  - {name: odd mix, formula: sale_count + revenue / sale_count}
"""


@pytest.fixture
def ask(serve, tmp_path):
    def make(rows=ROWS, renaming=("", "")):
        values = ", ".join(str((number, *row)).replace("None", "NULL") for number, row in enumerate(rows))
        service = serve(SCRIPT.format(values).replace(*renaming))
        service.knowledge_base.import_files([store.write(tmp_path, MODEL.replace(*renaming))])
        return lambda text, *earlier: service.answer(Question(text, history=earlier))

    return make


def test_the_change_is_split_by_the_most_uneven_dimension_and_adds_up(ask):
    answer = ask()("Why did revenue drop in March 2024?")
    assert answer.result.rows == [
        ["North", 100, 40, -60, 120],
        ["South", 100, 110, 10, -20],
        ["(none)", 0, 10, 10, -20],
        ["Gone", 10, 0, -10, 20],
        ["Total", 210, 160, -50, 100],
    ]
    assert answer.summary.endswith("North contributed most: -$60.00 of -$50.00, or 120.0%. Others moved the other way.")
    assert (answer.trust, answer.usage.model_calls) == ("governed", 0)
    assert "This shows where the change happened, not what caused it." in answer.assumptions


def test_it_follows_an_answer_and_offers_the_other_dimensions(ask):
    ask = ask()
    first = ask("revenue in March 2024")
    why = ask(
        "why did it go up?",
        ThreadMessage("U1", first.question),
        ThreadMessage("askwell", first.summary, first.sql, True, first.query.metric_query),
    )
    assert why.summary.startswith("It did not rise.")
    [other] = why.suggestions
    assert [row[0] for row in ask(other.question).result.rows] == ["a", "b", "Total"]


@pytest.mark.parametrize("metric", ["buyers", "odd mix"])
def test_what_does_not_add_up_is_not_split(ask, metric):
    answer = ask()(f"why did {metric} change in March 2024")
    assert ("cannot split" in answer.summary, answer.query.is_change_analysis) == (True, False)


@pytest.mark.parametrize(("metric", "is_offered"), [("revenue", True), ("margin", True), ("buyers", False)])
def test_the_button_is_offered_for_what_can_be_split(ask, metric, is_offered):
    answer = ask()(f"{metric} in March 2024 vs the previous period")
    assert ("Why did it change?" in [suggestion.label for suggestion in answer.suggestions]) == is_offered


def test_a_formula_that_divides_is_split_as_a_ratio(ask):
    rows = ask()("why did margin change by till in March 2024").result.rows
    old = 100 * 207 / 210

    def pull(revenue, count, whole):
        return (100 * (revenue - count) - old * revenue) / whole

    assert {row[0]: row[1:4] for row in rows} == {
        "a": pytest.approx([100 * 108 / 110, 100 * 82 / 85, pull(85, 3, 160) - pull(110, 2, 210)]),
        "b": pytest.approx([99, 100 * 73 / 75, pull(75, 2, 160) - pull(100, 1, 210)]),
        "Total": pytest.approx([old, 100 * 155 / 160, 100 * 155 / 160 - old]),
    }


def test_a_period_under_way_is_held_against_the_same_days(ask, monkeypatch):
    monkeypatch.setattr("bot.app.service.Service.calendar", lambda _: Calendar(datetime(2024, 3, 6, 16, tzinfo=UTC)))
    ask = ask()
    assert ask("why is revenue down this month?").result.rows[-1][:3] == ["Total", 100, 40]
    assert ask("why is revenue down today?").status == "declined"


@pytest.mark.parametrize(
    ("when", "dates"),
    [
        ("from February 2024 to March 2024", "Mar 2024 against Feb 2024"),
        ("between February and March 2024", "Mar 2024 against Feb 2024"),
        ("from 2024-03-05 to 2024-03-06", "6 Mar 2024 against 5 Mar 2024"),
        ("during March to April 2024", "Mar to Apr 2024 against Jan to Feb 2024"),
        ("by month in Q1 2024", "Mar 2024 against Feb 2024"),
        ("from January to March 2024", "Mar 2024 against Jan 2024"),
        ("from November to March 2024", "Mar 2024 against Nov 2023"),
        ("in February 2024 vs March 2024", "Feb 2024 against Mar 2024"),
    ],
)
def test_the_periods_are_those_that_were_named(ask, when, dates):
    ask = ask()
    answer = ask(f"why did revenue change {when}")
    assert dates in answer.summary
    assert not answer.result or dates in ask(answer.question).summary


DAILY = [
    (f"2024-0{month}-{day:02}", shop, "a", 1, 5)
    for month, days in ((2, 29), (3, 10))
    for day in range(1, days + 1)
    for shop in "NS"
]


def test_missing_data_is_not_explained_as_a_change(ask):
    ask = ask(DAILY)
    for question in ("why did revenue drop in March 2024", "revenue in March 2024"):
        [doubt] = [issue.message for issue in ask(question).issues if issue.severity == "warning"]
        assert doubt.startswith(
            "When I last checked the data, sales.sold_on ran from 2024-02-01 to 2024-03-10. That does not"
        )
    assert [ask(f"why did revenue change in {month} 2024").status for month in ("February", "April")] == [
        "declined"
    ] * 2
    assert "partly_covered" not in {issue.code for issue in ask("revenue in February 2024").issues}
    series = ask("revenue by week from 2024-01-29 to 2024-03-10")
    assert series.sections[0].chart.unfinished == [0]


def test_a_tie_is_told_as_one(ask):
    assert "N and S contributed most, each: -$95.00" in ask(DAILY)("why did revenue drop in March 2024").summary


def test_a_status_is_chosen_last(ask):
    assert ask(renaming=("shop", "status"))("why did revenue drop in March 2024").result.columns[0] == "till"


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("metric", ["revenue", "basket"])
def test_contributions_add_up_for_sums_and_ratios_with_many_values(ask, seed, metric):
    dice = random.Random(seed)
    rows = [
        (f"2024-0{dice.randint(2, 3)}-09", f"s{dice.randrange(14)}", "a", 1, dice.randint(-20, 99)) for _ in range(40)
    ]
    *parts, total = ask(rows)(f"why did {metric} change by shop in March 2024").result.rows
    before, now = ([row[-1] for row in rows if row[0][6] == month] for month in "23")
    change = sum(now) - sum(before) if metric == "revenue" else sum(now) / len(now) - sum(before) / len(before)
    assert [sum(row[3] for row in parts), total[3], sum(row[4] for row in parts)] == pytest.approx(
        [change, change, 100]
    )
    assert (len(parts), parts[-1][0].endswith(" others")) == (9, True)


def follow(ask, first, text):
    answer = ask(first)
    reply = ThreadMessage("askwell", answer.summary, answer.sql, True, answer.query.metric_query)
    return ask(text, ThreadMessage("U1", answer.question), reply)


@pytest.mark.parametrize(
    ("first", "why", "before", "now"),
    [
        ("revenue in March 2024", "why?", 210, 160),
        ("revenue in March 2024", "hmm, why is that?", 210, 160),
        ("revenue in March 2024", "why so low?", 210, 160),
        ("revenue in February 2024 vs March 2024", "how come", 160, 210),
        ("revenue for North in March 2024", "why did revenue drop?", 100, 40),
        ("revenue by day in 2024", "why did it drop in March?", 210, 160),
        ("revenue by day in 2024", "why was it higher in February than in March?", 160, 210),
        ("revenue by month in Q1 2024 month over month", "why?", 210, 160),
        ("running total of revenue by month in Q1 2024", "why?", 210, 160),
        ("share of revenue by shop in March 2024", "why?", 210, 160),
        ("top 1 shop by revenue in March 2024", "why?", 210, 160),
        ("revenue by shop and till in March 2024", "why?", 210, 160),
    ],
)
def test_a_why_edits_the_thread(ask, first, why, before, now):
    assert follow(ask(), first, why).result.rows[-1][:3] == ["Total", before, now]


def test_a_why_is_not_split_by_a_dimension_that_is_held_to_one_value(ask):
    assert follow(ask(), "revenue by shop for North in March 2024", "why?").result.columns[0] == "till"


@pytest.mark.parametrize("first", ["best month for revenue", "revenue and buyers in March 2024"])
def test_a_why_that_could_mean_several_changes_is_declined(ask, first):
    assert follow(ask(), first, "why?").status == "declined"


def test_a_why_has_the_figures_of_the_comparison_before_it(ask, monkeypatch):
    monkeypatch.setattr("bot.app.service.Service.calendar", lambda _: Calendar(datetime(2024, 3, 7, 16, tzinfo=UTC)))
    ask = ask()
    comparison = "revenue this month vs last month"
    assert ask(comparison).result.rows[0][:2] == [150, 200]
    assert follow(ask, comparison, "why?").result.rows[-1][:3] == ["Total", 200, 150]
