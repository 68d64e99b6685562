"""Whether two results say the same, whatever their headings and the order of their rows and columns."""

import math
from collections import Counter
from decimal import Decimal

from data.results import Cell, Result


def contains_result(result: Result, wanted: Result) -> bool:
    """Whether some of its columns are exactly the wanted rows. Duplicates count; fractions agree to 9 digits."""
    if len(result.rows) != len(wanted.rows) or result.truncated != wanted.truncated:
        return False
    if not wanted.rows:
        return True
    given, needed = _columns(result), _columns(wanted)
    return _pairs_up(given, needed, [])


def results_agree(one: Result, other: Result) -> bool:
    """A spare column is no disagreement."""
    return contains_result(one, other) or contains_result(other, one)


def _pairs_up(free: list[list[Cell]], needed: list[list[Cell]], taken: list[list[Cell]]) -> bool:
    """Take a free column for each needed one in turn, as long as the rows so far are the same."""
    if Counter(zip(*taken, strict=True)) != Counter(zip(*needed[: len(taken)], strict=True)):
        return False
    return len(taken) == len(needed) or any(
        _pairs_up(free[:at] + free[at + 1 :], needed, [*taken, column])
        for at, column in enumerate(free)
        if column not in free[:at]
    )


def _columns(result: Result) -> list[list[Cell]]:
    return [[_rounded(cell) for cell in column] for column in zip(*result.rows, strict=True)]


def _rounded(cell: Cell) -> Cell:
    """A whole number stays exact, also where adding floats has left it a hair off."""
    if not isinstance(cell, float | Decimal) or cell == round(cell):
        return cell
    return round(cell) if math.isclose(cell, round(cell), rel_tol=1e-14) else float(f"{cell:.9g}")
