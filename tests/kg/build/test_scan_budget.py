"""How the scan time is shared. The work here only says what it took, so no clock is involved."""

from hypothesis import given
from hypothesis import strategies as st

from kg.build.scan_budget import ScanBudget


def spend(budget, name, cost):
    """Run a query that needs `cost` seconds, and return whether it finished."""
    tables = frozenset({str(name)})
    allowed = budget.allow(tables)
    if allowed:
        budget.charge(tables, min(cost, allowed), was_cut_short=cost > allowed)
    return cost <= allowed


def take_turns(seconds, costs):
    budget = ScanBudget(seconds)
    finished = set()

    def work(position):
        if spend(budget, position, costs[position]):
            finished.add(position)

    budget.take_turns(range(len(costs)), work)
    return finished, budget


@given(st.lists(st.sampled_from([0.05, 2, 20, 1e6]), max_size=60), st.sampled_from([30, 60, 600]))
def test_quick_work_is_never_starved_and_the_budget_holds(costs, seconds):
    finished, budget = take_turns(seconds, costs)
    assert {position for position, cost in enumerate(costs) if cost == 0.05} <= finished
    assert budget.seconds_left > -1e-6


def test_slow_work_gets_what_the_others_left():
    assert take_turns(60, [40, *[0.05] * 20])[0] == set(range(21))


def test_many_tables_on_a_slow_warehouse_are_not_all_cut_short():
    finished, _ = take_turns(60, [1] * 1_000)
    assert set(range(50)) <= finished


def test_one_table_cannot_use_up_a_step():
    budget = ScanBudget(60)
    for _ in range(100):
        spend(budget, "locked", 1e6)
    assert budget.seconds_left > 29
    assert spend(budget, "tiny", 1)
