"""A verified query with marked places answers for other values, and for nothing else."""

import random
from dataclasses import replace
from datetime import UTC, datetime

import pytest

from kg.semantic.compiler import compile_query
from kg.semantic.query import Condition, MetricQuery
from kg.store.queries import PastQuery
from kg.store.sections import SavedSection
from kg.taught.places.fill import UnclearPlace, check_places, fill_places
from kg.text.periods import Calendar

NOW = Calendar(datetime(2024, 4, 10, 9, tzinfo=UTC))
JOIN = "FROM sales JOIN customers c ON c.id = customer_id"
CITY_SQL = f"SELECT SUM(cents) AS total {JOIN} WHERE city = '{{}}' AND sold_at >= '{{}}' AND sold_at < '{{}}'"
CITY = PastQuery(
    CITY_SQL.format("Berlin", "2024-03-01", "2024-04-01"), "sales in {Berlin} {last month}", as_of="2024-04-10"
)


def fill(service, query, asked, calendar=NOW):
    view = service.open_view()
    check_places(query, view, NOW)
    return fill_places(query, asked, view, calendar)


def test_filling_equals_the_sql_written_for_those_values(governed):
    seeded = random.Random(5)
    periods = ["last month", "in February 2024", "yesterday", "for the last 7 days", "during Q1 2024", "on 2024-02-29"]
    for _ in range(40):
        city, period = seeded.choice(["Berlin", "São Paulo", "Marion"]), seeded.choice(periods)
        calendar = Calendar(datetime(2024, seeded.randint(4, 12), seeded.randint(1, 28), tzinfo=UTC))
        days = calendar.parse_period(period) or calendar.parse_period(period.split(maxsplit=1)[1])
        asked = f"Show me the sales in {seeded.choice([str.upper, str.lower])(city)} {period}?"
        filled = fill_places(CITY, asked, governed.open_view(), calendar).query
        assert (filled.sql, filled.question, filled.as_of) == (CITY_SQL.format(city, days.start, days.end), asked, "")


def test_the_remark_names_what_changed(governed):
    assert fill(governed, CITY, "sales in marion last month").remarks == (
        "Verified for “Berlin”, and run for “Marion”.",
    )
    assert fill(governed, CITY, "sales in Berlin last month").remarks == ()


@pytest.mark.parametrize(
    "words",
    [
        "not Berlin last month",
        "Marion by day last month",
        "Marion and Berlin last month",
        "Berln last month",
        "Germany last month",
        "Marion",
        "Marion last month by day",
        "Marion since March",
        "Mar% last month",
        "-Marion last month",
    ],
)
def test_other_questions_do_not_match(governed, words):
    assert fill_places(CITY, f"sales in {words}", governed.open_view(), NOW) is None


@pytest.mark.parametrize(
    ("question", "template", "old", "asked", "new"),
    [
        ("{cancelled} sales", "SELECT id FROM sales WHERE status = {} LIMIT 9", 9, "gifted sales", 2),
        ("sales to {Germany}", "SELECT id FROM sales WHERE ship_to = '{}'", "DE", "sales to Brazil", "BR"),
        (
            "code of {Brazil}",
            "SELECT code FROM countries WHERE name IN ('{}')",
            "Brazil",
            "code of deutschland",
            "Germany",
        ),
        ("sales of {AC/DC}", "SELECT id FROM sales WHERE band_id = {}", 1, "sales of rock and roll", 2),
        ("top {2} sales", "SELECT id, cents FROM sales ORDER BY 2 DESC LIMIT {}", 2, "top ten sales", 10),
        ("sales over {2000}", "SELECT id FROM sales WHERE cents > {}", 2000, "sales over 4,000", 4000),
    ],
)
def test_codes_synonyms_and_numbers(governed, question, template, old, asked, new):
    assert fill(governed, PastQuery(template.format(old), question), asked).query.sql == template.format(new)


def test_bounds_from_the_clock_take_another_period(governed):
    view = governed.open_view()
    start, end = {
        "sqlite": ("date('now', 'start of month', '-1 month')", "date('now', 'start of month')"),
        "duckdb": ("date_trunc('month', CURRENT_DATE) - INTERVAL 1 MONTH", "date_trunc('month', CURRENT_DATE)"),
    }[view.warehouse.dialect.name]
    query = PastQuery(
        f"SELECT SUM(cents) FROM sales WHERE sold_at >= {start} AND sold_at < {end}", "sales {last month}"
    )
    assert view.run(fill(governed, query, "sales in February 2024").query.sql).rows == [[6000]]
    assert fill(governed, query, "sales last month").query.sql == query.sql
    with pytest.raises(UnclearPlace):
        check_places(replace(query, question="sales {last 31 days}"), view, Calendar(datetime(2024, 4, 1, tzinfo=UTC)))


def test_an_unmarked_period_moves(governed):
    query = replace(CITY, question="sales in {Berlin} last month")
    filled = fill(governed, query, "sales in Marion last month", Calendar(datetime(2024, 6, 1, tzinfo=UTC)))
    assert filled.query.sql == CITY_SQL.format("Marion", "2024-05-01", "2024-06-01")


def test_a_metric_query_takes_other_values(governed):
    def make(city, period, limit):
        conditions = [Condition(dimension="customers.city", values=[city])]
        return MetricQuery(metrics=["revenue"], dimensions=["bands"], conditions=conditions, period=period, limit=limit)

    request = make("Berlin", "last month", 2).model_dump_json()
    query = PastQuery("SELECT 1", "top {2} bands in {Berlin} {last month}", request=request)
    filled = fill(governed, query, "top 3 bands in marion in Q1 2024").query
    assert filled.metric_query == make("Marion", "q1 2024", 3)
    assert "Marion" in filled.sql


def test_names_and_titles_follow(governed):
    sql = f"SELECT SUM(cents) AS berlin_total {JOIN} WHERE city = 'Berlin' ORDER BY berlin_total"
    section = SavedSection(sql, title="Sales in Berlin", assumptions=("Berlin is the city.", "In cents."))
    query = PastQuery(sql, "sales in {Berlin}", sections=(section, section), units=(("berlin_total", "EUR"),))
    filled = fill(governed, query, "sales in São Paulo").query
    assert governed.open_view().run(filled.sql).columns == ["sao_paulo_total"]
    assert filled.units == (("sao_paulo_total", "EUR"),)
    assert (filled.sections[1].title, filled.sections[1].assumptions) == ("Sales in São Paulo", ("In cents.",))


def test_a_condition_that_fits_only_the_old_value_gives_no_answer(governed):
    query = PastQuery(f"SELECT SUM(cents) {JOIN} WHERE city = 'Berlin' AND country = 'DE'", "sales in {Berlin}")
    assert fill(governed, query, "sales in Marion") is None


def test_a_table_of_months_takes_only_whole_months(governed):
    sql = "SELECT SUM(cents) FROM targets WHERE month >= '2024-03-01' AND month < '2024-04-01'"
    query = PastQuery(sql, "target for {March 2024}")
    assert fill(governed, query, "target last week") is None
    assert fill(governed, query, "target in Q1 2024").query.sql == sql.replace("03-01", "01-01")


@pytest.mark.parametrize(
    ("question", "sql"),
    [
        ("sales in {Berlin}", f"SELECT 1 {JOIN} WHERE city LIKE 'Berlin%'"),
        ("sales in {Berlin}", f"SELECT 'Berlin' AS place {JOIN} WHERE city = 'Berlin'"),
        ("sales in {Berlin}", f"SELECT 1 {JOIN} WHERE city IN ('Berlin', 'Marion')"),
        ("sales in {Berlin", f"SELECT 1 {JOIN} WHERE city = 'Berlin'"),
        ("sales in {Atlantis}", f"SELECT 1 {JOIN} WHERE city = 'Atlantis'"),
        ("sales to {Germany}", f"SELECT 1 {JOIN} WHERE ship_to = 'DE' AND country = 'DE'"),
        ("top {2} sales", "SELECT id FROM sales WHERE status = 2 LIMIT 2"),
        ("sales over {20} dollars", "SELECT id FROM sales WHERE cents > 2000 LIMIT 20"),
        ("sales in the last {7} days", "SELECT id FROM sales LIMIT 7"),
        ("sales {last month}", "SELECT id FROM sales"),
        ("sales {last month}", "SELECT id FROM sales WHERE sold_at BETWEEN '2024-03-01' AND '2024-03-31'"),
    ],
)
def test_unclear_places_are_refused(governed, question, sql):
    with pytest.raises(UnclearPlace):
        check_places(PastQuery(sql, question), governed.open_view(), NOW)


@pytest.mark.parametrize("engine", ["sqlite", "duckdb"])
def test_values_are_bound_as_they_are_stored(serve, engine):
    kinds = ["plain", "O'Hare", 'say "hi" now', "back\\slash", "ends\\", "50% off", "a_b", "axb", "it's -- fine"]
    rows = ", ".join("('{}', {})".format(kind.replace("'", "''"), number) for number, kind in enumerate(kinds))
    service = serve(f"CREATE TABLE things (kind TEXT, amount INTEGER); INSERT INTO things VALUES {rows};", engine)
    query = PastQuery("SELECT amount FROM things WHERE kind = 'plain'", "amount of {plain} things")
    for number, kind in enumerate(kinds):
        filled = fill(service, query, f"amount of {kind.upper()} things")
        assert service.open_view().run(filled.query.sql).rows == [[number]], kind


@pytest.mark.parametrize("question", ["sales in {Berlin} {last month}", "sales in {Berlin} last month"])
def test_old_dates_without_their_day_give_no_answer(governed, question):
    query = replace(CITY, question=question, as_of="")
    later = Calendar(datetime(2025, 9, 1, tzinfo=UTC))
    assert fill_places(query, "sales in Marion last month", governed.open_view(), later) is None


def test_an_edited_series_takes_another_period(governed):
    def write(period):
        metric_query = MetricQuery(metrics=["revenue"], period=period, grain="day", running="period")
        sql = compile_query(metric_query, governed.open_view().semantic_model, NOW).sql
        return sql.replace("<> 9", "< 2"), metric_query.model_dump_json()

    sql, replaces = write("last month")
    query = PastQuery(sql, "running revenue {last month}", replaces=replaces, as_of="2024-04-10")
    assert fill(governed, query, "running revenue in February 2024").query.sql == write("February 2024")[0]
