"""Asks the warehouse how far a table is loaded, which tells late data from a drop."""

import re
from dataclasses import dataclass
from datetime import date, timedelta
from statistics import median

from sqlglot import exp

from agents.core.run_context import RunContext
from agents.results.periods import format_day, parse_first_day
from agents.watch.days.detector import MIN_HISTORY_DAYS, judge_days
from data.errors import AnswerTooExpensive, QueryError, QueryTimeout
from data.results import Cell
from kg.semantic.conformance.features import FeatureRecorder
from kg.semantic.join_builder import JoinBuilder
from kg.semantic.measures import MeasureSource
from kg.semantic.query import Unanswerable
from kg.semantic.time_sql import build_period_conditions, build_time_bucket, to_local_time
from kg.text.periods import Period

_DAY = timedelta(days=1)
_WEEK = timedelta(weeks=1)
_COMPARED_WEEKS = 12
_RARE = 0.05
_RARE_IN_QUIET_TABLE = 0.005
_EARLY_MINUTES = 30
_CLOCK_CHANGE_MINUTES = 60
_TIME_OF_DAY = re.compile(r"[ T](\d\d):(\d\d)")


@dataclass(frozen=True)
class Lateness:
    """The days of a table that cannot be taken as complete."""

    first_day: date
    """The first of them. All later days are among them."""
    message: str
    is_certain: bool = True
    """False if the last day has few rows, and nothing shows whether the rest are missing or there were no more."""


@dataclass(frozen=True)
class Loading:
    """The rows that a table has on each day, whatever a metric's filters."""

    table: str
    rows: dict[date, int]
    """Only the days that have any."""
    lateness: Lateness | None


def fetch_loading(source: MeasureSource, first: date, end: date, run: RunContext) -> Loading:
    """Count a source's rows on each day from `first`, and find late days before `end`. Raises `Unanswerable`."""
    tomorrow = run.calendar.now.date() + _DAY
    probed = Period(first, min(end + _WEEK, tomorrow))
    table = run.view.semantic_model.resolve_dimension(source.entity, source.time)[0].entity.table
    found = [(day, row) for row in _probe(source, probed, run, by_day=True) if (day := read_day(row[0]))]
    rows = {day: int(str(row[1])) for day, row in found}
    last = max(rows, default=None)
    if not last or (last < end and probed.end != tomorrow):
        last = read_day(_probe(source, Period(None, tomorrow), run, by_day=False)[0][0])
    if not last:
        return Loading(table, rows, Lateness(first, f"`{table}` has no rows up to today."))
    if last >= end:
        return Loading(table, rows, None)
    last_minutes = {day: _read_minutes(row[2]) for day, row in found}
    lateness = _find_part_day(table, rows, last_minutes, last) or _find_missing_days(table, rows, last, end)
    return Loading(table, rows, lateness)


def read_day(cell: Cell) -> date | None:
    """Read the day of a date or a timestamp."""
    return parse_first_day(str(cell)[: len("2000-01-01")])


def _probe(source: MeasureSource, period: Period, run: RunContext, *, by_day: bool) -> list[list[Cell]]:
    """Return the latest time in a period or, `by_day`, each day with its count of rows and its latest time."""
    recorder = FeatureRecorder(run.view.semantic_model)
    model = recorder.model
    joins = JoinBuilder(model, source.entity, source.time)
    value, attribute = joins.bind_time()
    latest = exp.Max(this=to_local_time(value.copy(), attribute, run.calendar, model.dialect))
    conditions = build_period_conditions(value.copy(), attribute, period, run.calendar, model.dialect)
    if by_day:
        day = build_time_bucket(value.copy(), attribute, "day", run.calendar, model.dialect)
        select = joins.build_select([day, exp.Count(this=exp.Star()), latest], conditions).group_by(day.copy())
    else:
        select = joins.build_select([latest], conditions)
    run.require_conformance(recorder.list_features(select))
    try:
        result = run.view.run(select.sql(model.dialect.name), period.count_units("day") + 1, may_scan=run.may_scan)
    except AnswerTooExpensive as error:  # The answer makes the offer once, at its end.
        raise Unanswerable("I could not check how far the data is loaded, as that would read too much.") from error
    except (QueryError, QueryTimeout) as error:
        raise Unanswerable(f"I could not check how far the data is loaded. {error}") from error
    if result.truncated:
        raise Unanswerable("That period has more days than I may fetch. Name a shorter one.")
    return result.rows


def _find_missing_days(table: str, rows: dict[date, int], last: date, end: date) -> Lateness | None:
    """Find days after the last row that would seldom all be empty. A weekend, or a lull in a quiet table, often is."""
    first = min(rows, default=last)
    are_empty: dict[int, list[bool]] = {}
    for age in range(min(_COMPARED_WEEKS * _WEEK.days, (last - first).days + 1)):
        day = last - age * _DAY
        are_empty.setdefault(day.weekday(), []).append(day != last and day not in rows)
    # A few weeks of one weekday can all have rows by luck, so the typical weekday counts too.
    typical = median(sum(days) / len(days) for days in are_empty.values())
    chance = 1.0
    for offset in range(1, (end - last).days):
        alike = are_empty.get((last + offset * _DAY).weekday(), [])
        # One empty day among them may be a holiday.
        chance *= max((sum(alike) - 1) / max(len(alike) - 1, 1), typical)
        if chance < (_RARE_IN_QUIET_TABLE if typical else _RARE):
            return Lateness(last + _DAY, f"`{table}` has no rows after {format_day(last)}.")
    return None


def _find_part_day(table: str, rows: dict[date, int], last_minutes: dict[date, int], last: date) -> Lateness | None:
    """Find a last day whose rows stop earlier than on other days or, if they have no time of day, are too few."""
    if last not in rows:
        return None
    earlier = [minutes for day, minutes in last_minutes.items() if day < last]
    # In another zone, a bare date has one time in winter and one in summer.
    if max(last_minutes.values()) - min(last_minutes.values()) > _CLOCK_CHANGE_MINUTES:
        alike = [last_minutes[day] for weeks in range(1, _COMPARED_WEEKS) if (day := last - weeks * _WEEK) in rows]
        usual_end = min([sorted(earlier)[len(earlier) // 50], *alike])
        if len(earlier) < MIN_HISTORY_DAYS or last_minutes[last] >= usual_end - _EARLY_MINUTES:
            return None
        hour, minute = divmod(last_minutes[last], 60)
        return Lateness(last, f"`{table}` has no rows after {hour:02}:{minute:02} on {format_day(last)}.")

    first = min(rows)
    counts = [rows.get(first + offset * _DAY, 0) for offset in range((last - first).days + 1)]
    [judgement] = judge_days(counts, len(counts) - 1)
    if not judgement or judgement.direction >= 0:
        return None
    message = (
        f"`{table}` ends on {format_day(last)} with {rows[last]:,} of about {judgement.expected:,.0f} expected rows. "
        "Until later rows arrive, I cannot tell a partly loaded day from a drop."
    )
    return Lateness(last, message, is_certain=False)


def _read_minutes(cell: Cell) -> int:
    match = _TIME_OF_DAY.search(str(cell))
    return 60 * int(match[1]) + int(match[2]) if match else 0
