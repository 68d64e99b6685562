"""ORDER BY with LIMIT."""

from collections.abc import Iterator

from kg.schema.issues import Issue
from kg.sql_checks.rules.context import SelectInspection, warning

MAX_LIMIT = 100


def top_rows(select: SelectInspection) -> Iterator[Issue]:
    """A top-N that is led by NULLs, or that cuts through a tie."""
    order, limit = select.node.args.get("order"), select.node.args.get("limit")
    count = limit and limit.expression
    if (
        not order
        or not count
        or not count.is_int
        or not 0 < int(count.name) <= MAX_LIMIT
        or select.node.args.get("offset")
    ):
        return
    if not select.query.has_rows:
        return
    size, key = int(count.name), select.written_out(order.expressions[0].this)
    query = select.variant([*select.node.selects, key], "group", "having", "order", "distinct", "qualify", "windows")
    rows = select.query.probe(query.limit(size + 1), size + 1) or []
    if rows and rows[0][-1] is None:
        yield warning(
            "led_by_nulls",
            f"The first rows are those with no {select.text(key)} at all. Leave out NULLs to get the real top.",
        )
    elif len(rows) > size and rows[size - 1][-1] == rows[size][-1] and rows[size - 1] != rows[size]:
        yield warning(
            "cut_tie",
            f"The cut after {size} falls in a tie: at least one row that is not shown has the same {select.text(key)}.",
        )
