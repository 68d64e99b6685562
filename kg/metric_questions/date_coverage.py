"""Checks that the data covers a query's period. Where it does not, a figure is low only because rows are missing."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, timedelta
from typing import NamedTuple

from kg.schema.issues import Issue
from kg.semantic.compiler import CompiledQuery
from kg.semantic.data_span import MIN_TOLERANCE_DAYS, TOLERATED_AVERAGE_GAPS
from kg.semantic.measures import MeasureSource
from kg.semantic.model import get_value_source
from kg.semantic.spec import Entity
from kg.semantic.time_storage import TimeStorage
from kg.text.periods import Period
from kg.view import View

PARTLY_COVERED = "partly_covered"


@dataclass(frozen=True)
class DateRange:
    """The first and last date in a column at the last build."""

    column: str
    first: date
    last: date
    tolerance_days: int
    """How many days may pass without a row before data counts as missing."""

    def __str__(self) -> str:
        return f"{self.column} ran from {self.first} to {self.last}"

    def is_outside(self, period: Period) -> bool:
        return (period.start or date.min) > self.last or (period.end or date.max) <= self.first

    def starts_after(self, day: date) -> bool:
        return (self.first - day).days > self.tolerance_days

    def ends_before(self, day: date) -> bool:
        return (day - self.last).days > self.tolerance_days


class TimeColumn(NamedTuple):
    entity: str
    table: str
    column: str
    """The column's name, or else the attribute's SQL."""
    storage: TimeStorage


def list_time_columns(entity_name: str, view: View) -> list[str]:
    """Return the columns of an entity's table that hold times, whether by their type or as a time attribute."""
    model = view.semantic_model
    entity = model.get(Entity, entity_name)
    table = view.find_table(entity.table)
    profiled = [name for name, profile in table.profiles.items() if profile.kind == "time"] if table else []
    modelled = [model.find_column(entity, attribute) for attribute in entity.attributes if attribute.type == "time"]
    return list(dict.fromkeys([*profiled, *filter(None, modelled)]))


def find_time_column(source: MeasureSource, view: View) -> TimeColumn | None:
    """Return what dates a measure's rows, or None if they have no time."""
    if not source.time:
        return None
    [time] = view.semantic_model.resolve_dimension(source.entity, source.time)
    if not time.attribute:
        return None
    column = get_value_source(view.semantic_model, time.entity, time.attribute)
    return TimeColumn(time.entity.name, time.entity.table, column, time.attribute.storage)


def find_date_ranges(compiled: CompiledQuery, view: View) -> list[DateRange | None]:
    """Return the range of each time column that the query's measures use, with None for an unknown range."""
    columns = dict.fromkeys(find_time_column(measure.source, view) for measure in compiled.measures)
    return [_load_date_range(column, view) if column else None for column in columns]


def is_range_unread(source: MeasureSource, view: View) -> bool:
    """Return whether the first and last date of a measure's rows are unknown, because the build skipped its table."""
    time = find_time_column(source, view)
    table = view.find_table(time.table) if time else None
    return bool(time and table and table.skip_reason and not _load_date_range(time, view))


def describe_gap(period: Period | None, date_ranges: list[DateRange | None]) -> str | None:
    """Say which dates the data has, if it is known that none of them is in the period."""
    if period and all(date_range and date_range.is_outside(period) for date_range in date_ranges):
        return f"When I last checked the data, {' and '.join(map(str, date_ranges))}."
    return None


def check_coverage(
    period: Period | None, previous: Period | None, date_ranges: list[DateRange | None], today: date
) -> Iterator[Issue]:
    """Yield a warning for each date range that covers only a part of the period, or of the one it is compared with.

    Data that starts late matters only in a comparison: a total since the data began is still the total.
    """
    if not period:
        return
    periods = [period, previous] if previous else [period]
    starts = [compared.start for compared in periods if compared.start] if previous else []
    last_day = min(max(covered.end or today for covered in periods), today) - timedelta(days=1)
    if previous:
        consequence = "That does not cover both periods, so the change may be due to missing data."
    else:
        consequence = "That does not cover the whole period, so data may be missing."
    for date_range in filter(None, date_ranges):
        if any(map(date_range.starts_after, starts)) or date_range.ends_before(last_day):
            yield Issue("warning", PARTLY_COVERED, f"When I last checked the data, {date_range}. {consequence}")


def _load_date_range(time: TimeColumn, view: View) -> DateRange | None:
    table = view.find_table(time.table)
    profile = table.profiles.get(time.column) if table else None
    if not profile:
        return None
    try:
        first, last = map(time.storage.read_day, profile.span)
    except ValueError:  # The profile has no span, or one that is not of dates.
        return None
    usual_gaps_days = TOLERATED_AVERAGE_GAPS * (last - first).days // profile.distinct if profile.distinct else 0
    return DateRange(f"{time.table}.{time.column}", first, last, max(MIN_TOLERANCE_DAYS, usual_gaps_days))
