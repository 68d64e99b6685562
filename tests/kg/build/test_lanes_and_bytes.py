import threading
import time
from itertools import compress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kg.build.byte_budget import ByteBudget
from kg.build.lanes import Lanes
from kg.build.scan_budget import ScanBudget


@given(st.integers(1, 5), st.lists(st.integers()))
def test_results_keep_the_order_of_the_items(count, items):
    assert list(Lanes(count, ScanBudget(1)).map(str, items)) == list(map(str, items))


def test_the_build_is_charged_for_the_slowest_lane():
    lanes = Lanes(2, ScanBudget(100))
    lanes.take_turns([1, 5, 2, 7], lambda seconds: lanes.budget.charge(frozenset(), seconds, was_cut_short=False))
    assert lanes.budget.seconds_left == pytest.approx(100 - 5 - 7)


def test_work_within_a_lane_stays_on_its_thread():
    lanes = Lanes(2, ScanBudget(1))
    threads = lanes.map(lambda _: {threading.get_ident(), *lanes.map(lambda _: threading.get_ident(), "abc")}, "ab")
    assert [len(used) for used in threads] == [1, 1]


def test_an_error_in_a_lane_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        Lanes(3, ScanBudget(1)).map(lambda number: 1 / number, [1, 0, 2])


def run_side_by_side(budget, needs):
    """Return whether each query, which needs so many bytes, could be run."""

    def run(needed):
        with budget.open_bill() as bill:
            time.sleep(0.0005)
            bill.billed_bytes = needed if needed <= bill.max_bytes else 0
            return needed <= bill.max_bytes

    return list(Lanes(8, ScanBudget(1)).map(run, needs))


@settings(max_examples=30)
@given(st.lists(st.integers(0, 150), min_size=20, max_size=60))
def test_overlapping_queries_are_never_billed_more_than_the_budget(needs):
    budget = ByteBudget(1000)
    have_run = run_side_by_side(budget, needs)
    assert budget.billed_bytes == sum(compress(needs, have_run)) <= 1000
    assert max(compress(needs, have_run), default=0) <= 100


def test_a_small_query_is_not_refused_for_what_others_have_only_set_aside():
    budget = ByteBudget(1000)
    with budget.limit(0.15):
        assert all(run_side_by_side(budget, [1] * 40))
