"""Fits a trend and an effect for each weekday to past days, leaving out their outliers."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

WEEK = 7
_OUTLIER_DEVIATIONS = 3.5
_FIRST_OUTLIER_DEVIATIONS = 3.8
_DEVIATIONS_PER_MEDIAN = 1.4826
_RECENT_DAYS = (9, 28)
_DRIFT_STANDARD_ERRORS = 3.5
_SKEW_STANDARD_ERRORS = 3.0
_SKEW_DEVIATIONS = 3.5
_BESIDE_SHARE = 0.6
_MAX_SKEW = 2.0
_MIN_RELATIVE_LEVEL = 0.05
_COMMON_SHARE = 0.985
_RIDGE = 1e-10
_ROUNDING = 1e-8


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
    for _ in range(2):
        designs = _list_designs(trend, times, indicators)
        weights = is_kept / shape[:-1] ** 2
        fits, uncertainties = map(np.array, zip(*(_solve(design, values, weights) for design in designs), strict=True))
        losses = np.sqrt((values - fits[:, :-1]) ** 2 @ weights)
        beliefs = _weigh_by_likelihood(losses, int(is_kept.sum()))
        fitted, uncertainty = beliefs @ fits, float(beliefs @ uncertainties)
        weekly = np.convolve(fitted, np.ones(indicators.shape[1]) / indicators.shape[1], "valid")
        middles = np.convolve(times, np.ones(indicators.shape[1]) / indicators.shape[1], "valid")
        trend = weekly.mean() + (weekly[-1] - weekly[0]) / (middles[-1] - middles[0]) * (times - middles.mean())
        shape = _choose_shape((values - fitted[:-1])[is_kept], fitted, sizes, noise_floor, is_kept)
        uncertainty *= float(np.mean(weights[is_kept] * shape[:-1][is_kept] ** 2))
        errors = (values - fitted[:-1]) / shape[:-1]
        is_kept = _find_inliers(errors, _OUTLIER_DEVIATIONS, noise_floor)

    kept = errors[is_kept]
    freedom = max(len(kept) - designs[0].shape[1], 1)
    deviation = math.sqrt(float(kept @ kept) / freedom)
    if deviation <= noise_floor:
        is_steady = abs(float(np.median(errors[-_RECENT_DAYS[0] :]))) <= noise_floor
        # Nearly all days are alike, so the range must reach the others unless they are rare.
        spread = float(np.quantile(np.abs(values - fitted[:-1]), _COMMON_SHARE, method="higher")) / 2
        return Fit(float(fitted[-1]), spread if spread > noise_floor else 0.0, 0.0, freedom, is_steady)
    spread = deviation * math.sqrt(shape[-1] ** 2 + uncertainty)
    return Fit(float(fitted[-1]), spread, _measure_skew(errors / deviation), freedom, _is_steady(errors / deviation))


def _fit_medians(values: Floats, times: Floats, indicators: Floats) -> tuple[Floats, Floats]:
    """Return a first trend and fit that outliers cannot move, from pairs of days half the window apart."""
    weekdays = indicators.shape[1]
    lag = max(len(values) // 2 // weekdays, 1) * weekdays
    slope = np.median((values[lag:] - values[:-lag]) / (times[lag:-1] - times[: -lag - 1]))
    rest = values - slope * times[:-1]
    levels = np.array([np.median(rest[column[:-1] > 0]) for column in indicators.T])
    return levels.mean() + slope * times, indicators @ levels + slope * times


def _list_designs(trend: Floats, times: Floats, indicators: Floats) -> list[Floats]:
    """Return the forms to fit: straight or compound growth, with weekdays that add an amount or a share."""
    designs = [np.column_stack([indicators, times])]
    if trend.min() > 0:
        straight = trend / trend.mean()
        compound = np.exp((straight[-1] - straight[0]) * times)
        designs += [
            np.column_stack([indicators * straight[:, None], times]),
            np.column_stack([indicators, times * np.sqrt(compound)]),
            np.column_stack([indicators * compound[:, None], times * compound]),
        ]
    return designs


def _weigh_by_likelihood(losses: Floats, days: int) -> Floats:
    """Return weights that add up to 1, for forms whose errors have these sizes."""
    likelihoods = (losses.min() / losses) ** days if losses.min() else (losses == 0).astype(float)
    return np.asarray(likelihoods / likelihoods.sum())


def _solve(design: Floats, values: Floats, weights: Floats) -> tuple[Floats, float]:
    """Return a least squares fit of all days, and the variance of the last in units of the noise's."""
    weighted = design[:-1].T * weights
    inverse = np.linalg.inv(weighted @ design[:-1] + _RIDGE * np.eye(len(weighted)))
    return design @ (inverse @ (weighted @ values)), float(design[-1] @ inverse @ design[-1])


def _find_inliers(errors: Floats, deviations: float, noise_floor: float) -> NDArray[np.bool_]:
    """Mark the errors that are not outliers. Where most days are alike, the median says nothing of the others."""
    sizes = np.abs(errors)
    middle, upper = np.sort(sizes)[[len(sizes) // 2, len(sizes) * 9 // 10]]
    limit = deviations * _DEVIATIONS_PER_MEDIAN * middle
    limit = max(limit if upper < limit else 2 * upper, noise_floor)
    # An event often lasts some days, so a day beside an outlier needs less to be one too.
    sides = np.sign(errors) * (sizes > limit)
    beside = np.convolve(sides, [1, 1, 0, 1, 1], "same") * errors > 0
    return np.asarray(sizes <= np.where(beside, max(_BESIDE_SHARE * limit, noise_floor), limit))


def _choose_shape(
    errors: Floats, fitted: Floats, sizes: Floats | None, noise_floor: float, is_kept: NDArray[np.bool_] | None = None
) -> Floats:
    """Return each day's relative noise, which may be even, grow with the level or shrink with the day's rows."""
    shapes = [np.ones(len(fitted))]
    if fitted.mean() > 0 and np.abs(errors).max() > noise_floor:
        level = np.maximum(fitted / fitted.mean(), _MIN_RELATIVE_LEVEL)
        shapes += [np.sqrt(level), level]
    if sizes is not None:
        shapes.append(np.sqrt(sizes.mean() / sizes))

    def measure_loss(shape: Floats) -> float:
        past = shape[:-1] if is_kept is None else shape[:-1][is_kept]
        scaled = np.abs(errors) / past
        size = scaled.mean() if is_kept is None else math.sqrt(scaled @ scaled)  # Outliers sway a mean less.
        return float(size * np.exp(np.mean(np.log(past))))

    beliefs = _weigh_by_likelihood(np.array([measure_loss(shape) for shape in shapes]), len(errors))
    return np.asarray(np.exp(beliefs @ np.log(shapes)))


def _measure_skew(scores: Floats) -> float:
    usual = scores[np.abs(scores) <= _SKEW_DEVIATIONS]
    skew = float(np.mean(np.clip(usual, -3, 3) ** 3))
    is_clear = abs(skew) > _SKEW_STANDARD_ERRORS * math.sqrt(6 / len(usual))
    return min(max(skew, -_MAX_SKEW), _MAX_SKEW) if is_clear else 0.0


def _is_steady(scores: Floats) -> bool:
    standard_error_of_median = math.sqrt(math.pi / 2)
    return all(
        abs(np.median(scores[-days:])) * math.sqrt(days) <= _DRIFT_STANDARD_ERRORS * standard_error_of_median
        for days in _RECENT_DAYS
    )
