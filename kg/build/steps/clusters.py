"""Finds overlapping clusters of tables that the same people read, by FastICA on the matrix of tables by users."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

ReadCounts = Mapping[tuple[str, int], int]
"""How often each person read each table, by login and table id."""

MIN_USERS = 3
MIN_TABLES = 3
MAX_COMPONENTS = 200
MAX_ICA_ITERATIONS = 50
MAX_FITTED_TABLES = 10_000
"""The components are fitted on this many of the busiest tables, and then applied to all."""
MAX_CORE_TABLES = 20
"""The most tables that join a cluster by their strength in it, rather than because it is their strongest."""
CLUSTERS_PER_USER = 10


class ClusterReads(NamedTuple):
    """How often one person read the tables of one cluster."""

    cluster: int
    reads: float


@dataclass
class Clusters:
    """Clusters of tables, and the people who read them. A cluster's id is its position in `tables`."""

    tables: list[list[int]] = field(default_factory=list)
    """For each cluster: the ids of its strongest tables, and of every table whose strongest cluster it is."""
    users: dict[str, list[ClusterReads]] = field(default_factory=dict)
    """By login: the clusters that the person reads most, in descending order."""
    synthetic: bool = False
    """Whether the clusters come from a made-up history."""


def find_habitual_tables(reads: ReadCounts) -> dict[str, list[int]]:
    """Return the tables that each person read more than once, by login.

    Search needs these beside the clusters, which blur teams together when there are more teams than components.
    """
    tables_by_user: dict[str, list[int]] = {}
    for (user, table_id), count in reads.items():
        if count > 1:
            tables_by_user.setdefault(user, []).append(table_id)
    return tables_by_user


def find_clusters(reads: ReadCounts) -> Clusters:
    """Cluster the tables by who reads them. There are no clusters if the history is tiny or everyone reads alike."""
    users = sorted({user for user, _ in reads})
    table_ids = sorted({table_id for _, table_id in reads})
    if len(users) < MIN_USERS or len(table_ids) < MIN_TABLES:
        return Clusters()
    counts = _build_count_matrix(reads, table_ids, users)
    strengths = _compute_strengths(counts)
    if strengths is None:
        return Clusters()
    rows_by_cluster = _choose_members(strengths)
    ids_by_row = np.array(table_ids)
    return Clusters(
        tables=[ids_by_row[rows].tolist() for rows in rows_by_cluster],
        users=_rank_clusters_per_user(counts, rows_by_cluster, users),
    )


def _build_count_matrix(reads: ReadCounts, table_ids: list[int], users: list[str]) -> Any:
    """Build a sparse matrix of reads, with a row for each table and a column for each user."""
    from scipy.sparse import csr_array

    row_by_table = {table_id: row for row, table_id in enumerate(table_ids)}
    column_by_user = {user: column for column, user in enumerate(users)}
    rows = [row_by_table[table_id] for _, table_id in reads]
    columns = [column_by_user[user] for user, _ in reads]
    return csr_array((np.fromiter(reads.values(), np.float32), (rows, columns)))


def _compute_strengths(counts: Any) -> np.ndarray | None:
    """Return each table's strength in each independent component, or None if everyone reads alike."""
    from sklearn.preprocessing import normalize
    from sklearn.utils.extmath import randomized_svd

    # The matrix is not centred: that would cost one dimension, and with it the cluster of one team.
    normalized = normalize(counts)
    busiest_rows = np.argsort(-counts.sum(axis=1), kind="stable")[:MAX_FITTED_TABLES]
    fitted = normalized[busiest_rows]
    table_count = fitted.shape[0]
    table_axes, singular_values, user_axes = randomized_svd(fitted, min(MAX_COMPONENTS, *fitted.shape), random_state=0)

    # A direction with less than half of an even share of the variance is noise.
    even_share = table_count / min(fitted.shape)
    components = int(np.count_nonzero(singular_values**2 > even_share / 2))
    if components < 2:
        return None

    whitened = table_axes[:, :components].astype(float) * np.sqrt(table_count)
    unmixing = _fit_ica(whitened)
    # The sign of a component is arbitrary, so turn each one so that its outliers are positive.
    signs = np.sign(((whitened @ unmixing.T) ** 3).sum(axis=0))
    projection = (user_axes[:components].T / singular_values[:components]) @ unmixing.T * signs
    return np.asarray(normalized @ projection.astype(np.float32))


def _fit_ica(whitened: np.ndarray) -> np.ndarray:
    """Return the matrix that unmixes the columns of `whitened` into independent components."""
    from scipy.linalg import qr
    from sklearn.decomposition import FastICA
    from sklearn.exceptions import ConvergenceWarning

    # Starting from the most dissimilar tables makes the result repeatable, and quick to reach.
    _, most_dissimilar_rows = qr(whitened.T, mode="r", pivoting=True)
    start = whitened[most_dissimilar_rows[: whitened.shape[1]]]
    ica = FastICA(whiten=False, fun=_compute_contrast, w_init=start, max_iter=MAX_ICA_ITERATIONS)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        return np.asarray(ica.fit(whitened).components_)


def _compute_contrast(sources: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Compute FastICA's cube contrast without its Newton term, which diverges when a few teams share no tables."""
    return sources * sources * sources, np.zeros(len(sources))


def _choose_members(strengths: np.ndarray) -> list[np.ndarray]:
    """Return the rows of each cluster's tables.

    A table is a member if this is its strongest cluster, or if it is among the cluster's top tables and at least half
    as strong as the first.
    """
    strongest_cluster = strengths.argmax(axis=1)
    rows_by_cluster = []
    for cluster, strength in enumerate(strengths.T):
        top_rows = np.argsort(-strength, kind="stable")[:MAX_CORE_TABLES]
        core_rows = top_rows[strength[top_rows] >= strength.max() / 2]
        rows_by_cluster.append(np.union1d(core_rows, np.flatnonzero(strongest_cluster == cluster)))
    return rows_by_cluster


def _rank_clusters_per_user(
    counts: Any, rows_by_cluster: list[np.ndarray], users: list[str]
) -> dict[str, list[ClusterReads]]:
    cluster_reads = np.array([counts[rows].sum(axis=0) for rows in rows_by_cluster])  # Clusters by users.
    top_clusters = np.argsort(-cluster_reads, axis=0, kind="stable")[:CLUSTERS_PER_USER]
    ranked = {}
    for column, user in enumerate(users):
        reads = cluster_reads[:, column]
        ranked[user] = [
            ClusterReads(int(cluster), float(reads[cluster])) for cluster in top_clusters[:, column] if reads[cluster]
        ]
    return ranked
