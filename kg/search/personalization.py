"""Who asks and where, and the tables that they are likely to mean."""

from collections import Counter

from kg.schema.records import SearchProfile
from kg.store.graph_reader import GraphReader
from kg.text.tokens import normalize_login

CLUSTERS_TAKEN = 3
MIN_SHARE_OF_READS = 0.2
"""A cluster that someone barely reads, beside their first, is not theirs."""


def find_familiar_tables(asker: SearchProfile, graph: GraphReader) -> list[int]:
    """The asker's own tables, those of their top clusters, and those of the clusters that most of the channel has."""
    members, reads = Counter[int](), dict[int, float]()
    for person in asker.people:
        for cluster, count in _clusters(person, graph):
            members[cluster] += 1
            reads[cluster] = reads.get(cluster, 0) + count
    shared = sorted(members, key=lambda cluster: (-members[cluster], -reads[cluster]))[:CLUSTERS_TAKEN]
    own = [cluster for cluster, _ in _clusters(asker.login, graph)[:CLUSTERS_TAKEN]]
    clustered = [table for cluster in {*own, *shared} for table in graph.list_cluster_members(cluster)]
    return [*graph.list_user_tables(normalize_login(asker.login)), *clustered]


def _clusters(login: str, graph: GraphReader) -> list[tuple[int, float]]:
    ranked = graph.list_user_clusters(normalize_login(login))
    return [(cluster, count) for cluster, count in ranked if count >= MIN_SHARE_OF_READS * ranked[0][1]]
