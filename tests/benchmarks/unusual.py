"""Measures how many planted spikes and shifts the detector finds, and its false alarms, beside a plain z-score.

Run `python -m tests.benchmarks.unusual [FIRST_SEED] [SERIES]`. The detector's parameters were chosen on seeds below
1000, and the default seeds start above them.
"""

import sys
from collections import defaultdict
from collections.abc import Callable
from dataclasses import astuple, dataclass

import numpy as np

from agents.watch.days.detector import MIN_HISTORY_DAYS, judge_days

DAYS = 365
DEVIATIONS = 4
SHIFT_DAYS = 3
SPIKES_PER_SERIES = 40
SHIFTS_PER_SERIES = 8
EVENT_SPACING = 40
FIRST_REPORTED_SEED = 1000
WEEKDAY_PATTERNS = np.array([[3, 4, 3, 2, 1, -6, -7], [-3, -4, -3, -1, 2, 7, 2], [7, 0, -1, -1, -1, -2, -2]]) / 7
NOISES = {
    "normal": lambda random: random.normal(size=DAYS),
    "skewed": lambda random: (random.gamma(8, size=DAYS) - 8) / np.sqrt(8),
    "heavy-tailed": lambda random: random.standard_t(5, DAYS) / np.sqrt(5 / 3),
}
"""Each has a standard deviation of 1. The targets are for normal noise."""

Detector = Callable[[np.ndarray, int], np.ndarray]
"""Gives the direction of each day from a position on: 1 for unusually high, -1 for unusually low, or 0."""


@dataclass(frozen=True)
class Rates:
    spikes: float
    shifts: float
    """With `spikes`, the share found of events that are alone in their series."""
    crowded_spikes: float
    crowded_shifts: float
    """The same with an event every 40 days, which muddies the history of the later ones."""
    false_alarms: float
    """On the judged days of series with nothing planted."""


def make_series(random: np.random.Generator, noise: str) -> tuple[np.ndarray, np.ndarray]:
    """Return a series and each day's standard deviation. Trend, weekdays and noise vary in size and in form."""
    days = np.arange(DAYS)
    level = 10 ** random.uniform(2, 5)
    growth = random.uniform(0.7, 2.5)
    trend = level * (growth ** (days / DAYS) if random.random() < 0.5 else 1 + (growth - 1) * days / DAYS)
    weekdays = random.uniform(0, 0.4) * random.choice(WEEKDAY_PATTERNS)[(days + random.integers(7)) % 7]
    mean = trend + weekdays * (trend if random.random() < 0.5 else trend.min())
    deviation = random.uniform(0.02, 0.12) * (mean if random.random() < 0.5 else np.full(DAYS, mean.min()))
    return mean + deviation * NOISES[noise](random), deviation


def run_detector(values: np.ndarray, start: int) -> np.ndarray:
    return np.array([judgement.direction if judgement else 0 for judgement in judge_days(list(values), start)])


def make_z_score(limit: float) -> Detector:
    """Return a detector that holds each day against the mean and deviation of the 28 before it."""

    def detect(values: np.ndarray, start: int) -> np.ndarray:
        windows = np.lib.stride_tricks.sliding_window_view(values[start - MIN_HISTORY_DAYS : -1], MIN_HISTORY_DAYS)
        scores = (values[start:] - windows.mean(axis=1)) / windows.std(axis=1, ddof=1)
        return np.sign(scores) * (abs(scores) > limit)

    return detect


def measure(detect: Detector, seeds: range, noise: str = "normal") -> Rates:
    """Judge each series as it is, and with events planted from the first judged day on.

    An event is found if one of its days is flagged in its direction.
    """
    found = defaultdict(list)
    alarms = []
    for seed in seeds:
        random = np.random.default_rng(seed)
        values, deviation = make_series(random, noise)
        alarms.append(np.mean(detect(values, MIN_HISTORY_DAYS) != 0))
        step = DEVIATIONS * deviation
        for length in [1] * SPIKES_PER_SERIES + [SHIFT_DAYS] * SHIFTS_PER_SERIES:
            first = random.integers(MIN_HISTORY_DAYS, DAYS - length + 1)
            found["alone", length].append(_plant(detect, values.copy(), first, length, step, random))
        for number, slot in enumerate(range(MIN_HISTORY_DAYS, DAYS - EVENT_SPACING + 1, EVENT_SPACING)):
            first = slot + random.integers(EVENT_SPACING - SHIFT_DAYS)
            length = SHIFT_DAYS if (number + seed) % 2 else 1
            found["crowded", length].append(_plant(detect, values, first, length, step, random))
    shares = (np.mean(found[kind, length]) for kind in ("alone", "crowded") for length in (1, SHIFT_DAYS))
    return Rates(*shares, np.mean(alarms))


def _plant(
    detect: Detector, values: np.ndarray, first: int, length: int, step: np.ndarray, random: np.random.Generator
) -> bool:
    """Add an event to a series in place, and return whether it is found."""
    sign = random.choice([-1, 1])
    end = first + length
    values[first:end] += sign * step[first:end]
    return any(detect(values[:end], first) == sign)


def main(first_seed: int = FIRST_REPORTED_SEED, series: int = 100) -> None:
    detectors = {"askwell": run_detector, "z-score over 3": make_z_score(3), "z-score over 2.5": make_z_score(2.5)}
    print("noise         detector          series  spikes  shifts  crowded: both  false alarms in 100 days")
    for noise in NOISES:
        seeds = range(first_seed, first_seed + (series if noise == "normal" else max(series // 5, 1)))
        for name, detect in detectors.items():
            *shares, false_alarms = astuple(measure(detect, seeds, noise))
            found = "".join(f"{share:8.1%}" for share in shares)
            print(f"{noise:14}{name:18}{len(seeds):6}{found}{100 * false_alarms:7.2f}", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
