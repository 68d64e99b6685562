"""Past queries that are like a question."""

from collections.abc import Collection

import numpy as np

from kg.schema.records import Example
from kg.search.scoring import scale_to_max, select_top_indices, weigh_terms
from kg.search.verified import find_verified_query
from kg.text.tokens import extract_terms
from kg.view import View

CONSIDERED = 40
MIN_LIKENESS = 0.3


def score_examples(question: str, view: View) -> list[tuple[Example, float]]:
    """Real ones with their likeness, from 1 down; then those from templates, on a scale of their own."""
    graph = view.graph
    scores = graph.score_terms("examples", weigh_terms(question))
    real, made_up = scale_to_max(scores[: graph.real_example_count]), scale_to_max(scores[graph.real_example_count :])
    if view.embed:
        numbers, cosines = graph.compute_similarities("examples", view.embed([question])[0])
        real[numbers] += np.maximum(cosines - 0.3, 0)
        real = scale_to_max(real)
    found = [(number, float(real[number])) for number in select_top_indices(real, CONSIDERED)]
    found += [(graph.real_example_count + at, float(made_up[at])) for at in select_top_indices(made_up, 5)]
    examples = ((graph.load_example(number), likeness) for number, likeness in found)
    seen = [
        (it, score)
        for it, score in examples
        if view.can_read_sql(it.tables, it.sql) and not view.is_held_out(it.question, it.sql)
    ]
    top = max((score for it, score in seen if not it.synthetic), default=1)  # A hidden example sets no standard.
    return [(it, score if it.synthetic else score / top) for it, score in seen]


def search_examples(question: str, view: View, limit: int, tables: Collection[str] = ()) -> list[Example]:
    """The most alike, preferring what is verified, much used, and on `tables`. Real history outranks templates."""

    def merit(pair: tuple[Example, float]) -> tuple[bool, float]:
        example, likeness = pair
        on_tables = sum(label in tables for label in example.tables) / (len(example.tables) or 1)
        is_stale = any(table.deprecated for table in map(view.find_table, example.tables) if table)
        trust = 0.25 * bool(example.verified_by) + 0.05 * min(example.users, 3) - 0.5 * is_stale
        return not example.synthetic, likeness * (1 + trust + 0.5 * on_tables)

    alike = [pair for pair in score_examples(question, view) if pair[1] >= MIN_LIKENESS]
    asked = set(extract_terms(question))
    for query in view.sources.list_verified_in_chat():  # They count at once, before a build indexes them.
        likeness = len(asked & set(extract_terms(query.question))) / len(
            asked | set(extract_terms(query.question)) or {""}
        )
        if likeness >= MIN_LIKENESS and find_verified_query(query.question, view):
            labels = [table.label for table in view.find_referenced_tables(view.warehouse.parse(query.sql))]
            alike.append((Example(query.question, query.sql, labels, query.verified_by), 0.5 + likeness))
    distinct: dict[str, Example] = {}
    for example, _ in sorted(alike, key=merit, reverse=True):
        distinct.setdefault(example.sql, example)
    return list(distinct.values())[:limit]
