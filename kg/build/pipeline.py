"""One build: from the warehouse and team.db to the graph's contents."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from itertools import chain

from data.errors import QueryError, QueryTimeout
from data.warehouse import Warehouse
from kg.build.cache import BuildCache
from kg.build.graph_writer import GraphContents
from kg.build.infer_model import confirmed_links, draft
from kg.build.model_lineage import reads_of
from kg.build.options import BuildOptions
from kg.build.probes import Probes
from kg.build.progress import track_progress
from kg.build.steps.annotations import apply_facts
from kg.build.steps.clusters import Clusters, find_clusters, habits
from kg.build.steps.descriptions import TableDescriber, describe_by_model
from kg.build.steps.drift import broken_queries, schema_drift
from kg.build.steps.jargon import mine_jargon
from kg.build.steps.joins import declared_links
from kg.build.steps.neighbours import groups_of, neighbours_of
from kg.build.steps.profiles import profile
from kg.build.steps.shards import fold_shards
from kg.build.steps.synthetic_history import synthesize
from kg.build.steps.usage import Usage, mine
from kg.build.steps.values import read_values
from kg.build.steps.vectors import embed_all
from kg.build.validate_model import validate_model
from kg.schema.records import Join
from kg.schema.tables import Catalog
from kg.semantic.model import SemanticModel
from kg.store.sources import PastQuery, SourceStore
from kg.text.periods import Calendar

MAX_PROFILED, MAX_HISTORY = 10_000, 100_000


@dataclass
class BuildReport:
    summary: str = ""
    remarks: list[str] = field(default_factory=list)

    def name(self, title: str, names: Sequence[str]) -> None:
        if names:
            more = f" and {len(names) - 10:,} more" if len(names) > 10 else ""
            self.remarks.append(f"{title} {', '.join(names[:10])}{more}.")


def build_graph(
    identity: str,
    sources: SourceStore,
    probes: Probes,
    memo: BuildCache,
    options: BuildOptions,
    describe: TableDescriber | None,
) -> tuple[GraphContents, BuildReport]:
    report, calendar, progress = BuildReport(), options.calendar(), options.progress
    progress("Reading the catalog")
    catalog = Catalog(probes.warehouse.list_tables(), probes.warehouse.default_schema)
    declared = sources.load_model_spec()
    governed, faults = validate_model(declared, catalog, probes, calendar)  # First, so that the scan budget covers it.
    broken = broken_queries(sources.list_verified(), probes.warehouse)
    report.remarks += [f"Withdrawn: {fault}" for fault in faults]
    report.remarks += [f"Withdrawn: the verified query for “{it.question}”: {why}" for it, why in broken.items()]
    _annotate(catalog, sources, probes, memo, calendar, report)

    withdrawn = {query.sql for query in broken}
    past = chain(sources.iter_past_queries(), _engine_history(probes.warehouse, options, report))
    log = (query for query in past if query.sql not in withdrawn)
    usage = mine(log, catalog, probes.warehouse.parse, memo, progress)
    joins = _apply_usage(catalog, usage, report)
    in_model = {entity.table for entity in governed.entities}
    ranked = [table for table in catalog.tables if table.is_representative or table.label in in_model]
    ranked.sort(key=lambda table: (table.label not in in_model, -table.queries))
    report.remarks += describe_by_model(ranked, describe, options.describe_limit, memo, progress)

    with probes.share(0.5):
        for table in track_progress(ranked[:MAX_PROFILED], "Profiling tables", progress):
            profile(table, probes)
    links = confirmed_links(catalog, joins, probes)
    spec = governed + draft(catalog, links, governed, declared)
    model = SemanticModel.from_spec(spec, catalog.find_table, probes.dialect)
    values = read_values(catalog.tables, governed.entities, model, probes, options.value_budget)
    report.name(
        f"Not profiled, as unreadable, or beyond ASKWELL_SCAN_SECONDS or the {MAX_PROFILED:,} most used:",
        [table.label for table in ranked if table.rows is None and table.columns],
    )
    report.name("Values not indexed, as beyond ASKWELL_VALUE_BUDGET or ASKWELL_SCAN_SECONDS:", values.left_out)

    progress("Clustering tables")
    made_up, personas = synthesize(ranked if options.use_synthetic_history else [], links, probes)
    clusters = find_clusters(usage.recent_reads)
    clusters = clusters if clusters.tables else Clusters(find_clusters(personas).tables, synthetic=True)
    examples = [*usage.examples, *made_up]
    contents = GraphContents(
        warehouse=identity,
        tables=catalog.tables,
        groups=groups_of(catalog, joins),
        neighbours=neighbours_of(catalog, joins, usage.together),
        joins=joins,
        clusters=clusters,
        habits=habits(usage.recent_reads),
        examples=examples,
        model=spec,
        reads=reads_of(spec, model, calendar),
        values=values,
        jargon=mine_jargon(ranked, usage.examples),
        withdrawn=withdrawn,
        vectors=embed_all(catalog.tables, examples, values, options.embed, memo, progress) if options.embed else {},
    )
    report.summary = _summary(contents)
    return contents, report


def _annotate(
    catalog: Catalog, sources: SourceStore, probes: Probes, memo: BuildCache, calendar: Calendar, report: BuildReport
) -> None:
    """Put what people wrote on the tables, and fold their shards."""
    for title, names in schema_drift(catalog.tables, memo).items():
        report.name(title, names)
    report.name("Could not read the columns of", [table.label for table in catalog.tables if not table.columns])
    report.name("Described, but not in the warehouse:", catalog.apply_descriptions(sources.list_descriptions()))
    report.name(
        "The warehouse does not bear out that", apply_facts(sources.list_facts(), catalog, probes, calendar.now.date())
    )
    fold_shards(catalog.tables)


def _engine_history(warehouse: Warehouse, options: BuildOptions, report: BuildReport) -> list[PastQuery]:
    since = options.calendar().now - timedelta(days=options.history_days)
    try:
        logged = warehouse.read_query_log(since, MAX_HISTORY) if options.history_days else []
    except (QueryError, QueryTimeout) as error:
        report.remarks.append(f"The warehouse's query history was not read: {error}")
        return []
    return [PastQuery(it.sql, user=it.user, time=it.time) for it in logged]


def _apply_usage(catalog: Catalog, usage: Usage, report: BuildReport) -> list[Join]:
    for table in catalog.tables:
        table.queries = usage.queries[table.id]
    for (label, column), uses in usage.columns.items():
        if found := catalog.find_table(label):
            found.column_uses[column] = uses
    report.remarks += [f"Not verified: {reason}." for reason in usage.frozen]
    if usage.unusable:
        report.remarks.append(f"Past queries left out, as no reads of today's tables: {usage.unusable:,}.")
    return _joins(catalog, usage)


def _summary(contents: GraphContents) -> str:
    counts = {
        "tables": len(contents.tables),
        "joins": len(contents.joins),
        "examples": sum(not example.synthetic for example in contents.examples),
        "clusters": len(contents.clusters.tables),
        "governed metrics": sum(not it.inferred and not it.hidden for it in contents.model.metrics),
        "values": sum(map(len, contents.values.stored.values())),
    }
    return ", ".join(f"{name}: {count:,}" for name, count in counts.items())


def _joins(catalog: Catalog, usage: Usage) -> list[Join]:
    uses = usage.links.copy()
    declared = [
        Join(link, True, uses.pop(link, 0) + uses.pop(link.flip(), 0))
        for link in dict.fromkeys(declared_links(catalog))
    ]
    return declared + [Join(link, False, count) for link, count in sorted(uses.items())]
