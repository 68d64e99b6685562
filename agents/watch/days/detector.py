"""Judges each day of a daily series against the days before it, allowing for trend and weekday."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count
from statistics import NormalDist

import numpy as np

from agents.watch.days.trend_fit import WEEK, Floats, fit_trend

HISTORY_DAYS = 182
"""The most days that a judgement looks back."""
MIN_HISTORY_DAYS = 28
"""The fewest earlier days with a figure that a judgement needs."""
FALSE_ALARM_RATE = 0.0072
"""The share of ordinary days that the usual range is meant to leave out."""

_WINDOWS = (HISTORY_DAYS, 84, 42, MIN_HISTORY_DAYS)
_LIMIT = NormalDist().inv_cdf(1 - FALSE_ALARM_RATE / 2)
_MIN_SAME_WEEKDAYS = 3
_MIN_OPEN_DAYS = 14
_CLOSED_ZERO_SHARE = 0.85
_OPEN_ZERO_SHARE = 0.4
_SPARSE_ZERO_SHARE = 0.2
_SPARSE_SHARE_CHANGE = 0.3
_MIN_AMOUNTS = 5
_MAX_SMALL_COUNT = 20
_ROUNDING = 1e-7
_QUIET_DAY_SHARE = 0.05
_COLLAPSE_FACTOR = 6
_MAX_COLLAPSED_SHARE = 0.02


@dataclass(frozen=True)
class Judgement:
    """One day's figure, with what the days before it led one to expect."""

    value: float
    expected: float
    low: float
    high: float
    """With `low`, the ends of the usual range."""

    @property
    def direction(self) -> int:
        """1 above the usual range, -1 below it, and 0 within it."""
        slack = _ROUNDING * max(abs(self.low), abs(self.high))
        return (self.value > self.high + slack) - (self.value < self.low - slack)

    @property
    def is_unusual(self) -> bool:
        return self.direction != 0

    @property
    def severity(self) -> float:
        """How far the figure is from the expected one, where 1 is the edge of the usual range."""
        room = abs((self.high if self.value > self.expected else self.low) - self.expected)
        distance = abs(self.value - self.expected)
        return distance / room if room else math.inf if distance else 0.0


def judge_days(
    values: Sequence[float | None], start: int = 0, *, sizes: Sequence[float] | None = None, is_level: bool = False
) -> list[Judgement | None]:
    """Judge the consecutive days from position `start` on. None stands for a day with no figure or too little history.

    `sizes` are the rows behind each figure of a ratio, which varies more on a day with few.
    With `is_level`, each figure carries on from the day before, as a balance does, so its change is judged.
    """
    series = np.array([math.nan if value is None else value for value in values], dtype=float)
    series[~np.isfinite(series)] = math.nan
    judged = np.diff(series, prepend=math.nan) if is_level else series
    rows = None if sizes is None else np.maximum(np.array(sizes, dtype=float), 1)
    judgements: list[Judgement | None] = []
    for day in range(start, len(series)):
        usual = None if math.isnan(judged[day]) else _predict(judged[:day], rows)
        base = series[day - 1] if is_level else 0.0
        judgements.append(Judgement(float(series[day]), *(float(base + end) for end in usual)) if usual else None)
    return judgements


def _predict(history: Floats, sizes: Floats | None) -> tuple[float, float, float] | None:
    """Return the next day's expected figure and usual range, from the longest past that still describes the present."""
    today = len(history)
    known = np.flatnonzero(~np.isnan(history))
    known = known[known >= today - HISTORY_DAYS]
    if len(known) < MIN_HISTORY_DAYS:
        return None
    usual = None
    for length in sorted({min(window, len(known)) for window in _WINDOWS}, reverse=True):
        days = known[-length:]
        prediction, is_steady = _predict_from(
            history[days], days - today, None if sizes is None else sizes[[*days, today]]
        )
        usual = prediction or usual
        if is_steady:
            break
    return usual


def _predict_from(
    values: Floats, ages: np.ndarray, sizes: Floats | None
) -> tuple[tuple[float, float, float] | None, bool]:
    """Predict from one window, and say if its last days behave like the rest. `ages` count back from the day, at 0."""
    weekdays = ages % WEEK
    seen = np.bincount(weekdays, minlength=WEEK)
    if seen[0] < _MIN_SAME_WEEKDAYS:
        return None, True
    zero_shares = np.bincount(weekdays, values == 0, WEEK) / np.maximum(seen, 1)
    is_closed = (zero_shares >= _CLOSED_ZERO_SHARE) & (zero_shares[seen > 0].min() <= _OPEN_ZERO_SHARE)
    is_open = ~is_closed[weekdays]
    if is_open.sum() < _MIN_OPEN_DAYS:
        return None, True
    if is_closed[0]:  # A stray row on a closed day is no news.
        margin = max(_LIMIT * float(np.std(values[is_open])), float(np.mean(np.abs(values[is_open]))) / 2)
        return (0.0, -margin if values.min() < 0 else 0.0, margin), True

    values = values[is_open]
    is_zero = values == 0
    if is_zero.mean() > _SPARSE_ZERO_SHARE:
        is_steady = abs(is_zero[-MIN_HISTORY_DAYS:].mean() - is_zero.mean()) < _SPARSE_SHARE_CHANGE
        return _predict_sparse(values, weekdays[is_open] == 0), is_steady
    fit = fit_trend(values, ages[is_open], None if sizes is None else sizes[np.append(is_open, True)])
    limit = _LIMIT + (_LIMIT**3 + _LIMIT) / (4 * fit.degrees_of_freedom)  # Student's t, as the spread is estimated.
    low, high = (fit.expected + fit.spread * _skew_limit(side * limit, fit.skew) for side in (-1, 1))
    if _are_whole(values) and fit.spread:
        low, high = round(min(low, fit.expected - 1)), round(max(high, fit.expected + 1))
    floor = 0.0 if values.min() >= 0 else -math.inf
    expected = max(fit.expected, floor)
    low = max(low, floor, _find_collapse_limit(values, expected))
    return (expected, min(low, expected), max(high, expected)), fit.is_steady


def _find_collapse_limit(values: Floats, expected: float) -> float:
    """Return a figure far below even the quiet days, for a series so spread out that its range would reach zero."""
    limit = min(float(np.quantile(values, _QUIET_DAY_SHARE, method="lower")), expected) / _COLLAPSE_FACTOR
    if _are_whole(values):
        limit = math.floor(limit)
    is_rare = np.mean(values[:-WEEK] < limit) <= _MAX_COLLAPSED_SHARE  # The last days may be part of the collapse.
    return limit if limit > 0 and is_rare else -math.inf


def _predict_sparse(values: Floats, is_same_weekday: np.ndarray) -> tuple[float, float, float] | None:
    """Predict a figure that is often zero. Zero is then never unusual, and only a large figure can be."""
    amounts = np.abs(values[values != 0])
    are_counts = _are_whole(values) and (not len(amounts) or np.median(amounts) <= _MAX_SMALL_COUNT)
    if not len(amounts) or (len(amounts) < _MIN_AMOUNTS and not are_counts):
        return (0.0, 0.0, 0.0) if not len(amounts) and len(values) * FALSE_ALARM_RATE >= 1 else None
    cap = float(np.quantile(amounts, 0.75, method="lower") * 4)
    amounts = np.minimum(amounts, cap)
    capped = np.clip(values, -cap, cap)
    expected = float((capped[is_same_weekday].sum() + WEEK * capped.mean()) / (is_same_weekday.sum() + WEEK))
    tail = min(FALSE_ALARM_RATE / 2 * len(values) / len(amounts), 0.25)
    mean = float(amounts.mean())
    spread = float(amounts.std()) * math.sqrt(1 + 4 / len(amounts))
    high = mean + spread * _skew_limit(NormalDist().inv_cdf(1 - tail), 2 * spread / mean)
    if are_counts:
        high = max(round(high), _find_poisson_limit(max(abs(expected), float(np.abs(capped).mean())) + 1 / len(values)))
    else:
        high = max(high, 2 * mean)  # Two of a kind can fall on one day.
    return expected, -high if values.min() < 0 else 0.0, high


def _skew_limit(limit: float, skew: float) -> float:
    """Return the point of a gamma distribution that is as rare as `limit` standard deviations (Wilson and Hilferty)."""
    if not skew:
        return limit
    return 2 / skew * (max(1 + skew * limit / 6 - skew**2 / 36, 0.0) ** 3 - 1)


def _find_poisson_limit(mean: float) -> int:
    """Return the highest count that is not rare."""
    beyond = 1.0
    for events in count():
        beyond -= math.exp(events * math.log(mean) - mean - math.lgamma(events + 1))
        if beyond <= FALSE_ALARM_RATE / 2:
            break
    return events


def _are_whole(values: Floats) -> bool:
    return bool(np.all(values == np.round(values)))
