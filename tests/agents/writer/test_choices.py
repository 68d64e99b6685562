"""A later section that is limited to what the first one chose."""

import pytest

from agents.core.answer import QueryResult
from agents.writer.choices import check_choice, find_choices
from data.results import Result

RANKED = "SELECT id, store, growth FROM stores ORDER BY growth DESC"
BY_NAME = "SELECT id, store, growth FROM stores ORDER BY store"
OF_NORTH = "SELECT product FROM sales WHERE store = 'North'"
THEN = [[1, "North", 9], [2, "South", 5], [3, "West", 1]]


def stores(sql, rows):
    return QueryResult(sql, Result(["id", "store", "growth"], rows))


@pytest.mark.parametrize(
    ("question", "later", "title", "values"),
    [
        ("who grew most?", OF_NORTH, "", [("North",)]),
        ("who grew most?", "SELECT product FROM sales WHERE store IN ('South', 'North')", "", [("North", "South")]),
        ("who grew most?", "SELECT product FROM sales WHERE store_key = 'x7'", "Products at North", [("North",)]),
        ("who grew most?", "SELECT product FROM sales WHERE store_id = 1", "", [("1",)]),
        ("how did north do?", OF_NORTH, "", []),
        ("who grew most?", "SELECT product FROM sales WHERE units > 1 AND size = 9 LIMIT 2", "", []),
    ],
)
def test_only_a_value_from_the_first_result_is_a_choice(service, question, later, title, values):
    choices = find_choices(question, stores(RANKED, THEN), QueryResult(later, subject=title), service.connect())
    assert [choice.values for choice in choices] == values


@pytest.mark.parametrize(
    ("sql", "now", "warning"),
    [
        (RANKED, THEN, ""),
        (RANKED, [[2, "South", 7], [1, "North", 3]], "now has South at the top"),
        (RANKED, [], "no longer names North"),
        (BY_NAME, [[1, "North", 3], [2, "South", 7]], "now has South with the highest growth"),
        (BY_NAME, [[4, "East", 2], [1, "North", 3], [2, "South", 3]], ""),
    ],
)
def test_a_rerun_warns_once_another_value_leads(service, sql, now, warning):
    [choice] = find_choices("who grew most?", stores(sql, THEN), QueryResult(OF_NORTH), service.connect())
    issue = check_choice(choice, stores(sql, now), "Products")
    assert warning in issue.message if warning else issue is None
