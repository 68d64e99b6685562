"""Work out what a SQL expression can be for a row of which only some columns are known.

sqlglot's `simplify` folds only constants, and cannot say that `NULL AND x` is never true or why it gave up.
"""

import operator
from collections.abc import Callable, Iterable
from decimal import Decimal, InvalidOperation
from enum import Enum
from itertools import product
from typing import Any, NamedTuple

from sqlglot import exp


class Unnamed(Enum):
    ANY = "any value, or NULL"
    FILLED = "any value but NULL"
    OTHER = "a text that equals no constant of the query"


Cell = Decimal | str | Unnamed | None
"""True and false are 1 and 0."""

TRUE = Decimal(1)
FALSE = Decimal(0)


class Possible(NamedTuple):
    """The values that an expression can have."""

    cells: frozenset[Cell]
    is_unclear: bool = False
    """Whether the known columns decide between them in a way that could not be followed."""

    @property
    def truths(self) -> set[bool | None]:
        if any(isinstance(cell, str | Unnamed) for cell in self.cells):
            return {True, False, None}
        return {None if cell is None else bool(cell) for cell in self.cells}


FREE = Possible(frozenset([Unnamed.ANY]))
UNCLEAR = Possible(FREE.cells, is_unclear=True)
NULL = Possible(frozenset([None]))

Lookup = Callable[[exp.Column], Possible]

_COMPARISONS: dict[type[exp.Expr], Callable[[Any, Any], bool]] = {
    exp.EQ: operator.eq,
    exp.NEQ: operator.ne,
    exp.GT: operator.gt,
    exp.GTE: operator.ge,
    exp.LT: operator.lt,
    exp.LTE: operator.le,
}


def exactly(cell: Cell) -> Possible:
    return Possible(frozenset([cell]))


def read_number(text: str) -> Decimal | None:
    """Return the number that a text spells, if it has a size that columns hold."""
    try:
        number = Decimal(text)
    except InvalidOperation:
        return None
    return number if number.is_finite() and abs(number.adjusted()) < 20 else None


def read_constant(node: exp.Expr) -> Possible | None:
    """Return the value of a literal, or None for any other node."""
    if isinstance(node, exp.Null):
        return NULL
    if isinstance(node, exp.Boolean):
        return exactly(TRUE if node.this else FALSE)
    if node.is_string:
        return exactly(node.name)
    number = read_number(node.sql()) if node.is_number else None
    return None if number is None else exactly(number)


def evaluate(node: exp.Expr, lookup: Lookup) -> Possible:
    """Return what an expression can be. A known cell stands for all that compare with the constants as it does."""
    if constant := read_constant(node):
        return constant
    match node:
        case exp.Column():
            return lookup(node)
        case exp.Paren() | exp.Where() | exp.Having():
            return evaluate(node.this, lookup)
        case exp.Not():
            return _negate(evaluate(node.this, lookup))
        case exp.And() | exp.Or():
            return _connect((evaluate(part, lookup) for part in node.flatten()), decisive=isinstance(node, exp.Or))
        case exp.In() if node.expressions:
            return _connect((_compare(operator.eq, node.this, item, lookup) for item in node.expressions), True)
        case exp.Between() if not node.args.get("symmetric"):
            low = _compare(operator.ge, node.this, node.args["low"], lookup)
            return _connect([low, _compare(operator.le, node.this, node.args["high"], lookup)], decisive=False)
        case exp.Is() | exp.NullSafeEQ() | exp.NullSafeNEQ() if read_constant(node.expression):
            is_negated = isinstance(node, exp.NullSafeNEQ) or node.args.get("negate")
            return _negate(_test_identity(node, lookup)) if is_negated else _test_identity(node, lookup)
        case exp.Case() | exp.If():
            return _choose(node, lookup)
        case exp.Coalesce():
            return _coalesce([evaluate(part, lookup) for part in (node.this, *node.expressions)])
    if compare := _COMPARISONS.get(type(node)):
        return _compare(compare, node.this, node.expression, lookup)
    return UNCLEAR if depends_on_known(node, lookup) else FREE


def depends_on_known(node: exp.Expr, lookup: Lookup) -> bool:
    return any(lookup(column) != FREE for column in node.find_all(exp.Column))


def _from_truths(truths: Iterable[bool | None], is_unclear: bool) -> Possible:
    cells: frozenset[Cell] = frozenset(None if truth is None else Decimal(truth) for truth in truths)
    return Possible(cells, is_unclear and len(cells) > 1)


def _is_unclear_test(value: Possible) -> bool:
    return value.is_unclear or any(isinstance(cell, str | Unnamed) for cell in value.cells - FREE.cells)


def _negate(value: Possible) -> Possible:
    return _from_truths((None if truth is None else not truth for truth in value.truths), _is_unclear_test(value))


def _connect(parts: Iterable[Possible], decisive: bool) -> Possible:
    """Return the OR of the parts if true is decisive, or else their AND."""
    truths: set[bool | None] = {not decisive}
    is_unclear = False
    for part in parts:
        pairs = product(truths, part.truths)
        truths = {decisive if decisive in pair else None if None in pair else not decisive for pair in pairs}
        is_unclear |= _is_unclear_test(part)
    return _from_truths(truths, is_unclear)


def _compare(compare: Callable[[Any, Any], bool], left: exp.Expr, right: exp.Expr, lookup: Lookup) -> Possible:
    first, second = evaluate(left, lookup), evaluate(right, lookup)
    if NULL in (first, second):
        return NULL
    if not read_constant(left.unnest()) and not read_constant(right.unnest()):
        return FREE if first == second == FREE else UNCLEAR
    is_equality = compare in (operator.eq, operator.ne)
    is_unclear = first.is_unclear or second.is_unclear
    truths: set[bool | None] = set()
    for pair in product(first.cells, second.cells):
        if None in pair:
            truths.add(None)
        elif all(isinstance(cell, Decimal) for cell in pair) or (is_equality and _are_plain_texts(*pair)):
            truths.add(compare(*pair))
        else:
            truths |= {True, False, None}
            is_unclear |= Unnamed.ANY not in pair
    return _from_truths(truths, is_unclear)


def _are_plain_texts(first: Cell, second: Cell) -> bool:
    """Return whether two cells are texts whose equality does not depend on a collation that ignores case."""
    if isinstance(first, str) and isinstance(second, str):
        return first == second or first.casefold().rstrip() != second.casefold().rstrip()
    return all(isinstance(cell, str) or cell is Unnamed.OTHER for cell in (first, second))


def _test_identity(node: exp.Expr, lookup: Lookup) -> Possible:
    """Evaluate `IS` or `IS NOT DISTINCT FROM` with a constant."""
    value = evaluate(node.this, lookup)
    if isinstance(node.expression, exp.Null):
        truths = {True, False} if Unnamed.ANY in value.cells else {cell is None for cell in value.cells}
        return _from_truths(truths, value.is_unclear)
    if isinstance(node, exp.Is) and isinstance(node.expression, exp.Boolean):
        return _from_truths((truth is node.expression.this for truth in value.truths), _is_unclear_test(value))
    equal = _compare(operator.eq, node.this, node.expression, lookup)
    return _from_truths((truth is True for truth in equal.truths), equal.is_unclear)


def _choose(node: exp.Case | exp.If, lookup: Lookup) -> Possible:
    subject = node.this if isinstance(node, exp.Case) else None
    results = []
    is_unclear = False
    for branch in node.args.get("ifs") or [node]:
        test = _compare(operator.eq, subject, branch.this, lookup) if subject else evaluate(branch.this, lookup)
        if True in test.truths:
            results.append(evaluate(branch.args["true"], lookup))
            is_unclear |= _is_unclear_test(test)
        if test.truths == {True}:
            break
    else:
        results.append(evaluate(node.args.get("default") or node.args.get("false") or exp.null(), lookup))
    cells = frozenset(cell for result in results for cell in result.cells)
    return Possible(cells, is_unclear or any(result.is_unclear for result in results))


def _coalesce(parts: list[Possible]) -> Possible:
    cells: frozenset[Cell] = NULL.cells
    is_unclear = False
    for part in parts:
        if not cells.isdisjoint([None, Unnamed.ANY]):
            cells = cells - {None} | part.cells
            is_unclear |= part.is_unclear
    return Possible(cells, is_unclear)
