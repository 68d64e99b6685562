"""Whether the data reaches over a request's period. Where it does not, a figure is low for want of rows."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, timedelta

from kg.schema.issues import Issue
from kg.semantic.compiler import CompiledQuery
from kg.semantic.measures import MeasureSource
from kg.text.periods import Period
from kg.view import View

PARTLY_COVERED = "partly_covered"
MIN_LULL_DAYS, LULL_IN_GAPS = 2, 3


@dataclass(frozen=True)
class DateRange:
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


def find_time_column(rows: MeasureSource, view: View) -> tuple[str, str]:
    [time] = view.semantic_model.resolve_dimension(rows.entity, rows.time)
    attribute = time.attribute
    return time.entity.table, (
        view.semantic_model.find_column(time.entity, attribute) or attribute.sql
    ) if attribute else ""


def find_date_ranges(compiled: CompiledQuery, view: View) -> list[DateRange | None]:
    """For each kind of row that is counted. None where it is not known."""
    dated = [find_time_column(it.source, view) if it.source.time else ("", "") for it in compiled.measures]
    return [_reach(label, column, view) for label, column in dict.fromkeys(dated)]


def describe_gap(period: Period | None, reaches: list[DateRange | None]) -> str:
    """Says where the data is, if none of it is in the period."""
    is_beyond = period and all(it and it.misses(period) for it in reaches)
    return f"At the last build, {' and '.join(map(str, reaches))}." if is_beyond else ""


def check_coverage(
    period: Period | None, compare: bool, reaches: list[DateRange | None], today: date
) -> Iterator[Issue]:
    """Data that starts late is only a fault in a comparison: a total since its start is still the total."""
    if not period:
        return
    before = period.previous() if compare else None
    last_day = min(period.end or today, today) - timedelta(days=1)
    for reach in filter(None, reaches):
        if reach.ends_before(last_day) or (before and before.start and reach.starts_after(before.start)):
            doubt = "both periods, so the change may be" if compare else "the whole period, so there may be"
            yield Issue("warning", PARTLY_COVERED, f"At the last build, {reach}. That is not {doubt} missing data.")


def _reach(label: str, column: str, view: View) -> DateRange | None:
    table = view.find_table(label) if label else None
    if table and (about := table.profiles.get(column)):
        with suppress(ValueError):  # No span, or one that holds no dates.
            first, last = map(date.fromisoformat, about.span)
            lull = max(MIN_LULL_DAYS, LULL_IN_GAPS * (last - first).days // about.distinct)
            return DateRange(f"{label}.{column}", first, last, lull)
    return None
