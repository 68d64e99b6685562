"""Reduces any metric query to the one comparison that a "why" about it explains."""

from kg.semantic.query import MetricQuery, Unanswerable
from kg.text.periods import Calendar, Period, make_duration


def choose_comparison(asked: MetricQuery, calendar: Calendar) -> tuple[MetricQuery, list[str]]:
    """Return the comparison of the metric's total, and what to say of that choice. Raises `Unanswerable`."""
    if len(asked.metrics) > 1:
        raise Unanswerable("I can explain the change of one metric at a time. Name the one that you mean.")
    if asked.records or asked.count_groups:
        raise Unanswerable("I can explain the change of a metric, but not of a list or its length. Name the metric.")
    if asked.grain and asked.limit and not asked.dimensions:
        raise Unanswerable(f"Name the {asked.grain} whose change I should explain.")

    period, remarks = _choose_period(asked, calendar)
    if transform := name_transform(asked):
        remarks.append(f"This explains the metric itself, not its {transform}.")
    picks_groups = asked.limit or asked.thresholds
    if picks_groups:
        remarks.append("This explains the change of the whole, not only of the rows that were listed.")
    # A ranking's own "is set" conditions go with it.
    conditions = [condition for condition in asked.conditions if not (picks_groups and condition.operator == "is_set")]
    comparison = MetricQuery(
        metrics=asked.metrics,
        conditions=conditions,
        filters=asked.filters,
        period=period,
        compare=True,
        compare_to="" if _explains_one_row(asked) and asked.period else asked.compare_to,
        term_uses=asked.term_uses,
    )
    return comparison, remarks


def name_transform(query: MetricQuery) -> str:
    """Name the figure that a query shows in place of the plain metric, if any."""
    if query.share:
        return "share"
    if query.running:
        return "running total"
    return "average" if query.rolling or query.average_per else ""


def _explains_one_row(query: MetricQuery) -> bool:
    """Return whether the change is that of a series' last row, and not of its whole period against another."""
    compares_whole = query.compare and query.period and query.compare_to != f"previous {query.grain}"
    return bool(query.grain) and not compares_whole


def _choose_period(query: MetricQuery, calendar: Calendar) -> tuple[str, list[str]]:
    if query.period and not _explains_one_row(query):
        return query.period, []
    period = calendar.parse_period(query.period)
    if query.grain and period and period.end and period.end <= calendar.now.date():
        end = calendar.truncate(period.end, query.grain)
        remark = f"The change is that of the period's last whole {query.grain}. Name another to see that one's."
        return str(Period(end - make_duration(query.grain, 1), end)), [remark]
    phrase = "yesterday" if query.grain == "day" else f"last {query.grain or 'month'}"
    return phrase, [f"The change is that of {phrase}. Name another period to see that one's."]
