from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agents.evaluation.differences import judge_result
from data.dialects import DIALECTS
from data.results import Result

PLAIN = "SELECT x FROM t"


def judge(rows, gold, tolerance=0, sql=PLAIN, gold_sql=PLAIN):
    def result(rows):
        return Result([f"c{index}" for index in range(len(rows[0]))], rows)

    return judge_result(result(rows), sql, result(gold), gold_sql, DIALECTS["duckdb"], tolerance)


@pytest.mark.parametrize(
    ("exact", "rounded", "sql", "needed"),
    [
        (10.202815, 10.2, "SELECT ROUND(x, 2) FROM t", 0.005),
        (0.0351, 0.04, "SELECT ROUND(x, 2) FROM t", 0.005),
        (0.004, 0.0, "SELECT ROUND(x, 2) FROM t", 0.005),
        (-2.675, Decimal("-2.68"), "SELECT ROUND(x, 2) FROM t", 0.005),
        (37.9589, Decimal("38.0"), "SELECT CAST(x AS DECIMAL(9, 1)) FROM t", 0.05),
        (37.9589, 38.0, "WITH r AS (SELECT ROUND(x, 1) AS x FROM t) SELECT * FROM r", 0.05),
        (Decimal("281446.31"), 281446, "SELECT ROUND(x)::INT FROM t", 0.5),
        (0.379588, 0.3796, "SELECT x FROM rounded_view", 0.00005),
    ],
)
def test_rounding_on_either_side_is_named_with_a_tolerance_that_passes(exact, rounded, sql, needed):
    for rows, gold, queries in [([[exact]], [[rounded]], (PLAIN, sql)), ([[rounded]], [[exact]], (sql, PLAIN))]:
        verdict = judge(rows, gold, 0, *queries)
        assert (verdict.correct, verdict.passing_tolerance) == (False, needed)
        assert verdict.difference.startswith("only rounding: ")
        assert judge(rows, gold, needed, *queries).correct


@pytest.mark.parametrize(
    ("rows", "gold", "gold_sql"),
    [
        ([[1_000_001]], [[1_000_000]], PLAIN),
        ([[1_000_001.0]], [[Decimal("1000000.00")]], "SELECT ROUND(x) FROM t"),
        ([[2**63 + 1, 1.234]], [[2**63, 1.23]], "SELECT id, ROUND(x, 2) FROM t"),
        ([[1000.3]], [[1000]], PLAIN),
        ([[1000.3]], [[Decimal(1000)]], PLAIN),
        ([[1003.4]], [[1000.0]], PLAIN),
        ([[8, 7.3, 50.2]], [[7, 50.0]], "SELECT count(*), ROUND(x) FROM t"),
        ([[4.3, 50.2]], [[4.0, 50.0]], "SELECT avg(x), ROUND(x) FROM t"),
        ([[0]], [[0.38]], PLAIN),
        ([[0.62]], [[0.38]], "SELECT ROUND(x, 2) FROM t"),
        ([["1.24"]], [["1.23"]], PLAIN),
        ([[None]], [[0.001]], PLAIN),
        ([["a", 2.502], ["b", 1.501]], [["a", 1.5], ["b", 2.5]], PLAIN),
        ([[1.501], [1.502], [2.5]], [[1.5], [2.5], [2.5]], PLAIN),
    ],
)
def test_no_tolerance_passes_a_wrong_count_id_label_or_distant_figure(rows, gold, gold_sql):
    for tolerance in (0, 0.5, 1e9):
        verdict = judge(rows, gold, tolerance, gold_sql=gold_sql)
        assert (verdict.correct, verdict.passing_tolerance, bool(verdict.difference)) == (False, None, True)


def test_a_near_figure_is_not_called_rounding_but_passes_within_the_tolerance():
    verdicts = [judge([[10.24]], [[10.2]], amount, gold_sql="SELECT ROUND(x, 2) FROM t") for amount in (0.03, 0.04)]
    assert [(verdict.correct, verdict.passing_tolerance) for verdict in verdicts] == [(False, None), (True, None)]


def test_rows_are_paired_even_if_rounding_changes_their_order():
    assert judge([[1.231, 9.501], [1.234, 2.501]], [[1.23, 2.5], [1.23, 9.5]], 0.005).correct


@pytest.mark.parametrize(
    ("rows", "gold", "difference"),
    [
        ([[1], [2]], [[1]], "wrong number of rows: expected 1, got 2"),
        ([[1]], [[1, 2]], "too few columns: expected 2, got 1"),
        ([["a", 1.501], ["b", 7.25]], [["a", 1.5], ["b", 2.5]], "expected 2.5, got 7.25"),
        ([[1.501, 8]], [[1.5, 7]], "expected 7, got 8"),
        ([[None]], [["a"]], "expected “a”, got NULL"),
        ([["a", 2], ["b", 1]], [["a", 1], ["b", 2]], "the expected values, but in the wrong rows"),
    ],
)
def test_the_reason_names_the_real_difference(rows, gold, difference):
    assert judge(rows, gold).difference == difference


FIGURES = st.none() | st.floats(-1e6, 1e6) | st.floats(0, 0.1)


@given(
    st.data(), st.lists(st.tuples(st.sampled_from("ab"), FIGURES, FIGURES), min_size=1, max_size=6), st.integers(0, 4)
)
def test_the_named_tolerance_passes_any_rounded_result(data, rows, places):
    gold = [[label, *(figure and round(figure, places) for figure in figures)] for label, *figures in rows]
    shuffled = [[*reversed(row), 7] for row in data.draw(st.permutations(rows))]
    sql = f"SELECT label, ROUND(x, {places}), ROUND(y, {places}) FROM t"
    verdict = judge(shuffled, gold, gold_sql=sql)
    assert verdict.correct or judge(shuffled, gold, verdict.passing_tolerance, gold_sql=sql).correct
