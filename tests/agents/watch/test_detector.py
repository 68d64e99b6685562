import numpy as np
import pytest

from agents.watch.days.detector import MIN_HISTORY_DAYS, judge_days
from tests.benchmarks import unusual

DAYS = np.arange(140)
WEEKDAYS = np.array([1, 1.1, 1, 1, 1.2, 0.6, 0.5])[DAYS % 7]


@pytest.fixture
def random():
    return np.random.default_rng(7)


@pytest.fixture
def sales(random):
    return list((1000 + 3 * DAYS) * WEEKDAYS + random.normal(0, 20, len(DAYS)))


def judge_next(history, value, **options):
    return judge_days([*history, value], len(history), **options)[0]


def test_it_expects_the_trend_and_the_weekday(sales):
    monday = judge_next(sales, 1420)
    assert (monday.expected, monday.direction) == (pytest.approx(1420, rel=0.01), 0)
    assert judge_next(sales, 710).direction == -1
    assert judge_next(sales[:-1], 710).direction == 0


def test_later_days_change_nothing(sales):
    assert judge_days(sales[:60], 50) == judge_days([*sales[:60], 1e9, 0], 50)[:10]


def test_it_is_silent_without_a_figure_or_enough_history(sales):
    judgements = judge_days([None, *sales[:30], None, float("inf")])
    assert [day for day, judgement in enumerate(judgements) if judgement] == [MIN_HISTORY_DAYS + 1, 30]
    assert judge_days([]) == []


def test_earlier_outliers_hide_nothing(sales):
    sales[-7] = sales[-8] = sales[-30] = 1e6
    judgement = judge_next(sales, 1600)
    assert (judgement.expected, judgement.direction) == (pytest.approx(1420, rel=0.02), 1)


def test_a_lasting_change_is_unusual_and_then_becomes_usual(sales):
    judgements = judge_days([value * (1.5 if day >= 90 else 1) for day, value in enumerate(sales)], 90)
    assert all(judgement.direction == 1 for judgement in judgements[:3])
    assert sum(judgement.is_unusual for judgement in judgements[14:]) <= 2


def test_a_closed_weekday_is_usual_and_a_closed_working_day_is_not(random):
    orders = list(random.poisson(80 * (DAYS % 7 < 5)))
    assert [judge_next(orders[:-1], value).direction for value in (0, 1, 80)] == [0, 0, 1]
    assert judge_next(orders, 0).direction == -1


@pytest.mark.parametrize("mean", [0.05, 0.5, 2, 6])
def test_small_counts_seldom_alarm_but_a_burst_does(random, mean):
    counts = list(random.poisson(mean, len(DAYS)))
    assert sum(judgement.is_unusual for judgement in judge_days(counts, 60) if judgement) <= 2
    assert judge_next(counts, 25).direction == 1


def test_one_more_than_a_nearly_constant_count_is_usual():
    signups = [2 if day % 15 == 0 else 1 for day in DAYS]
    assert [judge_next(signups, value).direction for value in (1, 2, 9)] == [0, 0, 1]


def test_a_constant_is_usual_until_it_changes():
    assert [judge_next([0.3] * 60, value).direction for value in (0.1 + 0.2, 0.4)] == [0, 1]


def test_rare_amounts_are_judged_by_their_size(random):
    refunds = list(random.uniform(20, 80, len(DAYS)) * (random.random(len(DAYS)) < 0.2))
    assert [judge_next(refunds, value).direction for value in (0, 75, 900)] == [0, 0, 1]
    assert judge_next([*[0] * 60, 49.5], 80.5) is None


def test_a_ratio_may_vary_more_on_a_day_with_few_rows(random):
    sizes = np.where(DAYS % 7 < 5, 2000, 40)
    rates = list(random.binomial(sizes, 0.3) / sizes)
    assert judge_next(rates, 0.4, sizes=[*sizes, 2000]).direction == 1
    assert judge_next(rates, 0.4, sizes=[*sizes, 40]).direction == 0


def test_a_balance_is_judged_by_its_change(random):
    balance = list(10_000 + np.cumsum(random.normal(0, 50, len(DAYS))))
    assert [judge_next(balance, balance[-1] + step, is_level=True).direction for step in (60, -400)] == [0, -1]


def test_the_benchmark_runs_and_the_detector_beats_a_z_score():
    seeds = range(1)
    rates = unusual.measure(unusual.run_detector, seeds)
    assert rates.spikes > unusual.measure(unusual.make_z_score(3), seeds).spikes
    assert rates.false_alarms < 0.02
