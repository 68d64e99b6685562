"""Asks the warehouse whether the rows of a period's last days are in, which the last build cannot know."""

from dataclasses import dataclass, replace
from datetime import date, timedelta
from itertools import pairwise

from sqlglot import exp

from agents.core.run_context import RunContext
from agents.results.periods import parse_first_day
from data.errors import QueryError, QueryTimeout
from kg.semantic.measures import MeasureSource
from kg.semantic.statement import Statement
from kg.semantic.time_sql import build_time_bucket, to_local_time
from kg.text.periods import Period, make_duration

WEEKS_OF_HISTORY = 8
MIN_WEEKS_OF_HISTORY = 3
MIN_ROWS_TO_JUDGE = 10
"""With fewer rows on a usual day, a thin one is chance."""
_DAY = timedelta(days=1)
_WEEK = timedelta(weeks=1)


@dataclass(frozen=True)
class DataEnd:
    """Where rows stop that should have gone on."""

    end: date
    """The first day that is not, or not all, in."""
    is_partial: bool = False
    """That day has some rows, but far fewer than usual."""


def find_early_end(source: MeasureSource, period: Period, run: RunContext) -> DataEnd | None:
    """Return where a source's rows stop, if days of the period that usually have rows are missing.

    All of the table's rows count, so that a filter's quiet days are not taken for late data.
    """
    if not source.time:
        return None
    source = replace(source, conditions=())
    calendar = run.calendar
    try:
        grain = _start_statement(source, run).start_joins(source).bind_time()[1].grain
        current = calendar.truncate(calendar.now.date(), grain)
        due = calendar.truncate(min(period.end or current, current), grain)
        last = _fetch_last_day(source, Period(None, current + make_duration(grain, 1)), run)
        if not last or last >= due:
            return None
        if grain != "day":
            end = calendar.truncate(last, grain) + make_duration(grain, 1)
            return DataEnd(end) if end < due else None
        counts = _count_rows_by_day(source, Period(last - WEEKS_OF_HISTORY * _WEEK, last + _DAY), run)
    except (QueryError, QueryTimeout):  # The figure's own query says what is wrong, and warns from the last build.
        return None
    return judge_last_days(counts, due) if counts else None


def judge_last_days(counts: dict[date, int], due: date) -> DataEnd | None:
    """Return where the rows stop, if the days before `due` are emptier than the weeks before lead one to expect."""
    first, last = min(counts), max(counts)

    def list_usual_counts(day: date) -> list[int]:
        return [counts.get(other, 0) for other in _list_days(first, last) if other.weekday() == day.weekday()]

    usual = list_usual_counts(last)
    if len(usual) >= MIN_WEEKS_OF_HISTORY and min(usual) >= MIN_ROWS_TO_JUDGE and counts[last] < min(usual) / 2:
        return DataEnd(last, is_partial=True)
    missing = _list_days(last + _DAY, min(due, last + _DAY + _WEEK))
    lacks_a_working_day = any(
        len(usual) >= MIN_WEEKS_OF_HISTORY and usual.count(0) <= len(usual) // 4
        for usual in map(list_usual_counts, missing)
    )
    longest_gap = max((b - a for a, b in pairwise(sorted(counts))), default=WEEKS_OF_HISTORY * _WEEK)
    return DataEnd(last + _DAY) if lacks_a_working_day or due - _DAY - last > longest_gap else None


def _list_days(start: date, end: date) -> list[date]:
    return [start + offset * _DAY for offset in range((end - start).days)]


def _start_statement(source: MeasureSource, run: RunContext) -> Statement:
    return Statement(run.view.semantic_model, run.calendar, [source.entity])


def _fetch_last_day(source: MeasureSource, period: Period, run: RunContext) -> date | None:
    statement = _start_statement(source, run)
    joins = statement.start_joins(source)
    time = to_local_time(*joins.bind_time(), run.calendar, statement.dialect)
    select = statement.select_rows(joins, {"last_time": exp.Max(this=time)}, source, (), period)
    [[cell]] = run.view.run(select.sql(statement.dialect.name), may_scan=run.may_scan).rows
    return parse_first_day(str(cell)[: len("2000-01-01")])


def _count_rows_by_day(source: MeasureSource, period: Period, run: RunContext) -> dict[date, int]:
    statement = _start_statement(source, run)
    joins = statement.start_joins(source)
    day = build_time_bucket(*joins.bind_time(), "day", run.calendar, statement.dialect)
    outputs = {"row_day": day, "row_count": exp.Count(this=exp.Star())}
    select = statement.select_rows(joins, outputs, source, (), period).group_by(day.copy())
    rows = run.view.run(select.sql(statement.dialect.name), period.count_units("day"), may_scan=run.may_scan).rows
    return {day: int(str(count)) for cell, count in rows if (day := parse_first_day(cell))}
