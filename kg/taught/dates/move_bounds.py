"""Ties the dates in hand-written SQL to a question's periods, and gives them the days of the new ones."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import date, timedelta

from sqlglot import exp

from kg.semantic.frames import shift_dates
from kg.semantic.spec import GRAINS
from kg.taught.dates.bounds import Bound, find_last_day, find_stored_grain, group_ranges
from kg.taught.dates.literals import DAY
from kg.taught.dates.question_periods import Move, PeriodChange, have_same_days
from kg.taught.editable_sql import EditableSql, Replacement, UnclearPlace
from kg.text.periods import Calendar, Period, make_duration

WAY_OUT = "Compare the date column with the period's first day and its end, or write the dates from CURRENT_DATE."
_BASELINE_REACH = timedelta(days=400)
"""A date on the period's own column that is less far back than this may start a baseline."""
_YEAR = make_duration("year", 1)


@dataclass(frozen=True)
class _Window:
    """Days that a range in the SQL may stand for, before and after the move."""

    change: PeriodChange
    old: Period
    new: Period | None
    is_derived: bool = False
    """Whether it is an earlier period, to compare with."""


def move_bounds(query: EditableSql, bounds: list[Bound], move: Move) -> list[Replacement]:
    """Return a replacement for each bound of a period. Raises `UnclearPlace` for a date that may or may not be one."""
    return _BoundMover(query, move).move(bounds)


class _BoundMover:
    def __init__(self, query: EditableSql, move: Move) -> None:
        self._query = query
        self._move = move
        self._moved: dict[Bound, tuple[date, _Window]] = {}
        self._staying: set[Bound] = set()
        self._named = [_Window(change, change.old, change.new) for change in move.changes]
        self._implied = [window for change in move.changes for window in _iter_implied_windows(change, move)]

    def move(self, bounds: list[Bound]) -> list[Replacement]:
        ranges = group_ranges(bounds)
        for group in ranges:
            self._tie_range(group)
        has_whole_range = bool(self._moved)
        for group in ranges:
            if len(group) == 1 and group[0] not in self._moved:
                self._tie_single(group[0], has_whole_range=has_whole_range)
        if self._moved and all(window.is_derived for _, window in self._moved.values()):
            raise self._make_error(next(iter(self._moved)))
        for group in ranges:
            loose = [bound for bound in group if bound not in self._moved and bound not in self._staying]
            for bound in loose:
                if self._may_belong(bound, is_closed=len(loose) > 1 or bound.operator == "="):
                    raise self._make_error(bound)
        return [(bound.node, self._write(bound, day)) for bound, (day, _) in self._moved.items()]

    def _tie_range(self, group: list[Bound]) -> None:
        if group[0].operator == "=":
            self._tie_equality(group[0])
        for lower in (bound for bound in group if bound.is_lower):
            for upper in (bound for bound in group if bound.is_upper):
                found = Period(lower.edge, upper.edge)
                windows = [window for window in self._named if have_same_days(window.old, found)]
                if any(have_same_days(found, period) for period in self._move.fixed):
                    if windows:
                        raise self._make_error(lower)
                    self._staying |= {lower, upper}
                    continue
                windows = windows or [window for window in self._implied if have_same_days(window.old, found)]
                if len({window.new and (window.new.start, window.new.end) for window in windows}) > 1:
                    raise self._make_error(lower)
                if windows:
                    new = windows[0].new
                    self._set_edge(lower, new.start if new else None, windows[0])
                    self._set_edge(upper, new.end if new else None, windows[0])

    def _tie_equality(self, bound: Bound) -> None:
        """Tie a date that names a whole period: by being it, or by being the first or last day of one unit."""
        day = bound.form.day
        found = Period(day, find_last_day(bound) + DAY) if day.year < date.max.year else None
        windows = [window for window in self._named if have_same_days(window.old, found)]
        if any(have_same_days(found, period) for period in self._move.fixed):
            if windows:
                raise self._make_error(bound)
            return
        windows = windows or [window for window in self._implied if have_same_days(window.old, found)]
        days = [_find_only_unit(window.new, bound.form.unit) for window in windows]
        if not windows and bound.form.unit == "day" and day != self._move.then.now.date():
            for window in self._named:
                old, new = window.old, window.change.new
                is_whole = window.change.keeps_length and _find_only_unit(new, old.unit)
                if _find_only_unit(old, old.unit) and old.end and day in (old.start, old.end - DAY):
                    windows.append(window)
                    days.append((new.start if day == old.start else new.end - DAY) if is_whole and new.end else None)
        if len(set(days)) > 1:
            raise self._make_error(bound)
        if windows:
            self._set_day(bound, days[0], windows[0])

    def _tie_single(self, bound: Bound, *, has_whole_range: bool) -> None:
        """Tie a bound without a partner: one that splits a tied range, or that of a period with an open side."""
        if not bound.is_lower and not bound.is_upper:
            return
        options: list[tuple[date | None, _Window]] = []
        if has_whole_range:
            tied = [window for other, (_, window) in self._moved.items() if other.subject == bound.subject]
            options = [(window.change.new.start, window) for window in tied if window.change.old.start == bound.edge]
        elif all(other.subject == bound.subject for other in self._moved):
            for window in self._named:
                old, new = window.old, window.change.new
                if bound.is_upper and not old.start and old.end == bound.edge:
                    options.append((None if new.start else new.end, window))
                if bound.is_lower and old.start == bound.edge and _reaches_today(old, self._move.then):
                    is_open = _reaches_today(new, self._move.now) and (
                        not window.change.is_other_period
                        or (self._move.now.is_unfinished(new) and self._move.then.is_unfinished(old))
                    )
                    options.append((new.start if is_open else None, window))
        if len({day for day, _ in options}) > 1 or (options and self._is_named_fixed(bound)):
            raise self._make_error(bound)
        if options:
            self._set_edge(bound, *options[0])

    def _set_edge(self, bound: Bound, edge: date | None, window: _Window) -> None:
        self._set_day(bound, edge - make_duration(bound.form.unit, int(bound.is_before_edge)) if edge else None, window)
        if edge and window.change.is_other_period:
            self._require_whole_units(bound, edge, window.change)
        for calendar, day in bound.clock_days:
            period = calendar.parse_period(window.change.old_phrase)
            clock_edge = replace(bound, form=replace(bound.form, day=day)).edge
            if not period or clock_edge not in _list_edges(period, calendar, window):
                raise self._make_error(bound)

    def _set_day(self, bound: Bound, day: date | None, window: _Window) -> None:
        unit = bound.form.unit
        if not day or replace(self._move.now, year_start=1).truncate(day, unit) != day:
            raise UnclearPlace(
                f"{self._quote(bound)} cannot be made to cover “{window.change.new_phrase}” "
                f"on {self._move.now.now.date()}. {WAY_OUT}"
            )
        for calendar, clock_day in bound.clock_days if bound.operator == "=" else ():
            period = calendar.parse_period(window.change.old_phrase)
            if not period or period.start != clock_day:
                raise self._make_error(bound)
        self._moved[bound] = (day, window)

    def _require_whole_units(self, bound: Bound, edge: date, change: PeriodChange) -> None:
        """Refuse an edge inside a unit by which the subject may be stored or computed."""
        grain = (bound.subject and find_stored_grain(self._query, bound.subject)) or change.old.unit
        if grain == "moment" and bound.is_before_edge and not bound.form.moment:
            raise UnclearPlace(
                f"{self._quote(bound)} cuts a day in two, because the column has times of day. "
                "Use `>=` with the first day, and `<` with the day after the last."
            )
        if grain in GRAINS and self._move.now.truncate(edge, grain) != edge:
            raise UnclearPlace(f"{self._quote(bound)} can only cover whole {grain}s. Compare a column of days.")

    def _is_named_fixed(self, bound: Bound) -> bool:
        days = (bound.edge, bound.form.day)
        return any(period.start in days or period.end in days for period in self._move.fixed)

    def _may_belong(self, bound: Bound, *, is_closed: bool) -> bool:
        """Return whether a date that is not tied may have been chosen with a period or the day in mind."""
        today = self._move.then.now.date()
        first, last = bound.form.day, find_last_day(bound)
        own_columns = {origin for other in self._moved for origin in self._list_columns(other)}
        is_on_own_column = not own_columns.isdisjoint(self._list_columns(bound))
        for change in self._move.changes:
            edges = [day for day in (change.old.start, change.old.end, today) if day]
            if self._is_named_fixed(bound) and bound.edge not in edges:
                continue
            if {bound.edge, first} & {*edges, *(edge - _YEAR for edge in edges)}:
                return True
            if bound.is_excluded:
                continue
            previous = change.old.previous()
            earliest = previous.start if previous and previous.start else min(edges)
            if is_on_own_column or not bound.operator:
                earliest = date.min if is_closed else min(earliest, min(edges) - _BASELINE_REACH) + DAY
            if (earliest - last).days <= 1 and first <= max(edges) + DAY:
                return True
        return False

    def _list_columns(self, bound: Bound) -> list[object]:
        return [bound.subject, *self._query.list_origins(bound.subject)] if bound.subject else []

    def _write(self, bound: Bound, day: date) -> exp.Expr:
        text = bound.form.write(day)
        if not bound.clock_days:
            return exp.Literal(this=text, is_string=bound.node.is_string)
        if text == str(day):
            return self._query.dialect.make_time_literal(text, "date")
        is_text = not text.isdigit() or isinstance(bound.node, exp.TimeToStr)
        return exp.Literal(this=text, is_string=is_text)

    def _quote(self, bound: Bound) -> str:
        return self._query.quote((bound.subject and bound.subject.parent) or bound.node)

    def _make_error(self, bound: Bound) -> UnclearPlace:
        periods = " or ".join(f"“{change.old_phrase}” ({change.old})" for change in self._move.changes)
        return UnclearPlace(f"I cannot tell whether {self._quote(bound)} should move with {periods}. {WAY_OUT}")


def _iter_implied_windows(change: PeriodChange, move: Move) -> Iterator[_Window]:
    """Yield the period up to today, and the earlier periods that it may be compared with."""
    pairs = [(change.old, change.new)]
    if move.then.is_unfinished(change.old):
        pairs.append((_cut_at_tomorrow(change.old, move.then), _cut_at_tomorrow(change.new, move.now)))
        yield _Window(change, *pairs[-1])
    is_alike = change.keeps_length and move.then.is_unfinished(change.old) == move.now.is_unfinished(change.new)
    for old, new in pairs:
        if not old.start or not old.end:
            continue
        is_usable = is_alike and new.start and new.end
        earlier = [(old.previous(), new.previous())]
        looks_back = [("year", 1), *([("week", 52), ("week", 1)] if old.unit in ("day", "week") else [])]
        earlier += [(shift_dates(old, *back), shift_dates(new, *back)) for back in looks_back]
        for old_earlier, new_earlier in earlier:
            if old_earlier and new_earlier:
                yield _Window(change, old_earlier, new_earlier if is_usable else None, is_derived=True)
                both = replace(new, start=new_earlier.start) if is_usable else None
                yield _Window(change, replace(old, start=old_earlier.start), both)


def _list_edges(period: Period, calendar: Calendar, window: _Window) -> list[date | None]:
    """Return the days at which the bounds of a window that follows the clock must be."""
    cut = period if window.old == window.change.old else _cut_at_tomorrow(period, calendar)
    return [cut.start, cut.end]


def _cut_at_tomorrow(period: Period, calendar: Calendar) -> Period:
    end = min(period.end or date.max, calendar.now.date() + DAY)
    return replace(period, end=max(end, period.start or end))


def _reaches_today(period: Period, calendar: Calendar) -> bool:
    return not period.end or period.end >= calendar.now.date()


def _find_only_unit(period: Period | None, unit: str) -> date | None:
    """Return the start of a period that is one unit long."""
    return period.start if period and period.start and period.start + make_duration(unit, 1) == period.end else None
