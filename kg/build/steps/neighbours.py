"""Which tables belong together: groups, and each table's neighbours with how surely they join."""

from collections import defaultdict
from collections.abc import Mapping
from heapq import nlargest
from operator import itemgetter

from kg.schema.records import Join
from kg.schema.tables import Catalog, KnownTable

MAX_SHARING_A_KEY = 20
MAX_NEIGHBOURS = 100

Neighbours = dict[int, dict[int, tuple[float, str]]]
"""By table and neighbour: the weight, and the reason as a verb."""


def groups_of(catalog: Catalog, joins: list[Join]) -> list[int]:
    """Each table's schema or, in a warehouse of one schema, its set of tables that keys connect."""
    from scipy.cluster.hierarchy import DisjointSet

    schemas = {schema: at for at, schema in enumerate(dict.fromkeys(table.schema for table in catalog.tables))}
    if len(schemas) > 1:
        return [schemas[table.schema] for table in catalog.tables]
    ids = {table.label: table.id for table in catalog.tables}
    joined = DisjointSet(ids.values())
    for join in (join for join in joins if join.declared):
        joined.merge(ids[join.link.left], ids[join.link.right])
    numbers = {-1: 0}  # The tables that have no keys are one group.
    roots = (joined[number] if joined.subset_size(number) > 1 else -1 for number in ids.values())
    return [numbers.setdefault(root, len(numbers)) for root in roots]


def neighbours_of(catalog: Catalog, joins: list[Join], together: Mapping[tuple[int, int], int]) -> Neighbours:
    found: Neighbours = defaultdict(dict)

    def note(table: int, other: int, weight: float, reason: str) -> None:
        if table != other and weight > found[table].get(other, (0, ""))[0]:
            found[table][other] = (weight, reason)

    for join in (join for join in joins if join.declared):
        left, right = (
            table.representative_id for table in map(catalog.find_table, (join.link.left, join.link.right)) if table
        )
        note(left, right, 1, "joins")
        note(right, left, 1, "joins")
    for (table, other), count in together.items():
        note(table, other, count / (catalog.tables[table].queries + 1), "is often read with")
    for sharing in _sharing_a_key(catalog.tables):
        for table in sharing:
            for other in sharing:
                note(table, other, 1 / (len(sharing) - 1), "shares a key with")
    return {table: dict(nlargest(MAX_NEIGHBOURS, it.items(), key=itemgetter(1))) for table, it in found.items()}


def _sharing_a_key(tables: list[KnownTable]) -> list[list[int]]:
    holders: dict[tuple[str, str], list[int]] = defaultdict(list)
    for table in (table for table in tables if table.is_representative):
        for name in {column.name.lower().replace("_", "").replace(" ", "") for column in table.columns}:
            if name[2:].endswith(("id", "key", "code")):
                holders[table.schema, name].append(table.id)
    return [sharing for sharing in holders.values() if 1 < len(sharing) <= MAX_SHARING_A_KEY]
