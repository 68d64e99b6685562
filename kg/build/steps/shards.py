"""Detects shards: one table that is split by date or number, as into `events_20240101` and `events_20240102`."""

import re
from collections import defaultdict

from kg.schema.tables import KnownTable

MIN_SHARED_COLUMNS = 0.5
"""The share of columns that a shard must have in common with the newest shard."""

_NUMBER = re.compile(r"\d+")
_LONG_NUMBER = re.compile(r"\d{4}")


def group_shards(tables: list[KnownTable]) -> None:
    """Mark each family of shards, so that its wildcard table, or else its newest table, represents it in search.

    The other shards stay in the catalog, so that a query can still name them.
    """
    tables_by_name = {(table.schema, table.name): table for table in tables}
    for table in tables:
        if table.wildcard:
            table.family = table.id
            _mark_family([tables_by_name[table.schema, name] for name in table.wildcard.shards], table)

    tables_by_pattern: dict[tuple[str, str], list[KnownTable]] = defaultdict(list)
    for table in tables:
        if _NUMBER.search(table.name) and table.family is None:
            tables_by_pattern[table.schema, _NUMBER.sub("#", table.name.lower())].append(table)

    for candidates in tables_by_pattern.values():
        candidates.sort(key=lambda table: [int(number) for number in _NUMBER.findall(table.name)])
        newest = candidates[-1]
        shards = [table for table in candidates if _measure_column_overlap(table, newest) >= MIN_SHARED_COLUMNS]
        # Two tables that differ only in a small number are more often two things than one.
        if len(shards) > 2 or (len(shards) == 2 and _LONG_NUMBER.search(newest.name)):
            _mark_family(shards, newest)


def _mark_family(shards: list[KnownTable], newest: KnownTable) -> None:
    """Link the shards, oldest first, to the table that represents them, and give it their latest descriptions."""
    newest.shards = [shard.label for shard in shards]
    for shard in shards:
        shard.family = newest.id
    if newest.wildcard:  # What was said of the wildcard itself comes first.
        shards = [*shards, newest]
    if described := [shard for shard in shards if shard.description]:
        newest.description = described[-1].description
        newest.deprecated = described[-1].deprecated
    descriptions = {
        column.name: column.description for shard in shards for column in shard.columns if column.description
    }
    for column in newest.columns:
        column.description = descriptions.get(column.name, "")


def _measure_column_overlap(table: KnownTable, other: KnownTable) -> float:
    """Return the share of the narrower table's column names that both tables have."""
    names = {column.name.lower() for column in table.columns}
    other_names = {column.name.lower() for column in other.columns}
    if not names or not other_names:
        return 0
    return len(names & other_names) / min(len(names), len(other_names))
