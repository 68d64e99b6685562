"""The day of the week, the hour and the month of the year of a metric's time, as dimensions."""

import operator
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date, timedelta

from sqlglot import exp

from kg.semantic import time_sql
from kg.semantic.join_builder import METRIC_TIME, JoinBuilder
from kg.semantic.query import Condition, Unanswerable
from kg.semantic.spec import Value
from kg.text.periods import MONTHS, WEEKDAYS, Calendar, Period

DAY_OF_WEEK = f"{METRIC_TIME}.day_of_week"
HOUR_OF_DAY = f"{METRIC_TIME}.hour_of_day"
MONTH_OF_YEAR = f"{METRIC_TIME}.month_of_year"
_HOURS_PER_DAY = 24
_COMPARISONS = {">": operator.gt, ">=": operator.ge, "<": operator.lt, "<=": operator.le}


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

    def to_number(self, value: Value) -> int:
        """Return the number of a value that is given by its name or its number."""
        text = str(value).title().removesuffix(".0")
        if text in self.names:
            return self.names.index(text) + 1
        numbers = range(1, len(self.names) + 1) if self.names else range(_HOURS_PER_DAY + 1)
        if text not in map(str, numbers):
            raise Unanswerable(f"“{value}” is not a valid {self.column.replace('_', ' ')}.")
        return int(text)

    def read_number(self, day: date) -> int:
        """Return a day's weekday or month, as `build_number` gives it."""
        return day.isoweekday() if self.part == "weekday" else day.month

    def read_label(self, day: date) -> str:
        return self.names[self.read_number(day) - 1]


DATE_PARTS = {
    DAY_OF_WEEK: DatePart("day_of_week", "weekday", "day", tuple(name.title() for name in WEEKDAYS)),
    HOUR_OF_DAY: DatePart("hour_of_day", "hour", "day"),
    MONTH_OF_YEAR: DatePart("month_of_year", "month", "month", tuple(name.title() for name in MONTHS)),
}


def list_parts_that_select(unit: str) -> list[str]:
    """Return the date parts that take or leave each such unit as a whole, and do not cut it up."""
    return {"day": [DAY_OF_WEEK, MONTH_OF_YEAR], "month": [MONTH_OF_YEAR]}.get(unit, [])


def is_selected(day: date, conditions: Iterable[Condition]) -> bool:
    """Return whether a day meets those of the conditions that are on its weekday or month."""
    return all(
        _meets(day, condition) for condition in conditions if condition.dimension in (DAY_OF_WEEK, MONTH_OF_YEAR)
    )


def has_selected_day(window: Period, conditions: Iterable[Condition]) -> bool:
    if not window.start or not window.end:
        return True
    days = (window.start + timedelta(days=index) for index in range((window.end - window.start).days))
    return any(is_selected(day, conditions) for day in days)


def _meets(day: date, condition: Condition) -> bool:
    part = DATE_PARTS[condition.dimension]
    number = part.read_number(day)
    given = [part.to_number(value) for value in condition.values]
    if compare := _COMPARISONS.get(condition.operator):
        return all(compare(number, bound) for bound in given)
    return condition.operator == "is_set" or (number in given) == (condition.operator == "is")


def _build_lookup(subject: exp.Expr, results: dict[int, str] | dict[str, int]) -> exp.Expr:
    branches = [exp.If(this=exp.convert(value), true=exp.convert(result)) for value, result in results.items()]
    return exp.Case(this=subject, ifs=branches)
