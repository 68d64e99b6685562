"""Finding tables and examples for a question."""

from dataclasses import dataclass

import numpy as np

from kg.indexes.tables import KnownTable
from kg.indexes.usage import Example
from kg.knowledge import definitions_in
from kg.semantic.spec import Filter, Metric
from kg.values import values_in
from kg.view import View
from kg.words import STOP_WORDS, stem, terms, words

# What each signal adds to a table whose words score 1 at best.
JARGON, EXAMPLE, GROUP, NEIGHBOUR, CLUSTER, OWN_CLUSTER, POPULARITY = 0.6, 0.4, 0.5, 0.3, 0.1, 0.1, 0.1
VALUE = 0.5
DEPRECATED_SHARE = 0.4
LEADERS = 3
"""How many of the best tables pass score on to their neighbours and cluster mates."""


@dataclass(frozen=True)
class Hit:
    table: KnownTable
    why: str


def search_tables(question: str, view: View, limit: int) -> list[Hit]:
    """The tables that something ties to the question, best first."""
    graph, reasons = view.graph, dict[int, str]()
    scores = _scaled(graph.scores("tables", terms(question)) * view.visible)
    for definition in definitions_in(question, view)[:LEADERS]:
        gains = _scaled(graph.scores("tables", terms(definition.meaning)) * view.visible)
        scores += JARGON * gains
        if gains.any():
            reasons.setdefault(int(gains.argmax()), f"fits the definition of “{definition.term}”")
    from_examples = np.zeros_like(scores)
    for example, likeness in _examples(question, view, LEADERS):
        for number in _ids(example.tables, view):
            from_examples[number] = max(from_examples[number], likeness)
            reasons.setdefault(number, f"was used for “{example.question}”" if example.question else "")
    from_values = np.zeros_like(scores)
    for matches in values_in(question, view).values():
        holders = {number: it for it in matches for number in _ids([it.table], view) if it.sure}
        for number, match in holders.items():
            from_values[number] = max(from_values[number], 1 / len(holders))
            reasons[number] = reasons.get(number) or f"holds “{match.values[0]}”"
    scores += EXAMPLE * from_examples + VALUE * from_values
    if not scores.any():
        return []

    scores = _spread(_scaled(scores), view, reasons)
    scores[graph.tables_of(view.login)] *= 1 + OWN_CLUSTER
    scores *= 1 + POPULARITY * _scaled(np.log1p(graph.traits["queries"]))
    scores[graph.traits["deprecated"]] *= DEPRECATED_SHARE
    for number in _ids([word.strip("`?,.;:!()") for word in question.split()], view):
        if "_" in graph.labels[number] or "." in graph.labels[number]:  # Spelled out, so surely meant.
            scores[number] += 2
    tables = map(graph.table, _best(scores * view.visible, limit))
    return [Hit(table, _why(table, question, reasons.get(table.id, ""))) for table in tables]


def candidates(question: str, view: View, limit: int) -> list[Hit]:
    """Search's tables, filled up with the most used: a model can bridge words that search cannot."""
    hits = search_tables(question, view, limit)
    rest = (view.graph.traits["queries"] + 1.0) * view.visible
    rest[[hit.table.id for hit in hits]] = 0
    return hits + [Hit(view.graph.table(number), "") for number in _best(rest, limit - len(hits))]


def search_examples(question: str, view: View, limit: int) -> list[Example]:
    return [example for example, _ in _examples(question, view, limit)]


def search_metrics(question: str, view: View, limit: int) -> list[Metric | Filter]:
    """The team's own metrics and named filters that fit the question, best first."""
    scores = _scaled(view.graph.scores("metrics", terms(question)))
    found = (view.graph.governed[number] for number in _best(scores * (scores >= 0.2), limit * 5))
    parts = (
        view.model.find(Metric, name) if kind == Metric.kind else view.model.find(Filter, name) for kind, name in found
    )
    return [part for part in parts if part][:limit]


def _examples(question: str, view: View, limit: int) -> list[tuple[Example, float]]:
    scores = _scaled(view.graph.scores("examples", terms(question)))
    found = [(view.graph.example(number), float(scores[number])) for number in _best(scores, limit * 10)]
    usable = [(example, score) for example, score in found if score >= 0.3 and view.sees(*example.tables)]
    return sorted(usable, key=lambda pair: -pair[1] * (1.25 if pair[0].verified_by else 1))[:limit]


def _spread(own: np.ndarray, view: View, reasons: dict[int, str]) -> np.ndarray:
    """Let tables share in the score of their group, of the tables they join and of their clusters."""
    graph = view.graph
    groups = graph.traits["group"]
    group_scores = np.zeros(groups.max() + 1)
    np.add.at(group_scores, groups, own**2)
    joined, clustered = np.zeros_like(own), np.zeros_like(own)
    for leader in _best(own, LEADERS):
        label = graph.labels[leader]
        ends = {join.link.other(label) for join in view.joins(label)} - {label}
        for number in _ids(sorted(ends), view):
            joined[number] += own[leader]
            reasons[number] = reasons.get(number) or f"joins {label}"
        for number in graph.cluster_mates(leader):
            clustered[number] = max(clustered[number], own[leader])
            reasons[number] = reasons.get(number) or f"is read by the people who read {label}"
    return np.asarray(own + GROUP * _scaled(group_scores)[groups] + NEIGHBOUR * joined + CLUSTER * clustered)


def _why(table: KnownTable, question: str, reason: str) -> str:
    asked = {stem(word): word for word in words(question) if word not in STOP_WORDS}

    def matching(text: str) -> str:
        return ", ".join(f"“{asked[term]}”" for term in dict.fromkeys(terms(text)) if term in asked)

    columns = [column.name for column in table.columns if matching(column.name)]
    described = matching(" ".join([table.description, *(column.description for column in table.columns)]))
    parts = [
        table.deprecated and "deprecated",
        matching(table.label) and f"its name matches {matching(table.label)}",
        columns and f"has {', '.join(columns[:3])}",
        described and not columns and f"its descriptions mention {described}",
        reason,
    ]
    text = "; ".join(str(part) for part in parts if part) or "stands beside tables that match"
    return text[0].upper() + text[1:]


def _ids(labels: list[str], view: View) -> list[int]:
    return [number for number in map(view.id_of, labels) if number is not None]


def _scaled(scores: np.ndarray) -> np.ndarray:
    return np.asarray(scores / float(scores.max(initial=0) or 1))


def _best(scores: np.ndarray, limit: int) -> list[int]:
    above_zero = np.flatnonzero(scores > 0)
    return [int(number) for number in above_zero[np.argsort(-scores[above_zero], kind="stable")[:limit]]]
