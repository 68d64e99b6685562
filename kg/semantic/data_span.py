"""The days that had rows at the last build, which tell a period with no rows from one with no data."""

from dataclasses import dataclass
from datetime import date, timedelta

from kg.schema.tables import ColumnProfile, KnownTable
from kg.semantic.model import Dimension, SemanticModel, get_value_source
from kg.text.periods import Calendar, make_duration

EARLIEST_DAY = date(1800, 1, 1)
LATEST_DAY = date(2200, 1, 1)
"""Days beyond these two are placeholders, and too near the ends of the calendar to count from."""
_DAY = timedelta(days=1)
MIN_TOLERANCE_DAYS = 2  # A weekend.
TOLERATED_AVERAGE_GAPS = 3


@dataclass(frozen=True)
class DataSpan:
    first: date
    last: date
    tolerance: timedelta
    """How long there may be no row before data counts as missing."""

    def find_start(self, unit: str, calendar: Calendar, *, is_whole: bool) -> date:
        """Return the start of the first unit with data. With `is_whole`, skip one that the data enters late."""
        start = calendar.truncate(self.first, unit)
        return start + make_duration(unit, 1) if is_whole and self.first - start > self.tolerance else start

    def find_end(self, unit: str, calendar: Calendar, *, is_whole: bool) -> date | None:
        """Return the end of the last unit with data, as `find_start` does, or None if rows still come in."""
        if calendar.now.date() - self.last <= self.tolerance:
            return None
        start = calendar.truncate(self.last, unit)
        end = start + make_duration(unit, 1)
        return start if is_whole and end - _DAY - self.last > self.tolerance else end


def find_profile(time: Dimension, model: SemanticModel) -> ColumnProfile | None:
    table = model.get_table(time.entity)
    if not time.attribute or not isinstance(table, KnownTable):
        return None
    return table.profiles.get(get_value_source(model, time.entity, time.attribute))


def find_data_span(times: list[Dimension], model: SemanticModel) -> DataSpan | None:
    """Return the span of several times together, if it is known for each."""
    days: list[date] = []
    tolerance = MIN_TOLERANCE_DAYS * _DAY
    for time in times:
        profile = find_profile(time, model)
        if not profile or not time.attribute:
            return None
        try:
            first, last = map(time.attribute.storage.read_day, profile.span)
        except ValueError:  # The profile has no span, or one that is not of dates.
            return None
        days += [first, last]
        tolerance = max(tolerance, TOLERATED_AVERAGE_GAPS * (last - first) / max(profile.estimated_distinct, 1))
    if not days:
        return None
    days = [min(max(day, EARLIEST_DAY), LATEST_DAY) for day in days]
    return DataSpan(min(days), max(days), tolerance)
