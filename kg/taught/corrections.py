"""Finds the corrections that cast doubt on a metric: a steward replaced its figure, and it has not changed since."""

from kg.search.verified import is_visible
from kg.semantic.compiler import compile_query
from kg.semantic.query import MetricQuery, Unanswerable
from kg.store.dismissals import Dismissals
from kg.store.queries import PastQuery
from kg.text.hashing import digest
from kg.text.periods import Calendar
from kg.view import View


def digest_metrics(query: MetricQuery, view: View, calendar: Calendar) -> str:
    """Return a digest of how a query's metrics are computed and dated, or "" if they no longer compile."""
    try:
        totals = [compile_query(MetricQuery(metrics=[name]), view.semantic_model, calendar) for name in query.metrics]
    except Unanswerable:
        return ""
    measures = [measure for total in totals for measure in total.measures]
    return digest([(measure.sql, measure.source.conditions, measure.source.time) for measure in measures])


def list_open_corrections(view: View, calendar: Calendar, metrics: list[str] | None = None) -> list[PastQuery]:
    """Return the corrections whose metrics are still as they were, and that no steward has dismissed."""
    return [
        entry
        for entry in view.sources.queries.list_verified()
        if entry.replaced_metrics
        and (replaced := entry.replaced_query)
        and (metrics is None or not set(metrics).isdisjoint(replaced.metrics))
        and is_visible(entry, view)
        and Dismissals(view.sources.queries.store).find_time(name_correction(entry)) < entry.time
        and digest_metrics(replaced, view, calendar) == entry.replaced_metrics
    ]


def name_correction(entry: PastQuery) -> str:
    """Return the subject under which a steward dismisses a correction's doubt."""
    return f"correction:{digest(entry.question)}"
