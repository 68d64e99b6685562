"""Frames: which rows go into each figure of a result. A transform asks for a metric over a changed frame."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta

from kg.semantic.measures import Timing
from kg.semantic.query import Condition, Unanswerable
from kg.semantic.spec import ALL_TIME
from kg.text.periods import Calendar, Period, make_duration, parse_length

MAX_BUCKETS = 4000
_DAY = timedelta(days=1)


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

    def find_extent(self) -> Period | None:
        """Return the days from the start of its first window to the end of its last, or else its period."""
        return join_windows(self.windows) if self.windows else self.period


def join_windows(windows: Sequence[Period]) -> Period:
    """Return the shortest period that holds all the windows."""
    filled = [window for window in windows if not window.is_empty] or windows[:1]
    start = min(window.start or date.min for window in filled)
    end = max(window.end or date.max for window in filled)
    return Period(None if start == date.min else start, None if end == date.max else end)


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


def keep_whole_units(period: Period, unit: str, calendar: Calendar, first_day: date | None = None) -> Period:
    """Shrink a period to the units in it that are whole, over, and not before `first_day`. It may end up empty."""
    today = calendar.now.date()
    end = calendar.truncate(min(period.end or today, today), unit)
    start = max(filter(None, [period.start, first_day]), default=None)
    if start and calendar.truncate(start, unit) != start:
        start = calendar.truncate(start, unit) + make_duration(unit, 1)
    return replace(period, start=start, end=max(end, start or end))


def shift_dates(window: Period, unit: str, count: int) -> Period:
    """Return the same dates some units earlier. Dates that do not exist there, such as 30 February, drop out."""
    shift = make_duration(unit, count)

    def move(day: date) -> date:
        moved = day - shift
        return moved + _DAY if not shift.days and moved.day != day.day else moved

    return replace(window, start=window.start and move(window.start), end=window.end and move(window.end))


def shift_back(window: Period, unit: str, count: int, calendar: Calendar) -> Period:
    """Return the matching days some units earlier, which are usually the same dates.

    A run of days or weeks keeps its length. So does a unit under way, as far as the earlier unit has the days.
    """
    moved = shift_dates(window, unit, count)
    if not window.start or not window.end or not moved.start or unit in ("day", "week"):
        return moved
    length = window.end - window.start
    if window.unit in ("day", "week"):
        return moved if length == _DAY and moved.is_empty else replace(moved, end=moved.start + length)
    unit_start = window.start if window.start.day == 1 else calendar.truncate(window.start, window.unit)
    unit_end = unit_start + make_duration(window.unit, window.count)
    if window.end == calendar.now.date() and window.end < unit_end:
        return replace(moved, end=min(moved.start + length, unit_end - make_duration(unit, count)))
    return moved


def make_date_range(start: date | None, end: date | None) -> Period:
    """Make a window that `shift_back` moves by its dates, as suits one that runs from the start of a month or year."""
    return Period(start, end, "month", 0)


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
        last_day = window.end - _DAY if grain or timing.cumulative == ALL_TIME else min(window.end - _DAY, last_day)

    if length := parse_length(timing.cumulative):
        return Period(last_day - make_duration(*length) + _DAY, last_day + _DAY, *length)
    start = None
    if timing.cumulative != ALL_TIME:
        start = calendar.truncate(last_day, timing.cumulative.removesuffix(" to date"))
    return make_date_range(start, last_day + _DAY)
