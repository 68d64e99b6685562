"""Split a result into columns, and work out from its query and its values how far each was rounded."""

from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property

from sqlglot import exp

from agents.results.formatting import is_number
from data.dialects import Dialect
from data.errors import QueryError
from data.results import Cell, Result
from data.sql.parsing import parse

Number = int | float | Decimal

_UNSTATED_PLACES = 2
"""A query that rounds nothing may still read figures that were stored to the cent."""


@dataclass
class Column:
    """One column of a result, with what its query says about rounding."""

    name: str
    cells: list[Cell]
    own_places: int | None = None
    """The decimal places to which its own expression rounds, if it does."""
    source_places: int | None = None
    """The fewest to which the subqueries that it may come from round."""

    @cached_property
    def is_exact(self) -> bool:
        """Whether it holds only labels, counts or ids. Integers are amounts only if it was rounded to them."""
        numbers = [cell for cell in self.cells if is_number(cell)]
        return not numbers or (self.own_places != 0 and all(map(_is_integer, numbers)))

    @cached_property
    def rounding_error(self) -> float:
        """The most by which rounding can have moved its figures."""
        stated = next(
            places for places in (self.own_places, self.source_places, _UNSTATED_PLACES) if places is not None
        )
        places = max([stated, *(count_places(cell) for cell in self.cells if is_number(cell))])
        return float(f"5e{-places - 1}")


def list_columns(result: Result, sql: str, dialect: Dialect) -> list[Column]:
    """Return the columns of the result that `sql` gave."""
    columns = [Column(name, [row[index] for row in result.rows]) for index, name in enumerate(result.columns)]
    try:
        tree = parse(sql, dialect)
    except QueryError:
        return columns
    selected = tree.selects if isinstance(tree, exp.Query) and not tree.is_star else []
    if len(selected) != len(columns):
        selected = []
    source_places = _find_fewest_places(tree.walk(prune=lambda node: any(node is own for own in selected)), selected)
    for column in columns:
        column.source_places = source_places
    for column, expression in zip(columns, selected, strict=False):
        column.own_places = _find_fewest_places(expression.walk(), [])
    return columns


def count_places(number: Number) -> int:
    """Count a number's decimal places, without trailing zeros or the noise of floats."""
    return max(0, -int(Decimal(f"{float(number):.15g}").as_tuple().exponent))


def _is_integer(number: Number) -> bool:
    return isinstance(number, int) or (isinstance(number, Decimal) and int(number.as_tuple().exponent) >= 0)


def _find_fewest_places(nodes: Iterable[exp.Expr], ignored: list[exp.Expr]) -> int | None:
    stated = (_read_places(node) for node in nodes if not any(node is other for other in ignored))
    return min((places for places in stated if places is not None), default=None)


def _read_places(node: exp.Expr) -> int | None:
    """Return the decimal places that a ROUND, or a cast to a decimal type, keeps."""
    if isinstance(node, exp.Round):
        decimals = node.args.get("decimals") or exp.Literal.number(0)
        return max(0, int(decimals.to_py())) if decimals.is_int else None
    if isinstance(node, exp.Cast) and node.to.is_type("decimal") and len(node.to.expressions) == 2:
        scale = node.to.expressions[1].name
        return int(scale) if scale.isdigit() else None
    return None
