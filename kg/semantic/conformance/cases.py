"""What a check is made of: expressions over literals, each with the value that Python gives for it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal
from fractions import Fraction

from sqlglot import exp

from data.dialects import Dialect
from data.results import Cell

Expected = None | int | Fraction | str | date
_RELATIVE_TOLERANCE = 1e-12


@dataclass(frozen=True)
class Case:
    """One expression that gives one value."""

    subject: str
    """What the expression is given, in words."""
    sql: exp.Expr
    expected: Expected
    alternatives: tuple[Expected, ...] = ()
    """Other values that are right too."""

    def accepts(self, cell: Cell) -> bool:
        return any(_is_equal(cell, expected) for expected in (self.expected, *self.alternatives))

    def describe_difference(self, cell: Cell) -> str:
        return f"for {self.subject} it gave {_format_value(cell)} instead of {_format_value(self.expected)}"


@dataclass(frozen=True)
class Check:
    """The cases that test one feature."""

    title: str
    """Completes "The warehouse differs from askwell in …"."""
    cases: Sequence[Case]
    depends_on_clock: bool = False
    """Whether a fault shows only at some times of day, so that an earlier outcome says nothing."""


def make_time(value: date, dialect: Dialect) -> exp.Expr:
    """Build the literal for a date, a timestamp, or a timestamp with a zone."""
    if not isinstance(value, datetime):
        return dialect.make_time_literal(str(value), "date")
    return dialect.make_time_literal(str(value), "timestamptz" if value.tzinfo else "timestamp")


def make_rows(alias: str, **columns: Sequence[exp.Expr | int | str | None]) -> exp.Subquery:
    """Build a derived table of literals. Not every engine has VALUES."""
    selects = [
        exp.select(*(exp.alias_(exp.convert(cell), name) for name, cell in zip(columns, row, strict=True)))
        for row in zip(*columns.values(), strict=True)
    ]
    rows = exp.union(*selects, distinct=False) if len(selects) > 1 else selects[0]
    return rows.subquery(alias, copy=False)


def make_flag(condition: exp.Expr) -> exp.Expr:
    """Build "yes" or "no" for a condition. Not every engine has booleans."""
    return exp.Case().when(condition, exp.convert("yes")).else_(exp.convert("no"))


def _is_equal(cell: Cell, expected: Expected) -> bool:
    if isinstance(expected, int | Fraction):
        return isinstance(cell, int | float | Decimal) and math.isclose(cell, expected, rel_tol=_RELATIVE_TOLERANCE)
    return cell == (str(expected) if isinstance(expected, date) else expected)


def _format_value(value: Cell | Expected) -> str:
    if value is None:
        return "NULL"
    return f"{float(value):.15g}" if isinstance(value, Fraction) else str(value)
