"""The interface that every dialect implements, with the standard SQL that most engines share."""

import inspect
import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from functools import reduce
from typing import Literal

import sqlglot
from sqlglot import exp
from sqlglot.tokenizer_core import Token

MONTHS_PER_GRAIN = {"month": 1, "quarter": 3, "year": 12}

_PLAIN_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_HARMLESS_KEYWORDS = frozenset({"DATE", "TIME", "TIMESTAMP", "TEXT", "NAME", "YEAR", "SOURCE", "FORMAT", "COMMENT"})
"""Keywords to sqlglot that every engine accepts as names."""
_COMMON_RESERVED_WORDS = frozenset(
    """ADD AT BY CAST CHECK COLUMN CONSTRAINT DEFAULT DEFERRABLE DO FOREIGN GROUP INDEX NOTHING ORDER PRIMARY RAISE TO
    TRANSACTION USER""".split()  # noqa: SIM905
)
"""Words that some engine reserves, but that sqlglot's tokenizer does not treat as keywords."""


class Dialect(ABC):
    """One engine's SQL: facts about it, and builders for the expressions that differ between engines.

    A subclass must set every attribute without a default and implement every abstract method, or it cannot be
    registered. The other methods build standard SQL; override those that the engine spells differently.
    """

    name: str
    """sqlglot's name for the dialect, as in `tree.sql(dialect.name)`."""
    title: str
    """The engine's name in messages."""
    reserved_words: frozenset[str]
    """Upper-case words that need quotes as names, beyond the common ones and those that sqlglot knows."""
    row_id: str | None
    """The pseudo-column that tells a table's rows apart, if there is one."""

    declares_keys: bool
    """Whether the catalog can list primary and foreign keys."""
    may_violate_keys: bool
    """Whether the engine accepts rows that break a declared key, so that the key must be checked against the data."""
    has_dynamic_typing: bool
    """Whether any column can hold any value. Dates are then text, and mixing types is not an error."""
    keeps_operand_scale: bool
    """Whether a quotient or mean of decimals has only as many places as its operands, so that 1.0 / 3 is 0.3."""
    allows_ungrouped_columns: bool
    """Whether a grouped query may select a column that is neither grouped nor aggregated."""
    allows_forward_cte_references: bool
    """Whether each CTE of a WITH can see all the others, and not only earlier ones."""
    allows_table_after_in: bool
    """Whether `x IN name`, without brackets, reads the table of that name."""
    allows_show_as_subquery: bool
    """Whether SHOW, DESCRIBE or SUMMARIZE may stand in brackets as a subquery."""

    coerces_values: bool = False
    """Whether text, numbers and dates are converted to one another as needed, where other engines refuse the query."""
    has_zero_dates: bool = False
    """Whether a date or time can be 0, which stands for none."""
    has_case_sensitive_tables: bool = False
    """Whether the name of a table or an alias must have its exact letter case, even without quotes."""
    has_exact_percentiles: bool = True
    """Whether there are aggregates for the exact median and other percentiles."""
    selects_row_of_extreme: bool = False
    """Whether, beside a single MIN or MAX, ungrouped columns come from the row that has that value."""
    date_trunc: Literal["standard", "own", "missing"] = "standard"
    """Whether DATE_TRUNC takes the unit first, has the engine's own form and first weekday, or does not exist."""
    lists_nested_fields: bool = False
    """Whether the catalog lists the fields of a column as columns, under dotted names that no real column can have."""
    resolves_tables_before_columns: bool = False
    """Whether a bare name that is both a table's and a column's means the table's whole row."""
    bills_scans: bool = False
    """Whether each query is billed for the bytes that it reads."""
    parallel_probes: int = 1
    """How many queries a build runs at once. More than one would only slow down a database that serves others too."""

    prompt_notes: str
    """What every prompt that asks for SQL says about the engine."""
    tips: Mapping[str, str]
    """The engine's own tips for the explorer, keyed by the `dialect_tip` names in tips.toml. Each is optional."""

    def __init__(self) -> None:
        missing = [name for name in inspect.get_annotations(Dialect) if not hasattr(self, name)]
        if missing:
            raise TypeError(f"{type(self).__name__} must set these attributes: {', '.join(missing)}")

    @abstractmethod
    def convert_timezone(self, value: exp.Expr, source: str, target: str) -> exp.Expr:
        """Convert a timestamp without a zone from one named zone to another."""

    @abstractmethod
    def localize_instant(self, value: exp.Expr, zone: str) -> exp.Expr:
        """Make a timestamp with a zone give its date in `zone`, which is also the session's zone."""

    @abstractmethod
    def keep_fractions(self, tree: exp.Expr) -> None:
        """Edit a query in place so that its quotients and means keep their precision, and can be rounded.

        sqlglot already casts where dividing integers would drop the fraction. This does whatever else is needed.
        """

    def check_tokens(self, sql: str, tokens: Sequence[Token]) -> None:  # noqa: B027
        """Raise `QueryError` for text that does more on this engine than its parsed form shows."""

    def needs_quotes(self, name: str) -> bool:
        """Return whether a stored name must be quoted to be read as that name."""
        grammar = sqlglot.Dialect.get_or_raise(self.name)
        word = name.upper()
        is_reserved = (
            word in _COMMON_RESERVED_WORDS
            or word in self.reserved_words
            or name.lower() in grammar.generator_class.RESERVED_KEYWORDS
            or (word in grammar.tokenizer_class.KEYWORDS and word not in _HARMLESS_KEYWORDS)
        )
        return is_reserved or not _PLAIN_NAME.fullmatch(name) or grammar.case_sensitive(name)

    def is_instant_type(self, declared_type: str) -> bool:
        """Return whether values of this upper-case column type carry their own time zone."""
        return declared_type.endswith(("WITH TIME ZONE", "_TZ", "_LTZ"))

    def make_time_literal(self, text: str, type_name: str) -> exp.Expr:
        """Build a literal from ISO text. `type_name` is "date", "timestamp" or "timestamptz"."""
        return exp.cast(exp.convert(text), type_name)

    def parse_iso_time(self, text: exp.Expr, type_name: str) -> exp.Expr:
        """Convert ISO text to a value that compares correctly with a literal of `make_time_literal`."""
        return exp.cast(text, type_name)

    def localize_epoch(self, seconds: exp.Expr, zone: str) -> exp.Expr:
        """Convert seconds since 1970 to a timestamp that gives its date in `zone`."""
        return exp.AtTimeZone(this=exp.UnixToTime(this=seconds), zone=exp.convert(zone))

    def parse_compact_date(self, value: exp.Expr) -> exp.Expr:
        """Convert a number or text such as 20240305 to a date."""
        text = exp.cast(value, "varchar")
        year, month, day = (
            exp.Substring(this=text.copy(), start=exp.convert(start), length=exp.convert(length))
            for start, length in ((1, 4), (5, 2), (7, 2))
        )
        parts = [year, exp.convert("-"), month, exp.convert("-"), day]
        return self.parse_iso_time(reduce(lambda left, right: exp.DPipe(this=left, expression=right), parts), "date")

    def to_exact_number(self, value: exp.Expr, declared_type: str) -> exp.Expr:
        """Return a column of this upper-case type in a form that sums, averages and compares as the number it shows.

        For most types, that is `value` itself.
        """
        return value

    def to_exact_text(self, value: exp.Expr, declared_type: str) -> exp.Expr:
        """Return a column of this upper-case type in a form that groups and compares by its exact characters.

        That is `value` itself, unless the engine's collation may ignore letter case or accents.
        """
        return value

    def select_literal_rows(self, rows: Sequence[tuple[str | int, ...]]) -> exp.Select:
        """Build a query for these rows, to follow UNION ALL. Its columns may have any names."""
        return exp.select("*").from_(exp.values(rows, alias="listed"), copy=False)

    def round_number(self, value: exp.Expr, places: int) -> exp.Expr:
        """Round a number of any type."""
        return exp.Round(this=value, decimals=exp.convert(places))

    def build_group_match(self, left: exp.Expr, right: exp.Expr) -> exp.Expr:
        """Build a join condition for two values of one type, which holds if they are equal or both NULL."""
        return exp.NullSafeEQ(this=left, expression=right)

    def format_date(self, value: exp.Expr, pattern: str) -> exp.Expr:
        """Format a date or timestamp as text, by a strftime pattern."""
        return exp.TimeToStr(this=value, format=exp.convert(pattern))

    def truncate_date(self, value: exp.Expr, grain: str, *, week_start: int, year_start: int) -> exp.Expr:
        """Return the first date of the day, week, month, quarter or year that contains `value`.

        `week_start` is a weekday (0 is Monday), and `year_start` is the first month of the fiscal year (1 is January).
        """
        if grain == "day":
            return exp.cast(value, "date")
        if grain == "week":
            offset = week_start
            offset_unit = "DAY"
        else:
            offset = (year_start - 1) % MONTHS_PER_GRAIN[grain]
            offset_unit = "MONTH"
        unit = exp.var(grain.upper())
        if not offset:
            return exp.cast(exp.TimestampTrunc(this=value, unit=unit), "date")
        interval = exp.Interval(this=exp.convert(str(offset)), unit=exp.var(offset_unit))
        return exp.cast(exp.TimestampTrunc(this=value - interval, unit=unit) + interval, "date")

    def extract_date_part(self, value: exp.Expr, part: str) -> exp.Expr:
        """Return the "hour", the "month" or the "weekday" as a number. Monday is 1, and Sunday is 7."""
        if part == "weekday":
            return exp.DayOfWeekIso(this=value)
        return exp.Extract(this=exp.var(part.upper()), expression=value)

    def truncate_time(self, value: exp.Expr, unit: str) -> exp.Expr:
        """Return the start of the hour, minute or smaller unit that contains `value`."""
        return exp.TimestampTrunc(this=value, unit=exp.var(unit.upper()))

    def write_truncation(self, value: exp.Expr, grain: str) -> str:
        """Return SQL for a metric's stored condition that cuts a time to any grain. Weeks start on Monday."""
        return exp.TimestampTrunc(this=value, unit=exp.var(grain.upper())).sql(self.name)

    def build_type_mismatch_test(self, value: exp.Expr, kind: str) -> exp.Expr:
        """Build a condition that holds for a value that is not of its column's kind, "number" or "time".

        Only an engine with dynamic typing can store such a value.
        """
        return exp.false()

    def build_non_numeric_test(self, value: exp.Expr) -> exp.Expr:
        """Build a condition that holds for text that SUM and AVG silently misread as a number.

        Most engines refuse the query instead.
        """
        return exp.false()

    def sample_rows(self, query: exp.Select, wanted_rows: int, table_rows: int) -> exp.Select:
        """Edit a query on one table, so that it reads about `wanted_rows` from all over that table, and return it."""
        return add_table_sample(query, "SYSTEM", wanted_rows / table_rows)

    def is_busy_error(self, message: str) -> bool:
        """Return whether an error says that a lock or the engine's own time limit stopped a query that may be right."""
        return False


def call_function(name: str, *arguments: exp.Expr | str) -> exp.Expr:
    """Build a call that sqlglot writes as it is given. An argument that is a string becomes a text literal."""
    return exp.Anonymous(this=name, expressions=[exp.convert(argument) for argument in arguments])


def add_table_sample(query: exp.Select, method: str, share: float) -> exp.Select:
    """Add TABLESAMPLE to the table of a query, in place, and return the query."""
    percent = exp.Literal.number(f"{100 * share:.9f}")
    for table in query.find_all(exp.Table):
        table.set("sample", exp.TableSample(method=exp.var(method), percent=percent.copy()))
    return query


def convert_timezone_with_sqlglot(value: exp.Expr, source: str, target: str) -> exp.Expr:
    """Build a conversion between zones, for an engine whose spelling of it sqlglot knows."""
    return exp.ConvertTimezone(timestamp=value, source_tz=exp.convert(source), target_tz=exp.convert(target))


def widen_float(value: exp.Expr, type_name: str) -> exp.Expr:
    """Cast a 4-byte float by way of text, which gives 19.99 where a direct cast would give 19.98999977."""
    return exp.cast(exp.cast(value, "varchar"), type_name)


def divide_as_doubles(tree: exp.Expr) -> None:
    """Cast each dividend and each argument of AVG to DOUBLE, in place."""
    for node in list(tree.find_all(exp.Div, exp.Avg)):
        operands = node.this.expressions if isinstance(node.this, exp.Distinct) else [node.this]
        for operand in operands:
            cast = operand.replace(exp.Cast(to=exp.DataType.build("double")))
            cast.set("this", operand)
