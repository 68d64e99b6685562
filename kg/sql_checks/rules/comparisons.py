"""Read a SELECT's comparisons in one form, however they are written."""

from collections.abc import Iterator
from typing import NamedTuple

from sqlglot import exp

from kg.sql_checks.rules.context import SelectInspection

MAX_CHECKED_LIST_ITEMS = 20
"""How many values of one IN list are checked."""

_MIRRORED: dict[type[exp.Expr], type[exp.Expr]] = {exp.GT: exp.LT, exp.GTE: exp.LTE, exp.LT: exp.GT, exp.LTE: exp.GTE}


class Comparison(NamedTuple):
    """`subject operator other`, with a constant on the right. IN and BETWEEN give one for each of their values."""

    condition: exp.Expr
    subject: exp.Expr
    operator: type[exp.Expr]
    other: exp.Expr

    @property
    def literal(self) -> exp.Literal | None:
        """The literal that `other` is or casts."""
        node = self.other.this if isinstance(self.other, exp.Cast) else self.other
        return node if isinstance(node, exp.Literal) else None

    @property
    def is_equality(self) -> bool:
        """Whether it tests for particular values, and not for a range."""
        return self.operator in (exp.EQ, exp.NEQ)

    @property
    def includes_upper_bound(self) -> bool:
        """Whether a day as `other` reads as taking in all of that day."""
        return self.is_equality or self.operator is exp.LTE


def find_comparisons(select: SelectInspection) -> Iterator[Comparison]:
    """Yield the comparisons in all clauses of a SELECT."""
    for condition in select.find_all(exp.EQ, exp.NEQ, exp.In, exp.Between, exp.GT, exp.GTE, exp.LT, exp.LTE):
        operands: list[tuple[type[exp.Expr], exp.Expr]]
        if isinstance(condition, exp.Between):
            operands = [(exp.GTE, condition.args["low"]), (exp.LTE, condition.args["high"])]
        elif isinstance(condition, exp.In):
            operands = [(exp.EQ, item) for item in condition.expressions[:MAX_CHECKED_LIST_ITEMS]]
        else:
            operands = [(type(condition), condition.expression)]
        for operator, operand in operands:
            if operand.find(exp.Column) and not condition.this.find(exp.Column, exp.AggFunc):
                yield Comparison(condition, operand, _MIRRORED.get(operator, operator), condition.this)
            else:
                yield Comparison(condition, condition.this, operator, operand)
