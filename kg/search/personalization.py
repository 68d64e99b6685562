"""Find the tables that a person is likely to mean, from what they and their channel usually read."""

from collections import Counter, defaultdict

from kg.schema.records import SearchProfile
from kg.store.graph_reader import GraphReader
from kg.text.tokens import normalize_login

MAX_CLUSTERS = 3
"""How many clusters are taken for the person, and how many for the channel."""
MIN_SHARE_OF_READS = 0.2
"""A cluster counts as someone's only if they read it at least this often, relative to their top cluster."""


def find_familiar_tables(profile: SearchProfile, graph: GraphReader) -> list[int]:
    """Return the ids of the tables that a person reads, and of those in their own and their channel's top clusters."""
    channel_clusters = _rank_shared_clusters(profile.people, graph)[:MAX_CLUSTERS]
    own_clusters = list(_count_cluster_reads(profile.login, graph))[:MAX_CLUSTERS]
    table_ids = list(graph.list_user_tables(normalize_login(profile.login)))
    for cluster in {*own_clusters, *channel_clusters}:
        table_ids += graph.list_cluster_members(cluster)
    return table_ids


def _rank_shared_clusters(logins: tuple[str, ...], graph: GraphReader) -> list[int]:
    """Rank clusters by how many of these people read them, and then by how often."""
    readers: Counter[int] = Counter()
    total_reads: defaultdict[int, float] = defaultdict(float)
    for login in logins:
        for cluster, reads in _count_cluster_reads(login, graph).items():
            readers[cluster] += 1
            total_reads[cluster] += reads
    return sorted(readers, key=lambda cluster: (-readers[cluster], -total_reads[cluster]))


def _count_cluster_reads(login: str, graph: GraphReader) -> dict[int, float]:
    """Return how often someone reads each of their clusters, with the most read first."""
    ranked = graph.list_user_clusters(normalize_login(login))
    if not ranked:
        return {}
    _, most_reads = ranked[0]
    return {cluster: reads for cluster, reads in ranked if reads >= MIN_SHARE_OF_READS * most_reads}
