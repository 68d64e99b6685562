"""Rules for SQL that has a surprising meaning on an engine that converts types by itself."""

from collections.abc import Iterator

from sqlglot import exp

from kg.schema.issues import Issue
from kg.sql_checks.rules.comparisons import find_comparisons
from kg.sql_checks.rules.context import SelectInspection, make_warning

_TIME_FUNCTIONS = (exp.CurrentDate, exp.CurrentTimestamp, exp.TsOrDsToDate, exp.DateAdd, exp.DateSub, exp.LastDay)
_CLOCKS = ("now", "sysdate", "utc_date", "utc_timestamp")


def check_date_arithmetic(select: SelectInspection) -> Iterator[Issue]:
    """Warn of `day - 90` and `day - other_day`, which take a date for a number such as 20240305."""
    if not select.query.dialect.coerces_values:
        return
    for operation in select.find_all(exp.Add, exp.Sub):
        operands = [operation.left.unnest(), operation.right.unnest()]
        has_interval = any(isinstance(operand, exp.Interval) for operand in operands)
        if not has_interval and any(_is_time(operand, select) for operand in operands):
            yield make_warning(
                "date_arithmetic",
                f"{select.quote(operation)} takes a date for a number such as 20240305, and does not count days. "
                "Use INTERVAL or DATEDIFF.",
            )


def check_enum_position(select: SelectInspection) -> Iterator[Issue]:
    """Warn of an ENUM that is compared with a number, which means the position of a member."""
    if not select.query.dialect.coerces_values:
        return
    for comparison in find_comparisons(select):
        column = select.resolve_column(comparison.subject)
        if column and column.declared_type.startswith("ENUM") and comparison.other.is_number:
            yield make_warning(
                "wrong_format",
                f"{column} is an ENUM, so {select.quote(comparison.condition)} tests the position of its value in the "
                "list. Put the value in single quotes.",
            )


def check_second_conversion(select: SelectInspection) -> Iterator[Issue]:
    """Warn of converting an instant from another zone than the session's, in which it is shown already."""
    query = select.query
    if not query.dialect.coerces_values:
        return
    zone = str(query.calendar.now.tzinfo)
    own_names = {"UTC", "+00:00", "+0:00", "GMT"} if zone == "UTC" else {zone.upper()}
    for conversion in select.find_all(exp.ConvertTimezone):
        column = select.resolve_column(conversion.args["timestamp"])
        source = conversion.text("source_tz")
        if column and query.dialect.is_instant_type(column.declared_type) and source.upper() not in own_names:
            yield make_warning(
                "converted_twice",
                f"askwell reads {column} in {zone} already, so {select.quote(conversion)} shifts it by the wrong "
                f"amount. Leave the conversion out, or convert from '{zone}'.",
            )


def check_zero_dates(select: SelectInspection) -> Iterator[Issue]:
    """Warn where a zero date, which stands for no date, is counted, or taken for an early one."""
    query = select.query
    if not query.dialect.has_zero_dates:
        return
    comparisons = list(find_comparisons(select))
    bounded = [comparison.subject for comparison in comparisons if comparison.operator in (exp.GT, exp.GTE, exp.NEQ)]
    uses: list[tuple[exp.Expr, exp.Expr]] = [(use.this, use) for use in select.find_all(exp.Is, exp.Count, exp.Min)]
    uses += [(test.subject, test.condition) for test in comparisons if test.operator in (exp.LT, exp.LTE)]
    for value, use in uses:
        column = select.resolve_column(value) if value not in bounded else None
        if column and column.kind == "time" and query.probe_column(column, query.make_column_ref(column).eq(0)):
            yield make_warning(
                "zero_date",
                f"{column} holds zero dates, which {select.quote(use)} may take for real ones. "
                f"Write NULLIF({select.quote(value).strip('`')}, 0) in its place.",
            )


def _is_time(node: exp.Expr, select: SelectInspection) -> bool:
    if column := select.resolve_column(node):
        return column.kind == "time"
    if isinstance(node, exp.Min | exp.Max):
        return _is_time(node.this, select)
    if isinstance(node, exp.Cast):
        return node.to.is_type(*exp.DataType.TEMPORAL_TYPES)
    return isinstance(node, _TIME_FUNCTIONS) or (isinstance(node, exp.Anonymous) and node.name.lower() in _CLOCKS)
