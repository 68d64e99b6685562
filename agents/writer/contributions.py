"""The arithmetic of a change: what each value of a dimension contributed to it."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from agents.results.formatting import format_cell, is_number
from data.results import Cell, Result
from kg.semantic.columns import ColumnRole, OutputColumn, find_group_keys, find_metric_columns
from kg.semantic.spec import Metric
from kg.semantic.units import LABEL, PERCENT, to_change_unit

SHOWN_VALUES = 8
TOTAL = "Total"
_NEGLIGIBLE = 1e-9
_RATIO_TOLERANCE = 1e-6


class Change(NamedTuple):
    """A figure in the two periods that are compared."""

    before: float
    now: float

    @property
    def difference(self) -> float:
        return self.now - self.before


@dataclass(frozen=True)
class Contribution:
    """One value of a dimension, and its part of the change. A ratio has no figure where its denominator is 0."""

    label: str
    before: float | None
    now: float | None
    contribution: float


@dataclass(frozen=True)
class Split:
    """A change, split among the values of one dimension."""

    contributions: list[Contribution]
    """The largest first."""
    unevenness: float
    """How far one value's contribution is from what its size alone would give."""


def read_change(row: list[Cell], positions: dict[ColumnRole, int]) -> Change:
    """Read one metric's two figures from a row of a comparison. A missing figure counts as 0."""
    return Change(_to_float(row[positions["previous"]]), _to_float(row[positions["value"]]))


def split_change(result: Result, columns: list[OutputColumn], total: Change, *, is_divided: bool) -> Split | None:
    """Split a change among the rows of a comparison, or return None unless they add up to it.

    A second metric is a ratio's denominator. The first is then its numerator, or with `is_divided` the ratio itself.
    """
    keys = find_group_keys(columns)
    labels = [" / ".join(format_cell(row[key], columns[key].name, LABEL) for key in keys) for row in result.rows]
    metrics = [
        [read_change(row, positions) for row in result.rows] for positions in find_metric_columns(columns).values()
    ]
    if len(metrics) == 1:
        return _split_sum(labels, metrics[0], total)
    numerators, weights = metrics
    if is_divided:
        numerators = [
            Change(ratio.before * weight.before, ratio.now * weight.now)
            for ratio, weight in zip(numerators, weights, strict=True)
        ]
    return _split_ratio(labels, numerators, weights, total)


def tabulate_split(split: Split, total: Change, dimension: str, metric: Metric) -> tuple[Result, list[OutputColumn]]:
    """Return a table of the largest contributions, then the rest in one row, then the total."""
    shown = split.contributions
    if len(shown) > SHOWN_VALUES + 1:
        shown = [*shown[:SHOWN_VALUES], _merge_smallest(shown)]
    rows: list[list[Cell]] = [
        [part.label, part.before, part.now, part.contribution, compute_share(part.contribution, total.difference)]
        for part in [*shown, Contribution(TOTAL, total.before, total.now, total.difference)]
    ]
    columns = [
        OutputColumn(dimension, "dimension", unit=LABEL),
        OutputColumn("before", "previous", metric.name, metric.unit),
        OutputColumn("now", "value", metric.name, metric.unit),
        OutputColumn("contribution", "change", metric.name, to_change_unit(metric.unit)),
        OutputColumn("share_of_change", "share", metric.name, PERCENT),
    ]
    return Result([column.name for column in columns], rows), columns


def compute_share(contribution: float, change: float) -> float | None:
    """Return a contribution as a percentage of the change, or None if nothing changed."""
    return 100 * contribution / change if abs(change) > _NEGLIGIBLE else None


def _split_sum(labels: list[str], values: list[Change], total: Change) -> Split | None:
    if not _is_close(_add_up(values), total, _NEGLIGIBLE):
        return None
    contributions = [
        Contribution(label, value.before, value.now, value.difference)
        for label, value in zip(labels, values, strict=True)
    ]
    sizes = [value.before / total.before if total.before else 0 for value in values]
    return _make_split(contributions, sizes, total)


def _split_ratio(labels: list[str], numerators: list[Change], weights: list[Change], total: Change) -> Split | None:
    """Split a ratio's change. A value contributes by how far it lies from the earlier ratio, times its weight."""
    numerator_sum = _add_up(numerators)
    weight_sum = _add_up(weights)
    if not weight_sum.before or not weight_sum.now:
        return None
    recomputed = Change(numerator_sum.before / weight_sum.before, numerator_sum.now / weight_sum.now)
    if not _is_close(recomputed, total, _RATIO_TOLERANCE):
        return None
    contributions = []
    for label, numerator, weight in zip(labels, numerators, weights, strict=True):
        pull_now = (numerator.now - total.before * weight.now) / weight_sum.now
        pull_before = (numerator.before - total.before * weight.before) / weight_sum.before
        before = numerator.before / weight.before if weight.before else None
        now = numerator.now / weight.now if weight.now else None
        contributions.append(Contribution(label, before, now, pull_now - pull_before))
    return _make_split(contributions, [weight.before / weight_sum.before for weight in weights], total)


def _make_split(contributions: list[Contribution], sizes: list[float], total: Change) -> Split:
    """`sizes` are each value's share of the earlier period."""
    unevenness = max(
        abs(part.contribution - size * total.difference) for part, size in zip(contributions, sizes, strict=True)
    )
    return Split(sorted(contributions, key=lambda part: -abs(part.contribution)), unevenness)


def _merge_smallest(contributions: list[Contribution]) -> Contribution:
    """Merge the values that are not shown. Ratios cannot be added, so they get no figure for either period."""
    rest = contributions[SHOWN_VALUES:]
    label = f"{len(rest)} others"
    contribution = sum(part.contribution for part in rest)
    is_additive = all(
        part.now is not None and part.before is not None and part.contribution == part.now - part.before
        for part in contributions
    )
    if not is_additive:
        return Contribution(label, None, None, contribution)
    return Contribution(
        label, sum(part.before or 0.0 for part in rest), sum(part.now or 0.0 for part in rest), contribution
    )


def _add_up(values: list[Change]) -> Change:
    return Change(sum(value.before for value in values), sum(value.now for value in values))


def _is_close(one: Change, other: Change, tolerance: float) -> bool:
    return all(math.isclose(a, b, rel_tol=tolerance, abs_tol=_NEGLIGIBLE) for a, b in zip(one, other, strict=True))


def _to_float(cell: Cell) -> float:
    return float(cell) if is_number(cell) else 0.0
