"""Trino's SQL."""

from sqlglot import exp

from data.dialects.base import Dialect, call_function, divide_as_doubles, widen_float

_PROMPT_NOTES = (
    "The engine is Trino. Text never compares with a date or a number: write DATE '2024-01-31'. Shift dates as in "
    "date_trunc('month', CURRENT_DATE) - INTERVAL '1' MONTH, and subtract them with date_diff('day', earlier, later). "
    "Before taking the date of a timestamp with time zone, write at_timezone(x, current_timezone()). Cast to DOUBLE "
    "before dividing or averaging: integers drop the fraction, and decimals keep only their own places, so 1.0 / 3 is "
    "0.3. GROUP BY takes positions or expressions, not aliases. Text values take single quotes. There is no ILIKE, "
    "QUALIFY or :: cast."
)
_TIPS = {
    "pattern_matching": "There is no ILIKE: compare lower() of both sides.",
    "integer_division": "Dividing two integers drops the fraction. Make the numerator a floating-point number first.",
    "date_values": "Text is not coerced to a date: write DATE '2024-01-31'.",
    "median": "approx_percentile is an estimate. Say so, or rank the rows for the exact value.",
    "nested_data": "Open an array with CROSS JOIN UNNEST(column) AS t(item), and read JSON with json_extract_scalar.",
    "grouping": "An output's alias cannot be used in WHERE or HAVING. Repeat the expression, or wrap the query.",
}
_RESERVED_WORDS = """
    CURRENT_PATH CURRENT_ROLE GROUPING JSON_ARRAY JSON_EXISTS JSON_OBJECT JSON_QUERY JSON_TABLE JSON_VALUE LISTAGG
    NORMALIZE SKIP TRIM UESCAPE
"""
_BUSY_PHRASES = ("exceeded maximum time limit", "exceeded the maximum", "Too many queued queries")


class TrinoDialect(Dialect):
    name = "trino"
    title = "Trino"
    reserved_words = frozenset(_RESERVED_WORDS.split())
    row_id = None

    declares_keys = False
    may_violate_keys = False
    has_dynamic_typing = False
    keeps_operand_scale = True
    allows_ungrouped_columns = False
    allows_forward_cte_references = False
    allows_table_after_in = False
    allows_show_as_subquery = False
    has_exact_percentiles = False

    prompt_notes = _PROMPT_NOTES
    tips = _TIPS

    def convert_timezone(self, value: exp.Expr, source: str, target: str) -> exp.Expr:
        return call_function("at_timezone", call_function("with_timezone", value, source), target)

    def localize_instant(self, value: exp.Expr, zone: str) -> exp.Expr:
        # Otherwise the date is taken in the zone that each value was written in.
        return call_function("at_timezone", value, zone)

    def keep_fractions(self, tree: exp.Expr) -> None:
        divide_as_doubles(tree)  # With decimals, 1.0 / 3 is 0.3.

    def parse_iso_time(self, text: exp.Expr, type_name: str) -> exp.Expr:
        """Read the "T" between date and time too, which a cast refuses."""
        if type_name == "date":
            return exp.cast(text, "date")
        if type_name == "timestamp":  # Cut the fraction, or 23:59:59.9999 is rounded up to the next day.
            whole_seconds = call_function("substr", text, exp.convert(1), exp.convert(len("YYYY-MM-DD hh:mm:ss")))
            return exp.cast(call_function("replace", whole_seconds, "T", " "), "timestamp")
        return call_function("from_iso8601_timestamp", call_function("replace", text, " ", "T"))

    def to_exact_number(self, value: exp.Expr, declared_type: str) -> exp.Expr:
        return widen_float(value, "double") if declared_type == "REAL" else value

    def is_busy_error(self, message: str) -> bool:
        return any(phrase in message for phrase in _BUSY_PHRASES)
