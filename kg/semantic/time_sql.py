"""Writes periods and grains as SQL."""

from datetime import date, datetime, time

from sqlglot import exp

from data.dialects import Dialect
from kg.semantic.join_builder import DECLARED_TYPE
from kg.semantic.query import Unanswerable
from kg.semantic.spec import GRAINS, Attribute
from kg.text.periods import Calendar, Period


def build_period_conditions(
    value: exp.Expr, attribute: Attribute, period: Period, calendar: Calendar, dialect: Dialect
) -> list[exp.Expr]:
    """Return half-open bounds on the bare column, which keep the last day whole and let the engine prune partitions."""
    if attribute.timezone:
        value = dialect.normalize_timestamp(value)
    conditions: list[exp.Expr] = []
    for comparison, day in ((exp.GTE, period.start), (exp.LT, period.end)):
        if not day:
            continue
        if calendar.truncate(day, attribute.grain) != day:
            raise Unanswerable(
                f"`{attribute.name}` is stored by {attribute.grain}, so it cannot be limited to {period}. "
                f"Ask for whole {attribute.grain}s."
            )
        midnight = _make_midnight_literal(day, value, attribute, calendar, dialect)
        conditions.append(comparison(this=value.copy(), expression=midnight))
    return conditions


def build_time_bucket(
    value: exp.Expr, attribute: Attribute, grain: str, calendar: Calendar, dialect: Dialect
) -> exp.Expr:
    """Return the expression to group by: a month as 2024-03, a calendar year as 2024, other grains as the first day."""
    if not _can_roll_up(attribute.grain, grain):
        raise Unanswerable(
            f"`{attribute.name}` is stored by {attribute.grain}, so it cannot be shown by {grain}. "
            f"Ask for it by {attribute.grain}."
        )
    value = _convert_to_zone(value, attribute, str(calendar.now.tzinfo), dialect)
    if grain == "month":
        return dialect.format_date(value, "%Y-%m")
    if grain == "year" and calendar.year_start == 1:
        return dialect.format_date(value, "%Y")
    return dialect.truncate_date(value, grain, week_start=calendar.week_start, year_start=calendar.year_start)


def _can_roll_up(stored_grain: str, grain: str) -> bool:
    if stored_grain == "week":  # A week may span two months, quarters or years.
        return grain == "week"
    return GRAINS.index(grain) >= GRAINS.index(stored_grain)


def _convert_to_zone(value: exp.Expr, attribute: Attribute, zone: str, dialect: Dialect) -> exp.Expr:
    if _is_instant(value, dialect):
        return dialect.localize_instant(value, zone)
    if not attribute.timezone or attribute.timezone.key == zone:
        return value
    converted = dialect.convert_timezone(value, attribute.timezone.key, zone)
    if converted is None:
        raise Unanswerable(
            f"{dialect.title} cannot convert `{attribute.name}` from {attribute.timezone.key} to the team's time zone."
        )
    return converted


def _is_instant(value: exp.Expr, dialect: Dialect) -> bool:
    """Return whether the value is a column that stores its own zone, which overrides any that the model declares."""
    return dialect.is_instant_type(value.meta.get(DECLARED_TYPE, ""))


def _make_midnight_literal(
    day: date, value: exp.Expr, attribute: Attribute, calendar: Calendar, dialect: Dialect
) -> exp.Expr:
    """Return the start of a day in the team's time zone, in the type and zone that `value` is stored in."""
    midnight = datetime.combine(day, time(), calendar.now.tzinfo)
    if _is_instant(value, dialect):
        return dialect.make_time_literal(str(midnight), "timestamptz")
    if attribute.timezone:
        return dialect.make_time_literal(f"{midnight.astimezone(attribute.timezone):%Y-%m-%d %H:%M:%S}", "timestamp")
    return dialect.make_time_literal(str(day), "date")
