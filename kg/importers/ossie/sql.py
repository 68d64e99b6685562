"""Choose one of the dialects of an Ossie expression, and parse it as the warehouse's SQL."""

import re

import sqlglot
from sqlglot import exp

from data.dialects import Dialect
from data.errors import QueryError
from kg.importers.ossie.document import STANDARD_DIALECT, DialectExpression, Unsupported
from kg.semantic.measures import parse_expression
from kg.sql_checks.translate_functions import translate_call

AGGREGATE_CLAUSES = (exp.Filter, exp.WithinGroup, exp.IgnoreNulls, exp.RespectNulls)
_STANDARD_DIALECTS = (STANDARD_DIALECT, "OSSIE_SQL_2026")
_NOT_SQL = ("MAQL", "MDX", "TABLEAU")
_PORTABLE_NODES = (
    *(exp.Column, exp.Identifier, exp.Star, exp.Literal, exp.Null, exp.Boolean, exp.Paren),
    *(exp.Add, exp.Sub, exp.Mul, exp.Div, exp.Neg, exp.Abs, exp.DPipe, exp.Upper, exp.Lower),
    *(exp.EQ, exp.NEQ, exp.GT, exp.GTE, exp.LT, exp.LTE, exp.In, exp.Between, exp.Is, exp.And, exp.Or, exp.Not),
    *(exp.Case, exp.If, exp.Coalesce, exp.Nullif),
    *(exp.Sum, exp.Count, exp.Avg, exp.Min, exp.Max, exp.Distinct, exp.Filter, exp.Where),
)
"""What means the same in every engine. Other translations often run, but give another result."""
_TEXT_OR_BRACKETED_FIELD = re.compile(r"""'[^']*'|"[^"]*"|\[([^][".]+)\]\.\[([^][".]+)\]""")


def parse_ossie_expression(choices: list[DialectExpression], dialect: Dialect) -> exp.Expr:
    """Parse the warehouse's own form, or else the standard one, or else another engine's. Raises `Unsupported`."""
    sql_by_dialect = {choice.dialect: choice.expression for choice in choices}
    for name in (dialect.name.upper(), *_STANDARD_DIALECTS):
        if name in sql_by_dialect:
            return _parse_own(sql_by_dialect[name], dialect)
    for name, sql in sql_by_dialect.items():
        if tree := _parse_portable(sql, name):
            return _parse_own(tree.sql(dialect.name), dialect)
    raise Unsupported(
        f"it is written only for {' and '.join(sql_by_dialect)}, and has no exact translation. "
        f"Add an expression in {STANDARD_DIALECT}"
    )


def is_metric_call(node: exp.Expr) -> bool:
    """Return whether a node is `MEASURE(name)`, which some vendors write for another metric."""
    return isinstance(node, exp.Anonymous) and node.name.lower() == "measure" and len(node.expressions) == 1


def move_filter_inside(node: exp.Expr) -> exp.Expr:
    """Rewrite `SUM(x) FILTER (WHERE …)` with CASE, which every engine has, and which is known to add up."""
    if not isinstance(node, exp.Filter) or not isinstance(node.this, exp.Sum | exp.Count | exp.Avg | exp.Min | exp.Max):
        return node
    call = node.this.copy()
    values = call.this.expressions if isinstance(call.this, exp.Distinct) else [call.this]
    if len(values) != 1 or values[0] is None:
        return node
    value = exp.convert(1) if values[0].is_star else values[0]
    values[0].replace(exp.case().when(node.expression.this, value))
    return call


def _parse_own(sql: str, dialect: Dialect) -> exp.Expr:
    quoted = _TEXT_OR_BRACKETED_FIELD.sub(lambda match: f'"{match[1]}"."{match[2]}"' if match[1] else match[0], sql)
    try:
        tree = exp.paren(parse_expression(quoted, dialect), copy=False)
    except QueryError as error:
        raise Unsupported(f"its expression cannot be read. {error}".rstrip(".")) from error
    if tree.find(exp.Query, exp.Window):
        raise Unsupported("it uses a subquery or a window function")
    if not isinstance(tree.this, (exp.Condition, *AGGREGATE_CLAUSES)):
        raise Unsupported("its expression is not a value")
    for call in reversed(list(tree.find_all(exp.Anonymous))):
        call.replace(_translate(call, dialect))
    return tree.this.pop()


def _translate(call: exp.Anonymous, dialect: Dialect) -> exp.Expr:
    """Rewrite a function that the warehouse lacks, if it has an exact equivalent."""
    arguments = [argument.sql(dialect.name) for argument in call.expressions]
    for translation, sql in translate_call(call.name.lower(), arguments, dialect):
        if translation.time_argument is None:
            return parse_expression(sql, dialect)
    return call


def _parse_portable(sql: str, dialect_name: str) -> exp.Expr | None:
    """Parse another engine's SQL, or return None unless it means the same everywhere."""
    if dialect_name in _NOT_SQL:
        return None
    try:
        [tree] = sqlglot.parse(sql, read=dialect_name.lower())
    except Exception:  # On malformed input, sqlglot raises more than its own error types.
        return None
    return tree if tree and all(type(node) in _PORTABLE_NODES or is_metric_call(node) for node in tree.walk()) else None
