"""Runs the steps of a build in order, from the warehouse and team.db to the contents of the graph."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from itertools import chain

from data.errors import QueryError, QueryTimeout, TooExpensive
from kg.build.cache import BuildCache
from kg.build.graph_writer import GraphContents
from kg.build.infer_model import infer_model
from kg.build.model_lineage import trace_lineage
from kg.build.options import BuildOptions
from kg.build.probes import Probes
from kg.build.steps.annotations import apply_facts
from kg.build.steps.clusters import Clusters, find_clusters, find_habitual_tables
from kg.build.steps.descriptions import TableDescriber, generate_descriptions
from kg.build.steps.drift import detect_schema_drift, find_broken_queries
from kg.build.steps.foreign_keys import confirm_foreign_keys
from kg.build.steps.jargon import mine_jargon
from kg.build.steps.joins import collect_joins
from kg.build.steps.neighbours import assign_groups, find_neighbours
from kg.build.steps.profiles import profile_tables
from kg.build.steps.row_shapes import read_row_shapes
from kg.build.steps.shards import group_shards
from kg.build.steps.synthetic_history import SyntheticHistory, synthesize_history
from kg.build.steps.usage import QueryUsage, apply_usage, mine_usage
from kg.build.steps.values import ValueIndex, index_values
from kg.build.steps.vectors import Vectors, embed_graph
from kg.build.validate_model import validate_model
from kg.schema.layers import assign_marts
from kg.schema.records import Example, Link
from kg.schema.tables import SKIP_EXPLANATIONS, Catalog, KnownTable
from kg.semantic.model import SemanticModel
from kg.semantic.spec import ModelSpec
from kg.store.queries import PastQuery
from kg.store.sources import SourceStore

MAX_LOGGED_QUERIES = 100_000
STEP_SHARE = 0.5
"""A step that reads rows may use this share of the time and the bytes that are left. The rest is for later ones."""
MAX_LISTED_ITEMS = 10


@dataclass
class BuildReport:
    """The outcome of one build."""

    summary: str = ""
    """The size of the graph, as in "tables: 7, joins: 3"."""
    remarks: list[str] = field(default_factory=list)
    """One line for each thing that changed, was skipped or needs attention."""
    gaps: list[str] = field(default_factory=list)
    """The remarks on what the build had to skip. The graph keeps them."""
    cost: str = ""
    """The remark on what the build was billed for, if the warehouse bills scans."""

    def add_gap(self, heading: str, items: Sequence[str]) -> None:
        """Like `add_list`, for things that were skipped."""
        self.add_list(heading, items)
        if items:
            self.gaps.append(self.remarks[-1])

    def add_list(self, heading: str, items: Sequence[str]) -> None:
        """Add a remark that lists the first few items after the heading. With no items, add nothing."""
        if not items:
            return
        listed = ", ".join(items[:MAX_LISTED_ITEMS])
        if len(items) > MAX_LISTED_ITEMS:
            listed += f" and {len(items) - MAX_LISTED_ITEMS:,} more"
        self.remarks.append(f"{heading} {listed}.")


def build_graph(
    identity: str,
    sources: SourceStore,
    probes: Probes,
    cache: BuildCache,
    options: BuildOptions,
    describe: TableDescriber | None,
) -> tuple[GraphContents, BuildReport]:
    """Compute everything that goes into graph.db, without writing the file.

    `identity` names the warehouse. `describe`, if given, writes descriptions for the tables that have none.
    """
    options.progress("Reading the catalog")
    catalog = probes.reader.read_catalog()
    build = _Build(catalog, sources, probes, cache, options)
    contents = build.run(identity, describe)
    build.report.summary = _summarize(contents)
    if budget := probes.reader.byte_budget:
        build.report.cost = budget.describe_use("This build")
        build.report.remarks.append(build.report.cost)
    return contents, build.report


class _Build:
    """The state that the steps of one build share. Most steps add to the catalog's tables and to the report."""

    def __init__(
        self, catalog: Catalog, sources: SourceStore, probes: Probes, cache: BuildCache, options: BuildOptions
    ) -> None:
        self.report = BuildReport()
        self._catalog = catalog
        self._sources = sources
        self._probes = probes
        self._cache = cache
        self._options = options
        self._calendar = options.calendar()

    def run(self, identity: str, describe: TableDescriber | None) -> GraphContents:
        catalog = self._catalog

        # What the team gave. Its model is validated first, so that it has the most time.
        declared_spec = self._sources.load_model_spec()
        with self._probes.limit_step(STEP_SHARE):
            governed_spec = self._validate_model(declared_spec)
        withdrawn_sql = self._withdraw_broken_queries()
        self._report_schema_changes()
        with self._probes.limit_step(STEP_SHARE):
            self._apply_annotations()
        group_shards(catalog.tables)
        assign_marts(catalog.tables, modelled={entity.table for entity in governed_spec.entities})

        # What past queries show.
        usage = self._mine_usage(withdrawn_sql)
        joins = collect_joins(catalog, usage.links)
        ranked_tables = _rank_tables(catalog, governed_spec)
        self._describe_tables(ranked_tables, describe)

        # What the data shows.
        with self._probes.limit_step(STEP_SHARE):
            self._profile_tables(ranked_tables, governed_spec)
        with self._probes.limit_step(STEP_SHARE):
            foreign_keys = confirm_foreign_keys(catalog, joins, self._probes)
        with self._probes.limit_step(STEP_SHARE):
            inferred_spec = infer_model(
                catalog, foreign_keys, self._probes, governed=governed_spec, declared=declared_spec
            )
        self._report_unchecked_tables()
        spec = governed_spec + inferred_spec
        model = SemanticModel.from_spec(spec, catalog.find_table, self._probes.dialect)
        values = self._index_values(governed_spec, model, foreign_keys)
        with self._probes.limit_step(STEP_SHARE):
            read_row_shapes(ranked_tables, governed_spec.entities, model, self._probes)

        # What search needs.
        self._options.progress("Clustering tables")
        synthetic = self._synthesize_history(ranked_tables, foreign_keys)
        clusters = _cluster_tables(usage, synthetic)
        examples = [*usage.examples, *synthetic.examples]
        return GraphContents(
            warehouse=identity,
            tables=catalog.tables,
            groups=assign_groups(catalog, joins),
            neighbours=find_neighbours(catalog, joins, usage.read_together),
            joins=joins,
            clusters=clusters,
            habits=find_habitual_tables(usage.recent_reads),
            examples=examples,
            aggregate_queries=usage.aggregate_queries,
            model=spec,
            lineage=trace_lineage(spec, model, self._calendar),
            values=values,
            jargon=mine_jargon(ranked_tables, usage.examples),
            withdrawn=withdrawn_sql,
            vectors=self._embed(examples, values),
            gaps=self.report.gaps,
        )

    def _validate_model(self, declared_spec: ModelSpec) -> ModelSpec:
        """Return the valid elements of the team's semantic model, and report the others."""
        valid_spec, problems = validate_model(declared_spec, self._catalog, self._probes, self._calendar)
        problems = [*self._sources.list_overlay_problems(), *problems]
        self.report.remarks += [f"Withdrawn: {problem}" for problem in problems]
        return valid_spec

    def _withdraw_broken_queries(self) -> set[str]:
        """Report the verified queries that no longer validate, and return their SQL."""
        errors = find_broken_queries(self._sources.queries.list_verified(), self._probes.reader)
        for query, error in errors.items():
            self.report.remarks.append(f"Withdrawn: the verified query for “{query.question}”: {error}")
        return {query.sql for query in errors}

    def _report_schema_changes(self) -> None:
        drift = detect_schema_drift(self._catalog.tables, self._cache)
        self.report.add_list("New tables:", drift.new_tables)
        self.report.add_list("Removed tables:", drift.removed_tables)
        self.report.add_list("Columns that were removed or changed type:", drift.changed_columns)
        unreadable = [table.label for table in self._catalog.tables if not table.columns]
        self.report.add_gap("Could not read the columns of", unreadable)

    def _apply_annotations(self) -> None:
        """Put the imported descriptions and facts on the tables, and report those that do not fit."""
        unmatched = self._catalog.apply_descriptions(self._sources.list_descriptions())
        self.report.add_list("Described, but not in the warehouse:", unmatched)
        untrue = apply_facts(self._sources.list_facts(), self._catalog, self._probes, self._calendar.now.date())
        self.report.add_list("These imported statements do not match the warehouse:", untrue)

    def _mine_usage(self, withdrawn_sql: set[str]) -> QueryUsage:
        """Learn from the imported and the logged queries, and record the counts on the tables."""
        past_queries = chain(self._sources.queries.iter_past_queries(), self._read_query_log())
        usable_queries = (query for query in past_queries if query.sql not in withdrawn_sql)
        parse = self._probes.warehouse.parse
        usage = mine_usage(usable_queries, self._catalog, parse, self._cache, self._options.progress)
        apply_usage(usage, self._catalog)

        for question, period in usage.frozen_periods:
            self.report.remarks.append(
                f"Not verified: the SQL for “{question}” has fixed dates for “{period}”. Use CURRENT_DATE."
            )
        if usage.skipped:
            self.report.remarks.append(
                f"Past queries skipped because they are not SELECTs on existing tables: {usage.skipped:,}."
            )
        return usage

    def _read_query_log(self) -> list[PastQuery]:
        """Read the warehouse's own query log. A log that cannot be read is reported, and does not stop the build."""
        if not self._options.history_days:
            return []
        since = self._options.calendar().now - timedelta(days=self._options.history_days)
        try:
            with self._probes.reader.open_bill() as bill:
                logged = self._probes.warehouse.read_query_log(since, MAX_LOGGED_QUERIES, bill)
        except TooExpensive:
            self.report.remarks.append(
                "The warehouse's query history was not read, because that would be billed for too much. "
                "Lower ASKWELL_HISTORY_DAYS, or raise ASKWELL_BUILD_SCAN_GB."
            )
            return []
        except (QueryError, QueryTimeout) as error:
            self.report.remarks.append(f"The warehouse's query history was not read: {error}")
            return []
        return [PastQuery(query.sql, user=query.user, time=query.time) for query in logged]

    def _describe_tables(self, ranked_tables: list[KnownTable], describe: TableDescriber | None) -> None:
        limit = self._options.describe_limit
        error = generate_descriptions(ranked_tables, describe, limit, self._cache, self._options.progress)
        if error:
            self.report.remarks.append(f"Not all tables were described: {error}")

    def _profile_tables(self, ranked_tables: list[KnownTable], governed_spec: ModelSpec) -> None:
        modelled = {entity.table for entity in governed_spec.entities}
        profile_tables(ranked_tables, modelled, self._probes, self._calendar.now.date(), self._options.progress)
        for reason, explanation in SKIP_EXPLANATIONS.items():
            skipped = [_describe_profile_left(table) for table in ranked_tables if table.skip_reason == reason]
            self.report.add_gap(f"Not profiled, because {explanation}:", skipped)

    def _report_unchecked_tables(self) -> None:
        queries = self._probes.reader.list_unanswered_queries()
        unexplained = [labels for labels in queries if not any(map(self._is_reported, labels))]
        self.report.add_gap(
            "Some keys, joins, times or queries could not be checked, so any earlier results stand, on:",
            sorted(set().union(*unexplained)),
        )

    def _index_values(self, governed_spec: ModelSpec, model: SemanticModel, foreign_keys: list[Link]) -> ValueIndex:
        budget = self._options.value_budget
        values = index_values(self._catalog.tables, governed_spec.entities, model, foreign_keys, self._probes, budget)
        byte_budget = ", ASKWELL_BUILD_SCAN_GB" if self._probes.reader.byte_budget else ""
        self.report.add_gap(
            f"Values not indexed, because ASKWELL_VALUE_BUDGET{byte_budget} or ASKWELL_SCAN_SECONDS ran out:",
            [f"{source.table}.{source.name}" for source in values.skipped],
        )
        self.report.add_gap(
            "Values kept from an earlier build or from a sample, because they could not be read in full:",
            [f"{source.table}.{source.name}" for source in values.carried_over if not self._is_reported(source.table)],
        )
        return values

    def _is_reported(self, label: str) -> bool:
        """Return whether the report says already that a table was not profiled."""
        table = self._catalog.find_table(label)
        return bool(table and table.skip_reason)

    def _synthesize_history(self, ranked_tables: list[KnownTable], foreign_keys: list[Link]) -> SyntheticHistory:
        if not self._options.use_synthetic_history:
            return SyntheticHistory()
        return synthesize_history(ranked_tables, foreign_keys, self._probes)

    def _embed(self, examples: list[Example], values: ValueIndex) -> dict[str, Vectors]:
        embedder = self._options.embed
        if not embedder:
            return {}
        return embed_graph(self._catalog.tables, examples, values, embedder, self._cache, self._options.progress)


def _rank_tables(catalog: Catalog, governed_spec: ModelSpec) -> list[KnownTable]:
    """Order the tables for the steps that have a budget: those in the team's model, then the most queried.

    Older shards are left out, unless the model names them.
    """
    modelled = {entity.table for entity in governed_spec.entities}
    tables = [table for table in catalog.tables if table.is_representative or table.label in modelled]
    return sorted(tables, key=lambda table: (table.label not in modelled, -table.queries))


def _describe_profile_left(table: KnownTable) -> str:
    """Name a table that was not profiled, with what it has instead."""
    if table.carried_over_from:
        return f"{table.label} (keeps its profile of {table.carried_over_from})"
    return f"{table.label} (in part)" if table.is_profiled else table.label


def _cluster_tables(usage: QueryUsage, synthetic: SyntheticHistory) -> Clusters:
    """Cluster the tables by their real readers or, if that gives no clusters, by the made-up ones."""
    clusters = find_clusters(usage.recent_reads)
    if clusters.tables:
        return clusters
    return Clusters(find_clusters(synthetic.reads).tables, synthetic=True)


def _summarize(contents: GraphContents) -> str:
    governed_metrics = [metric for metric in contents.model.metrics if not metric.inferred and not metric.hidden]
    counts = {
        "tables": len(contents.tables),
        "joins": len(contents.joins),
        "examples": contents.real_example_count,
        "clusters": len(contents.clusters.tables),
        "governed metrics": len(governed_metrics),
        "values": sum(len(values) for values in contents.values.by_source.values()),
    }
    return ", ".join(f"{name}: {count:,}" for name, count in counts.items())
