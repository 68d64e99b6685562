"""Snowflake's SQL."""

from sqlglot import exp

from data.dialects.base import Dialect, call_function, convert_timezone_with_sqlglot, divide_as_doubles

_PROMPT_NOTES = (
    "The engine is Snowflake. A name without quotes is read in capitals, so a name with small letters takes double "
    "quotes. Shift dates as in DATEADD(month, -1, DATE_TRUNC('month', CURRENT_DATE)), and cast a truncated timestamp "
    "to DATE before showing it. Cast a TIMESTAMP_TZ to TIMESTAMP_LTZ before taking its date. A quotient keeps about "
    "six places, so cast to DOUBLE for a small ratio. NULLs come first in a descending order unless you write NULLS "
    "LAST. Text values take single quotes. There is no FILTER clause: use COUNT_IF or CASE. "
    "DAYOFWEEK, WEEK, YEAROFWEEK, and DATE_TRUNC, DATEDIFF or LAST_DAY by week follow the account's WEEK_START and "
    "WEEK_OF_YEAR_POLICY, which may not be the team's, so do not use them. Use DAYOFWEEKISO (Monday is 1, Sunday 7), "
    "WEEKISO and YEAROFWEEKISO. The week of a date d starts on DATEADD(day, -MOD(DAYOFWEEKISO(d) + 7 - n, 7), d), "
    "where n is the DAYOFWEEKISO of the team's first weekday."
)
_TIPS = {
    "pattern_matching": "LIKE is case-sensitive; ILIKE is not.",
    "date_difference": "DATEDIFF counts boundaries crossed, not whole units that have passed.",
    "quoting": (
        "A name in double quotes keeps its case, and any other is read in capitals. Quote names exactly as the schema "
        "does."
    ),
    "variant_data": (
        "Read a VARIANT by path and cast it, as in payload:item::STRING. Open an array with LATERAL FLATTEN(input => "
        "column)."
    ),
}
_RESERVED_WORDS = """
    ACCOUNT CONNECT CONNECTION CURRENT FOLLOWING GSCLUSTER INCREMENT ISSUE OF ORGANIZATION START TRIGGER TRY_CAST
    WHENEVER
"""


class SnowflakeDialect(Dialect):
    name = "snowflake"
    title = "Snowflake"
    reserved_words = frozenset(_RESERVED_WORDS.split())
    row_id = None

    declares_keys = True
    may_violate_keys = True
    has_dynamic_typing = False
    keeps_operand_scale = False
    allows_ungrouped_columns = False
    allows_forward_cte_references = False
    allows_table_after_in = False
    allows_show_as_subquery = False
    parallel_probes = 8

    prompt_notes = _PROMPT_NOTES
    tips = _TIPS

    def convert_timezone(self, value: exp.Expr, source: str, target: str) -> exp.Expr:
        return convert_timezone_with_sqlglot(value, source, target)

    def localize_instant(self, value: exp.Expr, zone: str) -> exp.Expr:
        # Otherwise the date is taken in the zone that each value was written in.
        return call_function("convert_timezone", zone, value)

    def keep_fractions(self, tree: exp.Expr) -> None:
        divide_as_doubles(tree)  # A quotient of decimals keeps only about six places.

    def localize_epoch(self, seconds: exp.Expr, zone: str) -> exp.Expr:
        start = self.make_time_literal("1970-01-01 00:00:00", "timestamp")
        whole_seconds = exp.cast(exp.Floor(this=seconds), "bigint")
        return self.convert_timezone(
            exp.DateAdd(this=start, expression=whole_seconds, unit=exp.var("SECOND")), "UTC", zone
        )

    def format_date(self, value: exp.Expr, pattern: str) -> exp.Expr:
        # TO_CHAR takes numbers too, so without the cast a column of the wrong type would pass.
        return super().format_date(exp.cast(value, "date"), pattern)

    def truncate_date(self, value: exp.Expr, grain: str, *, week_start: int, year_start: int) -> exp.Expr:
        if grain != "week":
            return super().truncate_date(value, grain, week_start=week_start, year_start=year_start)
        return exp.cast(_move_to_week_start(exp.cast(value, "date"), week_start), "date")

    def truncate_time(self, value: exp.Expr, unit: str) -> exp.Expr:
        if unit != "week":
            return super().truncate_time(value, unit)
        return _move_to_week_start(super().truncate_time(value, "day"), 0)

    def is_busy_error(self, message: str) -> bool:
        return "statement or warehouse timeout" in message


def _move_to_week_start(day: exp.Expr, week_start: int) -> exp.Expr:
    """Move a day back to its week's first. DATE_TRUNC would follow the account's WEEK_START; DAYOFWEEKISO does not."""
    days_into_week = (exp.DayOfWeekIso(this=day.copy()) + (6 - week_start)) % 7
    return exp.DateAdd(this=day, expression=-days_into_week, unit=exp.var("DAY"))
