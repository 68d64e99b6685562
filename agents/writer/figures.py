"""Puts the figures of one row of a metric query's result into words."""

import math
from collections.abc import Sequence

from agents.results.formatting import Number, format_cell, is_number
from data.results import Cell
from kg.semantic.columns import ColumnRole, OutputColumn
from kg.semantic.units import PERCENT, POINT_UNITS


class Figures:
    """The columns of one metric."""

    def __init__(self, positions: dict[ColumnRole, int], columns: Sequence[OutputColumn]) -> None:
        self.positions = positions
        self._columns = columns

    def read(self, row: Sequence[Cell], role: ColumnRole = "value") -> Number | None:
        cell = row[self.positions[role]] if role in self.positions else None
        return cell if is_number(cell) else None

    def format(self, row: Sequence[Cell], role: ColumnRole = "value") -> str:
        position = self.positions[role]
        return "no value" if row[position] is None else format_cell(row[position], "", self._columns[position].unit)

    def describe(self, row: Sequence[Cell]) -> str:
        """Return the figure, after its share if it has one, and before its change."""
        text = self.format(row)
        if self.read(row, "share") is not None:
            text = f"{self.format(row, 'share')} ({text})"
        return f"{text}, {self.describe_change(row)}" if "previous" in self.positions else text

    def describe_change(self, row: Sequence[Cell]) -> str:
        """Return words such as "up 12.5% from 80"."""
        previous = self.format(row, "previous")
        if self.read(row, "change") is None:
            return f"against {previous}"
        direction = self.find_direction(row)
        if not direction:
            return "unchanged"
        verb = "up" if direction > 0 else "down"
        unit = self._columns[self.positions["change"]].unit
        is_in_points = unit in POINT_UNITS  # A percentage of a percentage would mislead.
        size = self.read(row, "change" if is_in_points else "change_percent")
        if size is None:
            return f"{verb} from {previous}"
        return f"{verb} {format_cell(abs(float(size)), '', unit if is_in_points else PERCENT)} from {previous}"

    def find_direction(self, row: Sequence[Cell]) -> int:
        """Return 1 for a rise, -1 for a fall, and 0 for no change or an unknown one."""
        value = self.read(row)
        previous = self.read(row, "previous")
        if value is None or previous is None or are_level(value, previous):
            return 0
        return 1 if value > previous else -1


def are_level(one: Number, other: Number) -> bool:
    """Return whether two figures are equal, apart from the noise of adding floats."""
    return math.isclose(one, other, rel_tol=1e-12)


def join_words(words: Sequence[str]) -> str:
    """Return a list as "a, b and c"."""
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))
