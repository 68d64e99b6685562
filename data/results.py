"""Query results as plain values that JSON, Slack and a prompt can all carry."""

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal

import simplejson

Cell = None | bool | int | float | Decimal | str


@dataclass(frozen=True)
class Result:
    """The rows that a query returned, under column names that are all distinct."""

    columns: list[str]
    rows: list[list[Cell]]
    truncated: bool = False
    """Whether the query had more rows than the row cap."""


def make_result(names: Sequence[str], rows: Sequence[Sequence[object]], row_cap: int) -> Result:
    """Build a result from a driver's rows. Fetch one row past the cap, so that truncation can be detected."""
    return Result(
        columns=_number_duplicates(names),
        rows=[[_to_cell(value) for value in row] for row in rows[:row_cap]],
        truncated=len(rows) > row_cap,
    )


def to_json(value: object) -> str:
    """Serialize to JSON, leaving non-ASCII text unescaped and writing decimals as numbers with their exact digits."""
    return simplejson.dumps(value, ensure_ascii=False, ignore_nan=True, default=_to_cell)


def _to_cell(value: object) -> Cell:
    """Convert a driver's value to a cell. Anything that JSON has no scalar for becomes text."""
    if isinstance(value, float | Decimal) and not Decimal(value).is_finite():
        return str(Decimal(value))
    if value is None or isinstance(value, bool | int | float | Decimal | str):
        return value
    if isinstance(value, bytes | bytearray):
        return f"({len(value)} bytes)"
    if isinstance(value, list | tuple | dict):
        return to_json(_convert_nested(value))
    return str(value)


def _convert_nested(value: object) -> object:
    """Convert the leaves of a list, tuple or dict to cells."""
    if isinstance(value, dict):
        return {str(key): _convert_nested(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_convert_nested(item) for item in value]
    return _to_cell(value)


def _number_duplicates(names: Sequence[str]) -> list[str]:
    """Make names distinct by numbering the repeats: "id", "id (2)"."""
    distinct: list[str] = []
    for name in names:
        candidate = name
        number = 1
        while candidate in distinct:
            number += 1
            candidate = f"{name} ({number})"
        distinct.append(candidate)
    return distinct
