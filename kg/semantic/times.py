"""Periods and grains as SQL."""

from datetime import date, datetime, time

from sqlglot import exp

from kg.semantic.periods import MONTHS_IN, Calendar, Period
from kg.semantic.request import Unanswerable
from kg.semantic.spec import Attribute

_GRAINS = ["day", "week", "month", "quarter", "year"]


def within(moment: exp.Expr, about: Attribute, period: Period, calendar: Calendar, dialect: str) -> list[exp.Expr]:
    """Half-open bounds on the bare column, which keep a last day whole and let the engine prune."""
    bounds = [(kind, day) for kind, day in ((exp.GTE, period.start), (exp.LT, period.end)) if day]
    if any(calendar.start_of(day, about.grain) != day for _, day in bounds):
        raise Unanswerable(f"`{about.name}` is kept by the {about.grain}, so it cannot be cut to {period}.")
    if about.timezone and dialect == "sqlite":
        moment = _call("datetime", moment)  # Text compares rightly only in one spelling.
    return [
        kind(this=moment.copy(), expression=_midnight(day, moment, about, calendar, dialect)) for kind, day in bounds
    ]


def bucket(moment: exp.Expr, about: Attribute, grain: str, calendar: Calendar, dialect: str) -> exp.Expr:
    """A month as 2024-03, a calendar year as 2024, and any other grain as its first day."""
    if _GRAINS.index(grain) < _GRAINS.index(about.grain) or about.grain == "week" != grain:
        raise Unanswerable(f"`{about.name}` is kept by the {about.grain}, so it cannot be shown by {grain}.")
    moment = _in_zone(moment, about, str(calendar.now.tzinfo), dialect)
    if grain == "month" or (grain == "year" and calendar.year_start == 1):
        moment = exp.cast(moment, "date") if dialect == "snowflake" else moment  # TO_CHAR takes numbers too.
        return exp.TimeToStr(this=moment, format=exp.convert("%Y-%m" if grain == "month" else "%Y"))
    if dialect == "sqlite":
        return _sqlite_start(moment, grain, calendar)
    if grain == "day":
        return exp.cast(moment, "date")
    lag = calendar.week_start if grain == "week" else (calendar.year_start - 1) % MONTHS_IN[grain]
    interval = exp.Interval(this=exp.convert(str(lag)), unit=exp.var("DAY" if grain == "week" else "MONTH"))
    start: exp.Expr = exp.TimestampTrunc(this=moment - interval if lag else moment, unit=exp.var(grain.upper()))
    return exp.cast(start + interval if lag else start, "date")


def _in_zone(moment: exp.Expr, about: Attribute, zone: str, dialect: str) -> exp.Expr:
    if _is_instant(moment, dialect):
        # These two give the date in the zone that each value was written in, and the others in the session's.
        if dialect == "trino":
            return _call("at_timezone", moment, zone)
        return _call("convert_timezone", zone, moment) if dialect == "snowflake" else moment
    if not about.timezone or about.timezone.key == zone:
        return moment
    if dialect == "sqlite":
        raise Unanswerable(f"SQLite cannot move `{about.name}` from {about.timezone.key} to the team's time zone.")
    if dialect == "trino":
        return _call("at_timezone", _call("with_timezone", moment, about.timezone.key), zone)
    return exp.ConvertTimezone(timestamp=moment, source_tz=exp.convert(about.timezone.key), target_tz=exp.convert(zone))


def _is_instant(moment: exp.Expr, dialect: str) -> bool:
    """Whether it is a column that keeps its own zone, so that one declared for it has nothing to add."""
    return dialect != "sqlite" and bool(moment.meta.get("declared", "").endswith(("WITH TIME ZONE", "_TZ", "_LTZ")))


def _sqlite_start(moment: exp.Expr, grain: str, calendar: Calendar) -> exp.Expr:
    if grain == "day":
        return _call("date", moment)
    if grain == "week":
        return _call("date", moment, "-6 days", f"weekday {(calendar.week_start + 1) % 7}")
    month = _call("strftime", "%m", moment.copy())
    months_in = exp.paren((month + (12 - calendar.year_start)) % MONTHS_IN[grain])
    return _call("date", moment, "start of month", _call("printf", "-%d months", months_in.unnest()))


def _midnight(day: date, moment: exp.Expr, about: Attribute, calendar: Calendar, dialect: str) -> exp.Expr:
    text, kind = str(day), "date"
    midnight = datetime.combine(day, time(), calendar.now.tzinfo)
    if _is_instant(moment, dialect):
        text, kind = str(midnight), "timestamptz"
    elif about.timezone:
        text, kind = f"{midnight.astimezone(about.timezone):%Y-%m-%d %H:%M:%S}", "timestamp"
    return exp.convert(text) if dialect == "sqlite" else exp.cast(exp.convert(text), kind)


def _call(name: str, *arguments: exp.Expr | str) -> exp.Expr:
    return exp.Anonymous(this=name, expressions=[exp.convert(argument) for argument in arguments])
