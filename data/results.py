"""Query results as plain values that JSON, Slack and a prompt can all carry."""

import math
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal

import simplejson

from data.errors import RowTooLarge

Cell = None | bool | int | float | Decimal | str

_POINTER_BYTES = 8
_LARGEST_ROWS_PER_RESULT = 10


@dataclass(frozen=True)
class MemoryLimits:
    """How much of askwell's own memory queries may take."""

    result_bytes: int = 100_000_000
    """For the values of one result."""
    engine_bytes: int = 256_000_000
    """For all the queries of an engine that joins and sorts in askwell's memory."""

    @property
    def row_bytes(self) -> int:
        """The limit for one row. It is lower, because a row is copied several times on its way from the engine."""
        return self.result_bytes // _LARGEST_ROWS_PER_RESULT


@dataclass
class Bill:
    """What one query may cost, and what it did. Only an engine that bills for the bytes it reads uses this."""

    max_bytes: float = math.inf
    billed_bytes: int = 0


@dataclass(frozen=True)
class Result:
    """The rows that a query returned, under column names that are all distinct."""

    columns: list[str]
    rows: list[list[Cell]]
    truncated: bool = False
    """Whether the query had more rows than these."""
    is_over_byte_limit: bool = False
    """Whether it was the limit on bytes that truncated it, and not the row cap."""
    warnings: tuple[str, ...] = ()
    """What the engine did that may have made a figure wrong, as sentences that quote no row."""


def make_result(names: Sequence[str], rows: Iterable[Sequence[object]], row_cap: int, limits: MemoryLimits) -> Result:
    """Build a result from a driver's rows, reading no further than the first that is over a limit.

    A value is never shortened: a row is kept whole or left out. Raises `RowTooLarge`.
    """
    columns = _number_duplicates(names)
    kept: list[list[Cell]] = []
    bytes_left = limits.result_bytes
    for row in rows:
        if len(kept) == row_cap:
            return Result(columns, kept, truncated=True)
        cells = [_to_cell(value) for value in row]
        size = _measure_row(cells)
        if size > limits.row_bytes:
            raise RowTooLarge(limits.row_bytes)
        if size > bytes_left:
            return Result(columns, kept, truncated=True, is_over_byte_limit=True)
        bytes_left -= size
        kept.append(cells)
    return Result(columns, kept)


def to_json(value: object) -> str:
    """Serialize to JSON, leaving non-ASCII text unescaped and writing decimals as numbers with their exact digits."""
    return simplejson.dumps(value, ensure_ascii=False, ignore_nan=True, default=_to_cell)


def _measure_row(cells: list[Cell]) -> int:
    """Return the bytes of memory that a row's values take."""
    return _POINTER_BYTES * len(cells) + sum(sys.getsizeof(cell) for cell in cells if cell is not None)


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
