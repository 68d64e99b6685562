"""Frames: which rows go into each figure of a result. A transform asks for a metric over a changed frame."""

from dataclasses import dataclass, replace
from datetime import date, timedelta

from kg.semantic.measures import Timing
from kg.semantic.query import Condition, Unanswerable
from kg.semantic.spec import ALL_TIME
from kg.text.periods import Calendar, Period, make_duration, parse_length

MAX_BUCKETS = 1000
_DAY = timedelta(days=1)
_DAYS_IN_52_WEEKS = 364


@dataclass(frozen=True)
class Frame:
    """The rows that one column of figures is computed from."""

    name: str
    """What its CTEs are called, such as "before". It is empty for the rows that the query asks for."""
    dimensions: tuple[str, ...]
    conditions: tuple[Condition, ...]
    filters: tuple[str, ...]
    period: Period | None
    grain: str
    windows: tuple[Period, ...] = ()
    """In a series that lists every period: the days that count for each row. They may overlap, or be empty."""
    summed_per: str = ""
    """If set, each measure is computed for every such unit on its own, and those results are summed."""

    def rename(self, name: str) -> "Frame":
        return replace(self, name=f"{name}_{self.name}" if self.name else name)


def split_period(period: Period, grain: str, calendar: Calendar) -> tuple[Period, ...]:
    """Cut a period that has both ends into its days, weeks or months. The first and the last may be partial."""
    assert period.start
    assert period.end
    windows = []
    start = period.start
    while start < period.end:
        end = min(calendar.truncate(start, grain) + make_duration(grain, 1), period.end)
        windows.append(Period(start, end, grain))
        start = end
        if len(windows) > MAX_BUCKETS:
            raise Unanswerable(f"That series has over {MAX_BUCKETS:,} {grain}s. Name a shorter period.")
    return tuple(windows)


def keep_whole_units(period: Period, unit: str, calendar: Calendar) -> Period:
    """Shrink a period to the units in it that are whole and over. The result may be empty."""
    today = calendar.now.date()
    end = calendar.truncate(min(period.end or today, today), unit)
    start = period.start
    if start and calendar.truncate(start, unit) != start:
        start = calendar.truncate(start, unit) + make_duration(unit, 1)
    return replace(period, start=start, end=max(end, start or end))


def shift_back(window: Period, unit: str, count: int, calendar: Calendar) -> Period:
    """Return the matching days some units earlier.

    Whole months give whole months. Any other window gives as many days, though never more than its own unit has.
    A week is compared with the week 52 weeks earlier, so that the weekdays match.
    """
    shift = make_duration(unit, count)
    if window.unit == "week" and unit == "year":
        shift = make_duration("day", _DAYS_IN_52_WEEKS * count)
    if not window.start or not window.end:
        return replace(window, start=window.start and window.start - shift, end=window.end and window.end - shift)

    start = window.start - shift
    length = window.end - window.start
    if shift.days:
        return replace(window, start=start, end=start + length)
    if length == _DAY and start.day != window.start.day:  # February has no 30th.
        return replace(window, start=start, end=start)
    if window.unit in ("day", "week"):
        return replace(window, start=start, end=start + length)
    unit_start = window.start if window.start.day == 1 else calendar.truncate(window.start, window.unit)
    unit_end = unit_start + make_duration(window.unit, window.count)
    is_under_way = window.end == calendar.now.date() and window.end < unit_end
    if window.end.day == 1 and not is_under_way:
        return replace(window, start=start, end=window.end - shift)
    return replace(window, start=start, end=min(start + length, unit_end - shift))


def apply_timings(window: Period | None, timings: tuple[Timing, ...], grain: str, calendar: Calendar) -> Period | None:
    """Return the days that a cumulative or offset metric reads for the days that are asked for."""
    for timing in timings:
        if window and (offset := parse_length(timing.offset)):
            window = shift_back(window, *offset, calendar)
        if timing.cumulative and not (window and window.is_empty):
            window = _accumulate(window, timing, grain, calendar)
    return window


def _accumulate(window: Period | None, timing: Timing, grain: str, calendar: Calendar) -> Period | None:
    if timing.cumulative == ALL_TIME and not (window and window.end):
        return None
    last_day = calendar.now.date()
    if window and window.start and grain and timing.cumulative_at == "first":
        last_day = window.start
    elif window and window.end:
        last_day = min(window.end - _DAY, last_day)

    start: date | None = None
    if length := parse_length(timing.cumulative):
        start = last_day - make_duration(*length) + _DAY
    elif timing.cumulative != ALL_TIME:
        start = calendar.truncate(last_day, timing.cumulative.removesuffix(" to date"))
    return Period(start, last_day + _DAY)
