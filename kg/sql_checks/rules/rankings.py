"""Rules for top-N queries: ORDER BY with LIMIT."""

from collections.abc import Iterator

from kg.schema.issues import Issue
from kg.sql_checks.rules.context import SelectInspection, make_warning

MAX_LIMIT = 100
"""A higher LIMIT caps the size of a result, and does not ask for a ranking."""

_RANKING_CLAUSES = ("group", "having", "order", "distinct", "qualify", "windows")


def check_top_rows(select: SelectInspection) -> Iterator[Issue]:
    """Warn of a top N that starts with NULLs, or that ends in the middle of a tie."""
    order = select.node.args.get("order")
    if not order:
        return
    limit = _read_limit(select)
    if limit is None or not 0 < limit <= MAX_LIMIT or not select.query.has_rows:
        return
    # The probe fetches one more row than the query, with the first sort key as its last column.
    sort_key = select.expand_output_reference(order.expressions[0].this)
    probe = select.build_probe([*select.node.selects, sort_key], keep=_RANKING_CLAUSES)
    rows = select.query.probe(probe.limit(limit + 1), row_cap=limit + 1)
    if not rows:
        return
    if rows[0][-1] is None:
        yield make_warning(
            "led_by_nulls",
            f"The first rows are those where {select.quote(sort_key)} is NULL. Filter out NULLs to get the top values.",
        )
    elif len(rows) > limit:
        last_shown = rows[limit - 1]
        first_left_out = rows[limit]
        if last_shown[-1] == first_left_out[-1] and last_shown != first_left_out:
            yield make_warning(
                "cut_tie",
                f"The limit of {limit} splits a tie: at least one row that is not shown has the same "
                f"{select.quote(sort_key)} as the last one that is.",
            )


def _read_limit(select: SelectInspection) -> int | None:
    """Return the LIMIT of a SELECT, if it is a plain number without an OFFSET."""
    limit = select.node.args.get("limit")
    if not limit or not limit.expression or not limit.expression.is_int or select.node.args.get("offset"):
        return None
    return int(limit.expression.name)
