"""Decides which days a metric query covers, so that its figures are like for like."""

from dataclasses import dataclass, replace
from datetime import date, timedelta

from kg.schema.tables import KnownTable
from kg.semantic.frames import keep_whole_units, split_period
from kg.semantic.measures import MeasureSource
from kg.semantic.model import Dimension, SemanticModel, get_value_source
from kg.semantic.query import MetricQuery, Unanswerable
from kg.semantic.spec import GRAINS
from kg.semantic.transforms.compare import LOOK_BACK, parse_other_period
from kg.text.periods import Calendar, Period, make_duration, parse_length

DEFAULT_SERIES_LENGTH = 12
_DAY = timedelta(days=1)


@dataclass(frozen=True)
class QueryPeriod:
    """The days that a query covers."""

    period: Period | None
    windows: tuple[Period, ...] = ()
    """The days of each row, for a series that lists every period."""
    is_cut_for_comparison: bool = False
    """Whether only the finished days of a period under way count."""


def resolve_period(
    query: MetricQuery, sources: list[MeasureSource], model: SemanticModel, calendar: Calendar
) -> QueryPeriod:
    """Return the query's period, without any days that would distort a comparison, a mean or a ranking."""
    period = calendar.parse_period(query.period)
    if query.period and not period:
        raise Unanswerable(f"I don't recognise the period “{query.period}”. Write dates as 2024-01-01 to 2024-06-30.")
    offsets = [parse_length(timing.offset) for source in sources for timing in source.timings if timing.offset]
    if not period and not query.grain:  # Looking back needs somewhere to look back from.
        look_back = LOOK_BACK.fullmatch(query.compare_to) if query.compare else None
        units = [look_back["unit"]] if look_back else [offset[0] for offset in offsets if offset]
        period = calendar.parse_period(f"last {units[0]}") if units else None

    times = [model.resolve_dimension(source.entity, source.time)[0] for source in sources if source.time]
    is_cut = False
    if period and (query.compare or offsets):
        cut = _cut_for_comparison(period, query, times, calendar)
        is_cut = cut != period
        period = cut
    lists_periods = bool(query.grain) and _lists_every_period(query, sources)
    if not lists_periods and not query.average_per:
        return QueryPeriod(period, is_cut_for_comparison=is_cut)

    unit = query.grain or query.average_per
    listed = _limit_to_data(
        period or Period(None, None, unit), unit, times, model, calendar, bool(query.compare or offsets)
    )
    if query.average_per or query.rolling or _ranks_lowest_periods(query):
        whole_unit = query.average_per or query.grain
        listed = keep_whole_units(listed, whole_unit, calendar)
        if listed.is_empty:
            raise Unanswerable(f"That period has no whole {whole_unit} that is over. Name a longer or an earlier one.")
    windows = split_period(listed, query.grain, calendar) if lists_periods else ()
    if query.running:  # It starts where the period does, even if the first rows came later.
        listed = replace(listed, start=period.start if period else None)
    elif query.compare and period and period.start and not LOOK_BACK.fullmatch(query.compare_to):
        listed = replace(listed, start=period.start)
    is_last_cut = bool(query.compare or offsets) and bool(windows) and calendar.is_under_way(windows[-1])
    return QueryPeriod(listed, windows, is_last_cut if windows else is_cut)


def _lists_every_period(query: MetricQuery, sources: list[MeasureSource]) -> bool:
    reads_other_rows = query.compare or query.running or query.rolling or any(source.timings for source in sources)
    return bool(reads_other_rows or query.average_per) or _ranks_lowest_periods(query)


def _ranks_lowest_periods(query: MetricQuery) -> bool:
    """Return whether periods are picked for a low figure, which an unfinished one always has."""
    picks_low = query.order == "lowest" or any(threshold.operator in ("<", "<=", "=") for threshold in query.thresholds)
    return bool(query.grain) and picks_low and not query.dimensions


def _cut_for_comparison(period: Period, query: MetricQuery, times: list[Dimension], calendar: Calendar) -> Period:
    """Keep the finished days of a period under way, or as many days as the other period has finished."""
    stored_grain = max((time.attribute.grain for time in times if time.attribute), key=GRAINS.index, default="day")
    finished = calendar.truncate(calendar.now.date(), stored_grain)
    if not period.start:
        return period
    if period.start < finished < (period.end or date.max):
        period = replace(period, end=finished, count=period.count if period.end else (finished - period.start).days)
    other = parse_other_period(query.compare_to, calendar) if query.compare else None
    if other and other.start and other.end and period.start and period.end and other.start < finished < other.end:
        period = replace(period, end=min(period.end, period.start + (finished - other.start)))
    return period


def _limit_to_data(
    period: Period, unit: str, times: list[Dimension], model: SemanticModel, calendar: Calendar, is_compared: bool
) -> Period:
    """Give a period both ends: it starts no earlier than the data, and ends no later than today."""
    today = calendar.now.date()
    first_day, last_day = _find_data_range(times, model)
    end = period.end or (calendar.truncate(last_day, unit) + make_duration(unit, 1) if last_day else date.max)
    if not period.end and last_day and today - last_day <= 2 * _DAY:  # More rows may have come since the last build.
        end = date.max
    if (period.start or date.min) < today:
        starts_today = calendar.truncate(today, unit) == today
        end = min(end, today if starts_today or is_compared else today + _DAY)
    elif period.start == today or end == date.max:
        end = (period.start or today) + _DAY

    start = period.start
    if first_day and (start or date.min) < calendar.truncate(first_day, unit) < end:
        start = calendar.truncate(first_day, unit)
    start = start or calendar.truncate(end - _DAY, unit) - make_duration(unit, DEFAULT_SERIES_LENGTH)
    return replace(period, start=start, end=max(end, start + _DAY))


def _find_data_range(times: list[Dimension], model: SemanticModel) -> tuple[date | None, date | None]:
    """Return the first and last day with rows at the last build, if they are known for every time."""
    days: list[date] = []
    for time in times:
        table = model.get_table(time.entity)
        if not time.attribute or not isinstance(table, KnownTable):
            return None, None
        profile = table.profiles.get(get_value_source(model, time.entity, time.attribute))
        try:
            first, last = map(time.attribute.storage.read_day, profile.span if profile else [])
        except ValueError:
            return None, None
        days += [first, last]
    return min(days, default=None), max(days, default=None)
