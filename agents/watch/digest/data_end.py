"""Finds where a metric's data stops early, for a time that is stored by day or by a longer unit."""

from dataclasses import dataclass
from datetime import date, timedelta

from sqlglot import exp

from agents.core.run_context import RunContext
from agents.results.periods import format_day
from agents.watch.days.loading import fetch_loading, read_day
from data.errors import QueryError, QueryTimeout
from kg.semantic.conformance.features import FeatureRecorder
from kg.semantic.join_builder import JoinBuilder
from kg.semantic.measures import MeasureSource
from kg.semantic.time_sql import build_period_conditions, to_local_time
from kg.text.periods import Period, make_duration

_HISTORY = timedelta(weeks=16)


@dataclass(frozen=True)
class DataEnd:
    """Where rows stop that should have gone on."""

    end: date
    """The first day that is not, or may not be, all in."""
    message: str


def find_early_end(source: MeasureSource, period: Period, run: RunContext) -> DataEnd | None:
    """Ask the warehouse whether days of the period that should have rows lack them, which the build cannot know."""
    if not source.time:
        return None
    calendar = run.calendar
    joins = JoinBuilder(run.view.semantic_model, source.entity, source.time)
    try:
        grain = joins.bind_time()[1].grain
        due = calendar.truncate(min(period.end or date.max, calendar.now.date()), grain)
        if grain != "day":
            return _find_missing_unit(source, due, run)
        lateness = fetch_loading(source, due - _HISTORY, due, run).lateness
    except (QueryError, QueryTimeout):  # The figure's own query says what is wrong, and warns from the last build.
        return None
    return DataEnd(lateness.first_day, lateness.message) if lateness else None


def _find_missing_unit(source: MeasureSource, due: date, run: RunContext) -> DataEnd | None:
    """Return where rows that are stored by week, month, quarter or year stop, if that is before `due`."""
    calendar = run.calendar
    recorder = FeatureRecorder(run.view.semantic_model)
    joins = JoinBuilder(recorder.model, source.entity, source.time)
    dialect = joins.model.dialect
    value, attribute = joins.bind_time()
    unit = make_duration(attribute.grain, 1)
    latest = exp.Max(this=to_local_time(value.copy(), attribute, calendar, dialect))
    conditions = build_period_conditions(value.copy(), attribute, Period(None, due + unit), calendar, dialect)
    select = joins.build_select([latest], conditions)
    run.require_conformance(recorder.list_features(select))
    [[cell]] = run.view.run(select.sql(dialect.name), may_scan=run.may_scan).rows
    last = read_day(cell)
    if not last or (end := calendar.truncate(last, attribute.grain) + unit) >= due:
        return None
    return DataEnd(end, f"The data ends with the {attribute.grain} of {format_day(last)}.")
