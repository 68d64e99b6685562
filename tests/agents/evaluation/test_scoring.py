"""Each suite's rule for a correct result."""

from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agents.evaluation.load_suite import load_suite
from agents.evaluation.spider import contains_gold_columns, to_columns
from agents.evaluation.suite import Case
from agents.results.compare import contains_result
from data.results import Result
from tests.fixtures import benchmark_folders

# What was given, the gold rows, and the verdicts of BIRD, of Spider without and with order, and of a team's suite.
VERDICTS = {
    "row order": ([[2], [1]], [[1], [2]], True, True, False, True),
    "a duplicate": ([[1], [1]], [[1]], True, False, False, False),
    "other duplicates": ([[1], [1], [2]], [[1], [2], [2]], True, False, False, False),
    "column order": ([["a", 1]], [[1, "a"]], False, True, True, True),
    "a spare column": ([["a", 1]], [[1]], False, True, True, True),
    "a missing column": ([[1]], [["a", 1]], False, False, False, False),
    "one column for two": ([[1]], [[1, 1]], False, True, True, False),
    "rows torn apart": ([["a", 2], ["b", 1]], [["a", 1], ["b", 2]], False, True, False, False),
    "NULL for NULL": ([[None], ["a"]], [[None], ["a"]], True, True, True, True),
    "0 for NULL": ([[0]], [[None]], False, True, True, False),
    "empty text for NULL": ([["", 1]], [[None, 1]], False, True, True, False),
    "1.0 for 1": ([[1.0]], [[1]], True, True, True, True),
    "text for a number": ([["1"]], [[1]], False, True, True, False),
    "the last bit of a float": ([[0.1 + 0.2]], [[0.3]], False, True, True, True),
    "rounded": ([[0.33]], [[1 / 3]], False, True, True, False),
    "0.02 off": ([[1.02]], [[1.0]], False, False, False, False),
    "a large count that is 1 off": ([[10**12 + 1]], [[10**12]], False, True, True, False),
    "letter case": ([["A"]], [["a"]], False, False, False, False),
    "nothing for nothing": ([], [], True, False, False, True),
}


def to_sql(rows):
    literals = (", ".join("NULL" if cell is None else repr(cell) for cell in row) for row in rows)
    return " UNION ALL ".join(f"SELECT {values}" for values in literals) or "SELECT 1 WHERE 0"


def result(rows):
    return Result([], rows)


@pytest.fixture(scope="module")
def bird(tmp_path_factory):
    suite = load_suite(benchmark_folders.create_bird_folder(tmp_path_factory.mktemp("bird")), 5)
    return lambda sql, gold: suite.make_judge(Case("1", "", gold, "shop"), None, None)(sql).correct


@pytest.mark.parametrize("name", VERDICTS)
def test_each_rule_gives_its_published_verdict(bird, name):
    rows, gold, *verdicts = VERDICTS[name]
    spider = [contains_gold_columns(to_columns(rows), to_columns(gold), ignore_order) for ignore_order in (True, False)]
    assert [bird(to_sql(rows), to_sql(gold)), *spider, contains_result(result(rows), result(gold))] == verdicts


def test_birds_rule_accepts_any_sqlite_query_and_compares_whole_results(bird):
    assert bird('SELECT id FROM customers WHERE country = "Brazil"', "SELECT 2")
    assert not bird("SELECT x'01'", "SELECT x'02'")
    many = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {}) SELECT i FROM n"
    assert not bird(many.format(5000), many.format(5001))


@given(
    st.data(), st.lists(st.tuples(st.none() | st.integers(0, 2), st.sampled_from("ab"), st.integers(0, 2)), min_size=1)
)
def test_a_teams_rule_ignores_order_and_notices_a_changed_cell(data, rows):
    order = data.draw(st.permutations(range(3)))
    shuffled = [[row[index] for index in order] for row in data.draw(st.permutations(rows))]
    assert contains_result(result(shuffled), result(rows))
    shuffled[0][data.draw(st.integers(0, 2))] = Decimal("0.5")
    assert not contains_result(result(shuffled), result(rows))


def test_a_result_matches_itself_however_many_columns_are_alike():
    assert contains_result(result([[7] * 12]), result([[7] * 12]))
    assert not contains_result(result([[7] * 12]), result([[7] * 11 + [8]]))
    assert contains_result(result([[12345678901.000002]]), result([[12345678901.0]]))
    assert not contains_result(result([[12345678902.0]]), result([[12345678901.0]]))
