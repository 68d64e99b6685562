"""The team's own metrics and named filters that fit a question."""

from kg.search.scoring import scale_to_max, select_top_indices
from kg.semantic.spec import Filter, Metric
from kg.text.tokens import extract_terms
from kg.view import View


def search_metrics(question: str, view: View, limit: int) -> list[Metric | Filter]:
    scores = scale_to_max(view.graph.score_terms("metrics", dict.fromkeys(extract_terms(question), 1.0)))
    found = (view.graph.governed_elements[number] for number in select_top_indices(scores * (scores >= 0.1), limit * 5))
    parts = (
        view.semantic_model.find(Metric, name) if kind == Metric.kind else view.semantic_model.find(Filter, name)
        for kind, name in found
    )
    return [part for part in parts if part][:limit]
