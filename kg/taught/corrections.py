"""Finds the corrections that cast doubt on a metric: a steward replaced its figure, and it has not changed since."""

from kg.semantic.measures import Measure, expand_metric, iter_measures
from kg.semantic.query import MetricQuery, Unanswerable
from kg.store.dismissals import Dismissals
from kg.store.queries import PastQuery
from kg.text.hashing import digest
from kg.view import View


def digest_metrics(query: MetricQuery, view: View) -> str:
    """Return a digest of how a query's metrics are computed and dated, or "" if they no longer compile."""
    measures = _list_measures(query.metrics, view)
    definitions = [(measure.sql, measure.source.conditions, measure.source.time) for measure in measures]
    return digest(definitions) if definitions else ""


def list_open_corrections(view: View) -> list[PastQuery]:
    """Return the corrections whose metrics are still as they were, and that no steward has dismissed.

    The asker may see each one's metrics, but perhaps not the correction itself.
    """
    return [
        entry
        for entry in view.sources.queries.list_verified()
        if entry.replaced_metrics
        and (replaced := entry.replaced_query)
        and not view.is_held_out(entry.plain_question, entry.sql)
        and Dismissals(view.sources.queries.store).find_time(name_correction(entry)) < entry.time
        and digest_metrics(replaced, view) == entry.replaced_metrics
    ]


def find_correction(metrics: list[str], view: View) -> PastQuery | None:
    """Return the newest open correction of one of these metrics, or of one that they are computed from."""

    def list_inputs(names: list[str]) -> set[str]:
        return {measure.metric for measure in _list_measures(names, view)}

    for entry in list_open_corrections(view):
        corrected = entry.replaced_query.metrics if entry.replaced_query else []
        if any(list_inputs([name]) <= list_inputs(metrics) for name in corrected):
            return entry
    return None


def name_correction(entry: PastQuery) -> str:
    """Return the subject under which a steward dismisses a correction's doubt."""
    return f"correction:{digest(entry.question)}"


def _list_measures(metrics: list[str], view: View) -> list[Measure]:
    model = view.semantic_model
    try:
        return [
            measure for name in metrics for measure in iter_measures(expand_metric(model.get_metric(name), model, []))
        ]
    except Unanswerable:
        return []
