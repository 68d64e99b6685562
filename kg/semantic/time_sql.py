"""Periods and grains as SQL."""

from datetime import date, datetime, time

from sqlglot import exp

from data.dialects import Dialect
from kg.semantic.query import Unanswerable
from kg.semantic.spec import Attribute
from kg.text.periods import Calendar, Period

_GRAINS = ["day", "week", "month", "quarter", "year"]


def build_period_conditions(
    moment: exp.Expr, about: Attribute, period: Period, calendar: Calendar, dialect: Dialect
) -> list[exp.Expr]:
    """Half-open bounds on the bare column, which keep a last day whole and let the engine prune."""
    bounds = [(kind, day) for kind, day in ((exp.GTE, period.start), (exp.LT, period.end)) if day]
    if any(calendar.truncate(day, about.grain) != day for _, day in bounds):
        raise Unanswerable(f"`{about.name}` is kept by the {about.grain}, so it cannot be cut to {period}.")
    if about.timezone:
        moment = dialect.normalize_timestamp(moment)
    return [
        kind(this=moment.copy(), expression=_midnight(day, moment, about, calendar, dialect)) for kind, day in bounds
    ]


def build_time_bucket(moment: exp.Expr, about: Attribute, grain: str, calendar: Calendar, dialect: Dialect) -> exp.Expr:
    """A month as 2024-03, a calendar year as 2024, and any other grain as its first day."""
    if _GRAINS.index(grain) < _GRAINS.index(about.grain) or about.grain == "week" != grain:
        raise Unanswerable(f"`{about.name}` is kept by the {about.grain}, so it cannot be shown by {grain}.")
    moment = _in_zone(moment, about, str(calendar.now.tzinfo), dialect)
    if grain == "month" or (grain == "year" and calendar.year_start == 1):
        return dialect.format_date(moment, "%Y-%m" if grain == "month" else "%Y")
    return dialect.truncate_date(moment, grain, week_start=calendar.week_start, year_start=calendar.year_start)


def _in_zone(moment: exp.Expr, about: Attribute, zone: str, dialect: Dialect) -> exp.Expr:
    if _is_instant(moment, dialect):
        return dialect.localize_instant(moment, zone)
    if not about.timezone or about.timezone.key == zone:
        return moment
    converted = dialect.convert_timezone(moment, about.timezone.key, zone)
    if converted is None:
        raise Unanswerable(
            f"{dialect.title} cannot move `{about.name}` from {about.timezone.key} to the team's time zone."
        )
    return converted


def _is_instant(moment: exp.Expr, dialect: Dialect) -> bool:
    """Whether it is a column that keeps its own zone, so that one declared for it has nothing to add."""
    return dialect.is_instant_type(moment.meta.get("declared", ""))


def _midnight(day: date, moment: exp.Expr, about: Attribute, calendar: Calendar, dialect: Dialect) -> exp.Expr:
    text, kind = str(day), "date"
    midnight = datetime.combine(day, time(), calendar.now.tzinfo)
    if _is_instant(moment, dialect):
        text, kind = str(midnight), "timestamptz"
    elif about.timezone:
        text, kind = f"{midnight.astimezone(about.timezone):%Y-%m-%d %H:%M:%S}", "timestamp"
    return dialect.make_time_literal(text, kind)
