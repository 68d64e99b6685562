"""Rules for aggregates and grouping."""

from collections.abc import Iterator

from sqlglot import exp

from kg.schema.issues import Issue
from kg.sql_checks.rules.context import SelectInspection, make_warning


def check_whole_share(select: SelectInspection) -> Iterator[Issue]:
    """Warn of a share that is 100% because WHERE keeps only the rows that its numerator counts."""
    if not select.conditions or select.group_by:
        return
    for division in select.find_all(exp.Div):
        numerator = _find_only_aggregate(division.left, select)
        denominator = _find_only_aggregate(division.right, select)
        if numerator and denominator and _are_equal_only_when_filtered(numerator, denominator, select):
            yield make_warning(
                "whole_share",
                f"Both sides of {select.quote(division)} count the same rows, since WHERE has removed all others. "
                "For a share, move that condition out of WHERE.",
            )


def check_ungrouped_column(select: SelectInspection) -> Iterator[Issue]:
    """Warn of a selected column that is neither grouped nor aggregated, and that varies within a group."""
    aggregates = select.aggregates
    if not select.query.dialect.allows_ungrouped_columns or not (aggregates or select.group_by):
        return
    has_one_extreme = len(set(aggregates)) == 1 and isinstance(aggregates[0], exp.Min | exp.Max)
    if has_one_extreme and select.query.dialect.selects_row_of_extreme:
        return

    def identify(column: exp.Column) -> tuple[str, str]:
        return select.find_alias(column), column.name.lower()

    grouped = {identify(term) for term in select.group_by if isinstance(term, exp.Column)}
    for output in select.node.selects:
        column = output.unalias()
        if not isinstance(column, exp.Column) or column.is_star or identify(column) in grouped:
            continue
        if _varies_within_a_group(column, select):
            yield make_warning(
                "ungrouped_column",
                f"{select.quote(column)} has several values within a group, so the one shown is arbitrary. "
                "Group by it.",
            )


def check_total_of_text(select: SelectInspection) -> Iterator[Issue]:
    """Warn of a SUM or an AVG of text, which some engines silently misread as numbers."""
    query = select.query
    if not query.dialect.has_dynamic_typing and not query.dialect.coerces_values:
        return
    for aggregate in select.find_all(exp.Sum, exp.Avg):
        column = select.resolve_column(aggregate.this)
        if not column or column.kind in ("number", "flag"):
            continue
        is_not_numeric = query.dialect.build_non_numeric_test(query.make_column_ref(column))
        if column.kind == "time" or query.probe_column(column, is_not_numeric):
            yield make_warning(
                "total_of_text",
                f"{column} holds text that is not a plain number, so {select.quote(aggregate)} reads only its "
                "leading digits or counts it as 0. Convert the values to numbers first.",
            )


def _find_only_aggregate(operand: exp.Expr, select: SelectInspection) -> exp.AggFunc | None:
    """Return the aggregate within an expression, or None unless there is exactly one."""
    found = [aggregate for aggregate in select.aggregates if any(node is aggregate for node in operand.walk())]
    return found[0] if len(found) == 1 else None


def _are_equal_only_when_filtered(numerator: exp.Expr, denominator: exp.Expr, select: SelectInspection) -> bool:
    """Return whether two aggregates are equal and not zero with the WHERE clause, and differ without it."""
    probe = select.build_probe([numerator, denominator])
    filtered = select.query.probe(probe)
    if not filtered:
        return False
    part, whole = filtered[0]
    if not part or part != whole:
        return False
    probe.set("where", None)
    unfiltered = select.query.probe(probe)
    if not unfiltered:
        return False
    part, whole = unfiltered[0]
    return part != whole


def _varies_within_a_group(column: exp.Column, select: SelectInspection) -> bool:
    varies = exp.Count(this=exp.Distinct(expressions=[column.copy()])) > 1
    probe = select.build_probe([varies])
    if select.group_by:
        probe = probe.group_by(*select.group_by).having(varies).limit(1)
    rows = select.query.probe(probe)
    return bool(rows and rows[0][0])
