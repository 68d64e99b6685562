"""Chooses the metrics that an overview covers."""

from itertools import chain, islice

from agents.core.run_context import RunContext
from agents.subtasks.starter_questions import iter_likely_metrics, list_team_metrics
from kg.semantic.spec import Metric
from kg.store.asked_metrics import list_most_asked_metrics


def list_key_metrics(run: RunContext, limit: int) -> list[Metric]:
    """Return the featured metrics that the asker may see or, without any, the most asked and then the likeliest.

    Inferred metrics that nobody has asked for count only if the team has defined none.
    """
    view = run.view
    team_metrics = list(list_team_metrics(view))
    if featured := [metric for metric in team_metrics if metric.featured]:
        return featured[:limit]
    asked = (view.semantic_model.find(Metric, name) for name in list_most_asked_metrics(view.sources.queries.store))
    likely = team_metrics or islice(iter_likely_metrics(view), limit)
    distinct = {metric.name: metric for metric in chain(asked, likely) if metric and not metric.hidden}
    return list(distinct.values())[:limit]
