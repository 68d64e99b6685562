"""Puts aggregates and conditions in one form, so that two ways of writing the same thing compare as equal."""

from sqlglot import exp

from kg.semantic.measures import parenthesize
from kg.sql_checks.rules.context import make_count_star

_MIRRORED: dict[type[exp.Expr], type[exp.Expr]] = {
    exp.EQ: exp.EQ,
    exp.NEQ: exp.NEQ,
    exp.GT: exp.LT,
    exp.GTE: exp.LTE,
    exp.LT: exp.GT,
    exp.LTE: exp.GTE,
}


def strip_presentation(value: exp.Expr) -> exp.Expr:
    """Remove the rounding, the cast to a number and the zero for no rows that surround an aggregate."""
    while True:
        is_number_cast = isinstance(value, exp.Cast) and value.to.is_type(*exp.DataType.NUMERIC_TYPES)
        defaults = [value.expression] if isinstance(value, exp.Nullif) else value.expressions
        is_zero_default = isinstance(value, exp.Coalesce | exp.Nullif) and defaults == [exp.convert(0)]
        if not (isinstance(value, exp.Paren | exp.Round) or is_number_cast or is_zero_default):
            return value
        value = value.this


def strip_scale(value: exp.Expr) -> exp.Expr:
    """Return what an aggregate measures, whatever constants it is multiplied or divided by."""
    value = strip_presentation(value)
    if not isinstance(value, exp.Mul | exp.Div):
        return value
    left, right = strip_scale(value.left), strip_scale(value.right)
    if right.is_number:
        return left
    if left.is_number and isinstance(value, exp.Mul):
        return right
    return type(value)(this=parenthesize(left.copy()), expression=parenthesize(right.copy()))


def normalize_counts(value: exp.Expr, key: list[str]) -> exp.Expr:
    """Write each count of all the rows as `COUNT(*)`. Unqualified columns are those of the table that has `key`."""

    def normalize(node: exp.Expr) -> exp.Expr:
        if isinstance(node, exp.Sum) and node.this == exp.convert(1):
            return make_count_star()
        if not isinstance(node, exp.Count):
            return node
        counted = node.this
        if isinstance(counted, exp.Distinct) and len(counted.expressions) == 1:
            counted = counted.expressions[0]
        is_key = isinstance(counted, exp.Column) and not counted.table and [counted.name.lower()] == lower_key
        return make_count_star() if not counted or node.this.is_number or counted.is_star or is_key else node

    lower_key = [name.lower() for name in key]
    return value.transform(normalize)


def normalize_condition(condition: exp.Expr) -> exp.Expr:
    """Return a copy of a condition with its column first, its list sorted, and no comparison with TRUE or FALSE."""
    node = condition.unnest().copy()
    if type(node) in _MIRRORED and not node.this.find(exp.Column):
        node = _MIRRORED[type(node)](this=node.expression, expression=node.this)
    if isinstance(node, exp.Is) and node.args.get("negate"):
        return exp.Not(this=exp.Is(this=node.this, expression=node.expression))
    if isinstance(node, exp.In) and node.expressions:
        values = sorted(set(node.expressions), key=str)
        return exp.In(this=node.this, expressions=values) if len(values) > 1 else node.this.eq(values[0])
    if isinstance(node, exp.EQ | exp.NEQ) and isinstance(node.expression, exp.Boolean):
        return normalize_condition(node.this if node.expression.this == isinstance(node, exp.EQ) else node.this.not_())
    if isinstance(node, exp.Not):
        inner = normalize_condition(node.this)
        if isinstance(inner, exp.EQ):
            return exp.NEQ(this=inner.this, expression=inner.expression)
        return exp.Not(this=exp.paren(inner) if isinstance(inner, exp.Connector) else inner)
    return node


def make_signature(value: exp.Expr, owner: str) -> str:
    """Return text that identifies an expression on the entity `owner`, however its columns are spelled."""

    def qualify(node: exp.Expr) -> exp.Expr:
        if isinstance(node, exp.Column):
            return exp.column(node.name.lower(), (node.table or owner).lower(), quoted=False)
        if isinstance(node, exp.Div):
            node.set("typed", None)
            node.set("safe", None)
        return node

    return value.transform(qualify).sql(comments=False)
