from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agents.results.number_check import Evidence
from data.results import Result

TOP_PRODUCTS = [[store, product, 8, 1234567.891] for store in "abcde" for product in "xyz"]


def evidence(rows=TOP_PRODUCTS, question="best sellers over 250 dollars", truncated=False):
    found = Evidence(question, date(2025, 3, 1))
    found.add(Result([f"c{n}" for n in range(len(rows[0]))], rows, truncated=truncated), str(rows))
    return found


@pytest.mark.parametrize(
    "prose",
    [
        "All 5 stores had the same top 3.",
        "The busiest hour starts at 8:00.",
        "Most orders come from 8 to 9 am.",
        "Each took 1.2 million, or 1,234,568, in Q4 2024.",
        "All 15 rows are over 250.",
    ],
)
def test_what_follows_from_the_question_or_the_shape_passes(prose):
    assert evidence().find_unsourced(prose) == []


@pytest.mark.parametrize(
    ("prose", "number"),
    [
        ("All 6 stores.", "6"),
        ("At 10:00.", "10"),
        ("It took 1.3 million.", "1.3"),
        ("Top 20.", "20"),
    ],
)
def test_another_number_does_not(prose, number):
    assert evidence(TOP_PRODUCTS).find_unsourced(prose) == [number]


def test_the_rows_of_a_cut_result_are_no_count():
    assert evidence(truncated=True).find_unsourced("There are 5 stores.") == ["5"]


def test_one_sentence_is_mended_and_the_rest_stand():
    assert (
        evidence().mend("There are 5 stores. They took 99. Each sold 3.", "15 rows")
        == "There are 5 stores. Each sold 3."
    )
    assert evidence().mend("They took 99. Each sold 3.", "15 rows") == "15 rows. Each sold 3."


@given(st.integers(3000, 10**9), st.integers(1, 500), st.sampled_from(["{}", "{:,}", "${:,}", "{:,}.00"]))
def test_a_figure_passes_and_its_neighbour_never_survives(figure, error, spelling):
    found = evidence([[figure]])
    right = f"It is {spelling.format(figure)}."
    wrong = f"It was {spelling.format(figure + error)} before."
    assert found.mend(f"{right} {wrong}", "Plain") == right
    assert found.mend(wrong, "Plain") == "Plain"


@pytest.mark.parametrize(
    ("prose", "numbers"),
    [
        ("From May 2005 to February 14, 2006.", []),
        ("Since 24 May 2005, and through 2006.", []),
        ("The last 9 weeks.", []),
        ("All seasons (2005 to 2006), up to 2006-02-14.", []),
        ("From 2005 to 2009.", ["2005", "2009"]),
        ("Up to February 16, 2006.", ["16", "2006"]),
        ("There were 2005 rentals.", ["2005"]),
    ],
)
def test_a_period_may_come_from_the_dates_that_were_shown(prose, numbers):
    found = evidence([[700]], "rentals in the last nine weeks")
    found.add_dates("From 2005-05-24 to 2006-02-14")
    assert found.find_unsourced(prose) == numbers


@pytest.mark.parametrize(
    ("prose", "numbers"),
    [
        ("North America grew 23.7%, and EMEA 3.8%.", []),
        ("North America leads. It grew 23.7%, far ahead of EMEA.", []),
        ("The fastest grew 23.7%.", []),
        ("EMEA grew fastest, up 23.7%.", ["23.7"]),
        ("Churn was 2%.", ["2"]),
    ],
)
def test_a_figure_belongs_to_its_own_row(prose, numbers):
    assert evidence([["North America", 23.68], ["EMEA", 3.8]]).find_unsourced(prose) == numbers
