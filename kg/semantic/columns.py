"""What each column of a result holds, so that summaries and charts need not work it out from its position."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

ColumnRole = Literal[
    "dimension", "time", "value", "period_value", "previous", "change", "change_percent", "share", "record", "unknown"
]
"""A "value" is the figure that was asked for. Beside a running or rolling one, "period_value" is the row's own."""


@dataclass(frozen=True)
class OutputColumn:
    """One column of a result. The role is "unknown" where the SQL was not compiled from the semantic model."""

    name: str
    role: ColumnRole = "unknown"
    metric: str | None = None
    unit: str = ""
    grain: str = ""
    """For a time column, the unit that each row stands for."""

    @property
    def is_group_key(self) -> bool:
        """Whether the rows are grouped by this column."""
        return self.role in ("dimension", "time")


def find_group_keys(columns: Iterable[OutputColumn]) -> list[int]:
    """Return the positions of the columns by which the rows are grouped."""
    return [position for position, column in enumerate(columns) if column.is_group_key]


def find_metric_columns(columns: Sequence[OutputColumn]) -> dict[str, dict[ColumnRole, int]]:
    """Return the positions of each metric's columns by their role, with the metrics in the order asked."""
    positions: dict[str, dict[ColumnRole, int]] = {}
    for position, column in enumerate(columns):
        if column.metric:
            positions.setdefault(column.metric, {})[column.role] = position
    return positions
