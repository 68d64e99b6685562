"""Soft clusters of tables that the same people read, by FastICA on the table-by-user matrix."""

import warnings
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

MAX_COMPONENTS = 200
MAX_CLUSTER_SIZE = 20
CLUSTERS_PER_USER = 3


@dataclass
class Clusters:
    tables: list[list[int]] = field(default_factory=list)
    """Per cluster: its strongest tables, and every table for which it is the strongest."""
    users: dict[str, list[int]] = field(default_factory=dict)
    """Per login: the clusters that they read most."""


def find_clusters(reads: Mapping[tuple[str, int], int]) -> Clusters:
    users = {user: at for at, user in enumerate(sorted({user for user, _ in reads}))}
    tables = {table: at for at, table in enumerate(sorted({table for _, table in reads}))}
    counts = np.zeros((len(tables), len(users)), dtype=np.float32)
    for (user, table), count in reads.items():
        counts[tables[table], users[user]] = count
    scores = _scores(counts) if min(counts.shape) >= 3 else None
    if scores is None:
        return Clusters()

    ids, strongest = np.array(list(tables)), scores.argmax(axis=1)
    members = []
    for at, column in enumerate(scores.T):
        top = np.argsort(-column, kind="stable")[:MAX_CLUSTER_SIZE]
        members.append(np.union1d(top[column[top] >= column.max() / 2], np.flatnonzero(strongest == at)))
    affinity = np.array([counts[rows].sum(axis=0) for rows in members])
    favourites = {user: Counter(dict(enumerate(affinity[:, at]))) for user, at in users.items()}
    return Clusters(
        [ids[rows].tolist() for rows in members],
        {user: [at for at, _ in (+ranked).most_common(CLUSTERS_PER_USER)] for user, ranked in favourites.items()},
    )


def _scores(counts: np.ndarray) -> np.ndarray | None:
    """Each table's strength in each component, or None when everyone reads alike."""
    from scipy.linalg import qr
    from sklearn.decomposition import FastICA
    from sklearn.exceptions import ConvergenceWarning

    # Nothing is centred: that would cost one dimension, and so the cluster of one team.
    scaled = counts / np.linalg.norm(counts, axis=1, keepdims=True)
    directions, strengths, _ = np.linalg.svd(scaled, full_matrices=False)
    # A direction with under half an even share of the variance is noise.
    components = min(MAX_COMPONENTS, int((strengths**2 > np.mean(strengths**2) / 2).sum()))
    if components < 2:
        return None
    whitened = directions[:, :components].astype(float) * np.sqrt(len(counts))
    # Starting from the most unlike tables makes the result repeatable, and quick to reach.
    start = whitened[qr(whitened.T, mode="r", pivoting=True)[1][:components]]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        sources = FastICA(whiten=False, fun=_kurtosis, w_init=start).fit_transform(whitened)
    return np.asarray(sources * np.sign((sources**3).sum(axis=0)))  # The sign of a component is arbitrary.


def _kurtosis(sources: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The cube contrast without its Newton term, which diverges when a few teams share no tables."""
    return sources**3, np.zeros(len(sources))
