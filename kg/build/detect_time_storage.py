"""Finds out how an expression stores times, from its type and, where the type does not tell, from all its values."""

import re
from dataclasses import replace
from datetime import date, datetime
from string import digits

from sqlglot import exp

from data.catalog import Column
from data.dialects import Dialect
from data.dialects.base import call_function
from data.results import Cell
from data.sql.predicates import make_not_null_test
from kg.build.probes import Probes
from kg.schema.tables import classify_column
from kg.semantic.join_builder import DECLARED_TYPE
from kg.semantic.query import Unanswerable
from kg.semantic.time_storage import TimeStorage

_SECONDS_PER_DAY = 86_400
_COMPACT_DATE = re.compile(r"[1-9]\d{3}(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])")
_COMPACT_HOUR = re.compile(rf"(?=19|20){_COMPACT_DATE.pattern}([01]\d|2[0-3])")
_EPOCH_RANGES = {1: (1e8, 1e10), 1_000: (6e11, 1e13), 1_000_000: (6e14, 1e16)}
"""By units per second. They leave out numbers such as 202403051200, which are not epochs."""
_STORAGE_BY_SHAPE = {
    "date": TimeStorage("date", "iso_text"),
    "local": TimeStorage("local", "iso_text"),
    "instant": TimeStorage("instant", "iso_text"),
}
_MIXED_TEXT = TimeStorage("mixed", "iso_text")
_ISO_SHAPES = {*_STORAGE_BY_SHAPE, "short_offset"}
_EPOCH_LENGTHS = (9, 10, 12, 13, 15, 16)
_MAX_SHAPES = 12
_UNREAD = (
    "I cannot tell how it stores times, because it has no values or they could not be read. If its table is locked or "
    "slow, try again later. Otherwise, convert it to a date in `sql`."
)


def detect_time_storage(query: exp.Select, probes: Probes) -> TimeStorage:
    """Describe the query's only output. Raises `Unanswerable` unless it holds times in one known form."""
    value = query.selects[0].copy()
    rows = query.where(make_not_null_test(value.copy()))
    if probes.dialect.has_dynamic_typing:
        return _detect_from_text(rows, value, probes)
    declared_type = value.meta.get(DECLARED_TYPE) or probes.find_output_type(query)
    kind = classify_column(Column("", declared_type)) if declared_type else _find_kind(query, value, probes)
    if kind == "time":
        storage = _detect_from_type(query, value, declared_type, probes)
        return _add_blank(storage, 0) if _may_hold_zero_dates(query, value, probes) else storage
    return _detect_from_numbers(rows, value, probes) if kind == "number" else _detect_from_text(rows, value, probes)


def guess_number_storage(lowest: Cell, highest: Cell) -> TimeStorage | None:
    """Return the form of time that numbers in this range would be, or None if they fit none."""
    try:
        bounds = [int(float(str(bound))) for bound in (lowest, highest)]
    except (ValueError, OverflowError):
        return None
    bounds[0] = bounds[0] or bounds[1]  # A 0 may stand for "no time".
    if all(_COMPACT_DATE.fullmatch(str(bound)) for bound in bounds):
        return TimeStorage("date", "compact_number")
    if all(_COMPACT_HOUR.fullmatch(str(bound)) for bound in bounds):
        return None
    for units_per_second, (start, end) in _EPOCH_RANGES.items():
        if all(start <= bound < end for bound in bounds):
            return TimeStorage("instant", "epoch", units_per_second)
    return None


def _find_kind(query: exp.Select, value: exp.Expr, probes: Probes) -> str:
    """Find the kind of an expression from the functions that the engine accepts for it."""
    if probes.is_valid(_select(query, exp.Extract(this=exp.var("YEAR"), expression=value))):
        return "time"
    return "number" if probes.is_valid(_select(query, exp.Abs(this=value))) else "text"


def _detect_from_type(query: exp.Select, value: exp.Expr, declared_type: str, probes: Probes) -> TimeStorage:
    """Tell a date, a timestamp and a timestamp with a zone apart, without reading a row."""
    if declared_type:
        if probes.dialect.is_instant_type(declared_type):
            return TimeStorage("instant")
        return TimeStorage("date" if declared_type == "DATE" else "local")

    # COALESCE converts the date to the expression's type, which then shows in how the result is written.
    any_date = probes.dialect.make_time_literal("2000-01-01", "date")
    typed_date = exp.Coalesce(this=exp.Max(this=value), expressions=[any_date])
    text = str(probes.evaluate(_select(query, typed_date).where(exp.false())))
    if text == str(date(2000, 1, 1)):
        return TimeStorage("date")
    try:
        return TimeStorage("instant" if datetime.fromisoformat(text).tzinfo else "local")
    except ValueError:
        raise Unanswerable("It is not a date or a timestamp. Convert it in `sql`.") from None


def _may_hold_zero_dates(query: exp.Select, value: exp.Expr, probes: Probes) -> bool:
    if not probes.dialect.has_zero_dates:
        return False
    return probes.fetch_first_row(_select(query, exp.convert(1)).where(exp.paren(value).eq(0)).limit(1)) != []


def _detect_from_numbers(rows: exp.Select, value: exp.Expr, probes: Probes) -> TimeStorage:
    lowest, highest = _fetch_range(rows, value, probes)
    if lowest == 0 and highest != 0:
        return _add_blank(_detect_from_numbers(rows.where(exp.paren(value).neq(0)), value, probes), 0)
    storage = guess_number_storage(lowest, highest)
    if not storage:
        raise Unanswerable(
            f"It holds numbers from {lowest} to {highest}, which are neither epoch times nor dates like 20240305. "
            "Convert it in `sql`."
        )
    if storage.encoding != "epoch":
        return storage
    time_of_day = exp.cast(value, "bigint") % (_SECONDS_PER_DAY * storage.units_per_second)
    with_time_of_day = probes.fetch_first_row(_select(rows, value).where(time_of_day.neq(0)).limit(1))
    if with_time_of_day is None:
        raise Unanswerable(_UNREAD)
    # If every value is a midnight in UTC, these are dates, and no zone may move them to the day before.
    return storage if with_time_of_day else TimeStorage("date", "epoch", storage.units_per_second)


def _detect_from_text(rows: exp.Select, value: exp.Expr, probes: Probes) -> TimeStorage:
    dialect = probes.dialect
    shape = _build_shape(value, dialect)
    shapes = _fetch_shapes(_select(rows, shape).distinct(), probes)
    if "blank" in shapes:
        return _add_blank(_detect_from_text(rows.where(exp.paren(value).neq("")), value, probes), "")
    if shapes == {"digits"}:
        return _detect_from_digits(rows, value, probes)
    if shapes == {"number"}:
        return _detect_from_numbers(rows, value, probes)
    if shapes == {"compact"} and guess_number_storage(*_fetch_range(rows, value, probes)):
        return TimeStorage("date", "compact_text")
    if not shapes <= _ISO_SHAPES:
        example = probes.fetch_first_row(
            _select(rows, value).where(exp.paren(shape).isin(*sorted(_ISO_SHAPES)).not_()).limit(1)
        )
        held = f"“{example[0]}”" if example else "a value"
        raise Unanswerable(f"It holds {held}, which is not a time like 2024-03-05 10:30. Convert it in `sql`.")
    if len(shapes) == 1 and (storage := _STORAGE_BY_SHAPE.get(next(iter(shapes)))):
        return storage
    if dialect.has_dynamic_typing:  # This is also right for any ISO text that could not be read, or is yet to come.
        return _MIXED_TEXT
    if not shapes:
        raise Unanswerable(_UNREAD)
    if shapes <= {"instant", "short_offset"}:
        return _STORAGE_BY_SHAPE["instant"]
    raise Unanswerable("Its text mixes dates, local times or times with an offset. Convert it in `sql`.")


def _detect_from_digits(rows: exp.Select, value: exp.Expr, probes: Probes) -> TimeStorage:
    storage = _detect_from_numbers(rows, exp.cast(value, "bigint"), probes)
    if storage.encoding != "epoch" or storage.blanks:
        raise Unanswerable("Its text is neither dates nor epoch times. Convert it in `sql`.")
    return replace(storage, is_epoch_text=True)


def _add_blank(storage: TimeStorage, blank: str | int) -> TimeStorage:
    return replace(storage, blanks=(blank, *storage.blanks))


def _build_shape(value: exp.Expr, dialect: Dialect) -> exp.Expr:
    """Build an expression that names the form of one value."""
    text = exp.paren(value)
    length = exp.Length(this=value.copy())
    time_part = exp.Substring(this=value.copy(), start=exp.convert(len("YYYY-MM-DD ")))
    last_character = exp.Substring(this=value.copy(), start=length.copy())
    shape = exp.case()
    if dialect.has_dynamic_typing:
        # One test settles the commonest form, which saves most of the time on a large table.
        shape = shape.when(dialect.parse_iso_time(value.copy(), "timestamp").eq(value), exp.convert("local"))
        shape = shape.when(dialect.build_type_mismatch_test(value, "number").not_(), exp.convert("number"))
    for condition, name in (
        (text.eq(""), "blank"),
        (length.eq(len("YYYYMMDD")), "compact"),
        (exp.and_(length.isin(*_EPOCH_LENGTHS), text.like("____-%").not_(), _build_digits_test(value)), "digits"),
        (text.like("____-__-__%").not_().or_(dialect.build_type_mismatch_test(value, "time")), "other"),
        (length.eq(len("YYYY-MM-DD")), "date"),
        (time_part.like("___:__%").not_(), "other"),
        (exp.or_(*(time_part.like(ending) for ending in ("%Z", "%+__:__", "%-__:__"))), "instant"),
        (last_character.isin(*"0123456789").not_(), "other"),
        (time_part.like("%+%").or_(time_part.like("%-%")), "short_offset"),
    ):
        shape = shape.when(condition, exp.convert(name))
    return shape.else_(exp.convert("local"))


def _build_digits_test(value: exp.Expr) -> exp.Expr:
    for digit in digits:
        value = call_function("replace", value, digit, "")
    return value.eq("")


def _fetch_shapes(query: exp.Select, probes: Probes) -> set[str]:
    """Return the shapes that occur. There are none if there are no values, or if they could not be read."""
    if not probes.is_valid(query):
        raise Unanswerable("It is not a date, a timestamp, a number or text. Convert it in `sql`.")

    def fetch() -> list[str] | None:
        result = probes.fetch(query, _MAX_SHAPES)
        return [str(shape) for [shape] in result.rows] if result else None

    return set(probes.get_or_compute(query, fetch) or [])


def _fetch_range(rows: exp.Select, value: exp.Expr, probes: Probes) -> list[Cell]:
    bounds = probes.fetch_first_row(_select(rows, exp.Min(this=value), exp.Max(this=value.copy())))
    if not bounds or bounds[0] is None:
        raise Unanswerable(_UNREAD)
    return bounds


def _select(query: exp.Select, *outputs: exp.Expr) -> exp.Select:
    """Return a copy of the query with other outputs."""
    return query.select(*(output.copy() for output in outputs), append=False)
