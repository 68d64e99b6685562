"""The rule for a query that reads the time of day from a column that has none."""

import re
from collections.abc import Iterator

from sqlglot import exp

from kg.schema.issues import Issue
from kg.sql_checks.rules.context import SelectInspection, make_warning

_CLOCK_UNIT = re.compile(r"(hour|minute)s?", re.IGNORECASE)
_CLOCK_FORMAT = re.compile(r"(%[HIMp]|[: ]|00)*%[HI](%[HIMp]|[: ]|00)*")
_WHOLE_DAYS = ("day", "week", "month", "quarter", "year")


def check_no_time_of_day(select: SelectInspection) -> Iterator[Issue]:
    """Warn if the hour or minute is taken from a column whose times are all midnight."""
    for operand in _find_clock_operands(select):
        nodes = list(operand.find_all(exp.Column))
        column = select.trace_column(nodes[0]) if len(nodes) == 1 else None
        if column and column.profile and column.profile.time_grain in _WHOLE_DAYS:
            yield make_warning(
                "no_time_of_day",
                f"`{column}` holds only whole days, so every row has the same time of day. Use one that has times.",
            )


def _find_clock_operands(select: SelectInspection) -> Iterator[exp.Expr]:
    for node in select.find_all(exp.Hour, exp.Minute, exp.Extract, exp.TimeToStr, exp.Anonymous):
        if isinstance(node, exp.Hour | exp.Minute):
            yield node.this
        elif isinstance(node, exp.Extract) and _CLOCK_UNIT.fullmatch(node.this.name):
            yield node.expression
        elif isinstance(node, exp.TimeToStr) and _CLOCK_FORMAT.fullmatch(node.args["format"].name):
            yield node.this
        elif node.name.lower() == "date_part" and node.expressions and _CLOCK_UNIT.fullmatch(node.expressions[0].name):
            yield node.expressions[-1]
