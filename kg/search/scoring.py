"""Steps that the searches share: weighing a question's terms, and scaling and ranking a vector of scores."""

import numpy as np

from kg.text.tokens import extract_terms, make_bigrams

BIGRAM_WEIGHT = 0.5
GENERIC_TERM_WEIGHT = 0.3

# Questions on any subject use these words, so they say little about which tables are meant.
_GENERIC_TERMS = frozenset(
    extract_terms(
        """total number average count sum calculate compute find return provide include display identify determine
        highest lowest most least top maximum minimum among between only across along based using respective
        corresponding ascending descending sorted not no but then more over within after before during both such
        whether out up down same other"""
    )
)


def weigh_terms(text: str) -> dict[str, float]:
    """Return the search terms and bigrams of a text, each with its weight. A number counts only within a bigram."""
    terms = extract_terms(text)
    weights = {term: GENERIC_TERM_WEIGHT if term in _GENERIC_TERMS else 1.0 for term in terms if not term.isdigit()}
    return weights | dict.fromkeys(make_bigrams(terms), BIGRAM_WEIGHT)


def scale_to_max(scores: np.ndarray) -> np.ndarray:
    """Return a copy of the scores, scaled so that the highest is 1. Scores that are all zero stay zero."""
    highest = float(scores.max(initial=0))
    return np.asarray(scores / (highest or 1.0))


def select_top_indices(scores: np.ndarray, limit: int) -> list[int]:
    """Return the indices of the highest scores above zero, best first. Of equal scores, the earlier comes first."""
    threshold = np.partition(scores, -limit)[-limit] if 0 < limit < len(scores) else 0
    candidates = np.flatnonzero((scores >= threshold) & (scores > 0))
    order = np.argsort(-scores[candidates], kind="stable")
    return [int(index) for index in candidates[order[:limit]]]
