"""Rules for conditions that keep different rows than they seem to."""

import re
from collections.abc import Iterator

from sqlglot import exp

from kg.schema.issues import Issue
from kg.search.values import ValueMatch, find_exact_matches, find_typo_matches
from kg.semantic.spec import Value
from kg.sql_checks.rules.comparisons import Comparison, find_comparisons
from kg.sql_checks.rules.context import SelectInspection, make_count_star, make_warning
from kg.sql_checks.rules.lineage import ResolvedColumn

_ISO_DATE_LENGTH = len("YYYY-MM-DD")
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")


def check_missing_value(select: SelectInspection) -> Iterator[Issue]:
    """Warn of a text value that its column does not hold, and name the stored values that may have been meant."""
    query = select.query
    for comparison in find_comparisons(select):
        literal = comparison.literal
        if not literal or not literal.is_string or not comparison.is_equality:
            continue
        column = select.resolve_column(comparison.subject)
        if not column or column.kind != "text":
            continue
        text = literal.name
        spellings = _select_column_values(find_exact_matches(text, query.view), column)
        if text in spellings or not column.table.is_profiled or column.table.rows == 0:
            continue
        if query.probe_column(column, query.make_column_ref(column).eq(literal.copy())) != []:
            continue
        options = spellings or _select_column_values(find_typo_matches(text, query.view, {column.table.label}), column)
        if not options and column.profile:
            options = list(column.profile.values)
        message = f"No row of {column} is “{text}”."
        if options:
            quoted_options = ", ".join(f"“{option}”" for option in options)
            message += f" It holds {quoted_options}."
        yield make_warning("missing_value", message)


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
    for comparison in find_comparisons(select):
        literal = comparison.literal
        if not literal or not _ISO_DATE.fullmatch(literal.name) or not comparison.includes_upper_bound:
            continue
        value = comparison.subject
        if not _may_hold_timestamps(value, select):
            continue
        day = literal.name
        date = exp.Substring(this=exp.cast(value, "text"), start=exp.convert(1), length=exp.convert(_ISO_DATE_LENGTH))
        midnight = query.dialect.make_time_literal(day, "date")
        if select.probe_values(value, exp.and_(value > midnight, date.eq(day))):
            effect = "keeps" if comparison.operator is exp.NEQ else "leaves out"
            advice = "Compare its date instead." if comparison.is_equality else "Use < with the next day."
            yield make_warning(
                "last_day_dropped",
                f"{select.resolve_column(value) or select.quote(value)} has a time of day, so "
                f"{select.quote(comparison.condition)} {effect} rows on {day}. {advice}",
            )


def check_beyond_the_data(select: SelectInspection) -> Iterator[Issue]:
    """Warn of a period that starts after a column's last date, or ends before its first."""
    for comparison in find_comparisons(select):
        condition = comparison.condition
        column = select.resolve_column(comparison.subject)
        if not comparison.literal or not column or column.kind != "time" or not column.profile:
            continue
        day = comparison.literal.name[:_ISO_DATE_LENGTH]
        is_optional = isinstance(condition, exp.In) or condition.find_ancestor(exp.Or, exp.Not, exp.Case)
        if not column.profile.span or not _ISO_DATE.fullmatch(day) or is_optional:
            continue
        first_day, last_day = column.profile.span
        is_lower_bound = comparison.operator in (exp.GT, exp.GTE, exp.EQ)
        is_upper_bound = comparison.operator in (exp.LT, exp.LTE, exp.EQ)
        is_outside = (is_lower_bound and day > last_day) or (is_upper_bound and day < first_day)
        # The profile may be a night old, so the data has the last word.
        if is_outside and _matches_no_row(comparison, column, select):
            yield make_warning(
                "beyond_the_data",
                f"{column} runs from {first_day} to {last_day}, so there is no data for {select.quote(condition)}.",
            )


def _may_hold_timestamps(value: exp.Expr, select: SelectInspection) -> bool:
    """Return whether an expression that is compared with a date may have a time of day."""
    if column := select.resolve_column(value):
        return column.kind == "time" or (select.query.dialect.has_dynamic_typing and column.kind != "number")
    _, source = select.expand(value)
    is_date = isinstance(source, exp.Date) or (isinstance(source, exp.Cast) and source.to.is_type("date"))
    return not is_date and not value.find(exp.AggFunc)


def _select_column_values(matches: list[ValueMatch], column: ResolvedColumn) -> list[Value]:
    """Return the matched values that belong to one column."""
    own_matches = [match for match in matches if match.table == column.table.label and match.source == column.name]
    return [value for match in own_matches for value in match.values]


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


def _matches_no_row(comparison: Comparison, column: ResolvedColumn, select: SelectInspection) -> bool:
    """Return whether a comparison of one column is known to match no row of that column's table."""
    standalone = comparison.operator(this=select.query.make_column_ref(column), expression=comparison.other.copy())
    return select.query.probe_column(column, standalone) == []
