"""What every search shares: a question as weighted terms, and the best of a vector of scores."""

import numpy as np

from kg.text.tokens import extract_terms, make_bigrams

PAIR, PHRASING = 0.5, 0.3
# These put a question on any subject, so they say little about which one it is.
_PHRASING = frozenset(
    extract_terms(
        """total number average count sum calculate compute find return provide include display identify determine
        highest lowest most least top maximum minimum among between only across along based using respective
        corresponding ascending descending sorted not no but then more over within after before during both such
        whether out up down same other"""
    )
)


def weigh_terms(text: str) -> dict[str, float]:
    stems = extract_terms(text)
    weights = {term: PHRASING if term in _PHRASING else 1.0 for term in stems if not term.isdigit()}
    return weights | dict.fromkeys(make_bigrams(stems), PAIR)


def scale_to_max(scores: np.ndarray) -> np.ndarray:
    """With 1 as the best."""
    return np.asarray(scores / float(scores.max(initial=0) or 1))


def select_top_indices(scores: np.ndarray, limit: int) -> list[int]:
    """The places of the highest scores above zero. Of equal ones, the earlier comes first."""
    floor = np.partition(scores, -limit)[-limit] if 0 < limit < len(scores) else 0
    places = np.flatnonzero((scores >= floor) & (scores > 0))
    return [int(place) for place in places[np.argsort(-scores[places], kind="stable")[:limit]]]
