"""The arithmetic of a change: what each value of a dimension contributed to it."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from operator import mul

from agents.results.formatting import format_cell, is_number
from data.results import Cell, Result
from kg.semantic.units import LABEL

SHOWN_VALUES = 8
TOTAL = "Total"


@dataclass(frozen=True)
class Contribution:
    label: str
    before: float | None
    now: float | None
    contribution: float


def compute_contributions(
    result: Result, width: int, before: float, now: float, is_divided: bool
) -> tuple[list[Contribution], float]:
    """A comparison's rows, the largest contribution first, and their unevenness. No parts unless they add up.

    A second metric is a ratio's denominator. The first is then its numerator, or with `is_divided` the ratio itself.
    """
    labels = [" / ".join(map(format_cell, row[:width], result.columns, [LABEL] * width)) for row in result.rows]
    nows, befores, *rest = (
        [to_amount(cell) for cell in column] for column in list(zip(*result.rows, strict=True))[width:]
    )
    if is_ratio := len(rest) > 2:
        weights_now, weights_before = rest[2:4]
        if is_divided:
            nows, befores = list(map(mul, nows, weights_now)), list(map(mul, befores, weights_before))
        total_now, total_before = sum(weights_now), sum(weights_before)
        if not total_now or not total_before:
            return [], 0
        parts = [
            Contribution(
                label,
                b / v if v else None,
                n / w if w else None,
                (n - before * w) / total_now - (b - before * v) / total_before,
            )
            for label, n, b, w, v in zip(labels, nows, befores, weights_now, weights_before, strict=True)
        ]
        sizes = [weight / total_before for weight in weights_before]
    else:
        total_now = total_before = 1
        parts = [Contribution(label, b, n, n - b) for label, n, b in zip(labels, nows, befores, strict=True)]
        sizes = [amount / before if before else 0 for amount in befores]
    sums = [(sum(nows) / total_now, now), (sum(befores) / total_before, before)]
    if not all(math.isclose(ours, whole, rel_tol=1e-6 if is_ratio else 1e-9, abs_tol=1e-9) for ours, whole in sums):
        return [], 0
    unevenness = max(abs(part.contribution - size * (now - before)) for part, size in zip(parts, sizes, strict=True))
    return sorted(parts, key=lambda part: -abs(part.contribution)), unevenness


def tabulate_contributions(column: str, parts: list[Contribution], before: float, now: float) -> Result:
    def rows() -> Iterator[Contribution]:
        cut = SHOWN_VALUES if parts[SHOWN_VALUES + 1 :] else len(parts)
        yield from parts[:cut]
        if rest := parts[cut:]:
            adds_up = all(
                it.now is not None and it.before is not None and it.contribution == it.now - it.before for it in parts
            )
            ends = [sum(getattr(it, end) for it in rest) if adds_up else None for end in ("before", "now")]
            yield Contribution(f"{len(rest)} others", ends[0], ends[1], sum(it.contribution for it in rest))
        yield Contribution(TOTAL, before, now, now - before)

    cells: list[list[Cell]] = [
        [it.label, it.before, it.now, it.contribution, compute_share(it.contribution, now - before)] for it in rows()
    ]
    return Result([column, "before", "now", "contribution", "share_of_change"], cells)


def compute_share(contribution: float, change: float) -> float | None:
    return 100 * contribution / change if abs(change) > 1e-9 else None


def to_amount(cell: Cell) -> float:
    return float(cell) if is_number(cell) else 0.0
