"""Find the past queries that resemble a question."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np

from kg.schema.records import Example
from kg.search.scoring import scale_to_max, select_top_indices, weigh_terms
from kg.search.verified import is_usable
from kg.text.tokens import extract_terms
from kg.view import View

MAX_REAL_EXAMPLES = 40
MAX_SYNTHETIC_EXAMPLES = 5
MIN_SIMILARITY = 0.3
BASELINE_COSINE = 0.3
"""Only the part of an embedding's cosine that is above this adds to an example's similarity."""
VERIFIED_IN_CHAT_BONUS = 0.5
"""Added to the similarity of a query that was verified in chat, which is only the share of terms in common."""

# Each of these raises or lowers an example's similarity by a fraction of it.
VERIFIED_BOOST = 0.25
BOOST_PER_USER = 0.05
MAX_COUNTED_USERS = 3
DEPRECATED_PENALTY = 0.5
PREFERRED_TABLES_BOOST = 0.5


class ScoredExample(NamedTuple):
    """An example, with its similarity to a question."""

    example: Example
    similarity: float


def score_examples(question: str, view: View) -> list[ScoredExample]:
    """Return the visible examples that resemble a question.

    Real ones come first, with similarities from 1 down. Synthetic ones follow, on a scale of their own.
    """
    graph = view.graph
    real_count = graph.real_example_count  # The index holds the real examples before the synthetic ones.
    scores = graph.score_terms("examples", weigh_terms(question))
    real_scores = scale_to_max(scores[:real_count])
    synthetic_scores = scale_to_max(scores[real_count:])
    if view.embed:
        example_ids, cosines = graph.compute_similarities("examples", view.embed([question])[0])
        real_scores[example_ids] += np.maximum(cosines - BASELINE_COSINE, 0)
        real_scores = scale_to_max(real_scores)

    scores_by_id = {index: float(real_scores[index]) for index in select_top_indices(real_scores, MAX_REAL_EXAMPLES)}
    for index in select_top_indices(synthetic_scores, MAX_SYNTHETIC_EXAMPLES):
        scores_by_id[real_count + index] = float(synthetic_scores[index])

    outdated_sql = view.sources.queries.list_outdated_sql()
    visible = []
    for example_id, score in scores_by_id.items():
        example = graph.load_example(example_id)
        if example.sql in outdated_sql:
            continue
        if view.can_read_sql(example.tables, example.sql) and not view.is_held_out(example.question, example.sql):
            visible.append(ScoredExample(example, score))
    # Scale once more, so that a hidden example does not set the standard for the visible ones.
    best_score = max((score for example, score in visible if not example.synthetic), default=1)
    return [ScoredExample(example, score if example.synthetic else score / best_score) for example, score in visible]


def search_examples(question: str, view: View, limit: int, tables: Collection[str] = ()) -> list[Example]:
    """Return the examples most like a question, preferring those that are verified, widely used, or read `tables`.

    A real example always outranks a synthetic one, which is left out if it reads other tables or those behind a mart.
    """

    def rank(scored: ScoredExample) -> tuple[bool, float]:
        is_real = not scored.example.synthetic
        return is_real, scored.similarity * _compute_boost(scored.example, view, tables)

    candidates = [scored for scored in score_examples(question, view) if scored.similarity >= MIN_SIMILARITY]
    candidates = [scored for scored in candidates if not _is_stray_template(scored.example, view, tables)]
    candidates += _score_verified_in_chat(question, view)
    examples_by_sql: dict[str, Example] = {}
    for example, _ in sorted(candidates, key=rank, reverse=True):
        examples_by_sql.setdefault(example.sql, example)
    return list(examples_by_sql.values())[:limit]


def _is_stray_template(example: Example, view: View, tables: Collection[str]) -> bool:
    if not example.synthetic:
        return False
    if tables and not all(label in tables for label in example.tables):
        return True
    return any(table and view.list_marts(table) for table in map(view.find_table, example.tables))


def _score_verified_in_chat(question: str, view: View) -> Iterator[ScoredExample]:
    """Yield the similar queries that were verified in chat. They count at once, before a build has indexed them."""
    question_terms = set(extract_terms(question))
    for query in view.sources.queries.list_verified():
        if query.is_imported or query.request:
            continue
        query_terms = set(extract_terms(query.question))
        overlap = len(question_terms & query_terms) / max(len(question_terms | query_terms), 1)
        if overlap >= MIN_SIMILARITY and is_usable(query, view):
            labels = [table.label for table in view.find_referenced_tables(view.warehouse.parse(query.sql))]
            dated = f"{query.plain_question} (asked on {query.as_of})" if query.as_of else query.plain_question
            example = Example(dated, query.sql, labels, query.verified_by)
            yield ScoredExample(example, VERIFIED_IN_CHAT_BONUS + overlap)


def _compute_boost(example: Example, view: View, preferred_tables: Collection[str]) -> float:
    """Return the factor by which an example's trustworthiness and its tables change its similarity."""
    trust = BOOST_PER_USER * min(example.users, MAX_COUNTED_USERS)
    if example.verified_by:
        trust += VERIFIED_BOOST
    tables = [view.find_table(label) for label in example.tables]
    if any(table and table.deprecated for table in tables):
        trust -= DEPRECATED_PENALTY
    preferred = [label for label in example.tables if label in preferred_tables]
    preferred_share = len(preferred) / max(len(example.tables), 1)
    return 1 + trust + PREFERRED_TABLES_BOOST * preferred_share
