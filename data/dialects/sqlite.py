"""SQLite's SQL."""

from datetime import UTC, datetime

from sqlglot import exp

from data.dialects.base import MONTHS_PER_GRAIN, Dialect, call_function

CONVERT_TIMEZONE = "convert_timezone"
"""A function of (source zone, target zone, ISO text) that the driver adds, because SQLite knows no named zones."""

_PROMPT_NOTES = (
    "The engine is SQLite. Dates are usually text: compare them with ISO text, group them with strftime, and shift "
    "them as in date(CURRENT_DATE, 'start of month', '-1 month'). Use CURRENT_DATE and not 'now', which ignores the "
    "team's time zone. Dividing two integers drops the fraction, so multiply by 1.0 first. Text values take single "
    "quotes. There is no date_trunc, ILIKE or QUALIFY. convert_timezone('UTC', 'Europe/Paris', x) gives local time, "
    "and follows a Z or an offset in x."
)
_TIPS = {
    "pattern_matching": "LIKE ignores ASCII case and = does not. Use instr() for a case-sensitive search.",
    "integer_division": "Dividing two integers drops the fraction. Make the numerator a floating-point number first.",
    "sorting": "Numbers stored as text sort as text. Cast them first.",
    "date_values": (
        "Look at how dates are spelled. Only ISO text compares and parses rightly; strftime gives text, so compare it "
        "with text."
    ),
    "median": "There is no median function: number the sorted rows, and average the middle one or two.",
    "grouping": "A column that is neither grouped nor aggregated is accepted, and takes an arbitrary row's value.",
}
_SAMPLE_RANGES = 50


class SqliteDialect(Dialect):
    name = "sqlite"
    title = "SQLite"
    reserved_words = frozenset()
    row_id = "rowid"

    declares_keys = True
    may_violate_keys = False
    has_dynamic_typing = True
    keeps_operand_scale = False
    allows_ungrouped_columns = True
    allows_forward_cte_references = True
    allows_table_after_in = True
    allows_show_as_subquery = False
    has_exact_percentiles = False
    selects_row_of_extreme = True
    date_trunc = "missing"

    prompt_notes = _PROMPT_NOTES
    tips = _TIPS

    def convert_timezone(self, value: exp.Expr, source: str, target: str) -> exp.Expr:
        return call_function(CONVERT_TIMEZONE, source, target, value)

    def localize_instant(self, value: exp.Expr, zone: str) -> exp.Expr:
        """Convert text in UTC, which is what `parse_iso_time` makes of an instant."""
        return value if zone == "UTC" else self.convert_timezone(value, "UTC", zone)

    def keep_fractions(self, tree: exp.Expr) -> None:
        """Do nothing: quotients and means are floating-point numbers already."""

    def is_instant_type(self, declared_type: str) -> bool:
        return False  # Whatever the declared type, the value is text.

    def make_time_literal(self, text: str, type_name: str) -> exp.Expr:
        if type_name == "timestamptz":
            return exp.convert(f"{datetime.fromisoformat(text).astimezone(UTC):%Y-%m-%d %H:%M:%S}")
        return exp.convert(text)

    def parse_iso_time(self, text: exp.Expr, type_name: str) -> exp.Expr:
        """Respell a timestamp, because text compares correctly only in one spelling. An instant is given in UTC."""
        return text if type_name == "date" else call_function("datetime", text)

    def localize_epoch(self, seconds: exp.Expr, zone: str) -> exp.Expr:
        return self.localize_instant(call_function("datetime", seconds, "unixepoch"), zone)

    def truncate_date(self, value: exp.Expr, grain: str, *, week_start: int, year_start: int) -> exp.Expr:
        if grain == "day":
            return call_function("date", value)
        if grain == "week":
            weekday = (week_start + 1) % 7  # SQLite counts from Sunday.
            return call_function("date", value, "-6 days", f"weekday {weekday}")
        month = call_function("strftime", "%m", value.copy())
        months_into_period = (month + (12 - year_start)) % MONTHS_PER_GRAIN[grain]
        return call_function("date", value, "start of month", call_function("printf", "-%d months", months_into_period))

    def extract_date_part(self, value: exp.Expr, part: str) -> exp.Expr:
        pattern = {"hour": "%H", "month": "%m", "weekday": "%w"}[part]
        number = exp.cast(call_function("strftime", pattern, value), "int")
        return exp.paren((number + 6) % 7 + 1) if part == "weekday" else number  # SQLite counts from Sunday.

    def truncate_time(self, value: exp.Expr, unit: str) -> exp.Expr:
        time_of_day = {"hour": "%H:00:00", "minute": "%H:%M:00"}.get(unit, "%H:%M:%S")
        return call_function("strftime", f"%Y-%m-%d {time_of_day}", value)

    def build_type_mismatch_test(self, value: exp.Expr, kind: str) -> exp.Expr:
        if kind == "number":
            return call_function("typeof", value.copy()).isin("text", "blob")
        date_part = exp.Substring(this=value.copy(), start=exp.convert(1), length=exp.convert(len("YYYY-MM-DD")))
        return exp.NullSafeNEQ(this=call_function("date", date_part.copy()), expression=date_part)

    def build_non_numeric_test(self, value: exp.Expr) -> exp.Expr:
        has_other_characters = exp.Glob(this=value.copy(), expression=exp.convert("*[^0-9.eE+ -]*"))
        return exp.or_(has_other_characters, value.eq(""))

    def sample_rows(self, query: exp.Select, wanted_rows: int, table_rows: int) -> exp.Select:
        """Read evenly spaced ranges of row ids, which usually count from 1. SQLite has no TABLESAMPLE."""
        length = max(wanted_rows // _SAMPLE_RANGES, 1)
        starts = (1 + index * table_rows // _SAMPLE_RANGES for index in range(_SAMPLE_RANGES))
        ranges = [exp.column("rowid").between(start, start + length - 1) for start in starts]
        return query.where(exp.or_(*ranges, wrap=False), copy=False)

    def is_busy_error(self, message: str) -> bool:
        return "is locked" in message
