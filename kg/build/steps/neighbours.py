"""Finds which tables belong together: the group of each table, and its neighbours."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from heapq import nlargest
from itertools import permutations
from operator import itemgetter
from typing import NamedTuple

from kg.schema.records import Join
from kg.schema.tables import Catalog, KnownTable

MAX_NEIGHBOURS = 100
MAX_TABLES_SHARING_A_KEY = 20
"""A column name that more tables than this have says nothing about which of them belong together."""
_KEY_SUFFIXES = ("id", "key", "code")
_MIN_KEY_PREFIX_LENGTH = 2
"""A column that is named just `id` is not a shared key."""


class Neighbour(NamedTuple):
    """How closely a table is related to another, and why."""

    weight: float
    """How sure it is that the two tables join, from 0 to 1."""
    reason: str
    """A verb that goes between the tables' names, such as "joins"."""


Neighbours = dict[int, dict[int, Neighbour]]
"""By the id of a table, and then by the id of its neighbour."""


def assign_groups(catalog: Catalog, joins: list[Join]) -> list[int]:
    """Return the number of each table's group.

    A group is a schema or, in a warehouse that has only one schema, a set of tables that declared keys connect.
    """
    schemas = dict.fromkeys(table.schema for table in catalog.tables)
    if len(schemas) <= 1:
        return _group_by_declared_keys(catalog.tables, joins)
    group_by_schema = {schema: group for group, schema in enumerate(schemas)}
    return [group_by_schema[table.schema] for table in catalog.tables]


def _group_by_declared_keys(tables: list[KnownTable], joins: list[Join]) -> list[int]:
    """Number the sets of connected tables from 1. The tables that no key connects are together in group 0."""
    from scipy.cluster.hierarchy import DisjointSet

    ids_by_label = {table.label: table.id for table in tables}
    connected = DisjointSet(ids_by_label.values())
    for join in joins:
        if join.declared:
            connected.merge(ids_by_label[join.link.left], ids_by_label[join.link.right])

    group_by_root: dict[int, int] = {}
    groups = []
    for table_id in ids_by_label.values():
        if connected.subset_size(table_id) == 1:
            groups.append(0)
        else:
            groups.append(group_by_root.setdefault(connected[table_id], len(group_by_root) + 1))
    return groups


def find_neighbours(catalog: Catalog, joins: list[Join], read_together: Mapping[tuple[int, int], int]) -> Neighbours:
    """Return each table's closest neighbours. Where two tables are related in several ways, the strongest counts."""
    found: Neighbours = defaultdict(dict)

    def add(table_id: int, other_id: int, weight: float, reason: str) -> None:
        if table_id == other_id:
            return
        known = found[table_id].get(other_id)
        if weight > (known.weight if known else 0):
            found[table_id][other_id] = Neighbour(weight, reason)

    for left, right in _iter_declared_pairs(catalog, joins):
        add(left.representative_id, right.representative_id, 1, "joins")
        add(right.representative_id, left.representative_id, 1, "joins")
    for (table_id, other_id), count in read_together.items():
        add(table_id, other_id, count / (catalog.tables[table_id].queries + 1), "is often read with")
    for table_ids in _group_by_shared_key(catalog.tables):
        for table_id, other_id in permutations(table_ids, 2):
            add(table_id, other_id, 1 / (len(table_ids) - 1), "shares a key with")
    return {
        table_id: dict(nlargest(MAX_NEIGHBOURS, neighbours.items(), key=itemgetter(1)))
        for table_id, neighbours in found.items()
    }


def _iter_declared_pairs(catalog: Catalog, joins: list[Join]) -> Iterator[tuple[KnownTable, KnownTable]]:
    for join in joins:
        left = catalog.find_table(join.link.left)
        right = catalog.find_table(join.link.right)
        if join.declared and left and right:
            yield left, right


def _group_by_shared_key(tables: list[KnownTable]) -> list[list[int]]:
    """For each key-like column name, such as `customer_id`, list the ids of the tables in a schema that have it."""
    ids_by_key: dict[tuple[str, str], list[int]] = defaultdict(list)
    for table in tables:
        if not table.is_representative:
            continue
        for name in {column.name.lower().replace("_", "").replace(" ", "") for column in table.columns}:
            if name[_MIN_KEY_PREFIX_LENGTH:].endswith(_KEY_SUFFIXES):
                ids_by_key[table.schema, name].append(table.id)
    return [table_ids for table_ids in ids_by_key.values() if 1 < len(table_ids) <= MAX_TABLES_SHARING_A_KEY]
