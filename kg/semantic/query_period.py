"""Decides which days a metric query covers, so that its figures are like for like."""

from dataclasses import dataclass, replace
from datetime import date, timedelta

from kg.semantic.data_span import EARLIEST_DAY, LATEST_DAY, DataSpan, find_data_span
from kg.semantic.date_parts import has_selected_day
from kg.semantic.frames import keep_whole_units, split_period
from kg.semantic.measures import MeasureSource
from kg.semantic.model import SemanticModel
from kg.semantic.query import MetricQuery, Unanswerable
from kg.semantic.spec import GRAINS
from kg.semantic.transforms.compare import LOOK_BACK, cut_for_comparison
from kg.text.periods import Calendar, Period, make_duration, parse_length

DEFAULT_SERIES_LENGTH = 12
MAX_OPEN_SERIES_LENGTH = 1000
_DAY = timedelta(days=1)


@dataclass(frozen=True)
class QueryPeriod:
    """The days that a query covers."""

    period: Period | None
    """The period as asked for, but cut for a comparison. For a mean, it has both ends."""
    windows: tuple[Period, ...] = ()
    """The days of each row, for a series that lists every period."""
    stored_grain: str = "day"
    """The coarsest grain at which the metrics' times are stored."""
    first_day: date | None = None
    """Where the data starts, as far as a mean is concerned."""
    is_compared: bool = False
    """Whether the query, or an offset in a metric, sets it beside another period."""
    is_cut_for_comparison: bool = False
    """Whether only the finished days of a period under way count."""
    notes: tuple[str, ...] = ()


def resolve_period(
    query: MetricQuery, sources: list[MeasureSource], model: SemanticModel, calendar: Calendar
) -> QueryPeriod:
    """Return the query's period, without any days that would distort a comparison, a mean or a ranking."""
    offsets = [length for source in sources for timing in source.timings if (length := parse_length(timing.offset))]
    asked = _parse_period(query, [unit for unit, _ in offsets], calendar)
    is_compared = bool(query.compare or offsets)
    reads_other_rows = query.compare or query.running or query.rolling or any(source.timings for source in sources)
    if not (reads_other_rows or query.average_per or _picks_low_periods(query)):
        return QueryPeriod(asked)
    if asked and not all(EARLIEST_DAY <= day <= LATEST_DAY for day in (asked.start, asked.end) if day):
        raise Unanswerable(f"Name a period between the years {EARLIEST_DAY.year} and {LATEST_DAY.year}.")

    times = [model.resolve_dimension(source.entity, source.time)[0] for source in sources if source.time]
    stored_grain = max((time.attribute.grain for time in times if time.attribute), key=GRAINS.index, default="day")
    cut = cut_for_comparison(asked, query, stored_grain, calendar) if asked and is_compared else None
    days = QueryPeriod(
        cut or asked, stored_grain=stored_grain, is_compared=is_compared, is_cut_for_comparison=bool(cut)
    )
    if not query.grain and not query.average_per:
        return days
    return _list_units(days, query, find_data_span(times, model), calendar)


def _parse_period(query: MetricQuery, offset_units: list[str], calendar: Calendar) -> Period | None:
    period = calendar.parse_period(query.period)
    if query.period and not period:
        raise Unanswerable(f"I don't recognise the period “{query.period}”. Write dates as 2024-01-01 to 2024-06-30.")
    if period or query.grain:
        return period
    # Looking back needs somewhere to look back from.
    look_back = LOOK_BACK.fullmatch(query.compare_to)
    units = [look_back["unit"]] if look_back else offset_units
    if query.compare and not units:
        raise Unanswerable("A comparison needs a period with a start and an end.")
    return calendar.parse_period(f"last {units[0]}") if units else None


def _picks_low_periods(query: MetricQuery) -> bool:
    """Return whether periods are picked for a low figure, which an unfinished or empty one always has."""
    if not query.grain:
        return False
    if query.dimensions:
        return query.order == "lowest" and set(query.limit_within) == set(query.dimensions)
    return query.order == "lowest" or any(threshold.operator in ("<", "<=", "=") for threshold in query.thresholds)


def _list_units(days: QueryPeriod, query: MetricQuery, span: DataSpan | None, calendar: Calendar) -> QueryPeriod:
    """Find the units that a series lists or a mean is over. They start with the data, and end by today."""
    asked = days.period or Period(None, None, query.grain or query.average_per)
    unit = query.average_per or query.grain
    is_whole = bool(query.average_per or query.rolling or _picks_low_periods(query))
    first_day = span.find_start(unit, calendar, is_whole=is_whole) if span else None
    data_end = span.find_end(unit, calendar, is_whole=is_whole) if span and not asked.end else None
    notes = []

    end = _find_end(asked, days.stored_grain, calendar, is_compared=days.is_compared)
    if data_end and (asked.start or date.min) < data_end < end:
        end = data_end
        notes.append("The figures end where the data did when I last checked it.")
    start = asked.start
    if first_day and (start or date.min) < first_day < end:
        start = first_day
        if asked.start:
            notes.append(f"The {unit}s before {first_day} are left out, because the data does not cover them.")
    length = MAX_OPEN_SERIES_LENGTH - 1 if start else DEFAULT_SERIES_LENGTH
    latest_start = calendar.truncate(end - _DAY, query.grain or unit) - make_duration(query.grain or unit, length)
    picks_rows = query.order or query.limit or query.thresholds or query.count_groups
    if not start or (query.grain and not asked.start and not picks_rows and start < latest_start):
        start = latest_start
        notes.append(f"I started at {start}. Name a period to go further back.")

    listed = replace(asked, start=start, end=end)
    whole = keep_whole_units(listed, unit, calendar)
    if is_whole and whole.is_empty:
        raise Unanswerable(f"That period has no whole {unit} that is over. Name a longer or an earlier one.")
    days = replace(days, first_day=first_day, notes=tuple(notes))
    if not query.grain:
        return days if query.compare else replace(days, period=listed)

    windows = split_period(listed, query.grain, calendar)
    if is_whole:
        windows = tuple(window for window in windows if not keep_whole_units(window, unit, calendar).is_empty)
    windows = tuple(window for window in windows if has_selected_day(window, query.conditions))
    if not windows:
        raise Unanswerable(f"That period has no {unit} that fits the question. Name a longer one.")
    is_last_cut = days.is_compared and windows[-1].end == calendar.now.date() and calendar.is_under_way(windows[-1])
    return replace(days, windows=windows, is_cut_for_comparison=days.is_cut_for_comparison or is_last_cut)


def _find_end(period: Period, stored_grain: str, calendar: Calendar, *, is_compared: bool) -> date:
    """Return the end of a period's days so far. A comparison leaves out today, unless there is no other day."""
    current = calendar.truncate(calendar.now.date(), stored_grain)
    start = period.start or date.min
    if start > current:
        return period.end or start + make_duration(stored_grain, 1)
    end = current if is_compared and start < current else current + make_duration(stored_grain, 1)
    return min(period.end or date.max, end)
