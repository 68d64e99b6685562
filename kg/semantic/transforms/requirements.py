"""Refusals of transforms that would give a meaningless figure for some kinds of metric."""

from kg.semantic.measures import expand_metric, is_quantity, iter_measures
from kg.semantic.plan import Figure, Plan
from kg.semantic.query import Unanswerable


def require_quantity(figure: Figure, plan: Plan, wanted: str) -> None:
    """Refuse a ratio, a mean or an extreme."""
    model = plan.statement.model
    if not is_quantity(expand_metric(figure.metric, model, []), model.dialect):
        raise Unanswerable(f"`{figure.metric.name}` is not a sum or a count, so it has no {wanted}.")


def require_no_offset(figure: Figure, plan: Plan, wanted: str) -> None:
    """Refuse a metric that reads other days than the asked ones, which may be more or fewer."""
    for measure in iter_measures(expand_metric(figure.metric, plan.statement.model, [])):
        if any(timing.offset for timing in measure.source.timings):
            raise Unanswerable(f"`{figure.metric.name}` looks back to another period, so it has no {wanted}.")


def require_flow(figure: Figure, plan: Plan, wanted: str) -> None:
    """Refuse a balance or a cumulative metric, whose figures for several periods overlap."""
    for measure in iter_measures(expand_metric(figure.metric, plan.statement.model, [])):
        if measure.source.snapshot or any(timing.cumulative for timing in measure.source.timings):
            raise Unanswerable(f"`{figure.metric.name}` is a level at a point in time, so it has no {wanted}.")
