"""Whether the data reaches over a request's period. Where it does not, a figure is low for want of rows."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, timedelta

from kg.schema.issues import Issue
from kg.semantic.compiler import Compiled
from kg.semantic.measures import Rows
from kg.text.periods import Period
from kg.view import View

PARTLY_COVERED = "partly_covered"
MIN_LULL_DAYS, LULL_IN_GAPS = 2, 3


@dataclass(frozen=True)
class Reach:
    column: str
    first: date
    last: date
    lull: int
    """Days without a row that mean nothing: a weekend, or a few of the usual gaps between rows."""

    def __str__(self) -> str:
        return f"{self.column} ran from {self.first} to {self.last}"

    def misses(self, period: Period) -> bool:
        return (period.start or date.min) > self.last or (period.end or date.max) <= self.first

    def starts_after(self, day: date) -> bool:
        return (self.first - day).days > self.lull

    def ends_before(self, day: date) -> bool:
        return (day - self.last).days > self.lull


def time_column(rows: Rows, view: View) -> tuple[str, str]:
    [time] = view.model.readings(rows.entity, rows.time)
    attribute = time.attribute
    return time.entity.table, (view.model.column_of(time.entity, attribute) or attribute.sql) if attribute else ""


def reaches_of(compiled: Compiled, view: View) -> list[Reach | None]:
    """For each kind of row that is counted. None where it is not known."""
    dated = [time_column(it.rows, view) if it.rows.time else ("", "") for it in compiled.measures]
    return [_reach(label, column, view) for label, column in dict.fromkeys(dated)]


def beyond(period: Period | None, reaches: list[Reach | None]) -> str:
    """Says where the data is, if none of it is in the period."""
    is_beyond = period and all(it and it.misses(period) for it in reaches)
    return f"At the last build, {' and '.join(map(str, reaches))}." if is_beyond else ""


def shortfalls(period: Period | None, compare: bool, reaches: list[Reach | None], today: date) -> Iterator[Issue]:
    """Data that starts late is only a fault in a comparison: a total since its start is still the total."""
    if not period:
        return
    before = period.previous() if compare else None
    last_day = min(period.end or today, today) - timedelta(days=1)
    for reach in filter(None, reaches):
        if reach.ends_before(last_day) or (before and before.start and reach.starts_after(before.start)):
            doubt = "both periods, so the change may be" if compare else "the whole period, so there may be"
            yield Issue("warning", PARTLY_COVERED, f"At the last build, {reach}. That is not {doubt} missing data.")


def _reach(label: str, column: str, view: View) -> Reach | None:
    table = view.named(label) if label else None
    if table and (about := table.profiles.get(column)):
        with suppress(ValueError):  # No span, or one that holds no dates.
            first, last = map(date.fromisoformat, about.span)
            lull = max(MIN_LULL_DAYS, LULL_IN_GAPS * (last - first).days // about.distinct)
            return Reach(f"{label}.{column}", first, last, lull)
    return None
