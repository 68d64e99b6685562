"""The SQL of MySQL and MariaDB."""

import re
from collections.abc import Sequence
from datetime import datetime

from sqlglot import exp
from sqlglot.tokenizer_core import Token, TokenType

from data.dialects.base import MONTHS_PER_GRAIN, Dialect, call_function, divide_as_doubles, widen_float
from data.errors import QueryError, not_read_only_error

_PROMPT_NOTES = (
    "The engine is MySQL or MariaDB. Names take backticks, and text values take single quotes; || means OR, so use "
    "CONCAT. There is no DATE_TRUNC: a month is DATE_FORMAT(x, '%Y-%m'), and the Monday of a week is DATE(x) - "
    "INTERVAL WEEKDAY(x) DAY. Shift dates as in CURRENT_DATE - INTERVAL 1 MONTH. Comparisons, GROUP BY and DISTINCT "
    "usually ignore letter case and accents. A quotient or average keeps only four more places than its input, so "
    "cast to DOUBLE for a small ratio. Text that is used as a number silently becomes one. NULLs come first in an "
    "ascending order. There is no FULL JOIN, FILTER, QUALIFY, ILIKE or NULLS LAST, and variables are not allowed."
)
_TIPS = {
    "pattern_matching": "LIKE and = usually ignore case and accents. Add COLLATE utf8mb4_bin to the text to be exact.",
    "sorting": "Numbers stored as text sort as text, and an ENUM sorts by position. Cast them first.",
    "date_difference": "DATEDIFF(later, earlier) gives days. TIMESTAMPDIFF(unit, earlier, later) counts whole units.",
    "median": "There is no median aggregate: number the sorted rows, and average the middle one or two.",
    "nested_data": "Read JSON with JSON_UNQUOTE(JSON_EXTRACT(column, '$.key')), and open an array with JSON_TABLE.",
    "grouping": "A column that is neither grouped nor aggregated is accepted, and takes an arbitrary row's value.",
}
_RESERVED_WORDS = """
    CURRENT_ROLE DELETE_DOMAIN_ID DO_DOMAIN_IDS EXTERNAL GENERAL IGNORE_DOMAIN_IDS IGNORE_SERVER_IDS LIBRARY MANUAL
    PAGE_CHECKSUM PARALLEL PARSE_VCOL_EXPR POSITION QUALIFY REF_SYSTEM_ID RETURNING SLOW STATS_AUTO_RECALC
    STATS_PERSISTENT STATS_SAMPLE_PAGES TABLESAMPLE
"""
_BUSY_PHRASES = ("Lock wait timeout", "maximum statement execution time", "max_statement_time", "Deadlock found")

_PLAIN_COMMENTS = re.compile(r"(?>\s|(?:#|--(?=\s|\Z))[^\n\0]*|/\*(?![!+]|M!).*?\*/)*", re.DOTALL)
"""What the server, like sqlglot, skips between two tokens."""
_NUMBER_AND_WORD = re.compile(r"\d+\.|\d+e[+-]?\d", re.IGNORECASE)
"""The start of a token such as `1e0from`, which is a name to sqlglot, and a number and a keyword to the server."""
_LONE_DOT = re.compile(r"[^\w`]\.")
_VARIABLE_TOKENS = (TokenType.PARAMETER, TokenType.SESSION_PARAMETER, TokenType.COLON_EQ)

_EXACT_COLLATION = "utf8mb4_bin"
_UTC = "+00:00"
_LAST_TIMESTAMP = 2**31 - 1
_SECONDS_LENGTH = len("YYYY-MM-DD hh:mm:ss")


class MysqlDialect(Dialect):
    name = "mysql"
    title = "MySQL"
    reserved_words = frozenset(_RESERVED_WORDS.split())
    row_id = None

    declares_keys = True
    may_violate_keys = False
    has_dynamic_typing = False
    keeps_operand_scale = False
    allows_ungrouped_columns = True
    allows_forward_cte_references = False
    allows_table_after_in = False
    allows_show_as_subquery = False
    coerces_values = True
    has_zero_dates = True
    has_case_sensitive_tables = True
    has_exact_percentiles = False
    date_trunc = "missing"

    prompt_notes = _PROMPT_NOTES
    tips = _TIPS

    def check_tokens(self, sql: str, tokens: Sequence[Token]) -> None:
        gap_starts = [0, *(token.end + 1 for token in tokens)]
        gap_ends = [*(token.start for token in tokens), len(sql)]
        are_plain = all(_PLAIN_COMMENTS.fullmatch(sql, *gap) for gap in zip(gap_starts, gap_ends, strict=True))
        if not are_plain or any(token.token_type == TokenType.HINT for token in tokens):
            raise not_read_only_error("the server would act on a comment in this query")
        for token in tokens:
            if token.token_type in _VARIABLE_TOKENS:
                raise not_read_only_error("this query uses a variable")
            if token.token_type == TokenType.INTO and tokens[0].token_type in (TokenType.SELECT, TokenType.WITH):
                raise not_read_only_error("SELECT INTO writes to a file or a variable")
            if token.token_type in (TokenType.VAR, TokenType.IDENTIFIER) and sql[token.start].isdigit():
                follows_lone_dot = _LONE_DOT.fullmatch(sql, max(token.start - 2, 0), token.start)
                if follows_lone_dot or _NUMBER_AND_WORD.match(sql, token.start):
                    raise QueryError(f"Put a space after the number in `{token.text}`, or quote the name.", "syntax")

    def convert_timezone(self, value: exp.Expr, source: str, target: str) -> exp.Expr:
        # An offset needs no time zone tables.
        return call_function("convert_tz", value, *(_UTC if zone == "UTC" else zone for zone in (source, target)))

    def localize_instant(self, value: exp.Expr, zone: str) -> exp.Expr:
        """Go by way of UTC. On a server without time zone tables, the session has only today's offset."""
        return value if zone == "UTC" else self.localize_epoch(call_function("unix_timestamp", value), zone)

    def localize_epoch(self, seconds: exp.Expr, zone: str) -> exp.Expr:
        in_utc = _add(self.make_time_literal("1970-01-01", "timestamp"), exp.Floor(this=seconds), "SECOND")
        return in_utc if zone == "UTC" else self.convert_timezone(in_utc, "UTC", zone)

    def keep_fractions(self, tree: exp.Expr) -> None:
        """Divide as doubles, but round as decimals: the server rounds a double's halves to the even number."""
        divide_as_doubles(tree)
        for rounding in list(tree.find_all(exp.Round)):
            if rounding.this.find(exp.Div, exp.Avg):
                rounding.set("this", exp.Cast(this=rounding.this, to=exp.DataType.build("decimal(65, 20)")))

    def is_instant_type(self, declared_type: str) -> bool:
        return declared_type.startswith("TIMESTAMP")

    def make_time_literal(self, text: str, type_name: str) -> exp.Expr:
        if type_name != "timestamptz":
            return self.parse_iso_time(exp.convert(text), type_name)
        # Outside the range of TIMESTAMP, the function gives NULL, and a condition would then keep no row.
        seconds = min(max(int(datetime.fromisoformat(text).timestamp()), 0), _LAST_TIMESTAMP)
        return call_function("from_unixtime", exp.convert(seconds))

    def parse_iso_time(self, text: exp.Expr, type_name: str) -> exp.Expr:
        """Cut a fraction, which a cast would round, and read an offset, which a cast on MariaDB drops."""
        if type_name == "date":
            return exp.cast(text, "date")
        whole_seconds = text if text.is_string else call_function("left", text.copy(), exp.convert(_SECONDS_LENGTH))
        if type_name == "timestamp":
            return exp.cast(whole_seconds, "datetime")
        offset = call_function("regexp_substr", call_function("replace", text, "Z", _UTC), "[+-][0-9:]{2,5}$")
        hours = call_function("replace", call_function("left", offset.copy(), exp.convert(len("+hh"))), "+", "")
        minutes = call_function("substr", call_function("replace", offset, ":", ""), exp.convert(len("+hhm")))
        zone = call_function("concat", hours, ":", call_function("rpad", minutes, exp.convert(2), "0"))
        local = call_function("regexp_replace", text.copy(), r"([.][0-9]+)?(Z|[+-][0-9:]{2,5})$", "")
        start = self.make_time_literal("1970-01-01", "timestamp")
        seconds = call_function("timestampdiff", exp.var("SECOND"), start, exp.cast(local, "datetime"))
        return call_function("from_unixtime", seconds - call_function("time_to_sec", zone))

    def parse_compact_date(self, value: exp.Expr) -> exp.Expr:
        return exp.cast(value, "date")

    def to_exact_number(self, value: exp.Expr, declared_type: str) -> exp.Expr:
        """Take a FLOAT as it is shown, unless its six digits there are another number than the stored one."""
        if not declared_type.startswith("FLOAT"):
            return value
        shown = widen_float(value, "double")
        return exp.If(this=exp.cast(shown.copy(), "float").eq(value.copy()), true=shown, false=value.copy())

    def to_exact_text(self, value: exp.Expr, declared_type: str) -> exp.Expr:
        if not declared_type.startswith("ENUM") and not any(word in declared_type for word in ("CHAR", "TEXT")):
            return value
        return exp.Collate(this=exp.cast(value, "char"), expression=exp.var(_EXACT_COLLATION))

    def select_literal_rows(self, rows: Sequence[tuple[str | int, ...]]) -> exp.Select:
        """Name the columns, because sqlglot writes a UNION, whose columns would be named after their values."""
        names = [f"c{index}" for index in range(len(rows[0]))]
        return exp.select("*").from_(exp.values(rows, alias="listed", columns=names), copy=False)

    def truncate_date(self, value: exp.Expr, grain: str, *, week_start: int, year_start: int) -> exp.Expr:
        day = exp.cast(value, "date")
        if grain == "day":
            return day
        if grain == "week":
            weekday = call_function("weekday", value.copy())
            return _subtract(day, (weekday + (7 - week_start)) % 7 if week_start else weekday, "DAY")
        month = exp.cast(self.format_date(value.copy(), "%Y-%m-01"), "date")
        if grain == "month":
            return month
        months_into_period = (call_function("month", value.copy()) + (12 - year_start)) % MONTHS_PER_GRAIN[grain]
        return _subtract(month, months_into_period, "MONTH")

    def extract_date_part(self, value: exp.Expr, part: str) -> exp.Expr:
        number = call_function(part, value)
        return exp.paren(number + 1) if part == "weekday" else number

    def truncate_time(self, value: exp.Expr, unit: str) -> exp.Expr:
        time_of_day = {"hour": "%H:00:00", "minute": "%H:%i:00"}.get(unit, "%H:%i:%s")
        return exp.cast(call_function("date_format", value, f"%Y-%m-%d {time_of_day}"), "datetime")

    def write_truncation(self, value: exp.Expr, grain: str) -> str:
        return call_function("date_trunc", grain, value).sql(self.name)  # The compiler translates it.

    def build_non_numeric_test(self, value: exp.Expr) -> exp.Expr:
        return exp.or_(call_function("regexp_instr", value.copy(), "[^0-9.eE+ -]") > 0, value.eq(""))

    def sample_rows(self, query: exp.Select, wanted_rows: int, table_rows: int) -> exp.Select:
        """Keep each row by chance. There is no TABLESAMPLE."""
        return query.where(exp.Rand() < exp.Literal.number(f"{wanted_rows / table_rows:.9f}"), copy=False)

    def is_busy_error(self, message: str) -> bool:
        return any(phrase in message for phrase in _BUSY_PHRASES)


def _add(time: exp.Expr, amount: exp.Expr, unit: str) -> exp.Expr:
    return exp.DateAdd(this=time, expression=amount, unit=exp.var(unit))


def _subtract(time: exp.Expr, amount: exp.Expr, unit: str) -> exp.Expr:
    return exp.DateSub(this=time, expression=amount, unit=exp.var(unit))
