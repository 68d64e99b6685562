"""Find the team's own metrics and named filters that fit a question."""

from kg.search.scoring import scale_to_max, select_top_indices
from kg.semantic.spec import Filter, Metric
from kg.text.tokens import extract_terms
from kg.view import View

MIN_SCORE = 0.1
"""Relative to the best match, which scores 1."""
CANDIDATES_PER_RESULT = 5
"""More are fetched than were asked for, because the policy may hide some."""


def search_metrics(question: str, view: View, limit: int) -> list[Metric | Filter]:
    """Return the visible metrics and named filters that share terms with a question, best first."""
    terms = dict.fromkeys(extract_terms(question), 1.0)
    scores = scale_to_max(view.graph.score_terms("metrics", terms))
    # A name such as "orders" scores little if most descriptions have it too.
    for index in scores.nonzero()[0].tolist():
        if terms.keys() >= set(extract_terms(view.graph.governed_elements[index][1])):
            scores[index] += 1
    scores[scores < MIN_SCORE] = 0
    found: list[Metric | Filter] = []
    for index in select_top_indices(scores, limit * CANDIDATES_PER_RESULT):
        kind, name = view.graph.governed_elements[index]
        model = view.semantic_model
        element = model.find(Metric, name) if kind == Metric.kind else model.find(Filter, name)
        if element:
            found.append(element)
    return found[:limit]
