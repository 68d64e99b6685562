"""Query results as plain values that JSON, Slack and a prompt can all carry."""

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal

import simplejson

Cell = None | bool | int | float | Decimal | str


@dataclass(frozen=True)
class Result:
    columns: list[str]
    rows: list[list[Cell]]
    truncated: bool = False
    """The query had more rows than the cap."""


def make_result(names: Sequence[str], rows: Sequence[Sequence[object]], cap: int) -> Result:
    """Make a result of what a driver fetched: up to one row past the cap."""
    return Result(_distinct(names), [[_cell(value) for value in row] for row in rows[:cap]], len(rows) > cap)


def to_json(value: object) -> str:
    """JSON with real letters, and decimals as numbers with their exact digits."""
    return simplejson.dumps(value, ensure_ascii=False, ignore_nan=True, default=_cell)


def _cell(value: object) -> Cell:
    if isinstance(value, float | Decimal) and not Decimal(value).is_finite():
        return str(Decimal(value))
    if value is None or isinstance(value, bool | int | float | Decimal | str):
        return value
    if isinstance(value, bytes | bytearray):
        return f"({len(value)} bytes)"
    if isinstance(value, list | tuple | dict):
        return to_json(_nested(value))
    return str(value)


def _nested(value: object) -> object:
    if isinstance(value, dict):
        return {str(key): _nested(item) for key, item in value.items()}
    return [_nested(item) for item in value] if isinstance(value, list | tuple) else _cell(value)


def _distinct(names: Sequence[str]) -> list[str]:
    headings: list[str] = []
    for name in names:
        heading, copy = name, 1
        while heading in headings:
            copy += 1
            heading = f"{name} ({copy})"
        headings.append(heading)
    return headings
