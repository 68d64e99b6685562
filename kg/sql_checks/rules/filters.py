"""Conditions that keep other rows than they seem to."""

import re
from collections.abc import Iterator

from sqlglot import exp

from kg.schema.issues import Issue
from kg.search.values import find_exact_matches, find_typo_matches
from kg.sql_checks.rules.context import ResolvedColumn, SelectInspection, count_all, warning

_ORDERINGS = (exp.GT, exp.GTE, exp.LT, exp.LTE)
_ISO_DAY = re.compile(r"\d{4}-\d\d-\d\d")
_ISO_START = re.compile(r"\d{4}(-\d\d(-\d\d([ T].*)?)?)?")


def missing_value(select: SelectInspection) -> Iterator[Issue]:
    whole = select.query
    for test, subject, literal in _comparisons(select):
        column = select.stored(subject)
        if (
            not column
            or column.kind != "text"
            or not literal.is_string
            or not isinstance(test, exp.EQ | exp.NEQ | exp.In)
        ):
            continue
        place, text = (column.table.label, column.name), literal.name
        alike = [
            it
            for match in find_exact_matches(text, whole.view)
            if (match.table, match.source) == place
            for it in match.values
        ]
        if (
            text not in alike
            and column.table.rows
            and whole.rows_where(column, whole.bare(column).eq(literal.copy())) == []
        ):
            near = find_typo_matches(text, whole.view, {place[0]})
            alike = alike or [it for match in near if match.source == place[1] for it in match.values]
            options = alike or (column.profile.values if column.profile else [])
            hint = f" It holds {', '.join(f'“{it}”' for it in options)}." if options else ""
            yield warning("missing_value", f"No row of {column} is “{text}”.{hint}")


def wrong_format(select: SelectInspection) -> Iterator[Issue]:
    dialect = select.query.dialect
    if not dialect.has_dynamic_typing:
        return
    for test, subject, literal in _comparisons(select):
        column, is_exact = select.stored(subject), isinstance(test, exp.EQ | exp.NEQ | exp.In)
        if isinstance(subject, exp.TimeToStr) and not literal.is_string:
            reason = (
                f"strftime gives text, and {dialect.title} never finds text equal to a number. "
                "Put the number in quotes."
            )
        elif (
            column
            and column.kind == "time"
            and column.profile
            and not (literal.is_string and (_ISO_DAY.match if is_exact else _ISO_START.fullmatch)(literal.name))
        ):
            reason = f"{column} holds dates written like 2024-01-31."
        elif column and column.kind == "number" and literal.is_string and literal.name and not _is_number(literal.name):
            reason = f"{column} holds numbers."
        elif column and column.kind == "text" and column.declared and not literal.is_string and not is_exact:
            reason = f"{column} holds text, in which 9 comes after 10. Cast it to a number."
        else:
            continue
        yield warning("wrong_format", f"{select.text(test)} does not compare like with like: {reason}")


def equals_null(select: SelectInspection) -> Iterator[Issue]:
    for test in select.all(exp.EQ, exp.NEQ):
        if isinstance(test.left, exp.Null) or isinstance(test.right, exp.Null):
            yield warning("equals_null", f"{select.text(test)} is never true. Write IS NULL or IS NOT NULL.")


def not_in_nulls(select: SelectInspection) -> Iterator[Issue]:
    for test in select.all(exp.In, exp.NEQ):
        if isinstance(test.expression, exp.All):  # How Snowflake's NOT IN is parsed.
            query = test.expression.this
        elif isinstance(test, exp.In) and (test.args.get("negate") or isinstance(test.parent, exp.Not)):
            query = test.args.get("query")
        else:
            continue
        has_null = any(isinstance(it, exp.Null) for it in test.expressions)
        inner = next((it for it in select.query.selects if query and it.node is query.unnest()), None)
        if inner and not inner.aggregates():
            value = inner.node.selects[0].unalias()
            has_null = bool(select.query.probe(inner.variant([value]).where(value.is_(exp.null())).limit(1)))
        if has_null:
            yield warning(
                "not_in_null",
                f"The list after {select.text(test.this)} NOT IN holds a NULL, so no row passes. Use NOT EXISTS.",
            )


def mixed_and_or(select: SelectInspection) -> Iterator[Issue]:
    where = select.node.args.get("where")
    branches = list(where.this.flatten(unnest=False)) if where and isinstance(where.this, exp.Or) else []
    chains = [list(it.flatten(unnest=False)) if isinstance(it, exp.And) else [it] for it in branches]
    if not where or len({len(chain) > 1 for chain in chains}) < 2:  # "a AND b OR c AND d" is meant as it reads.
        return
    groups: list[list[exp.Expr]] = [[]]
    for chain in chains:
        groups[-1].append(chain[0])
        groups += [[part] for part in chain[1:]]
    bracketed = exp.and_(*(exp.or_(*group) for group in groups))
    as_written = select.variant([count_all()])
    counts = select.query.probe(as_written), select.query.probe(as_written.where(bracketed, append=False))
    if counts[0] != counts[1] or counts[0] is None:
        yield warning(
            "mixed_and_or",
            f"AND binds more tightly than OR, so {select.text(where.this)} keeps other rows than "
            f"{select.text(bracketed)}. Add brackets.",
        )


def last_day_dropped(select: SelectInspection) -> Iterator[Issue]:
    whole = select.query
    for test in select.all(exp.Between, exp.LTE, exp.EQ):
        column, day = select.stored(test.this), _literal(test.args.get("high") or test.expression)
        if not column or column.kind != "time" or not day or not _ISO_DAY.fullmatch(day.name):
            continue
        value = whole.bare(column)
        that_day = exp.Substring(this=exp.cast(value, "text"), start=exp.convert(1), length=exp.convert(10)).eq(
            day.name
        )
        midnight = whole.dialect.make_time_literal(day.name, "date")
        if whole.rows_where(column, exp.and_(value > midnight, that_day)):
            yield warning(
                "last_day_dropped",
                f"{column} has a time of day, so {select.text(test)} leaves out rows on {day.name}. "
                "Use < with the next day.",
            )


def beyond_the_data(select: SelectInspection) -> Iterator[Issue]:
    for test, subject, literal in _comparisons(select):
        column, day = select.stored(subject), literal.name[:10]
        span = column.profile.span if column and column.kind == "time" and column.profile else []
        if not column or not span or not _ISO_DAY.fullmatch(day) or test.find_ancestor(exp.Or, exp.Not, exp.Case):
            continue
        is_start = isinstance(test, exp.GT | exp.GTE | exp.EQ) or literal is _literal(test.args.get("low"))
        is_end = isinstance(test, exp.LT | exp.LTE | exp.EQ) or literal is _literal(test.args.get("high"))
        if ((is_start and day > span[1]) or (is_end and day < span[0])) and _has_none(select, column, test):
            yield warning(
                "beyond_the_data",
                f"{column} runs from {span[0]} to {span[1]}, so there is no data for {select.text(test)}.",
            )


def _has_none(select: SelectInspection, column: ResolvedColumn, test: exp.Expr) -> bool:
    """The profile may be a night old, so the data has the last word."""
    alone = test.copy()
    alone.set("this", select.query.bare(column))
    return select.query.rows_where(column, alone) == []


def _comparisons(select: SelectInspection) -> Iterator[tuple[exp.Expr, exp.Expr, exp.Literal]]:
    """Each test of something against a literal, with the two."""
    for test in select.all(exp.EQ, exp.NEQ, exp.In, exp.Between, *_ORDERINGS):
        others = [test.args.get("expression"), test.args.get("low"), test.args.get("high"), *test.expressions[:20]]
        yield from ((test, test.this, literal) for literal in map(_literal, others) if literal)


def _literal(node: exp.Expr | None) -> exp.Literal | None:
    node = node.this if isinstance(node, exp.Cast) else node
    return node if isinstance(node, exp.Literal) else None


def _is_number(text: str) -> bool:
    return bool(re.fullmatch(r"\s*[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?\s*", text, re.IGNORECASE))
