"""A query's steps in words, for answers that come with no explanation of their own."""

from collections.abc import Iterable, Iterator

from sqlglot import exp

from data.dialects import Dialect
from kg.view import View


def explain_query(tree: exp.Expr, view: View) -> str:
    lines = [
        f"Reads {table.label}" + (f": {table.description}" if table.description else ".")
        for table in view.find_referenced_tables(tree)
    ]
    selects = list(tree.find_all(exp.Select))[::-1]
    for select in selects:
        named = select.parent.alias if select.parent else ""
        title = (f"In {named}: " if named else "In a subquery: ") if select is not selects[-1] else ""
        lines += [title + step for step in _steps(select, view.warehouse.dialect)]
    return "\n".join(lines)


def _steps(select: exp.Select, dialect: Dialect) -> Iterator[str]:
    def listed(parts: Iterable[exp.Expr]) -> str:
        return ", ".join(part.sql(dialect.name) for part in parts)

    if where := select.args.get("where"):
        yield f"Keeps rows where {listed([where.this])}."
    if select.args.get("group"):
        plain = [part.unalias() for part in select.selects if not part.find(exp.AggFunc)]
        yield f"Makes one row for each {listed(plain) or 'group'}."
    for part in select.selects:
        if part.find(exp.AggFunc):
            yield f"Computes {part.alias + ' as ' if part.alias else ''}{listed([part.unalias()])}."
    if having := select.args.get("having"):
        yield f"Keeps groups where {listed([having.this])}."
    if order := select.args.get("order"):
        yield f"Sorts by {listed(order.expressions)}."
    if (limit := select.args.get("limit")) and limit.expression:
        yield f"Keeps the first {listed([limit.expression])}."
