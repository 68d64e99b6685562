"""Tables that are one table cut by date or number, such as events_20240101 and events_20240102."""

import re
from collections import defaultdict

from kg.schema.tables import KnownTable

_NUMBER = re.compile(r"\d+")
MIN_SHARED_COLUMNS = 0.5


def fold_shards(tables: list[KnownTable]) -> None:
    """Let each family's newest table stand for it in search. The others stay, so that a query may name them."""
    alike: dict[tuple[str, str], list[KnownTable]] = defaultdict(list)
    for table in tables:
        if _NUMBER.search(table.name):
            alike[table.schema, _NUMBER.sub("#", table.name.lower())].append(table)
    for members in alike.values():
        members.sort(key=lambda table: [int(number) for number in _NUMBER.findall(table.name)])
        newest = members[-1]
        family = [table for table in members if _shared_columns(table, newest) >= MIN_SHARED_COLUMNS]
        # Two tables that differ in a small number are more often two things than one.
        if len(family) > 2 or (len(family) == 2 and re.search(r"\d{4}", newest.name)):
            newest.shards = [table.label for table in family]
            for table in family:
                table.family = newest.id
            newest.description = next((table.description for table in reversed(family) if table.description), "")
            described = {it.name: it.description for table in family for it in table.columns if it.description}
            for column in newest.columns:
                column.description = described.get(column.name, "")


def _shared_columns(one: KnownTable, other: KnownTable) -> float:
    ours, theirs = ({column.name.lower() for column in table.columns} for table in (one, other))
    return len(ours & theirs) / (min(len(ours), len(theirs)) or 1)
