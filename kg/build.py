"""One build: from the warehouse and team.db to the graph's contents."""

from collections.abc import Callable
from dataclasses import dataclass

from kg.graph.writer import Contents
from kg.indexes.clusters import find_clusters
from kg.indexes.facts import apply_facts
from kg.indexes.joins import Join, declared_links
from kg.indexes.probes import Probes
from kg.indexes.profiles import profile
from kg.indexes.tables import Catalog
from kg.indexes.usage import Usage, mine
from kg.indexes.values import read_values
from kg.semantic.compiler import compile_request
from kg.semantic.draft import confirmed_links, draft
from kg.semantic.frame import Frame
from kg.semantic.model import Model
from kg.semantic.periods import Calendar
from kg.semantic.request import Request
from kg.semantic.soundness import sound_part
from kg.semantic.spec import Spec
from kg.team.sources import Sources

Progress = Callable[[str], None]


@dataclass(frozen=True)
class Report:
    summary: str
    remarks: list[str]


def derive(
    identity: str, sources: Sources, probes: Probes, value_budget: int, calendar: Calendar, progress: Progress
) -> tuple[Contents, Report]:
    warehouse = probes.warehouse
    progress("Reading the catalog")
    catalog = Catalog(warehouse.tables(), warehouse.default_schema)
    unmatched = catalog.describe(sources.descriptions())
    declared = sources.model()
    governed, faults = sound_part(declared, catalog, probes, calendar)  # First, so that the budget covers it.
    untrue = apply_facts(sources.facts(), catalog, probes, calendar.now.date())
    progress("Reading past queries")
    usage = mine(sources.queries(), catalog, warehouse.parse)
    for table in catalog.tables:
        table.queries = usage.queries[table.id]
    joins, clusters = _joins(catalog, usage), find_clusters(usage.recent_reads)

    progress("Reading the data")
    in_model = {entity.table for entity in governed.entities}
    with probes.share(0.5):
        for table in sorted(catalog.tables, key=lambda table: (table.label not in in_model, -table.queries)):
            profile(table, probes)
    spec = governed + draft(catalog, confirmed_links(catalog, joins, probes), governed, declared)
    model = Model.of(spec, catalog.named, warehouse.dialect)
    values = read_values(catalog.tables, governed.entities, model, probes, value_budget)

    groups, reads = _groups(catalog, joins), _tables_read(spec, model, calendar)
    contents = Contents(identity, catalog.tables, groups, joins, clusters, usage.examples, spec, reads, values)
    listed = {
        "Could not read the columns of": [table.label for table in catalog.tables if not table.columns],
        "Described, but not in the warehouse:": unmatched,
        "The warehouse does not bear out that": untrue,
        "Not profiled, as unreadable or beyond ASKWELL_SCAN_SECONDS:": [
            table.label for table in catalog.tables if table.rows is None and table.columns
        ],
        "Values not indexed, as beyond ASKWELL_VALUE_BUDGET or ASKWELL_SCAN_SECONDS:": values.left_out,
    }
    remarks = [f"Withdrawn: {fault}" for fault in faults] + [f"Not verified: {it}." for it in usage.unverifiable]
    remarks += [f"{title} {_some(names)}." for title, names in listed.items() if names]
    if usage.unusable:
        remarks.append(f"Past queries left out, as no reads of today's tables: {usage.unusable:,}.")
    return contents, Report(_summary(contents), remarks)


def _summary(contents: Contents) -> str:
    counts = {
        "tables": len(contents.tables),
        "joins": len(contents.joins),
        "examples": len(contents.examples),
        "clusters": len(contents.clusters.tables),
        "governed metrics": sum(not it.drafted and not it.hidden for it in contents.model.metrics),
        "values": sum(map(len, contents.values.stored.values())),
    }
    return ", ".join(f"{name}: {count:,}" for name, count in counts.items())


def _tables_read(spec: Spec, model: Model, calendar: Calendar) -> dict[tuple[str, str], list[str]]:
    """A policy hides a part of the model if it hides any of these."""
    reads = {(entity.kind, entity.name): [entity.table] for entity in spec.entities}
    for metric in spec.metrics:
        if metric.drafted:
            reads[metric.kind, metric.name] = reads["entity", metric.entity or ""]
        else:
            entities = compile_request(Request(metrics=[metric.name]), model, calendar).entities
            reads[metric.kind, metric.name] = [entity.table for entity in entities]
    for named in spec.filters:
        frame = Frame(model, named.entity)
        frame.sql(named.sql, named.entity)
        reads[named.kind, named.name] = [entity.table for entity in frame.entities]
    return reads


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
