"""Compares query results, ignoring their headings and the order of their rows and columns."""

import math
from collections import Counter
from decimal import Decimal

from data.results import Cell, Result

SIGNIFICANT_DIGITS = 9
_FLOAT_NOISE = 1e-14

_Column = list[Cell]


def contains_result(result: Result, wanted: Result) -> bool:
    """Return whether some of the columns of `result` hold exactly the rows of `wanted`.

    Duplicate rows count. Fractions need only agree to `SIGNIFICANT_DIGITS` digits.
    """
    if len(result.rows) != len(wanted.rows) or result.truncated != wanted.truncated:
        return False
    if not wanted.rows:
        return True
    return _can_match_columns(_to_rounded_columns(result), _to_rounded_columns(wanted), matched=[])


def results_agree(one: Result, other: Result) -> bool:
    """Return whether two results are the same, allowing either to have extra columns."""
    return contains_result(one, other) or contains_result(other, one)


def _can_match_columns(unused: list[_Column], wanted: list[_Column], matched: list[_Column]) -> bool:
    """Match each wanted column with an unused one, backtracking as soon as the rows so far differ."""
    if _count_rows(matched) != _count_rows(wanted[: len(matched)]):
        return False
    if len(matched) == len(wanted):
        return True
    for index, column in enumerate(unused):
        if column in unused[:index]:  # An equal column has been tried already.
            continue
        if _can_match_columns(unused[:index] + unused[index + 1 :], wanted, [*matched, column]):
            return True
    return False


def _count_rows(columns: list[_Column]) -> Counter[tuple[Cell, ...]]:
    return Counter(zip(*columns, strict=True))


def _to_rounded_columns(result: Result) -> list[_Column]:
    return [[round_cell(cell) for cell in column] for column in zip(*result.rows, strict=True)]


def round_cell(cell: Cell) -> Cell:
    """Round a fraction. A whole number stays exact, even if adding floats has left it slightly off."""
    if not isinstance(cell, float | Decimal) or cell == round(cell):
        return cell
    if math.isclose(cell, round(cell), rel_tol=_FLOAT_NOISE):
        return round(cell)
    return float(f"{cell:.{SIGNIFICANT_DIGITS}g}")
