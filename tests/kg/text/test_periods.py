from datetime import UTC, date, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kg.text.periods import Calendar

NOW = datetime(2024, 3, 31, 12, tzinfo=UTC)  # A Sunday.
PLAIN = Calendar(NOW)
FISCAL = Calendar(NOW, week_start=6, year_start=2)


@pytest.mark.parametrize(
    ("phrase", "plain", "fiscal"),
    [
        ("yesterday", "2024-03-30", None),
        ("last week", "2024-03-18 to 2024-03-24", "2024-03-24 to 2024-03-30"),
        ("this week", "2024-03-25 to 2024-03-31", "2024-03-31 to 2024-04-06"),
        ("Last Month", "2024-02-01 to 2024-02-29", None),
        ("last quarter", "2023-10-01 to 2023-12-31", "2023-11-01 to 2024-01-31"),
        ("last year", "2023-01-01 to 2023-12-31", "2023-02-01 to 2024-01-31"),
        ("last calendar year", "2023-01-01 to 2023-12-31", None),
        ("the past 7 days", "2024-03-24 to 2024-03-30", None),
        ("last three months", "2023-12-01 to 2024-02-29", None),
        ("YTD", "2024-01-01 to 2024-03-31", "2024-02-01 to 2024-03-31"),
        ("2023", "2023-01-01 to 2023-12-31", None),
        ("FY2024", "2024-01-01 to 2024-12-31", "2023-02-01 to 2024-01-31"),
        ("Q1 2024", "2024-01-01 to 2024-03-31", "2023-02-01 to 2023-04-30"),
        ("Q3", "2023-07-01 to 2023-09-30", "2023-08-01 to 2023-10-31"),
        ("Feb 2023", "2023-02-01 to 2023-02-28", None),
        ("May", "2023-05-01 to 2023-05-31", None),
        ("from 2022-01-01 to 2022-06-30", "2022-01-01 to 2022-06-30", None),
        ("between 2021 and 2022", "2021-01-01 to 2022-12-31", None),
        ("November to February 2022", "2021-11-01 to 2022-02-28", None),
        ("from March 2021 to May", "2021-03-01 to 2021-05-31", None),
        ("between November 2021 and February", "2021-11-01 to 2022-02-28", None),
        ("2021-03-15 through March", "2021-03-15 to 2021-03-31", None),
        ("Q4 2021 to Q1", "2021-10-01 to 2022-03-31", "2020-11-01 to 2021-04-30"),
        ("Q1 to Q2 2021", "2021-01-01 to 2021-06-30", "2020-02-01 to 2020-07-31"),
        ("from 2021 to February", "2021-01-01 to 2024-02-29", None),
        ("March 2021 to last month", "2021-03-01 to 2024-02-29", None),
        ("since 2024-02", "from 2024-02-01 on", None),
        ("before 2023", "up to 2022-12-31", None),
        ("after 2023", "from 2024-01-01 on", None),
    ],
)
def test_a_phrase_resolves_to_dates_by_the_calendar(phrase, plain, fiscal):
    assert str(PLAIN.parse_period(phrase)) == plain
    assert str(FISCAL.parse_period(phrase)) == (fiscal or plain)


@pytest.mark.parametrize(
    "phrase", ["", "2023-02-30", "2023-13", "2024 to 2023", "last 0 days", "01/02/2024", "500", "soon"]
)
def test_an_invalid_phrase_is_not_a_period(phrase):
    assert PLAIN.parse_period(phrase) is None


@pytest.mark.parametrize(
    ("phrase", "before"),
    [
        ("last month", "2024-01-01 to 2024-01-31"),
        ("April 2023", "2023-03-01 to 2023-03-31"),
        ("month to date", "2024-02-01 to 2024-02-29"),
        ("year to date", "2023-01-01 to 2023-03-31"),
        ("last 7 days", "2024-03-17 to 2024-03-23"),
        ("2023-07-01 to 2023-12-31", "2023-01-01 to 2023-06-30"),
        ("2023-07-10 to 2023-07-12", "2023-07-07 to 2023-07-09"),
        ("since 2023", "None"),
    ],
)
def test_the_previous_period_has_the_same_length_in_its_unit(phrase, before):
    assert str(PLAIN.parse_period(phrase).previous()) == before


@pytest.mark.parametrize(
    ("phrase", "is_unfinished"), [("this month", True), ("today", True), ("since 2020", True), ("yesterday", False)]
)
def test_a_period_that_includes_today_is_unfinished(phrase, is_unfinished):
    assert PLAIN.is_unfinished(PLAIN.parse_period(phrase)) == is_unfinished


@given(st.dates(date(1990, 1, 1), date(2090, 1, 1)), st.integers(0, 6), st.integers(1, 12), st.data())
def test_the_last_unit_ends_where_the_current_one_starts(day, week_start, year_start, data):
    calendar = Calendar(datetime(day.year, day.month, day.day, tzinfo=UTC), week_start, year_start)
    unit = data.draw(st.sampled_from(["day", "week", "month", "quarter", "year"]))
    this = calendar.parse_period(f"this {unit}")
    assert this.start <= day < this.end
    assert this.previous() == calendar.parse_period(f"last {unit}")


@given(st.lists(st.sampled_from(["last", "9999", "years", "to", "q4", "0000-00", "9999-12-31", "since", "may", "fy"])))
def test_any_words_give_a_period_or_none(words):
    period = PLAIN.parse_period(" ".join(words))
    assert period is None or not (period.start and period.end) or period.start < period.end
