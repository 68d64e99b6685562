"""Refuses a metric query whose parts do not fit together."""

import math

from kg.semantic.date_parts import list_parts_that_select
from kg.semantic.measures import MeasureSource
from kg.semantic.model import ROWS_OF_ENTITY
from kg.semantic.query import MetricQuery, Unanswerable
from kg.semantic.spec import Metric

MAX_LIMIT = 10**9


def validate_query(query: MetricQuery, metrics: list[Metric]) -> None:
    if not metrics or len({metric.name for metric in metrics}) != len(metrics):
        raise Unanswerable("Name at least one metric, and each metric only once.")
    if query.limit < 0:
        raise Unanswerable("A limit cannot be negative. Use 0 for all rows.")
    if query.limit > MAX_LIMIT:
        raise Unanswerable("That limit is too large. Use 0 for all rows.")
    if not all(math.isfinite(threshold.value) for threshold in query.thresholds):
        raise Unanswerable("A threshold needs a finite number.")
    if query.compare_to and not query.compare:
        raise Unanswerable("`compare_to` needs `compare` to be true.")
    uses_figures = query.has_figure_transform or query.thresholds or query.count_groups
    if query.records and (query.grain or query.limit_within or uses_figures):
        raise Unanswerable("A list of records has no figures to group, compare or add up. Ask for one or the other.")
    if not query.records and any(ROWS_OF_ENTITY in name for name in query.metrics):
        raise Unanswerable("That names records and no metric. Name a metric to get a figure.")
    if query.limit_within and not set(query.limit_within) < {*query.dimensions, *filter(None, [query.grain])}:
        raise Unanswerable("A limit can only apply within some of the query's own dimensions, or its grain.")


def validate_date_parts(query: MetricQuery, sources: list[MeasureSource], *, lists_periods: bool) -> None:
    """Refuse a weekday, an hour or a month of the year where it would give a misleading figure."""
    if query.uses_date_parts and any(source.snapshot or source.timings for source in sources):
        raise Unanswerable(
            "A balance, or a cumulative or offset metric, cannot be split by weekday, hour or month of the year. "
            "Ask for it by day or by month."
        )
    selecting = set(list_parts_that_select(query.grain))
    if lists_periods and selecting.intersection(query.dimensions_in_use if query.rolling else query.dimensions):
        raise Unanswerable(
            f"That series needs every {query.grain} once, so it cannot also go by weekday or month of the year."
        )
