"""Who asks and where, and the tables that they are likely to mean."""

from collections import Counter

from kg.schema.records import Asker
from kg.store.graph_reader import Graph
from kg.text.tokens import login_of

CLUSTERS_TAKEN = 3
MIN_SHARE_OF_READS = 0.2
"""A cluster that someone barely reads, beside their first, is not theirs."""


def usual_tables(asker: Asker, graph: Graph) -> list[int]:
    """The asker's own tables, those of their top clusters, and those of the clusters that most of the channel has."""
    members, reads = Counter[int](), dict[int, float]()
    for person in asker.people:
        for cluster, count in _clusters(person, graph):
            members[cluster] += 1
            reads[cluster] = reads.get(cluster, 0) + count
    shared = sorted(members, key=lambda cluster: (-members[cluster], -reads[cluster]))[:CLUSTERS_TAKEN]
    own = [cluster for cluster, _ in _clusters(asker.login, graph)[:CLUSTERS_TAKEN]]
    clustered = [table for cluster in {*own, *shared} for table in graph.members(cluster)]
    return [*graph.habits_of(login_of(asker.login)), *clustered]


def _clusters(login: str, graph: Graph) -> list[tuple[int, float]]:
    ranked = graph.clusters_of(login_of(login))
    return [(cluster, count) for cluster, count in ranked if count >= MIN_SHARE_OF_READS * ranked[0][1]]
