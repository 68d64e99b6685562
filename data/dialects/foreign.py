"""What other engines write, and how each supported engine writes the same.

`TRANSLATIONS` is an allow-list. An entry belongs here only if the engines that have the function agree on its result,
and tests/kg/sql_checks/test_translate_functions.py runs it on each engine that it names. Engines disagree about
DATEDIFF, DATEADD, CONCAT, GREATEST, LEN, LISTAGG and COUNT_IF, for example: in the order of the arguments, or in what
NULLs, spaces and partial units give.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache

import sqlglot

FOREIGN_DEFAULT_SCHEMA = "dbo"
"""What SQL Server calls the default schema."""
MISREAD_TIME_TEST = (
    "strftime('%Y-%m-%d %H:%M', {0}) IS NOT substr(replace({0}, 'T', ' ') || ' 00:00', 1, 16) AND {0} IS NOT NULL"
)
"""With dynamic typing, this holds for a value that date functions do not read as written: an epoch, or an offset."""

_ENGINES = "sqlite duckdb postgres trino snowflake mysql bigquery"
_OTHER_ENGINES = "tsql redshift oracle spark"

# Each tuple spells a year, month, day, hour of 24, minute, second, short month name and full month name.
# None stands for a field that the function lacks, or that engines spell in different ways.
TimeFields = tuple[str | None, ...]
_STRFTIME = ("%Y", "%m", "%d", "%H", "%M", "%S", "%b", "%B")
_DATE_FORMAT = ("%Y", "%m", "%d", "%H", "%i", "%s", "%b", "%M")
_TO_CHAR = ("YYYY", "MM", "DD", "HH24", "MI", "SS", "Mon", None)
_TO_CHAR_IN_LOWER_CASE = ("yyyy", "mm", "dd", "hh24", "mi", "ss", None, None)
TIME_FIELDS: Mapping[str, TimeFields] = {
    "sqlite": (*_STRFTIME[:6], None, None),
    "duckdb": _STRFTIME,
    "postgres": (*_TO_CHAR[:7], "FMMonth"),
    "trino": _DATE_FORMAT,
    "mysql": _DATE_FORMAT,
    "bigquery": _STRFTIME,
}
"""The fields of each engine's own function for formatting a time."""


@dataclass(frozen=True)
class Translation:
    """One form of a foreign function. Arguments are counted from 0."""

    names: str
    """The function's lower-case names, with spaces between them."""
    argument_count: int
    templates: Mapping[str, str]
    """By the names of engines, with spaces between them. A template is one operand, so it fits in any expression."""
    literals: Mapping[int, str] = field(default_factory=dict)
    """The arguments that must be literals, each with a pattern for its SQL."""
    time_argument: int | None = None
    """The argument that is a date or a timestamp."""
    format_argument: int | None = None
    """The argument that is a time format, written in one of `format_fields`."""
    format_fields: tuple[TimeFields, ...] = ()
    returns_time: bool = False

    def find_template(self, engine: str) -> str | None:
        return next((template for engines, template in self.templates.items() if engine in engines.split()), None)


def _translate_date_part(name: str, pattern: str) -> Translation:
    templates = {
        "sqlite": f"CAST(strftime('{pattern}', {{0}}) AS INTEGER)",
        "postgres": f"CAST(EXTRACT({name.upper()} FROM {{0}}) AS INTEGER)",
        "bigquery": f"EXTRACT({name.upper()} FROM {{0}})",
    }
    return Translation(name, 1, templates, time_argument=0)


def _translate_formatting(name: str, engines: str, *fields: TimeFields, time_argument: int) -> Translation:
    format_argument = 1 - time_argument
    time = f"{{{time_argument}}}"
    pattern = f"{{{format_argument}}}"
    templates = {
        "sqlite": f"strftime({pattern}, {time})",
        "duckdb": f"strftime({time}, {pattern})",
        "postgres": f"to_char(CAST({time} AS TIMESTAMP), {pattern})",  # Without the cast, a number would pass.
        "trino": f"date_format({time}, {pattern})",
        "mysql": f"date_format({time}, {pattern})",
        "bigquery": f"format_datetime({pattern}, CAST({time} AS DATETIME))",
    }
    return Translation(
        name,
        2,
        {engine: templates[engine] for engine in engines.split()},
        time_argument=time_argument,
        format_argument=format_argument,
        format_fields=fields,
    )


_CASE = "CASE WHEN {0} THEN {1} ELSE {2} END"
_NOT_SNOWFLAKE = "sqlite duckdb postgres trino mysql bigquery"
_NOT_MYSQL = "sqlite duckdb postgres trino snowflake bigquery"
_NON_EMPTY_TEXT = r"'(?:[^'\\]|'')+'"

TRANSLATIONS = (
    # Conditions and NULLs
    Translation("nvl", 2, {_NOT_SNOWFLAKE: "COALESCE({0}, {1})"}),
    Translation("ifnull", 2, {"postgres trino": "COALESCE({0}, {1})"}),
    # ISNULL converts its second argument to the type of the first, which cuts fractions and makes 0 of ''.
    Translation("isnull", 2, {_NOT_MYSQL: "COALESCE({0}, {1})"}, literals={1: r"\d"}),
    Translation("nvl2", 3, {_NOT_SNOWFLAKE: "CASE WHEN {0} IS NOT NULL THEN {1} ELSE {2} END"}),
    Translation("if", 3, {"sqlite postgres": _CASE}),
    Translation("iff", 3, {_NOT_SNOWFLAKE: _CASE}),
    Translation("iif", 3, {"duckdb postgres trino snowflake mysql bigquery": _CASE}),
    Translation("zeroifnull", 1, {_NOT_SNOWFLAKE: "COALESCE({0}, 0)"}),
    Translation("nullifzero", 1, {_NOT_SNOWFLAKE: "NULLIF({0}, 0)"}),
    # Division, which keeps the fraction
    Translation(
        "safe_divide",
        2,
        {
            "sqlite duckdb trino snowflake mysql": "(CAST({0} AS DOUBLE) / NULLIF({1}, 0))",
            "postgres": "(1.0 * {0} / NULLIF({1}, 0))",
        },
    ),
    Translation(
        "div0",
        2,
        {
            "bigquery": "CASE WHEN {1} = 0 THEN 0 * {0} ELSE {0} / {1} END",
            "sqlite duckdb trino mysql": "CASE WHEN {1} = 0 THEN 0 * {0} ELSE CAST({0} AS DOUBLE) / {1} END",
            "postgres": "CASE WHEN {1} = 0 THEN 0 * {0} ELSE 1.0 * {0} / NULLIF({1}, 0) END",
        },
    ),
    # Text. SQLite and PostgreSQL may change the case of ASCII letters only. Engines disagree about where '' is found.
    Translation("ucase", 1, {"trino snowflake bigquery": "UPPER({0})"}),
    Translation("lcase", 1, {"trino snowflake bigquery": "LOWER({0})"}),
    Translation("char_length character_length", 1, {"sqlite trino": "LENGTH({0})"}),
    Translation("btrim", 1, {"sqlite duckdb": "TRIM({0}, ' ')", "trino": "TRIM(' ' FROM {0})"}),
    Translation("btrim", 2, {"sqlite duckdb": "TRIM({0}, {1})", "trino": "TRIM({1} FROM {0})"}),
    Translation(
        "charindex locate",
        2,
        {"sqlite": "INSTR({1}, {0})", "duckdb postgres trino bigquery": "STRPOS({1}, {0})"},
        literals={0: _NON_EMPTY_TEXT},
    ),
    Translation(
        "instr",
        2,
        {"postgres trino": "STRPOS({0}, {1})", "snowflake": "CHARINDEX({1}, {0})"},
        literals={1: _NON_EMPTY_TEXT},
    ),
    Translation(
        "strpos", 2, {"sqlite": "INSTR({0}, {1})", "snowflake": "CHARINDEX({1}, {0})"}, literals={1: _NON_EMPTY_TEXT}
    ),
    Translation("starts_with", 2, {"sqlite": "(INSTR({0}, {1}) = 1)", "snowflake": "STARTSWITH({0}, {1})"}),
    Translation("startswith", 2, {"sqlite": "(INSTR({0}, {1}) = 1)", "duckdb postgres trino": "STARTS_WITH({0}, {1})"}),
    # Dates and times
    Translation("curdate", 0, {_NOT_MYSQL: "CURRENT_DATE"}, returns_time=True),
    Translation("getdate", 0, {_NOT_SNOWFLAKE: "CURRENT_TIMESTAMP"}, returns_time=True),
    Translation("now", 0, {"sqlite bigquery": "CURRENT_TIMESTAMP"}, returns_time=True),
    _translate_date_part("year", "%Y"),
    _translate_date_part("month", "%m"),
    _translate_date_part("day", "%d"),
    _translate_formatting("to_char", "sqlite duckdb mysql bigquery", _TO_CHAR, _TO_CHAR_IN_LOWER_CASE, time_argument=0),
    _translate_formatting("date_format", "sqlite duckdb postgres bigquery", _DATE_FORMAT, time_argument=0),
    _translate_formatting("strftime", "postgres trino mysql bigquery", _STRFTIME, time_argument=0),
    _translate_formatting("strftime", "postgres trino mysql bigquery", _STRFTIME, time_argument=1),
    _translate_formatting(
        "format_date",
        "sqlite duckdb postgres trino mysql",
        (*_STRFTIME[:3], None, None, None, *_STRFTIME[6:]),
        time_argument=1,
    ),
    # Aggregates. Each template is one call, so that OVER and FILTER can follow it.
    Translation("countif", 1, {"sqlite postgres trino snowflake mysql": "COUNT(CASE WHEN {0} THEN 1 END)"}),
    Translation("count_big", 1, {_ENGINES: "COUNT({0})"}),
    Translation("bool_and", 1, {"sqlite mysql": "MIN({0})", "bigquery": "LOGICAL_AND({0})"}),
    Translation("bool_or", 1, {"sqlite mysql": "MAX({0})", "bigquery": "LOGICAL_OR({0})"}),
    Translation("logical_and", 1, {"sqlite mysql": "MIN({0})", "duckdb postgres trino": "BOOL_AND({0})"}),
    Translation("logical_or", 1, {"sqlite mysql": "MAX({0})", "duckdb postgres trino": "BOOL_OR({0})"}),
    Translation("stdev", 1, {"duckdb postgres trino snowflake mysql bigquery": "STDDEV_SAMP({0})"}),
)


@cache
def list_foreign_functions() -> frozenset[str]:
    """Return the lower-case names of the functions that some engine is known to have."""
    names = {name for translation in TRANSLATIONS for name in translation.names.split()}
    for engine in f"{_ENGINES} {_OTHER_ENGINES}".split():
        parser = sqlglot.Dialect.get_or_raise(engine).parser_class
        names.update(name.lower() for name in (*parser.FUNCTIONS, *parser.FUNCTION_PARSERS))
    return frozenset(names)
