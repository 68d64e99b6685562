"""Rules for divisions, averages and totals that lose digits."""

from collections.abc import Iterator

from sqlglot import exp

from kg.schema.issues import Issue
from kg.sql_checks.rules.context import SelectInspection, make_warning
from kg.sql_checks.rules.lineage import ResolvedColumn, list_value_columns

# How many decimal places a result needs, unless a ROUND around it says how many are wanted.
QUOTIENT_PLACES = 4
AVERAGE_PLACES = 2
MIN_TOTAL_ERROR = 0.005

_FLOAT_TYPES = ("REAL", "FLOAT")
"""Each has 4 bytes on some engines and 8 on others. The dialect converts only the former."""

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


def check_inexact_total(select: SelectInspection) -> Iterator[Issue]:
    """Warn of a SUM of 4-byte floats, unless a probe shows that it is right to two decimal places."""
    query = select.query
    for total in select.find_all(exp.Sum):
        columns = list_value_columns(total.this)
        floats = {column: stored for column in columns if (stored := _find_small_float(column, select))}
        if not floats:
            continue
        exact_total = total.copy()
        for column in list_value_columns(exact_total.this):
            if stored := floats.get(column):
                column.replace(query.dialect.to_exact_number(column.copy(), stored.declared_type))
        error = exp.Abs(this=total.copy() - exact_total)
        probe = select.build_probe([error]).group_by(*select.group_by).having(error >= MIN_TOTAL_ERROR).limit(1)
        rows = query.probe(probe)
        if rows or (rows is None and query.skipped_a_probe):
            stored = next(iter(floats.values()))
            yield make_warning(
                "inexact_total",
                f"{stored} is a {stored.declared_type}, which keeps only about 7 digits, so {select.quote(total)} "
                f"drifts from the true total. Write {select.quote(exact_total)}.",
            )


def _find_small_float(column: exp.Column, select: SelectInspection) -> ResolvedColumn | None:
    """Return the stored 4-byte float that a column is, or is computed from without a cast."""
    if isinstance(column.find_ancestor(exp.Cast, exp.AggFunc), exp.Cast):
        return None
    if stored := select.resolve_column(column):
        needs_conversion = select.query.dialect.to_exact_number(column, stored.declared_type) != column
        return stored if needs_conversion and stored.declared_type in _FLOAT_TYPES else None
    inner, value = select.expand(column)
    if isinstance(value, exp.Column):
        return None
    found = (_find_small_float(operand, inner) for operand in list_value_columns(value))
    return next(filter(None, found), None)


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
    if (column := select.resolve_column(node)) and column.declared_type:
        return _parse_decimal_scale(column.declared_type)
    select, node = select.expand(node)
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
    return None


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
    if (column := select.resolve_column(node)) and column.declared_type:
        return "INT" in column.declared_type and "INTERVAL" not in column.declared_type
    select, node = select.expand(node)
    if isinstance(node, exp.Subquery):
        inner = select.query.find_select(node.unnest())
        return inner is not None and _is_integer(inner.node.selects[0].unalias(), inner)
    if isinstance(node, _Arithmetic):
        return _is_integer(node.left, select) and _is_integer(node.right, select)
    if isinstance(node, _KeepsArgumentType | exp.Neg | exp.Window):
        return _is_integer(node.this, select)
    if isinstance(node, exp.Case | exp.If):
        return all(isinstance(result, exp.Null) or _is_integer(result, select) for result in _list_results(node))
    return node.is_int or isinstance(node, exp.Count | exp.Predicate) or _is_integer_cast(node)


def _list_results(conditional: exp.Case | exp.If) -> list[exp.Expr]:
    """Return the values that a CASE or an IF can give."""
    branches = [conditional, *conditional.args.get("ifs", [])]
    results = [branch.args.get(name) for branch in branches for name in ("true", "false", "default")]
    return [result for result in results if result]
