"""Checks on a metric query's time of day, which need more than the semantic model."""

from collections.abc import Iterator
from datetime import UTC, datetime

from sqlglot import exp

from agents.core.run_context import RunContext
from data.errors import QueryError, QueryTimeout
from kg.schema.issues import Issue
from kg.semantic.compiler import CompiledQuery
from kg.semantic.data_span import find_data_span, find_profile
from kg.semantic.date_parts import DATE_PARTS, HOUR_OF_DAY
from kg.semantic.join_builder import JoinBuilder
from kg.semantic.measures import MeasureSource
from kg.semantic.model import Dimension
from kg.semantic.query import MetricQuery, Unanswerable
from kg.semantic.spec import Attribute
from kg.text.periods import Calendar

_WINTER_AND_SUMMER = (1, 7)


def require_times_of_day(query: MetricQuery, compiled: CompiledQuery, run: RunContext) -> None:
    """Refuse to group or filter by hour if a timestamp holds only midnights, and so is really a date."""
    if HOUR_OF_DAY not in query.dimensions_in_use:
        return
    for source in dict.fromkeys(measure.source for measure in compiled.measures):
        time = run.view.semantic_model.resolve_dimension(source.entity, source.time)[0]
        if not _has_several_times_a_day(time, run) and not _find_time_of_day(source, run):
            raise Unanswerable(
                f"`{time.name}` holds dates with no time of day, so it has no hours. Ask by day or by day of week."
            )


def warn_of_unfinished_comparison(compiled: CompiledQuery) -> Iterator[Issue]:
    """Yield a warning if a comparison includes today, as "today vs yesterday" must."""
    if compiled.compares_unfinished:
        text = "Today is not over, so part of a day is set against a whole one. Compare yesterday for a fair change."
        yield Issue("warning", "unfinished_day", text)


def _has_several_times_a_day(time: Dimension, run: RunContext) -> bool:
    """Return whether the last build saw more distinct values than days, which spares a query."""
    model = run.view.semantic_model
    profile = find_profile(time, model)
    span = find_data_span([time], model)
    return bool(profile and span and (profile.distinct or 0) > (span.last - span.first).days + 1)


def _find_time_of_day(source: MeasureSource, run: RunContext) -> bool:
    """Ask the warehouse whether any row has an hour other than midnight."""
    model = run.view.semantic_model
    joins = JoinBuilder(model, source.entity, source.time)
    hour = DATE_PARTS[HOUR_OF_DAY].build_number(joins, run.calendar)
    midnights = _list_midnight_hours(joins.bind_time()[1], run.calendar)
    probe = joins.build_select([exp.convert(1)], [hour.isin(*midnights).not_()]).limit(1)
    try:
        return bool(run.view.run(probe.sql(model.dialect.name)).rows)
    except (QueryError, QueryTimeout) as error:
        raise Unanswerable(f"I could not check whether `{source.time}` holds a time of day. Ask by day.") from error


def _list_midnight_hours(attribute: Attribute, calendar: Calendar) -> list[int]:
    """Return the team's hours at which a bare date would fall, written in their zone or the stored one."""
    stored_zone = UTC if attribute.storage.kind == "instant" else attribute.timezone or calendar.now.tzinfo
    midnights = (datetime(calendar.now.year, month, 1, tzinfo=stored_zone) for month in _WINTER_AND_SUMMER)
    return sorted({0, *(midnight.astimezone(calendar.now.tzinfo).hour for midnight in midnights)})
