"""Arithmetic and grouping."""

from collections.abc import Iterator

from sqlglot import exp

from kg.schema.issues import Issue
from kg.sql_checks.rules.context import SelectInspection, warning

ENOUGH_PLACES = 4


def integer_division(select: SelectInspection) -> Iterator[Issue]:
    advice = "Cast one side to DOUBLE." if select.query.dialect.keeps_operand_scale else "Multiply by 1.0 first."
    for division in select.all(exp.Div):
        is_meant = isinstance(division.find_ancestor(exp.Func), exp.Floor) or _is_integer_cast(division.parent)
        if division.args.get("typed") and not is_meant and _is_integer(division, select):
            yield warning(
                "integer_division",
                f"{select.text(division)} divides whole numbers, so the fraction is dropped. {advice}",
            )


def rounded_quotient(select: SelectInspection) -> Iterator[Issue]:
    """Some engines give a quotient or mean of decimals only as many places as went in."""
    dialect = select.query.dialect
    if not dialect.keeps_operand_scale:
        return
    for node in select.all(exp.Div, exp.Avg):
        operands = [node.left, node.right] if isinstance(node, exp.Div) else [node.this]
        places = [_places(operand, select) for operand in operands]
        shown = node.parent.args.get("decimals") if isinstance(node.parent, exp.Round) else None
        wanted = int(shown.name) if shown and shown.is_int else ENOUGH_PLACES if isinstance(node, exp.Div) else 2
        if None not in places and 0 < (kept := max(filter(None, places), default=0)) < wanted:
            yield warning(
                "rounded_quotient",
                f"{dialect.title} rounds {select.text(node)} to the nearest {10**-kept:g}. "
                "Cast what goes in to DOUBLE.",
            )


def whole_share(select: SelectInspection) -> Iterator[Issue]:
    """A share that is 100% because WHERE keeps only the rows that its part counts."""
    aggregates = select.aggregates()
    for division in select.all(exp.Div) if select.conditions and not select.groups else []:
        sides = [
            [it for it in aggregates if any(node is it for node in side.walk())]
            for side in (division.left, division.right)
        ]
        if [len(side) for side in sides] != [1, 1]:
            continue
        pair = [side[0] for side in sides]
        unfiltered = select.variant(pair)
        unfiltered.set("where", None)
        rows = select.query.probe(select.variant(pair))
        if (
            rows
            and rows[0][0]
            and rows[0][0] == rows[0][1]
            and (whole := select.query.probe(unfiltered))
            and whole[0][0] != whole[0][1]
        ):
            yield warning(
                "whole_share",
                f"Both sides of {select.text(division)} count the same rows, since WHERE has removed all others. "
                "For a share, move that condition out of WHERE.",
            )


def ungrouped_column(select: SelectInspection) -> Iterator[Issue]:
    aggregates, groups = select.aggregates(), select.groups
    # Beside one MIN or MAX, the engine takes other columns from that very row.
    picks_a_row = len(set(aggregates)) == 1 and isinstance(aggregates[0], exp.Min | exp.Max)
    if not select.query.dialect.allows_ungrouped_columns or not (aggregates or groups) or picks_a_row:
        return
    grouped = {(select.alias_of(it), it.name.lower()) for it in groups if isinstance(it, exp.Column)}
    for output in (it.unalias() for it in select.node.selects):
        is_loose = (
            isinstance(output, exp.Column)
            and not output.is_star
            and (select.alias_of(output), output.name.lower()) not in grouped
        )
        varies = exp.Count(this=exp.Distinct(expressions=[output.copy()])) > 1
        if (
            is_loose
            and (rows := select.query.probe(_grouped_by(select.variant([varies]), groups, varies)))
            and rows[0][0]
        ):
            yield warning(
                "ungrouped_column",
                f"{select.text(output)} has several values within a group, so the one shown is arbitrary. Group by it.",
            )


def total_of_text(select: SelectInspection) -> Iterator[Issue]:
    whole = select.query
    if not whole.dialect.has_dynamic_typing:
        return
    for aggregate in select.all(exp.Sum, exp.Avg):
        column = select.stored(aggregate.this)
        if not column or column.kind in ("number", "flag"):
            continue
        is_odd = whole.dialect.build_non_numeric_test(whole.bare(column))
        if column.kind == "time" or whole.rows_where(column, is_odd):
            yield warning(
                "total_of_text",
                f"{column} holds text, which {select.text(aggregate)} cuts short or takes as 0.",
            )


def _grouped_by(query: exp.Select, groups: list[exp.Expr], test: exp.Expr) -> exp.Select:
    return query.group_by(*groups).having(test).limit(1) if groups else query


def _places(node: exp.Expr, select: SelectInspection) -> int | None:
    """The decimal places of an exact number, or None for any other value."""
    if _is_integer(node, select):
        return 0
    if isinstance(node, exp.Add | exp.Sub | exp.Mul | exp.Div):
        left, right = _places(node.left, select), _places(node.right, select)
        if left is None or right is None:
            return None
        return left + right if isinstance(node, exp.Mul) else max(left, right)
    if isinstance(node, exp.Paren | exp.Sum | exp.Min | exp.Max | exp.Nullif | exp.Coalesce | exp.Filter | exp.Window):
        return _places(node.this, select)
    if isinstance(node, exp.Literal):
        return len(node.name.partition(".")[2]) if node.is_number and "e" not in node.name.lower() else None
    column = select.stored(node)
    declared = node.to.sql() if isinstance(node, exp.Cast) else column.declared if column else ""
    return int(declared.partition(",")[2].rstrip(")") or 0) if declared.startswith("DECIMAL") else None


def _is_integer_cast(node: exp.Expr | None) -> bool:
    return isinstance(node, exp.Cast) and node.to.is_type(*exp.DataType.INTEGER_TYPES)


def _is_integer(node: exp.Expr, select: SelectInspection) -> bool:
    if isinstance(node, exp.Subquery):
        inner = next((it for it in select.query.selects if it.node is node.unnest()), None)
        return bool(inner and _is_integer(inner.node.selects[0].unalias(), inner))
    if isinstance(node, exp.Add | exp.Sub | exp.Mul | exp.Div):
        return _is_integer(node.left, select) and _is_integer(node.right, select)
    if isinstance(node, exp.Paren | exp.Sum | exp.Min | exp.Max | exp.Nullif | exp.Coalesce | exp.Neg | exp.Filter):
        return _is_integer(node.this, select)
    if isinstance(node, exp.Case | exp.If):
        branches = [
            it.args.get(name) for it in [node, *node.args.get("ifs", [])] for name in ("true", "false", "default")
        ]
        return all(isinstance(it, exp.Null) or _is_integer(it, select) for it in branches if it)
    column = select.stored(node)
    return (
        bool(column and "INT" in column.declared)
        or node.is_int
        or isinstance(node, exp.Count | exp.Predicate)
        or _is_integer_cast(node)
    )
