"""BigQuery's SQL."""

from collections.abc import Sequence

from sqlglot import exp
from sqlglot.tokenizer_core import Token, TokenType

from data.dialects.base import MONTHS_PER_GRAIN, Dialect, call_function, divide_as_doubles
from data.errors import QueryError

_PROMPT_NOTES = (
    "The engine is BigQuery. A query is billed for every column that it names, in all partitions that its WHERE "
    "allows, whatever its LIMIT: avoid SELECT *, and compare the bare partition column or _TABLE_SUFFIX with "
    "constants. Names take backticks, and text values take single quotes. Write DATE_TRUNC(day, MONTH) and "
    "DATE_SUB(CURRENT_DATE, INTERVAL 1 MONTH). WEEK starts on Sunday, so name the first day, as in WEEK(MONDAY). A "
    "TIMESTAMP does not compare with a DATE: convert one of them. Division by zero is an error, so use SAFE_DIVIDE. "
    "Read a field of a STRUCT as address.city. A field in an ARRAY needs UNNEST, which repeats the row, so do not "
    "total the row's own columns after it. There is no FILTER clause, ILIKE or :: cast, and UNION needs ALL or "
    "DISTINCT."
)
_TIPS = {
    "pattern_matching": "There is no ILIKE: compare LOWER() of both sides.",
    "date_values": "DATE, DATETIME and TIMESTAMP each have their own functions. DATE(x) converts the other two.",
    "date_difference": "DATE_DIFF(later, earlier, unit) counts boundaries crossed, not whole units that have passed.",
    "median": "APPROX_QUANTILES is an estimate. PERCENTILE_CONT is exact, but works only with OVER.",
    "nested_data": (
        "Read one item of an array with a subquery: (SELECT value FROM UNNEST(params) WHERE key = 'x'). A CROSS JOIN "
        "with UNNEST drops the rows whose array is empty; a LEFT JOIN keeps them."
    ),
}
_BUSY_PHRASES = ("Job timed out", "Exceeded rate limits", "Quota exceeded")


class BigqueryDialect(Dialect):
    name = "bigquery"
    title = "BigQuery"
    reserved_words = frozenset()
    row_id = None

    declares_keys = True
    may_violate_keys = True
    has_dynamic_typing = False
    keeps_operand_scale = False
    allows_ungrouped_columns = False
    allows_forward_cte_references = False
    allows_table_after_in = False
    allows_show_as_subquery = False
    date_trunc = "own"
    has_case_sensitive_tables = True
    has_exact_percentiles = False
    lists_nested_fields = True
    resolves_tables_before_columns = True
    bills_scans = True
    parallel_probes = 8

    prompt_notes = _PROMPT_NOTES
    tips = _TIPS

    def check_tokens(self, sql: str, tokens: Sequence[Token]) -> None:
        if any(token.token_type == TokenType.PIPE_GT for token in tokens):  # sqlglot parses it into another query.
            raise QueryError("askwell cannot check pipe syntax. Write the query as SELECT … FROM ….", "syntax")

    def convert_timezone(self, value: exp.Expr, source: str, target: str) -> exp.Expr:
        return self.localize_instant(call_function("timestamp", value, source), target)

    def localize_instant(self, value: exp.Expr, zone: str) -> exp.Expr:
        return call_function("datetime", value, zone)

    def localize_epoch(self, seconds: exp.Expr, zone: str) -> exp.Expr:
        whole_seconds = exp.cast(exp.Floor(this=seconds), "bigint")
        return self.localize_instant(call_function("timestamp_seconds", whole_seconds), zone)

    def keep_fractions(self, tree: exp.Expr) -> None:
        divide_as_doubles(tree)  # A quotient of NUMERIC values keeps only nine places.

    def is_instant_type(self, declared_type: str) -> bool:
        return declared_type == "TIMESTAMP"

    def build_group_match(self, left: exp.Expr, right: exp.Expr) -> exp.Expr:
        """Compare the values as JSON, in which NULL is a value. An outer join needs an equality."""
        first, second = (
            call_function("ifnull", call_function("to_json_string", side), "null") for side in (left, right)
        )
        return first.eq(second)

    def select_literal_rows(self, rows: Sequence[tuple[str | int, ...]]) -> exp.Select:
        """Read an array of structs, of which the first names the fields."""
        names = [f"c{index}" for index in range(len(rows[0]))]
        first = [exp.alias_(exp.convert(cell), name) for name, cell in zip(names, rows[0], strict=True)]
        structs = [
            exp.Struct(expressions=cells) for cells in [first, *(list(map(exp.convert, row)) for row in rows[1:])]
        ]
        alias = exp.TableAlias(columns=[exp.to_identifier("listed")])
        array = exp.Unnest(expressions=[exp.Array(expressions=structs)], alias=alias)
        return exp.select(*(exp.column(name, "listed") for name in names)).from_(array, copy=False)

    def format_date(self, value: exp.Expr, pattern: str) -> exp.Expr:
        return call_function("format_date", pattern, exp.cast(value, "date"))

    def truncate_date(self, value: exp.Expr, grain: str, *, week_start: int, year_start: int) -> exp.Expr:
        day = exp.cast(value, "date")
        if grain == "day":
            return day
        if grain == "week":
            weekday = exp.Extract(this=exp.var("DAYOFWEEK"), expression=day.copy())  # Sunday is 1.
            days = exp.Interval(this=(weekday + (12 - week_start) % 7) % 7, unit=exp.var("DAY"))
            return exp.cast(call_function("date_sub", day, days), "date")
        unit = exp.var(grain.upper())
        months = (year_start - 1) % MONTHS_PER_GRAIN[grain]
        if not months:
            return exp.cast(call_function("date_trunc", day, unit), "date")
        interval = exp.Interval(this=exp.convert(months), unit=exp.var("MONTH"))
        start = call_function("date_trunc", call_function("date_sub", day, interval), unit)
        return exp.cast(call_function("date_add", start, interval.copy()), "date")

    def extract_date_part(self, value: exp.Expr, part: str) -> exp.Expr:
        if part != "weekday":
            return super().extract_date_part(value, part)
        return exp.cast(self.format_date(value, "%u"), "bigint")

    def truncate_time(self, value: exp.Expr, unit: str) -> exp.Expr:
        return call_function("datetime_trunc", exp.cast(value, "datetime"), exp.var(unit.upper()))

    def write_truncation(self, value: exp.Expr, grain: str) -> str:
        """Write a DATETIME, which compares with a date and with any ISO text."""
        if grain in ("day", "week", *MONTHS_PER_GRAIN):
            return exp.cast(self.truncate_date(value, grain, week_start=0, year_start=1), "datetime").sql(self.name)
        return self.truncate_time(value, grain).sql(self.name)

    def is_busy_error(self, message: str) -> bool:
        return any(phrase in message for phrase in _BUSY_PHRASES)
