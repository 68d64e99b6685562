"""Rules for divisions and averages that lose their fractions."""

from collections.abc import Iterator

from sqlglot import exp

from kg.schema.issues import Issue
from kg.sql_checks.rules.context import SelectInspection, make_warning

# How many decimal places a result needs, unless a ROUND around it says how many are wanted.
QUOTIENT_PLACES = 4
AVERAGE_PLACES = 2

_Arithmetic = exp.Add | exp.Sub | exp.Mul | exp.Div
_KeepsArgumentType = exp.Paren | exp.Sum | exp.Min | exp.Max | exp.Nullif | exp.Coalesce | exp.Filter


def check_integer_division(select: SelectInspection) -> Iterator[Issue]:
    """Warn of a division of integers that drops the fraction, unless FLOOR or a cast shows that this is intended."""
    advice = "Cast one side to DOUBLE." if select.query.dialect.keeps_operand_scale else "Multiply by 1.0 first."
    for division in select.find_all(exp.Div):
        engine_truncates = division.args.get("typed")
        is_intended = isinstance(division.find_ancestor(exp.Func), exp.Floor) or _is_integer_cast(division.parent)
        if engine_truncates and not is_intended and _is_integer(division, select):
            yield make_warning(
                "integer_division",
                f"{select.quote(division)} divides whole numbers, so the fraction is dropped. {advice}",
            )


def check_rounded_quotient(select: SelectInspection) -> Iterator[Issue]:
    """Warn where the engine gives a quotient or an average of decimals only as many places as its operands have."""
    dialect = select.query.dialect
    if not dialect.keeps_operand_scale:
        return
    for node in select.find_all(exp.Div, exp.Avg):
        operands = [node.left, node.right] if isinstance(node, exp.Div) else [node.this]
        operand_places = [_count_decimal_places(operand, select) for operand in operands]
        if None in operand_places:
            continue
        kept_places = max(places for places in operand_places if places is not None)
        if 0 < kept_places < _count_wanted_places(node):
            yield make_warning(
                "rounded_quotient",
                f"{dialect.title} rounds {select.quote(node)} to the nearest {10**-kept_places:g}. "
                "Cast its input to DOUBLE.",
            )


def _count_wanted_places(node: exp.Expr) -> int:
    if isinstance(node.parent, exp.Round):
        decimals = node.parent.args.get("decimals")
        if decimals and decimals.is_int:
            return int(decimals.name)
    return QUOTIENT_PLACES if isinstance(node, exp.Div) else AVERAGE_PLACES


def _count_decimal_places(node: exp.Expr, select: SelectInspection) -> int | None:
    """Return the decimal places of an exact number, or None for any other value."""
    if _is_integer(node, select):
        return 0
    if isinstance(node, _Arithmetic):
        left = _count_decimal_places(node.left, select)
        right = _count_decimal_places(node.right, select)
        if left is None or right is None:
            return None
        return left + right if isinstance(node, exp.Mul) else max(left, right)
    if isinstance(node, _KeepsArgumentType | exp.Window):
        return _count_decimal_places(node.this, select)
    if isinstance(node, exp.Literal):
        is_exact = node.is_number and "e" not in node.name.lower()
        return len(node.name.partition(".")[2]) if is_exact else None
    if isinstance(node, exp.Cast):
        return _parse_decimal_scale(node.to.sql())
    column = select.resolve_column(node)
    return _parse_decimal_scale(column.declared_type) if column else None


def _parse_decimal_scale(type_name: str) -> int | None:
    """Return 2 for "DECIMAL(12, 2)", 0 for a decimal type without a scale, and None for any other type."""
    if not type_name.startswith("DECIMAL"):
        return None
    scale = type_name.partition(",")[2].rstrip(")")
    return int(scale or 0)


def _is_integer_cast(node: exp.Expr | None) -> bool:
    return isinstance(node, exp.Cast) and node.to.is_type(*exp.DataType.INTEGER_TYPES)


def _is_integer(node: exp.Expr, select: SelectInspection) -> bool:
    """Return whether an expression is known to have an integer type."""
    if isinstance(node, exp.Subquery):
        inner = select.query.find_select(node.unnest())
        return inner is not None and _is_integer(inner.node.selects[0].unalias(), inner)
    if isinstance(node, _Arithmetic):
        return _is_integer(node.left, select) and _is_integer(node.right, select)
    if isinstance(node, _KeepsArgumentType | exp.Neg):
        return _is_integer(node.this, select)
    if isinstance(node, exp.Case | exp.If):
        return all(isinstance(result, exp.Null) or _is_integer(result, select) for result in _list_results(node))
    column = select.resolve_column(node)
    if column and "INT" in column.declared_type:
        return True
    return node.is_int or isinstance(node, exp.Count | exp.Predicate) or _is_integer_cast(node)


def _list_results(conditional: exp.Case | exp.If) -> list[exp.Expr]:
    """Return the values that a CASE or an IF can give."""
    branches = [conditional, *conditional.args.get("ifs", [])]
    results = [branch.args.get(name) for branch in branches for name in ("true", "false", "default")]
    return [result for result in results if result]
