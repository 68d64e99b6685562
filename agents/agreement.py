"""Whether two results say the same, whatever their headings and the order of their rows and columns."""

from collections import Counter
from decimal import Decimal
from itertools import islice, product

from data.results import Cell, Result

MAX_PAIRINGS = 1000


def holds(result: Result, wanted: Result) -> bool:
    """Whether some of its columns are exactly the wanted rows. Duplicates count; fractions agree to 9 digits."""
    if len(result.rows) != len(wanted.rows) or result.truncated != wanted.truncated:
        return False
    if not wanted.rows:
        return True
    given, needed = _columns(result), _columns(wanted)
    bags, rows = [Counter(column) for column in given], Counter(zip(*needed, strict=True))
    fitting = [[at for at, other in enumerate(bags) if other == bag] for bag in map(Counter, needed)]
    pairings = (it for it in islice(product(*fitting), MAX_PAIRINGS) if len(set(it)) == len(it))
    return any(Counter(zip(*(given[at] for at in pairing), strict=True)) == rows for pairing in pairings)


def agree(one: Result, other: Result) -> bool:
    """A spare column is no disagreement."""
    return holds(one, other) or holds(other, one)


def _columns(result: Result) -> list[list[Cell]]:
    return [[_rounded(cell) for cell in column] for column in zip(*result.rows, strict=True)]


def _rounded(cell: Cell) -> Cell:
    return float(f"{cell:.9g}") if isinstance(cell, float | Decimal) and cell != int(cell) else cell
