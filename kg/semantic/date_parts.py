"""The day of the week, the hour and the month of the year of a metric's time, as dimensions."""

from dataclasses import dataclass

from sqlglot import exp

from kg.semantic import time_sql
from kg.semantic.join_builder import METRIC_TIME, JoinBuilder
from kg.semantic.query import Unanswerable
from kg.semantic.spec import Value
from kg.text.periods import MONTHS, WEEKDAYS, Calendar

DAY_OF_WEEK = f"{METRIC_TIME}.day_of_week"
HOUR_OF_DAY = f"{METRIC_TIME}.hour_of_day"
MONTH_OF_YEAR = f"{METRIC_TIME}.month_of_year"


@dataclass(frozen=True)
class DatePart:
    column: str
    part: str
    """As `Dialect.extract_date_part` calls it."""
    grain: str
    """The stored time must be at least this fine."""
    names: tuple[str, ...] = ()
    """The names of the values 1, 2, 3 and so on, if they have names."""

    def build_number(self, joins: JoinBuilder, calendar: Calendar) -> exp.Expr:
        value, attribute = joins.bind_time()
        time_sql.require_grain(attribute, self.grain)
        if self.part == "hour" and attribute.storage.kind == "date":
            raise Unanswerable(f"`{attribute.name}` holds dates with no time of day, so it has no hours.")
        dialect = joins.model.dialect
        return dialect.extract_date_part(time_sql.to_local_time(value, attribute, calendar, dialect), self.part)

    def build_label(self, joins: JoinBuilder, calendar: Calendar) -> exp.Expr:
        number = self.build_number(joins, calendar)
        return _build_lookup(number, dict(enumerate(self.names, 1))) if self.names else number

    def build_sort_key(self, label: exp.Expr, calendar: Calendar) -> exp.Expr:
        """Return the position of a label in the team's week or in the year."""
        first = calendar.week_start if self.part == "weekday" else 0
        positions = {name: (index - first) % len(self.names) for index, name in enumerate(self.names)}
        return _build_lookup(label, positions) if self.names else label

    def to_number(self, value: Value) -> Value:
        if not isinstance(value, str):
            return value
        if value.title() not in self.names:
            raise Unanswerable(f"“{value}” is not a {self.column.replace('_', ' ')}.")
        return self.names.index(value.title()) + 1


DATE_PARTS = {
    DAY_OF_WEEK: DatePart("day_of_week", "weekday", "day", tuple(name.title() for name in WEEKDAYS)),
    HOUR_OF_DAY: DatePart("hour_of_day", "hour", "day"),
    MONTH_OF_YEAR: DatePart("month_of_year", "month", "month", tuple(name.title() for name in MONTHS)),
}


def _build_lookup(subject: exp.Expr, results: dict[int, str] | dict[str, int]) -> exp.Expr:
    branches = [exp.If(this=exp.convert(value), true=exp.convert(result)) for value, result in results.items()]
    return exp.Case(this=subject, ifs=branches)
