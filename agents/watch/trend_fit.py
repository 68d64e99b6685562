"""Fits a straight trend and an effect for each weekday to past days, leaving out their outliers."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

WEEK = 7
_OUTLIER_DEVIATIONS = 3.5
_FIRST_OUTLIER_DEVIATIONS = 4.5
_DEVIATIONS_PER_MEDIAN = 1.4826
_RECENT_DAYS = (9, 28)
_DRIFT_STANDARD_ERRORS = 3.0
_SKEW_STANDARD_ERRORS = 2.0
_MAX_SKEW = 2.0
_MIN_RELATIVE_LEVEL = 0.05
_ROUNDING = 1e-9


@dataclass(frozen=True)
class Fit:
    """What past days predict for the next one."""

    expected: float
    spread: float
    """The standard deviation of the prediction's error."""
    skew: float
    """0 unless the errors are clearly lopsided."""
    degrees_of_freedom: int
    is_steady: bool
    """The last days lie around the fit, and not to one side of it as they do after a lasting change."""


def fit_trend(values: Floats, ages: np.ndarray, sizes: Floats | None) -> Fit:
    """Predict the day of age 0 from those of negative age. `sizes` has one more entry, for that day."""
    times = np.append(ages, 0) / -ages[0]
    weekdays = np.append(ages, 0) % WEEK
    indicators = (weekdays[:, None] == np.unique(weekdays)).astype(float)
    noise_floor = _ROUNDING * float(np.abs(values).max())

    trend, fitted = _fit_medians(values, times, indicators)
    shape = _choose_shape(values - fitted[:-1], fitted, sizes, noise_floor)
    is_kept = _find_inliers((values - fitted[:-1]) / shape[:-1], _FIRST_OUTLIER_DEVIATIONS, noise_floor)
    designs = [np.column_stack([indicators, times])]
    if trend.min() > 0:  # A weekday may add a share of the level, and not a fixed amount.
        designs.append(np.column_stack([indicators * (trend / trend.mean())[:, None], times]))
    for _ in range(2):
        weights = is_kept / shape[:-1] ** 2
        fits = [_solve(design, values, weights) for design in designs]
        fitted, uncertainty = min(fits, key=lambda fit: float(weights @ (values - fit[0][:-1]) ** 2))
        errors = (values - fitted[:-1]) / shape[:-1]
        is_kept = _find_inliers(errors, _OUTLIER_DEVIATIONS, noise_floor)
        used_shape = shape
        shape = _choose_shape((values - fitted[:-1])[is_kept], fitted, sizes, noise_floor, is_kept)

    kept = errors[is_kept]
    freedom = max(len(kept) - designs[0].shape[1], 1)
    deviation = math.sqrt(float(kept @ kept) / freedom)
    if deviation <= noise_floor:
        is_steady = abs(float(np.median(errors[-_RECENT_DAYS[0] :]))) <= noise_floor
        return Fit(float(fitted[-1]), 0.0, 0.0, freedom, is_steady)
    spread = deviation * math.sqrt(used_shape[-1] ** 2 + uncertainty)
    return Fit(float(fitted[-1]), spread, _measure_skew(errors / deviation), freedom, _is_steady(errors / deviation))


def _fit_medians(values: Floats, times: Floats, indicators: Floats) -> tuple[Floats, Floats]:
    """Return a first trend and fit that outliers cannot move, from pairs of days half the window apart."""
    weekdays = indicators.shape[1]
    lag = max(len(values) // 2 // weekdays, 1) * weekdays
    slope = np.median((values[lag:] - values[:-lag]) / (times[lag:-1] - times[: -lag - 1]))
    rest = values - slope * times[:-1]
    levels = np.array([np.median(rest[column[:-1] > 0]) for column in indicators.T])
    return levels.mean() + slope * times, indicators @ levels + slope * times


def _solve(design: Floats, values: Floats, weights: Floats) -> tuple[Floats, float]:
    """Return a least squares fit of all days, and the variance of the last in units of the noise's."""
    weighted = design[:-1].T * weights
    inverse = np.linalg.pinv(weighted @ design[:-1], hermitian=True)
    return design @ (inverse @ (weighted @ values)), float(design[-1] @ inverse @ design[-1])


def _find_inliers(errors: Floats, deviations: float, noise_floor: float) -> NDArray[np.bool_]:
    """Mark the errors that are not outliers. Where most days are alike, the median says nothing of the others."""
    sizes = np.abs(errors)
    middle, upper = np.sort(sizes)[[len(sizes) // 2, len(sizes) * 9 // 10]]
    return np.asarray(sizes <= max(deviations * _DEVIATIONS_PER_MEDIAN * middle, 2 * upper, noise_floor))


def _choose_shape(
    errors: Floats, fitted: Floats, sizes: Floats | None, noise_floor: float, is_kept: NDArray[np.bool_] | None = None
) -> Floats:
    """Return each day's relative noise: even, growing with the level, or shrinking with its rows, as is likeliest."""
    shapes = [np.ones(len(fitted))]
    if fitted.mean() > 0 and np.abs(errors).max() > noise_floor:
        level = np.maximum(fitted / fitted.mean(), _MIN_RELATIVE_LEVEL)
        shapes += [np.sqrt(level), level]
    if sizes is not None:
        shapes.append(np.sqrt(sizes.mean() / sizes))

    def measure_loss(shape: Floats) -> float:
        past = shape[:-1] if is_kept is None else shape[:-1][is_kept]
        return float(np.mean(np.abs(errors) / past) * np.exp(np.mean(np.log(past))))

    return min(shapes, key=measure_loss)


def _measure_skew(scores: Floats) -> float:
    usual = scores[np.abs(scores) <= _FIRST_OUTLIER_DEVIATIONS]
    skew = float(np.mean(np.clip(usual, -3, 3) ** 3))
    is_clear = abs(skew) > _SKEW_STANDARD_ERRORS * math.sqrt(6 / len(usual))
    return min(max(skew, -_MAX_SKEW), _MAX_SKEW) if is_clear else 0.0


def _is_steady(scores: Floats) -> bool:
    standard_error_of_median = math.sqrt(math.pi / 2)
    return all(
        abs(np.median(scores[-days:])) * math.sqrt(days) <= _DRIFT_STANDARD_ERRORS * standard_error_of_median
        for days in _RECENT_DAYS
    )
