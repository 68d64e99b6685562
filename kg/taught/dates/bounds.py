"""Finds the dates in a query, and the ranges of days to which they limit its columns."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, time, timedelta, tzinfo

from sqlglot import exp

from data.errors import QueryError
from kg.semantic.spec import GRAINS, Attribute
from kg.taught.dates.literals import DAY, DateForm, read_date
from kg.taught.dates.question_periods import set_day
from kg.taught.editable_sql import EditableSql, UnclearPlace
from kg.text.normalize import reads_clock
from kg.text.periods import Calendar, make_duration

_OPERATORS: dict[type, str] = {
    exp.GTE: ">=",
    exp.GT: ">",
    exp.LT: "<",
    exp.LTE: "<=",
    exp.EQ: "=",
    exp.Like: "=",
    exp.NEQ: "<>",
}
_MIRRORED = {">=": "<=", ">": "<", "<": ">", "<=": ">="}
_CONVERSIONS = (exp.Cast, exp.Paren, exp.TsOrDsToDate, exp.TsOrDsToTimestamp, exp.FromISO8601Timestamp)
_CONVERSION_NAMES = {"date", "datetime", "timestamp", "to_date", "to_timestamp", "julianday", "unixepoch"}
_NAMES_YEAR = re.compile(r"year|%Y|yyyy|\byr\b|month", re.IGNORECASE)
_CLOCK_TEST_DAYS = (0, 1, 3, 45, 200, 430)
"""Bounds that are made from the clock are worked out for the days that are this far ahead."""


@dataclass(frozen=True, eq=False)
class Bound:
    """A date in a query, with what it is compared with."""

    node: exp.Expr
    form: DateForm
    operator: str = ""
    """As if the date stood on the right. Empty if it is not compared as it is."""
    subject: exp.Expr | None = None
    clock_days: tuple[tuple[Calendar, date], ...] = ()
    """If it is made from the clock, its day by several calendars."""

    @property
    def is_lower(self) -> bool:
        return self.operator in (">=", ">")

    @property
    def is_upper(self) -> bool:
        return self.operator in ("<=", "<")

    @property
    def is_before_edge(self) -> bool:
        """Whether the range starts or ends after this date's unit, as with `<=`, and not where the unit begins."""
        return self.form.moment == "last" or (self.operator in (">", "<=") and not self.form.moment)

    @property
    def edge(self) -> date:
        """The first day of the range, or the day after its last."""
        is_shifted = self.is_before_edge and self.form.day.year < date.max.year
        return self.form.day + make_duration(self.form.unit, 1) if is_shifted else self.form.day

    @property
    def is_excluded(self) -> bool:
        """Whether it names days to leave out."""
        predicate = self.node.find_ancestor(exp.Predicate)
        return self.operator == "<>" or bool(predicate and isinstance(_skip_parens(predicate).parent, exp.Not))


def find_bounds(query: EditableSql, calendar: Calendar) -> list[Bound]:
    """Return every literal that is a date."""
    bounds = []
    team_zone = calendar.now.tzinfo or UTC
    for literal in query.tree.find_all(exp.Literal):
        if not literal.name[:4].isdigit():
            continue
        operator, subject = _find_comparison(_climb_conversions(literal))
        may_be_year = bool(subject and _NAMES_YEAR.search(subject.sql())) or isinstance(literal.parent, exp.Func)
        zones = _list_zones(query, subject, team_zone)
        if form := read_date(literal.name, zones, team_zone, may_be_year=may_be_year):
            bounds.append(Bound(literal, form, "" if form.moment == "other" else operator, subject))
    return bounds


def find_clock_bounds(query: EditableSql, calendar: Calendar) -> list[Bound]:
    """Return the bounds that are made from the current date. The warehouse works out their days."""
    bounds = []
    calendars = [set_day(calendar, calendar.now.date() + timedelta(days=days)) for days in _CLOCK_TEST_DAYS]
    for comparison in query.tree.find_all(exp.Between, exp.GTE, exp.GT, exp.LT, exp.LTE, exp.EQ):
        for operand in comparison.iter_expressions():
            operator, subject = _find_comparison(operand)
            if not subject or not reads_clock(operand) or operand.find(exp.Column, exp.Select):
                continue
            texts = _evaluate(query, operand, calendars)
            forms = [form for text in texts if (form := read_date(text, [UTC], UTC, may_be_year=True))]
            if len(forms) == len(calendars) and all(form.moment in ("", "first") for form in forms):
                days = tuple(zip(calendars, (form.day for form in forms), strict=True))
                bounds.append(Bound(operand, _drop_midnight(query, forms[0]), operator, subject, days))
    return bounds


def group_ranges(bounds: list[Bound]) -> list[list[Bound]]:
    """Group the bounds that AND joins on one subject, lower bounds first."""
    groups: dict[object, list[Bound]] = {}
    for bound in bounds:
        root = bound.subject.parent if bound.subject and (bound.is_lower or bound.is_upper) else None
        while root and isinstance(root.parent, exp.And | exp.Paren):
            root = root.parent
        groups.setdefault((id(root), bound.subject) if root else id(bound), []).append(bound)
    return [sorted(group, key=lambda bound: bound.is_upper) for group in groups.values()]


def find_stored_grain(query: EditableSql, subject: exp.Expr) -> str:
    """Return the unit of a subject's times: "moment", "day" or a longer one. It is empty for a computed subject."""
    column = _strip_conversions(subject)
    origin = query.find_origin(column)
    table = query.view.find_table(origin.table) if origin else None
    if not origin or not table:
        return ""
    profile = table.profiles.get(origin.column)
    grains = [profile.time_grain if profile else "", *(entry.grain for entry in _list_attributes(query, column))]
    longest = max((grain for grain in grains if grain in GRAINS), key=GRAINS.index, default="day")
    return "moment" if longest == "day" and column is subject and grains[0] in ("moment", "hour") else longest


def _drop_midnight(query: EditableSql, form: DateForm) -> DateForm:
    """Take a typed engine's midnight for a plain date, which compares the same in the session's zone."""
    is_typed = not query.dialect.has_dynamic_typing and "-" in form.write(form.day)
    return replace(form, write=str) if form.moment and is_typed else form


def _evaluate(query: EditableSql, value: exp.Expr, calendars: list[Calendar]) -> list[str]:
    outputs = [
        exp.alias_(value.transform(_make_clock_setter(query, calendar)), f"day_{number}")
        for number, calendar in enumerate(calendars)
    ]
    try:
        [row] = query.view.run(exp.select(*outputs).sql(query.dialect.name)).rows
    except QueryError as error:
        raise UnclearPlace(f"I cannot work out which day {query.quote(value)} is. Write it as a date.") from error
    return [str(cell) for cell in row]


def _make_clock_setter(query: EditableSql, calendar: Calendar) -> Callable[[exp.Expr], exp.Expr]:
    noon = str(datetime.combine(calendar.now.date(), time(12)))

    def set_clock(node: exp.Expr) -> exp.Expr:
        if not reads_clock(node) or any(map(reads_clock, node.iter_expressions())):
            return node
        if isinstance(node, exp.Literal):
            return exp.convert(noon)
        if isinstance(node, exp.CurrentDate) or node.name.lower() in ("today", "current_date"):
            return query.dialect.make_time_literal(str(calendar.now.date()), "date")
        return query.dialect.make_time_literal(noon, "timestamp")

    return set_clock


def _is_conversion(node: exp.Expr | None) -> bool:
    if isinstance(node, exp.Anonymous):
        return node.name.lower() in _CONVERSION_NAMES and len(node.expressions) == 1
    if isinstance(node, exp.Date | exp.Datetime | exp.Timestamp):
        return len(list(node.iter_expressions())) == 1
    return isinstance(node, _CONVERSIONS)


def _climb_conversions(node: exp.Expr) -> exp.Expr:
    if isinstance(node.parent, exp.UnixToTime) and not any(map(node.parent.args.get, ("format", "zone"))):
        node = node.parent
    while node.parent and _is_conversion(node.parent):
        node = node.parent
    return node


def _strip_conversions(node: exp.Expr) -> exp.Expr:
    while _is_conversion(node) or isinstance(node, exp.Nullif):
        node = node.expressions[0] if isinstance(node, exp.Anonymous) else node.this
    return node


def _skip_parens(node: exp.Expr) -> exp.Expr:
    while isinstance(node.parent, exp.Paren):
        node = node.parent
    return node


def _find_comparison(operand: exp.Expr) -> tuple[str, exp.Expr | None]:
    """Return the operator and the subject that an operand is compared with."""
    parent = operand.parent
    if isinstance(parent, exp.Between) and operand.arg_key in ("low", "high"):
        return ">=" if operand.arg_key == "low" else "<=", parent.this
    if isinstance(parent, exp.In) and operand.arg_key == "expressions":
        return "=" if len(parent.expressions) == 1 else "", parent.this
    if not parent or not (operator := _OPERATORS.get(type(parent))):
        return "", None
    if operand.arg_key == "this":
        return _MIRRORED.get(operator, operator), parent.expression
    return operator, parent.this


def _list_attributes(query: EditableSql, subject: exp.Expr) -> Iterator[Attribute]:
    model = query.view.semantic_model
    for origin in query.list_origins(subject):
        for entity in query.view.list_entities(origin.table):
            for attribute in entity.attributes:
                if attribute.type == "time" and model.find_column(entity, attribute) == origin.column:
                    yield attribute


def _list_zones(query: EditableSql, subject: exp.Expr | None, team_zone: tzinfo) -> list[tzinfo]:
    """Return the zones in which a time that is compared with a subject may be written, the likeliest first."""
    zones: list[tzinfo] = []
    for attribute in _list_attributes(query, subject) if subject else ():
        storage = attribute.storage
        if subject is None or not isinstance(_strip_conversions(subject), exp.Column):
            break
        if storage.encoding == "epoch":
            zones.append(UTC if storage.kind == "date" else team_zone)
        elif storage.kind == "instant" and query.dialect.has_dynamic_typing:
            zones.append(UTC)
        elif storage.kind == "local" and attribute.timezone:
            zones.append(attribute.timezone)
    return [*zones, team_zone, UTC]


def find_last_day(bound: Bound) -> date:
    """Return the last day of the unit that a bound's date names."""
    is_last_year = bound.form.day.year == date.max.year
    return date.max if is_last_year else bound.form.day + make_duration(bound.form.unit, 1) - DAY
