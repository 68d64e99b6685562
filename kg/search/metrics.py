"""The team's own metrics and named filters that fit a question."""

from kg.search.scoring import best, scaled
from kg.semantic.spec import Filter, Metric
from kg.text.tokens import terms
from kg.view import View


def search_metrics(question: str, view: View, limit: int) -> list[Metric | Filter]:
    scores = scaled(view.graph.scores("metrics", dict.fromkeys(terms(question), 1.0)))
    found = (view.graph.governed[number] for number in best(scores * (scores >= 0.1), limit * 5))
    parts = (
        view.model.find(Metric, name) if kind == Metric.kind else view.model.find(Filter, name) for kind, name in found
    )
    return [part for part in parts if part][:limit]
