"""Rules for conditions that keep different rows than they seem to."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from sqlglot import exp

from kg.schema.issues import Issue
from kg.search.values import ValueMatch, find_exact_matches, find_typo_matches
from kg.semantic.spec import Value
from kg.sql_checks.rules.context import ResolvedColumn, SelectInspection, make_count_star, make_warning

MAX_CHECKED_LIST_ITEMS = 20
"""How many values of one IN list are checked."""

_ISO_DATE_LENGTH = len("YYYY-MM-DD")
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_ISO_PREFIX = re.compile(r"\d{4}(-\d\d(-\d\d([ T].*)?)?)?")
"""A year, a month, a date or a timestamp. As text, each of them sorts correctly among ISO dates."""
_NUMBER = re.compile(r"\s*[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?\s*", re.IGNORECASE)


class _Comparison(NamedTuple):
    """A condition that compares `subject` with one literal. IN and BETWEEN give one for each of their literals."""

    condition: exp.Expr
    subject: exp.Expr
    literal: exp.Literal

    @property
    def is_equality(self) -> bool:
        """Whether it tests for particular values, and not for a range."""
        return isinstance(self.condition, exp.EQ | exp.NEQ | exp.In)


def check_missing_value(select: SelectInspection) -> Iterator[Issue]:
    """Warn of a text value that its column does not hold, and name the stored values that may have been meant."""
    query = select.query
    for comparison in _find_comparisons(select):
        column = select.resolve_column(comparison.subject)
        if not column or column.kind != "text" or not comparison.literal.is_string or not comparison.is_equality:
            continue
        text = comparison.literal.name
        spellings = _select_column_values(find_exact_matches(text, query.view), column)
        if text in spellings or not column.table.rows:
            continue
        if query.probe_column(column, query.make_column_ref(column).eq(comparison.literal.copy())) != []:
            continue
        options = spellings or _select_column_values(find_typo_matches(text, query.view, {column.table.label}), column)
        if not options and column.profile:
            options = list(column.profile.values)
        message = f"No row of {column} is “{text}”."
        if options:
            quoted_options = ", ".join(f"“{option}”" for option in options)
            message += f" It holds {quoted_options}."
        yield make_warning("missing_value", message)


def check_wrong_format(select: SelectInspection) -> Iterator[Issue]:
    """Warn of a comparison of different types or formats, which an engine with dynamic typing does not refuse."""
    if not select.query.dialect.has_dynamic_typing:
        return
    for comparison in _find_comparisons(select):
        if mismatch := _describe_format_mismatch(comparison, select):
            yield make_warning(
                "wrong_format", f"{select.quote(comparison.condition)} compares values of different formats: {mismatch}"
            )


def check_equals_null(select: SelectInspection) -> Iterator[Issue]:
    """Warn of `= NULL` and `<> NULL`."""
    for condition in select.find_all(exp.EQ, exp.NEQ):
        if isinstance(condition.left, exp.Null) or isinstance(condition.right, exp.Null):
            yield make_warning("equals_null", f"{select.quote(condition)} is never true. Write IS NULL or IS NOT NULL.")


def check_not_in_null(select: SelectInspection) -> Iterator[Issue]:
    """Warn of NOT IN over a list or a subquery that holds a NULL."""
    for condition in select.find_all(exp.In, exp.NEQ):
        if isinstance(condition.expression, exp.All):  # For some dialects, sqlglot parses NOT IN as `<> ALL`.
            subquery = condition.expression.this
        elif isinstance(condition, exp.In) and (condition.args.get("negate") or isinstance(condition.parent, exp.Not)):
            subquery = condition.args.get("query")
        else:
            continue
        inner = select.query.find_select(subquery.unnest()) if subquery else None
        if inner and not inner.aggregates:
            has_null = _returns_null(inner)
        else:
            has_null = any(isinstance(item, exp.Null) for item in condition.expressions)
        if has_null:
            yield make_warning(
                "not_in_null",
                f"The list after {select.quote(condition.this)} NOT IN holds a NULL, so no row passes. Use NOT EXISTS.",
            )


def check_mixed_and_or(select: SelectInspection) -> Iterator[Issue]:
    """Warn of `a OR b AND c` without brackets, unless `(a OR b) AND c` is known to keep as many rows."""
    where = select.node.args.get("where")
    if not where or not isinstance(where.this, exp.Or):
        return
    branches = list(where.this.flatten(unnest=False))
    and_branches = [branch for branch in branches if isinstance(branch, exp.And)]
    if not and_branches or len(and_branches) == len(branches):  # `a AND b OR c AND d` is meant as it reads.
        return
    bracketed = _bind_or_first(branches)
    probe = select.build_probe([make_count_star()])
    count_as_written = select.query.probe(probe)
    count_with_brackets = select.query.probe(probe.where(bracketed, append=False))
    if count_as_written is None or count_as_written != count_with_brackets:
        yield make_warning(
            "mixed_and_or",
            f"AND binds more tightly than OR, so {select.quote(where.this)} does not keep the same rows as "
            f"{select.quote(bracketed)}. Add brackets.",
        )


def check_last_day_dropped(select: SelectInspection) -> Iterator[Issue]:
    """Warn of a date as the upper bound of a timestamp, if that leaves out rows after that day's midnight."""
    query = select.query
    for condition in select.find_all(exp.Between, exp.LTE, exp.EQ):
        column = select.resolve_column(condition.this)
        upper_bound = _unwrap_literal(condition.args.get("high") or condition.expression)
        if not column or column.kind != "time" or not upper_bound or not _ISO_DATE.fullmatch(upper_bound.name):
            continue
        day = upper_bound.name
        value = query.make_column_ref(column)
        date = exp.Substring(this=exp.cast(value, "text"), start=exp.convert(1), length=exp.convert(_ISO_DATE_LENGTH))
        midnight = query.dialect.make_time_literal(day, "date")
        if query.probe_column(column, exp.and_(value > midnight, date.eq(day))):
            yield make_warning(
                "last_day_dropped",
                f"{column} has a time of day, so {select.quote(condition)} leaves out rows on {day}. "
                "Use < with the next day.",
            )


def check_beyond_the_data(select: SelectInspection) -> Iterator[Issue]:
    """Warn of a period that starts after a column's last date, or ends before its first."""
    for condition, subject, literal in _find_comparisons(select):
        column = select.resolve_column(subject)
        if not column or column.kind != "time" or not column.profile or not column.profile.span:
            continue
        day = literal.name[:_ISO_DATE_LENGTH]
        if not _ISO_DATE.fullmatch(day) or condition.find_ancestor(exp.Or, exp.Not, exp.Case):
            continue
        first_day, last_day = column.profile.span
        low = _unwrap_literal(condition.args.get("low"))
        high = _unwrap_literal(condition.args.get("high"))
        is_lower_bound = isinstance(condition, exp.GT | exp.GTE | exp.EQ) or literal is low
        is_upper_bound = isinstance(condition, exp.LT | exp.LTE | exp.EQ) or literal is high
        is_outside = (is_lower_bound and day > last_day) or (is_upper_bound and day < first_day)
        # The profile may be a night old, so the data has the last word.
        if is_outside and _matches_no_row(condition, column, select):
            yield make_warning(
                "beyond_the_data",
                f"{column} runs from {first_day} to {last_day}, so there is no data for {select.quote(condition)}.",
            )


def _find_comparisons(select: SelectInspection) -> Iterator[_Comparison]:
    for condition in select.find_all(exp.EQ, exp.NEQ, exp.In, exp.Between, exp.GT, exp.GTE, exp.LT, exp.LTE):
        operands = [condition.args.get(name) for name in ("expression", "low", "high")]
        operands += condition.expressions[:MAX_CHECKED_LIST_ITEMS]
        for operand in operands:
            if literal := _unwrap_literal(operand):
                yield _Comparison(condition, condition.this, literal)


def _unwrap_literal(node: exp.Expr | None) -> exp.Literal | None:
    """Return the literal that a node is or casts, or None for any other node."""
    if isinstance(node, exp.Cast):
        node = node.this
    return node if isinstance(node, exp.Literal) else None


def _select_column_values(matches: list[ValueMatch], column: ResolvedColumn) -> list[Value]:
    """Return the matched values that belong to one column."""
    own_matches = [match for match in matches if match.table == column.table.label and match.source == column.name]
    return [value for match in own_matches for value in match.values]


def _describe_format_mismatch(comparison: _Comparison, select: SelectInspection) -> str | None:
    """Say why a literal does not fit what it is compared with. Return None if it fits."""
    literal = comparison.literal
    if isinstance(comparison.subject, exp.TimeToStr) and not literal.is_string:
        engine = select.query.dialect.title
        return f"strftime returns text, and in {engine} text never equals a number. Put the number in quotes."
    column = select.resolve_column(comparison.subject)
    if not column:
        return None
    if column.kind == "time" and column.profile and not _has_iso_date(comparison):
        return f"{column} holds dates written like 2024-01-31."
    if column.kind == "number" and literal.is_string and literal.name and not _NUMBER.fullmatch(literal.name):
        return f"{column} holds numbers."
    if column.kind == "text" and column.declared_type and not literal.is_string and not comparison.is_equality:
        return f"{column} holds text, in which 9 comes after 10. Cast it to a number."
    return None


def _has_iso_date(comparison: _Comparison) -> bool:
    """Return whether the literal compares correctly with ISO dates. Equality needs a whole date; a range does not."""
    literal = comparison.literal
    if not literal.is_string:
        return False
    if comparison.is_equality:
        return bool(_ISO_DATE.match(literal.name))
    return bool(_ISO_PREFIX.fullmatch(literal.name))


def _returns_null(select: SelectInspection) -> bool:
    """Return whether a probe finds a NULL in the first output of a SELECT."""
    value = select.node.selects[0].unalias()
    probe = select.build_probe([value]).where(value.is_(exp.null())).limit(1)
    return bool(select.query.probe(probe))


def _bind_or_first(or_branches: list[exp.Expr]) -> exp.Expr:
    """Rebuild a condition as if OR bound more tightly than AND: `a OR b AND c` becomes `(a OR b) AND c`."""
    or_groups: list[list[exp.Expr]] = [[]]
    for branch in or_branches:
        first, *rest = branch.flatten(unnest=False) if isinstance(branch, exp.And) else [branch]
        or_groups[-1].append(first)
        or_groups += [[term] for term in rest]
    return exp.and_(*(exp.or_(*group) for group in or_groups))


def _matches_no_row(condition: exp.Expr, column: ResolvedColumn, select: SelectInspection) -> bool:
    """Return whether a condition on one column is known to match no row of that column's table."""
    standalone = condition.copy()
    standalone.set("this", select.query.make_column_ref(column))
    return select.query.probe_column(column, standalone) == []
