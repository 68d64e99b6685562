"""Describe a query's steps in words, for answers that come with no explanation of their own."""

from collections.abc import Iterable, Iterator

from sqlglot import exp

from data.dialects import Dialect
from kg.view import View


def explain_query(tree: exp.Expr, view: View) -> str:
    """Return one line for each table that a query reads, then one for each step, from the innermost SELECT out."""
    lines = [
        f"Reads {table.label}: {table.description}" if table.description else f"Reads {table.label}."
        for table in view.find_referenced_tables(tree)
    ]
    selects = list(tree.find_all(exp.Select))
    for select in reversed(selects):
        prefix = "" if select is selects[0] else f"In {_name_subquery(select)}: "
        lines += [prefix + step for step in _describe_steps(select, view.warehouse.dialect)]
    return "\n".join(lines)


def _name_subquery(select: exp.Select) -> str:
    if select.parent and select.parent.alias:
        return select.parent.alias
    return "a subquery"


def _describe_steps(select: exp.Select, dialect: Dialect) -> Iterator[str]:
    def to_sql(node: exp.Expr) -> str:
        return node.sql(dialect.name)

    def to_list(nodes: Iterable[exp.Expr]) -> str:
        return ", ".join(to_sql(node) for node in nodes)

    if where := select.args.get("where"):
        yield f"Keeps rows where {to_sql(where.this)}."
    if select.args.get("group"):
        dimensions = [output.unalias() for output in select.selects if not output.find(exp.AggFunc)]
        yield f"Makes one row for each {to_list(dimensions) or 'group'}."
    for output in select.selects:
        window = output.find(exp.Window)
        if window and isinstance(window.this, exp.Rank) and (ranking := window.args.get("order")):
            parents = to_list(window.args.get("partition_by") or [])
            within = f" within each {parents}" if parents else ""
            yield f"Ranks the rows{within} by {to_list(ranking.expressions)}. Rows that tie share a rank."
        elif output.find(exp.AggFunc):
            formula = to_sql(output.unalias())
            yield f"Computes {output.alias} as {formula}." if output.alias else f"Computes {formula}."
    if having := select.args.get("having"):
        yield f"Keeps groups where {to_sql(having.this)}."
    if order := select.args.get("order"):
        yield f"Sorts by {to_list(order.expressions)}."
    limit = select.args.get("limit")
    if limit and limit.expression:
        yield f"Keeps the first {to_sql(limit.expression)}."
