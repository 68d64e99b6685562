"""Writes periods and grains as SQL, for each way in which a time can be stored."""

from datetime import UTC, date, datetime, time

from sqlglot import exp

from data.dialects import Dialect
from kg.semantic.join_builder import TIME_ATTRIBUTE
from kg.semantic.query import Unanswerable
from kg.semantic.spec import GRAINS, Attribute
from kg.semantic.time_storage import TimeStorage
from kg.text.periods import Calendar, Period


def build_period_conditions(
    value: exp.Expr, attribute: Attribute, period: Period, calendar: Calendar, dialect: Dialect
) -> list[exp.Expr]:
    """Return half-open bounds, which keep the last day whole. A bare column lets the engine prune partitions."""
    has_bare_bounds = attribute.storage.encoding == "native" and period.start  # A zero date is before any start.
    comparable = value if has_bare_bounds else _make_comparable(value, attribute, calendar, dialect)
    conditions: list[exp.Expr] = []
    require_whole_units(attribute, period, calendar)
    for comparison, day in ((exp.GTE, period.start), (exp.LT, period.end)):
        if day:
            midnight = _make_midnight_literal(day, attribute, calendar, dialect)
            conditions.append(comparison(this=comparable.copy(), expression=midnight))
    return conditions


def require_whole_units(attribute: Attribute, period: Period, calendar: Calendar) -> None:
    """Refuse a period that starts or ends inside one of the weeks or months that a time is stored by."""
    if any(day and calendar.truncate(day, attribute.grain) != day for day in (period.start, period.end)):
        raise Unanswerable(
            f"`{attribute.name}` is stored by {attribute.grain}, so it cannot be limited to {period}. "
            f"Ask for whole {attribute.grain}s."
        )


def require_grain(attribute: Attribute, grain: str) -> None:
    """Refuse a grain that the stored time does not roll up to."""
    if not _can_roll_up(attribute.grain, grain):
        raise Unanswerable(
            f"`{attribute.name}` is stored by {attribute.grain}, so it cannot be shown by {grain}. "
            f"Ask for it by {attribute.grain}."
        )


def format_bucket(start: date, grain: str, calendar: Calendar) -> str:
    """Return the text that `build_time_bucket` gives for the unit that starts on this day."""
    if grain == "month":
        return f"{start:%Y-%m}"
    return f"{start:%Y}" if grain == "year" and calendar.year_start == 1 else str(start)


def build_time_bucket(
    value: exp.Expr, attribute: Attribute, grain: str, calendar: Calendar, dialect: Dialect
) -> exp.Expr:
    """Return the expression to group by: a month as 2024-03, a calendar year as 2024, other grains as the first day."""
    require_grain(attribute, grain)
    value = to_local_time(value, attribute, calendar, dialect)
    if grain == "month":
        return dialect.format_date(value, "%Y-%m")
    if grain == "year" and calendar.year_start == 1:
        return dialect.format_date(value, "%Y")
    return dialect.truncate_date(value, grain, week_start=calendar.week_start, year_start=calendar.year_start)


def to_local_time(value: exp.Expr, attribute: Attribute, calendar: Calendar, dialect: Dialect) -> exp.Expr:
    """Convert a stored time to a date, or to a timestamp that gives its date in the team's zone."""
    storage = attribute.storage
    value = clean_stored_time(value, storage)
    zone = str(calendar.now.tzinfo)
    stored_zone = attribute.timezone.key if attribute.timezone else zone
    if storage.encoding in ("compact_text", "compact_number"):
        return dialect.parse_compact_date(value)
    if storage.encoding == "epoch":
        seconds = value / storage.units_per_second if storage.units_per_second > 1 else value
        return dialect.localize_epoch(seconds, "UTC" if storage.kind == "date" else zone)
    if storage.kind == "mixed":
        return dialect.convert_timezone(value, stored_zone, zone)
    value = _parse_text(value, attribute, dialect)
    if storage.kind == "instant":
        return dialect.localize_instant(value, zone)
    if storage.kind == "local" and stored_zone != zone:
        return dialect.convert_timezone(value, stored_zone, zone)
    return value


def clean_stored_time(value: exp.Expr, storage: TimeStorage) -> exp.Expr:
    """Turn a stored time's blanks into NULL, and an epoch in text into a number."""
    for blank in storage.blanks:
        value = exp.Nullif(this=value, expression=exp.convert(blank))
    return exp.cast(value, "bigint") if storage.is_epoch_text else value


def adapt_time_comparisons(condition: exp.Expr, calendar: Calendar, dialect: Dialect) -> exp.Expr:
    """Make a metric's condition on times work on this engine. dbt writes one as DATE_TRUNC('day', x) >= '2024-03-05'.

    `metric_time` is read in the team's zone, as a period is.
    """

    def localize(node: exp.Expr) -> exp.Expr:
        attribute = node.meta.pop(TIME_ATTRIBUTE, None)
        return to_local_time(node.copy(), attribute, calendar, dialect) if attribute else node

    condition = condition.transform(localize)
    if dialect.date_trunc == "own":  # The team wrote it for this engine, and an import from dbt does so too.
        return condition
    # Inner ones come first, because a dialect may copy the value that it truncates.
    for truncation in reversed(list(condition.find_all(exp.TimestampTrunc, exp.DateTrunc))):
        grain = truncation.text("unit").lower()
        comparison = truncation.parent
        while isinstance(comparison, exp.Paren):
            comparison = comparison.parent
        is_compared = isinstance(comparison, exp.Predicate)
        if grain not in GRAINS:
            truncated = truncation.replace(dialect.truncate_time(truncation.this, grain))
        elif is_compared or dialect.date_trunc == "missing":  # Elsewhere, a date may not fit where a timestamp did.
            truncated = truncation.replace(dialect.truncate_date(truncation.this, grain, week_start=0, year_start=1))
        elif grain == "week":  # The engine's own week may not start on Monday.
            truncated = truncation.replace(dialect.truncate_time(truncation.this, grain))
        else:
            continue
        if comparison and is_compared:
            _type_time_literals(comparison, truncated, dialect, is_date=grain in GRAINS)
    return condition


def _type_time_literals(comparison: exp.Expr, truncated: exp.Expr, dialect: Dialect, *, is_date: bool) -> None:
    """Make the text in a comparison compare as times. As text, 2024-03-05 is before 2024-03-05 00:00."""
    literals = [operand for operand in comparison.iter_expressions() if operand.is_string]
    try:
        moments = [datetime.fromisoformat(literal.name) for literal in literals]
    except ValueError:
        return
    has_time_of_day = not is_date or any(moment.time() != time() for moment in moments)
    for literal, moment in zip(literals, moments, strict=True):
        if has_time_of_day:
            literal.replace(dialect.make_time_literal(f"{moment:%Y-%m-%d %H:%M:%S}", "timestamp"))
        else:
            literal.replace(dialect.make_time_literal(str(moment.date()), "date"))
    if has_time_of_day and literals and dialect.has_dynamic_typing:
        truncated.replace(dialect.parse_iso_time(truncated.copy(), "timestamp"))


def _can_roll_up(stored_grain: str, grain: str) -> bool:
    if stored_grain == "week":  # A week may span two months, quarters or years.
        return grain == "week"
    return GRAINS.index(grain) >= GRAINS.index(stored_grain)


def _parse_text(value: exp.Expr, attribute: Attribute, dialect: Dialect) -> exp.Expr:
    """Convert ISO text to the engine's type for it, and return any other value as it is."""
    if attribute.storage.encoding != "iso_text":
        return value
    type_names = {"date": "date", "local": "timestamp", "instant": "timestamptz"}
    return dialect.parse_iso_time(value, type_names[attribute.storage.kind])


def _is_in_other_zone(attribute: Attribute, calendar: Calendar) -> bool:
    """Return whether the stored days start at other moments than the team's."""
    if attribute.storage.kind == "local":
        return attribute.timezone is not None and attribute.timezone.key != str(calendar.now.tzinfo)
    return attribute.storage.kind == "instant"


def _make_comparable(value: exp.Expr, attribute: Attribute, calendar: Calendar, dialect: Dialect) -> exp.Expr:
    """Return the value in the form that `_make_midnight_literal` writes."""
    if attribute.storage.kind == "mixed":
        return to_local_time(value, attribute, calendar, dialect)
    value = clean_stored_time(value, attribute.storage)
    return _parse_text(value, attribute, dialect) if _is_in_other_zone(attribute, calendar) else value


def _make_midnight_literal(day: date, attribute: Attribute, calendar: Calendar, dialect: Dialect) -> exp.Expr:
    """Return the start of one of the team's days, in the type and zone in which the attribute is stored."""
    storage = attribute.storage
    midnight = datetime.combine(day, time(), UTC if storage.kind == "date" else calendar.now.tzinfo)
    if storage.encoding == "epoch":
        return exp.convert(int(midnight.timestamp()) * storage.units_per_second)
    if storage.encoding in ("compact_text", "compact_number"):
        digits = str(day).replace("-", "")
        return exp.convert(digits if storage.encoding == "compact_text" else int(digits))
    if storage.kind == "instant":
        return dialect.make_time_literal(str(midnight), "timestamptz")
    if _is_in_other_zone(attribute, calendar):
        return dialect.make_time_literal(f"{midnight.astimezone(attribute.timezone):%Y-%m-%d %H:%M:%S}", "timestamp")
    if storage.encoding == "iso_text":  # ISO text sorts by time, whatever follows the date.
        return exp.convert(str(day))
    return dialect.make_time_literal(str(day), "date")
