"""Rules for dates and numbers in the wrong format, which an engine with dynamic typing compares without an error."""

import re
from collections.abc import Iterator

from sqlglot import exp

from data.results import Cell
from data.sql.predicates import make_not_null_test
from kg.schema.heuristics import is_named_like_time
from kg.schema.issues import Issue
from kg.sql_checks.rules.comparisons import Comparison, find_comparisons
from kg.sql_checks.rules.context import SelectInspection, make_warning

_DAY_LENGTH = len("YYYY-MM-DD")
_ISO_TIME = re.compile(r"\d{4}(-\d\d(-\d\d([ T]\d\d.*)?)?)?")
"""A year, a month, a date or a timestamp."""
_ANY_DATE = re.compile(
    r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/. ](\d\d?|[A-Za-z]{3})[-/. ]\d{4}|\d\d?/\d\d?/\d\d)([ T].*)?"
)
_COMPACT_DATE = re.compile(r"(19|20)\d\d(0\d|1[0-2])[0-3]\d")
_UNQUOTED_DATE = re.compile(r"(19|20)\d\d-[01]?\d-[0-3]?\d|[0-3]?\d-[0-3]?\d-(19|20)\d\d")
_NUMBER = re.compile(r"\s*[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?\s*", re.IGNORECASE)
_FRACTION = re.compile(r"\.0*[1-9]")
_NUMBER_FORMATS = {8: "YYYYMMDD", 9: "seconds", 10: "seconds", 12: "milliseconds", 13: "milliseconds"}
"""What a time with this many digits counts."""

_TEXT_FUNCTIONS = ("DATE", "DATETIME", "STRFTIME")
_DATE_FUNCTIONS = (*_TEXT_FUNCTIONS, "JULIANDAY", "UNIXEPOCH")
_Arithmetic = exp.Add | exp.Sub | exp.Mul | exp.Div


def check_shard_suffix(select: SelectInspection) -> Iterator[Issue]:
    """Warn of a date with dashes that is compared with the suffix of a wildcard table's shards, which has none."""
    for comparison in find_comparisons(select):
        column = select.resolve_column(comparison.subject)
        is_suffix = column and column.table.wildcard and column.name == column.table.wildcard.suffix_column
        if is_suffix and comparison.literal and "-" in comparison.literal.name:
            yield make_warning(
                "wrong_format",
                f"{column} is text like 20240305, so {select.quote(comparison.condition)} keeps the wrong shards. "
                "Write the date without dashes.",
            )


def check_wrong_format(select: SelectInspection) -> Iterator[Issue]:
    """Warn of a comparison of different types or formats, which an engine with dynamic typing does not refuse."""
    if not select.query.dialect.has_dynamic_typing:
        return
    reported = None
    for comparison in find_comparisons(select):
        if comparison.condition is reported:
            continue
        if mismatch := _describe_type_mismatch(comparison, select) or _describe_time_mismatch(comparison, select):
            reported = comparison.condition
            yield make_warning(
                "wrong_format", f"{select.quote(comparison.condition)} compares values of different formats: {mismatch}"
            )


def check_date_conversions(select: SelectInspection) -> Iterator[Issue]:
    """Warn of a cast to a date type that the engine lacks, and of a date function that cannot read its argument."""
    dialect = select.query.dialect
    if not dialect.has_dynamic_typing:
        return
    for call in select.find_all(exp.Func):
        if isinstance(call, exp.Cast) and call.to.is_type(*exp.DataType.TEMPORAL_TYPES):
            yield make_warning(
                "wrong_format",
                f"{dialect.title} has no {call.to.this.name} type, so casting {select.quote(call.this)} to it gives a "
                "number: 2024-01-31 becomes 2024. Use date() or datetime().",
            )
        elif argument := _find_date_argument(call):
            column = select.resolve_column(argument)
            stored = None if column and column.kind == "time" and column.profile else _fetch_example(argument, select)
            if _is_unquoted_date(argument) or _is_other_date_text(stored) or _name_number_format(stored):
                yield make_warning(
                    "wrong_format",
                    f"{select.quote(call)} reads dates written like '2024-01-31', but {select.quote(argument)} gives "
                    f"{_show(stored)}. Convert it first.",
                )


def _describe_type_mismatch(comparison: Comparison, select: SelectInspection) -> str | None:
    """Say why the types of two sides do not fit, as far as that shows without a probe."""
    if _is_unquoted_date(comparison.other):
        return "without quotes, a date is read as arithmetic. Write it like '2024-01-31'."
    sides = [select.expand(side)[1] for side in (comparison.subject, comparison.other)]
    has_text = any(_name_function(side) in _TEXT_FUNCTIONS or isinstance(side, exp.Substring) for side in sides)
    if has_text and any(side.is_number or isinstance(side, _Arithmetic) for side in sides):
        engine = select.query.dialect.title
        return f"the function returns text, and in {engine} text never equals a number. Put the number in quotes."
    literal = comparison.literal
    column = select.resolve_column(comparison.subject)
    if not column or not literal:
        return None
    if column.kind == "time" and column.profile and column.profile.filled:
        is_iso = literal.is_string and _ISO_TIME.fullmatch(literal.name)
        if not is_iso or (comparison.is_equality and len(literal.name) < _DAY_LENGTH):
            return f"{column} holds dates written like 2024-01-31."
    if column.kind == "number" and literal.is_string and literal.name and not _NUMBER.fullmatch(literal.name):
        return f"{column} holds numbers."
    if column.kind == "text" and column.declared_type and not literal.is_string and not comparison.is_equality:
        return f"{column} holds text, in which 9 comes after 10. Cast it to a number."
    return None


def _describe_time_mismatch(comparison: Comparison, select: SelectInspection) -> str | None:
    """Say how two times differ in format, judging by a value of each."""
    subject = comparison.subject
    if not _looks_like_time(subject, select) and not _looks_like_time(comparison.other, select):
        return None
    if _is_day_against_iso_column(comparison, select):
        return None
    stored = _fetch_example(subject, select)
    given = _fetch_example(comparison.other, select)
    if stored is None or given is None:
        return None
    advice = "Write both in the same format."
    if _is_iso(stored) and _is_iso(given) and len(select.find_aliases(comparison.condition)) > 1:
        is_mismatch = _are_joined_badly(comparison, str(stored), str(given))
    elif _is_iso(stored) and _is_iso(given):
        stored = _find_misjudged_value(comparison, str(stored), str(given), select)
        is_mismatch = stored is not None
    elif _is_other_date_text(stored) and _is_other_date_text(given):
        starts_with_year = all(str(value)[:4].isdigit() for value in (stored, given))
        is_mismatch = not comparison.is_equality and not starts_with_year
        advice = "Such text does not sort by date. Rearrange both as 2024-01-31."
    else:
        formats = {_name_format(stored), _name_format(given)}
        is_mismatch = len(formats) > 1 and None not in formats
    if not is_mismatch:
        return None
    name = select.resolve_column(subject) or select.quote(subject)
    return f"{name} holds {_show(stored)}, against {_show(given)}. {advice}"


def _is_day_against_iso_column(comparison: Comparison, select: SelectInspection) -> bool:
    """Return whether a range starts at a day or ends before one, which is right for every spelling of ISO text."""
    literal = comparison.literal
    if not literal or len(literal.name) != _DAY_LENGTH or not _is_iso(literal.name):
        return False
    column = select.resolve_column(comparison.subject)
    return bool(column and column.kind == "time" and column.profile) and comparison.operator in (exp.GTE, exp.LT)


def _are_joined_badly(comparison: Comparison, left: str, right: str) -> bool:
    """Return whether ISO text of two relations compares wrongly. A probe would miss the rows that fail to join."""
    if _get_separator(left) and _get_separator(right):
        return _get_separator(left) != _get_separator(right)
    if comparison.is_equality:
        return len(left) != len(right)
    # A range that ends with a day leaves out that day's timestamps.
    if comparison.operator is exp.LTE:
        return len(left) > len(right)
    return comparison.operator is exp.GTE and len(left) < len(right)


def _get_separator(time: str) -> str:
    """Return the T or the space between an ISO date and its time of day, or nothing for a date alone."""
    return time[_DAY_LENGTH : _DAY_LENGTH + 1]


def _find_misjudged_value(comparison: Comparison, stored: str, given: str, select: SelectInspection) -> Cell:
    """Return a value of ISO text for which comparing as text and comparing as times disagree, if there is one."""
    sides = (comparison.subject, comparison.other)
    precision = min(len(stored), len(given))
    if len(given) == _DAY_LENGTH <= len(stored) and comparison.literal and comparison.includes_upper_bound:
        return None  # `last_day_dropped` reports this.
    if len(stored) == len(given) <= _DAY_LENGTH:
        return None
    # A day stands for all of it where it is an upper bound, or where another column is matched with it.
    is_whole_day = comparison.includes_upper_bound and len(given) == _DAY_LENGTH
    is_matched_day = comparison.is_equality and len(stored) == _DAY_LENGTH and not comparison.literal
    read_sides: list[exp.Expr]
    if precision < _DAY_LENGTH and comparison.operator is exp.GT:
        read_sides = [exp.cast(side, "text") for side in sides]
    elif precision < _DAY_LENGTH or is_whole_day or is_matched_day:
        read_sides = [_take_start(side, precision) for side in sides]
    else:
        read_sides = [select.query.dialect.parse_iso_time(side.copy(), "timestamp") for side in sides]
    as_written = comparison.operator(this=comparison.subject.copy(), expression=comparison.other.copy())
    as_times = comparison.operator(this=read_sides[0], expression=read_sides[1])
    rows = select.probe_values(comparison.subject, exp.paren(as_written).neq(exp.paren(as_times)))
    if not rows:
        return None
    value = str(rows[0][0])
    # `as_times` drops fractions of a second, so a difference in those alone proves nothing.
    return None if _get_separator(value) == _get_separator(given) and _FRACTION.search(value + given) else value


def _take_start(text: exp.Expr, length: int) -> exp.Expr:
    return exp.Substring(this=text.copy(), start=exp.convert(1), length=exp.convert(length))


def _looks_like_time(node: exp.Expr, select: SelectInspection) -> bool:
    if node.is_string:
        return bool(_ANY_DATE.fullmatch(node.name))
    if column := select.resolve_column(node):
        return column.kind == "time" or is_named_like_time(column.name)
    _, value = select.expand(node)
    if isinstance(value, exp.Min | exp.Max):
        return any(is_named_like_time(column.name) for column in value.find_all(exp.Column))
    return _name_function(value) in _DATE_FUNCTIONS


def _fetch_example(node: exp.Expr, select: SelectInspection) -> Cell:
    """Return one value of an expression, or None if none is known."""
    if isinstance(node, exp.Literal):
        if node.is_string:
            return node.name
        return int(node.name) if node.is_int else None
    if isinstance(node, exp.Min | exp.Max) and not node.expressions:
        node = node.this
    if isinstance(node, exp.Subquery) or not node.find(exp.Column):
        rows = select.query.probe(exp.select(node.copy()))
    elif column := select.resolve_column(node):
        rows = select.query.probe_column(column, select.query.make_column_ref(column).neq(""))
    else:
        rows = select.probe_values(node, make_not_null_test(node))
    return rows[0][0] if rows else None


def _name_function(node: exp.Expr) -> str:
    """Return the upper-case name of a date function, or of one that sqlglot does not know."""
    if isinstance(node, exp.TimeToStr):
        return "STRFTIME"
    if isinstance(node, exp.Date | exp.CurrentDate):
        return "DATE"
    if isinstance(node, exp.CurrentTimestamp):
        return "DATETIME"
    return node.name.upper() if isinstance(node, exp.Anonymous) else ""


def _find_date_argument(call: exp.Func) -> exp.Expr | None:
    """Return the column or constant that a date function reads, unless a modifier says that it is an epoch."""
    name = _name_function(call)
    if name not in _DATE_FUNCTIONS or any(
        node.name.lower() in ("unixepoch", "auto") for node in call.find_all(exp.Literal)
    ):
        return None
    argument = call.this
    if isinstance(call, exp.Anonymous):
        arguments = call.expressions[1:] if name == "STRFTIME" else call.expressions
        argument = arguments[0] if arguments else None
    if isinstance(argument, exp.TsOrDsToTimestamp):
        argument = argument.this
    return (
        argument
        if argument and (isinstance(argument, exp.Column | exp.Literal) or _is_unquoted_date(argument))
        else None
    )


def _is_unquoted_date(node: exp.Expr) -> bool:
    node = node.unnest()
    if not isinstance(node, exp.Sub | exp.Div) or type(node.left) is not type(node):
        return False
    parts = [node.left.this, node.left.expression, node.right]
    return all(part.is_int for part in parts) and bool(_UNQUOTED_DATE.fullmatch("-".join(part.name for part in parts)))


def _is_iso(value: Cell) -> bool:
    return isinstance(value, str) and bool(_ISO_TIME.fullmatch(value))


def _is_other_date_text(value: Cell) -> bool:
    return isinstance(value, str) and not _is_iso(value) and bool(_ANY_DATE.fullmatch(value))


def _name_number_format(value: Cell) -> str | None:
    """Return what a number, or text of digits, would count if it is a time."""
    digits = str(value).partition(".")[0]
    if not digits.isdigit() or (len(digits) == len("YYYYMMDD") and not _COMPACT_DATE.fullmatch(digits)):
        return None
    return _NUMBER_FORMATS.get(len(digits))


def _name_format(value: Cell) -> str | None:
    """Return a name for the way that a time is written, or None if the value need not be a time."""
    if _is_iso(value):
        return None if str(value).isdigit() else "ISO text"
    return "other text" if _is_other_date_text(value) else _name_number_format(value)


def _show(value: Cell) -> str:
    if value is None:
        return "a number"
    return f"“{value}”" if isinstance(value, str) else str(value)
