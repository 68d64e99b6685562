"""Soft clusters of tables that the same people read, by FastICA on the table-by-user matrix."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

MAX_COMPONENTS = 200
MAX_CLUSTER_SIZE = 20
CLUSTERS_PER_USER = 10
MAX_FITTED_TABLES = 10_000
"""The components are found on the busiest tables, and then applied to all."""


@dataclass
class Clusters:
    tables: list[list[int]] = field(default_factory=list)
    """Per cluster: its strongest tables, and every table for which it is the strongest."""
    users: dict[str, list[tuple[int, float]]] = field(default_factory=dict)
    """Per login: the clusters that they read most, each with their reads of it."""
    synthetic: bool = False


def habits(reads: Mapping[tuple[str, int], int]) -> dict[str, list[int]]:
    """The tables that each person comes back to. With more teams than components, clusters alone blur them."""
    found: dict[str, list[int]] = {}
    for (user, table), count in reads.items():
        if count > 1:
            found.setdefault(user, []).append(table)
    return found


def find_clusters(reads: Mapping[tuple[str, int], int]) -> Clusters:
    users = {user: at for at, user in enumerate(sorted({user for user, _ in reads}))}
    tables = {table: at for at, table in enumerate(sorted({table for _, table in reads}))}
    if min(len(users), len(tables)) < 3:
        return Clusters()
    from scipy.sparse import csr_array

    places = ([tables[table] for _, table in reads], [users[user] for user, _ in reads])
    counts = csr_array((np.fromiter(reads.values(), np.float32), places))
    if (scores := _scores(counts)) is None:
        return Clusters()

    ids, strongest = np.array(list(tables)), scores.argmax(axis=1)
    members = []
    for at, column in enumerate(scores.T):
        top = np.argsort(-column, kind="stable")[:MAX_CLUSTER_SIZE]
        members.append(np.union1d(top[column[top] >= column.max() / 2], np.flatnonzero(strongest == at)))
    affinity = np.array([counts[rows].sum(axis=0) for rows in members])
    favourites = np.argsort(-affinity, axis=0, kind="stable")[:CLUSTERS_PER_USER]
    return Clusters(
        [ids[rows].tolist() for rows in members],
        {
            user: [
                (int(cluster), float(affinity[cluster, at])) for cluster in favourites[:, at] if affinity[cluster, at]
            ]
            for user, at in users.items()
        },
    )


def _scores(counts: Any) -> np.ndarray | None:
    """Each table's strength in each component, or None when everyone reads alike."""
    from scipy.linalg import qr
    from sklearn.decomposition import FastICA
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.preprocessing import normalize
    from sklearn.utils.extmath import randomized_svd

    # Nothing is centred: that would cost one dimension, and so the cluster of one team.
    scaled = normalize(counts)
    fitted = scaled[np.argsort(-counts.sum(axis=1), kind="stable")[:MAX_FITTED_TABLES]]
    directions, strengths, axes = randomized_svd(fitted, min(MAX_COMPONENTS, *fitted.shape), random_state=0)
    # A direction with under half an even share of the variance is noise.
    components = int((strengths**2 > fitted.shape[0] / min(fitted.shape) / 2).sum())
    if components < 2:
        return None
    whitened = directions[:, :components].astype(float) * np.sqrt(fitted.shape[0])
    # Starting from the most unlike tables makes the result repeatable, and quick to reach.
    start = whitened[qr(whitened.T, mode="r", pivoting=True)[1][:components]]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        unmixing = FastICA(whiten=False, fun=_kurtosis, w_init=start, max_iter=50).fit(whitened).components_
    signs = np.sign(((whitened @ unmixing.T) ** 3).sum(axis=0))  # The sign of a component is arbitrary.
    return np.asarray(scaled @ ((axes[:components].T / strengths[:components]) @ unmixing.T * signs).astype(np.float32))


def _kurtosis(sources: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The cube contrast without its Newton term, which diverges when a few teams share no tables."""
    return sources * sources * sources, np.zeros(len(sources))
