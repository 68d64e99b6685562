import threading

import pytest
from hypothesis import given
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


@given(st.lists(st.none() | st.integers(0, 500), max_size=60))
def test_overlapping_queries_are_never_billed_more_than_the_budget(steps):
    """A number starts a query that needs so many bytes, and None ends the oldest."""
    budget = ByteBudget(1000)
    running = []
    for needed in [*steps, *[None] * len(steps)]:
        if needed is not None:
            running.append(budget.open_bill())
            bill = running[-1].__enter__()
            assert bill.max_bytes <= 100
            bill.billed_bytes = needed if needed <= bill.max_bytes else 0
        elif running:
            running.pop(0).__exit__(None, None, None)
    assert budget.billed_bytes <= 1000
