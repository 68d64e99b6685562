"""Dates and fractions as people read them."""

from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agents.results.formatting import remove_float_noise
from agents.results.periods import format_dates
from kg.text.periods import Period


@pytest.mark.parametrize(
    ("start", "end", "text"),
    [
        ("2024-01-01", "2025-01-01", "2024"),
        ("2023-01-01", "2025-01-01", "2023 to 2024"),
        ("2024-02-01", "2024-03-01", "Feb 2024"),
        ("2023-12-01", "2024-03-01", "Dec 2023 to Feb 2024"),
        ("2024-02-01", "2024-02-29", "1 to 28 Feb 2024"),
        ("2024-02-26", "2024-03-04", "26 Feb to 3 Mar 2024"),
        ("2023-12-31", "2024-01-02", "31 Dec 2023 to 1 Jan 2024"),
        ("2024-02-29", "2024-03-01", "29 Feb 2024"),
        ("2024-02-29", None, "since 29 Feb 2024"),
        (None, "2024-03-01", "up to 29 Feb 2024"),
    ],
)
def test_a_period_is_named_in_few_words(start, end, text):
    assert format_dates(Period(start and date.fromisoformat(start), end and date.fromisoformat(end))) == text


@given(st.lists(st.integers(1, 10**9), min_size=1, max_size=200))
def test_a_sum_of_cents_loses_its_noise(cents):
    total = 0.0
    for amount in cents:
        total += amount / 100
    assert remove_float_noise(total) == sum(cents) / 100


@pytest.mark.parametrize("value", [1 / 3, 52.52000659, 1e-12, 12345678901.23, 1e300, float("inf")])
def test_other_fractions_keep_every_digit(value):
    assert remove_float_noise(value) == value
