import pytest
from sqlglot import parse_one

from kg.text.normalize import find_frozen_period, normalize_question
from kg.text.tokens import normalize_phrase, split_words


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("InvoiceLineID", ["invoice", "line", "id"]),
        ("HTTPStatus_7d", ["http", "status", "7", "d"]),
        ("SKUs São-Paulo", ["skus", "sao", "paulo"]),
        ("注文の金額", ["注", "文", "の", "金", "額"]),
        ("Город", ["город"]),
    ],
)
def test_names_split_into_words(text, expected):
    assert split_words(text) == expected


@pytest.mark.parametrize(
    "pair",
    [
        "Active Customers|active_customer",
        "categories|Category",
        "statuses|status",
        "boxes|box",
        "movies|movie",
        "SKUs|SKU",
        "KPIs|kpi",
        "caches|cache",
    ],
)
def test_a_phrase_is_the_same_in_the_plural(pair):
    one, other = pair.split("|")
    assert normalize_phrase(one) == normalize_phrase(other)


def test_related_words_are_not_the_same_phrase():
    assert normalize_phrase("active") != normalize_phrase("activity")


@pytest.mark.parametrize(
    "asked",
    ["revenue last month", "Hey, could you tell me the REVENUE last month? Thanks!", "what’s our revenue last month"],
)
def test_courtesies_do_not_change_a_question(asked):
    assert normalize_question(asked) == normalize_question("What was revenue last month?")


@pytest.mark.parametrize(
    "pair",
    [
        "orders from Germany to France|orders from France to Germany",
        "orders > 10|orders < 10",
        "orders over 1.5|orders over 15",
        "balance under -5|balance under 5",
        "top product|top products",
        "orders in the US|orders in",
        "paid orders|not paid orders",
        "grade A orders|grade orders",
        "margin %|margin",
    ],
)
def test_every_meaningful_word_counts(pair):
    one, other = pair.split("|")
    assert normalize_question(one) != normalize_question(other)


@pytest.mark.parametrize(
    ("question", "condition", "period"),
    [
        ("orders last week", "d >= '2024-01-01'", "last week"),
        ("orders in the past 30 days", "d >= '2024-01-01'", "past 30 days"),
        ("orders last week", "d >= date('now', '-7 days')", None),
        ("orders yesterday", "d = date(CURRENT_DATE, '-1 day')", None),
        ("orders in the last quarter of 2023", "d >= '2023-10-01'", None),
        ("orders last week in Canada", "d >= '2024-01-01'", "last week"),
        ("orders since Monday", "d >= '2024-01-01'", "since monday"),
        ("orders in 2024", "d >= '2024-01-01'", None),
    ],
)
def test_a_relative_period_must_read_the_clock(question, condition, period):
    assert find_frozen_period(question, parse_one(f"SELECT 1 FROM t WHERE {condition}", "sqlite")) == period
