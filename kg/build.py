"""One build: from the warehouse and team.db to the graph's contents."""

from collections.abc import Callable
from dataclasses import dataclass

from data.warehouse import Warehouse
from kg.graph import Contents
from kg.indexes.clusters import find_clusters
from kg.indexes.joins import Join, declared_links
from kg.indexes.tables import Catalog
from kg.indexes.usage import Usage, mine
from kg.team.sources import Sources

Progress = Callable[[str], None]


@dataclass(frozen=True)
class Report:
    summary: str
    remarks: list[str]


def derive(identity: str, warehouse: Warehouse, sources: Sources, progress: Progress) -> tuple[Contents, Report]:
    progress("Reading the catalog")
    catalog = Catalog(warehouse.tables(), warehouse.default_schema)
    unmatched = catalog.describe(sources.descriptions())
    progress("Reading past queries")
    usage = mine(sources.queries(), catalog, warehouse.parse)
    for table in catalog.tables:
        table.queries, table.users = usage.queries[table.id], len(usage.readers.get(table.id, ()))
    joins = _joins(catalog, usage)
    progress("Clustering tables")
    clusters = find_clusters(usage.recent_reads)

    contents = Contents(identity, catalog.tables, _groups(catalog, joins), joins, clusters, usage.examples)
    counts = {
        "tables": len(catalog.tables),
        "joins": len(joins),
        "examples": len(usage.examples),
        "clusters": len(clusters.tables),
    }
    remarks = [f"Not verified: {reason}." for reason in usage.unverifiable]
    if unreadable := [table.label for table in catalog.tables if not table.columns]:
        remarks.append(f"Could not read the columns of {_some(unreadable)}.")
    if unmatched:
        remarks.append(f"Described, but not in the warehouse: {_some(unmatched)}.")
    if usage.unusable:
        remarks.append(f"Past queries left out, as no reads of today's tables: {usage.unusable:,}.")
    return contents, Report(", ".join(f"{name}: {count:,}" for name, count in counts.items()), remarks)


def _joins(catalog: Catalog, usage: Usage) -> list[Join]:
    uses = usage.links.copy()
    declared = [
        Join(link, True, uses.pop(link, 0) + uses.pop(link.flipped(), 0))
        for link in dict.fromkeys(declared_links(catalog))
    ]
    return declared + [Join(link, False, count) for link, count in sorted(uses.items())]


def _groups(catalog: Catalog, joins: list[Join]) -> list[int]:
    from scipy.cluster.hierarchy import DisjointSet

    schemas = {schema: at for at, schema in enumerate(dict.fromkeys(table.schema for table in catalog.tables))}
    if len(schemas) > 1:
        return [schemas[table.schema] for table in catalog.tables]
    ids = {table.label: table.id for table in catalog.tables}
    joined = DisjointSet(ids.values())
    for join in joins:
        joined.merge(ids[join.link.left], ids[join.link.right])
    return [int(joined[table.id]) for table in catalog.tables]


def _some(names: list[str]) -> str:
    return ", ".join(names[:10]) + (f" and {len(names) - 10:,} more" if len(names) > 10 else "")
