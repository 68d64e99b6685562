"""Which texts mention something hidden."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kg.store.hidden_names import HiddenNames

TABLES = {
    "staff": ["id", "salary", "Credit Score", "email", "email_opt_in", "name", "Größe", "給与", "total_credit"],
    "products": ["id", "name", "price"],
    "layoffs": ["id", "severance", "price"],
}
HIDDEN = {"salary", "credit score", "email", "name", "größe", "給与"}
STAFF = 0
PRODUCTS = 1


def make_names(hidden=HIDDEN):
    columns = list(TABLES.values())
    return HiddenNames([("main", name) for name in TABLES], [True, True, False], {STAFF: hidden}, columns.__getitem__)


@pytest.mark.parametrize(
    "text",
    [
        "SUM(salary) > 98765",
        "Salaries over 98765",
        "s.SALARY>1",
        "avg_salary > 1",
        "_salary_ over 1",
        '"Credit Score" < 600',
        "[credit score]",
        "main.staff.“Credit Score”",
        "creditScore",
        "CREDITSCORE",
        "total credit\nscores",
        "email_opt_in and email",
        "staff.name",
        "a name like Smith",
        "GRÖSSE",
        "給与が高い人",
        "rows in `layoffs`",
        'rows in "Layoffs"',
        "select id from layoffs",
        "db.main.layoffs",
        "SUM(severance)",
        "severance > 5",
    ],
)
def test_a_hidden_name_is_found_in_any_spelling(text):
    assert make_names().occur_in(text)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "a credit note with a high score",
        "salaryman",
        "email_opt_in = 1",
        "products.name",
        "the product name",
        "we recovered from layoffs and paid severance",
        "SUM(price) > 5",
    ],
)
def test_visible_names_and_ordinary_words_are_not_mentions(text):
    assert not make_names().occur_in(text)


def test_a_shared_name_means_the_column_of_the_table_that_is_described():
    names = make_names()
    assert not names.occur_in("The name on the box", [PRODUCTS])
    assert names.occur_in("The name on the badge", [STAFF])
    assert names.occur_in("The name", [STAFF, PRODUCTS])
    assert names.occur_in("Copied from staff.name", [PRODUCTS])


@given(
    words=st.lists(st.text("bcdkxyzéü", min_size=2, max_size=6), min_size=1, max_size=4),
    stored=st.sampled_from(["_", " ", "-", ""]),
    written=st.sampled_from(["_", " ", "\n", ""]),
    case=st.sampled_from([str.lower, str.upper, str.title]),
    frame=st.sampled_from(["{}", "SUM({}) > 1", 't."{}"', "`{}`", "[{}]", "Its {}, roughly.", "{}::int"]),
)
def test_no_separator_case_or_quoting_conceals_a_name(words, stored, written, case, frame):
    assert make_names({stored.join(words)}).occur_in(frame.format(case(written.join(words))))
