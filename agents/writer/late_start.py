"""Asks the warehouse whether the rows begin within a period, where the build could not read their first date."""

from datetime import date, timedelta

from sqlglot import exp

from agents.core.run_context import RunContext
from data.errors import QueryError, QueryTimeout
from kg.metric_questions.date_coverage import is_range_unread
from kg.semantic.data_span import MIN_TOLERANCE_DAYS
from kg.semantic.join_builder import JoinBuilder
from kg.semantic.measures import MeasureSource
from kg.semantic.time_sql import build_period_conditions, build_time_bucket
from kg.text.periods import Period

_LOOK_BACK = timedelta(days=31)
"""Rows this long before a period show that the data began in time. Looking further back would read more."""


def find_late_start(source: MeasureSource, period: Period, run: RunContext) -> date | None:
    """Return the day up to which a period and the weeks before it have no rows, if the build could not tell.

    That is the first day with rows, unless it is among the period's first days, or else the period's end.
    """
    if not period.start or not is_range_unread(source, run.view):
        return None
    model = run.view.semantic_model
    joins = JoinBuilder(model, source.entity, source.time)
    value, attribute = joins.bind_time()
    if attribute.grain != "day":
        return None
    day = build_time_bucket(value.copy(), attribute, "day", run.calendar, model.dialect)
    days = Period(period.start - _LOOK_BACK, period.end)
    conditions = build_period_conditions(value, attribute, days, run.calendar, model.dialect)
    sql = joins.build_select([exp.Min(this=day)], conditions).sql(model.dialect.name)
    try:
        if sql not in run.first_days:
            [[cell]] = run.view.run(sql, may_scan=run.may_scan).rows
            run.first_days[sql] = None if cell is None else date.fromisoformat(str(cell))
    except (QueryError, QueryTimeout, ValueError):
        return None
    first = run.first_days[sql]
    if first is None:
        return period.end
    return first if (first - period.start).days > MIN_TOLERANCE_DAYS else None
