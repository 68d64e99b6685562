"""PostgreSQL's SQL."""

from sqlglot import exp

from data.dialects.base import Dialect, convert_timezone_with_sqlglot, widen_float

_PROMPT_NOTES = (
    "The engine is PostgreSQL. Shift dates as in date_trunc('month', CURRENT_DATE) - INTERVAL '1 month', and cast a "
    "truncated timestamp to DATE before showing it. Dividing two integers drops the fraction, so multiply by 1.0 "
    "first. round(x, 2) needs a NUMERIC. NULLs come first in a descending order unless you write NULLS LAST. A name "
    "with capitals takes double quotes, and text values take single quotes. There is no QUALIFY, and WHERE and HAVING "
    "cannot use an output's alias. Before summing, averaging or comparing, cast MONEY as x::numeric and REAL as "
    "x::text::numeric."
)
_TIPS = {
    "pattern_matching": "LIKE is case-sensitive; ILIKE is not.",
    "integer_division": "Dividing two integers drops the fraction. Make the numerator a floating-point number first.",
    "date_difference": (
        "Subtracting dates gives days, and subtracting timestamps an interval: take extract(epoch FROM …) of it."
    ),
    "grouping": "An output's alias cannot be used in WHERE or HAVING. Repeat the expression, or wrap the query.",
}
_RESERVED_WORDS = """
    ANALYSE ASYMMETRIC AUTHORIZATION BOTH COLLATION CONCURRENTLY CURRENT_ROLE FREEZE INITIALLY LEADING PLACING SIMILAR
    SYMMETRIC SYSTEM_USER TRAILING VARIADIC VERBOSE
"""
_BUSY_PHRASES = ("lock timeout", "statement timeout", "deadlock detected", "conflict with recovery")


class PostgresDialect(Dialect):
    name = "postgres"
    title = "PostgreSQL"
    reserved_words = frozenset(_RESERVED_WORDS.split())
    row_id = None

    declares_keys = True
    may_violate_keys = False
    has_dynamic_typing = False
    keeps_operand_scale = False
    allows_ungrouped_columns = False
    allows_forward_cte_references = False
    allows_table_after_in = False
    allows_show_as_subquery = False

    prompt_notes = _PROMPT_NOTES
    tips = _TIPS

    def convert_timezone(self, value: exp.Expr, source: str, target: str) -> exp.Expr:
        return convert_timezone_with_sqlglot(value, source, target)

    def localize_instant(self, value: exp.Expr, zone: str) -> exp.Expr:
        return value  # Its date is taken in the session's zone.

    def keep_fractions(self, tree: exp.Expr) -> None:
        """Cast a rounded quotient to DECIMAL, because PostgreSQL cannot round a double to a number of places."""
        for rounding in list(tree.find_all(exp.Round)):
            if rounding.args.get("decimals") and rounding.this.find(exp.Div):
                rounding.set("this", exp.Cast(this=rounding.this, to=exp.DataType.build("decimal")))

    def round_number(self, value: exp.Expr, places: int) -> exp.Expr:
        return super().round_number(exp.cast(value, "decimal"), places)

    def build_group_match(self, left: exp.Expr, right: exp.Expr) -> exp.Expr:
        """Compare arrays, in which NULLs are equal. IS NOT DISTINCT FROM would test every pair of rows."""
        return exp.EQ(this=exp.Array(expressions=[left]), expression=exp.Array(expressions=[right]))

    def extract_date_part(self, value: exp.Expr, part: str) -> exp.Expr:
        field = "ISODOW" if part == "weekday" else part.upper()
        return exp.cast(exp.Extract(this=exp.var(field), expression=value), "int")

    def to_exact_number(self, value: exp.Expr, declared_type: str) -> exp.Expr:
        if declared_type == "MONEY":  # It has no average, and does not compare with numbers.
            return exp.cast(value, "decimal")
        return widen_float(value, "decimal") if declared_type == "REAL" else value

    def is_busy_error(self, message: str) -> bool:
        return any(phrase in message for phrase in _BUSY_PHRASES)
