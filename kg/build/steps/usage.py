"""Learns from past queries: which tables, columns and joins are popular, who reads what, and examples to show."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from itertools import permutations
from typing import NamedTuple, TypedDict

from sqlglot import exp

from data.errors import QueryError
from data.sql.parsing import find_table_references
from kg.build.cache import BuildCache
from kg.build.progress import ProgressCallback, track_progress
from kg.build.steps.joins import extract_links
from kg.schema.name_resolution import NameResolver
from kg.schema.records import Example, Link
from kg.schema.tables import Catalog
from kg.store.queries import PastQuery
from kg.text.hashing import digest
from kg.text.normalize import find_frozen_period
from kg.text.tokens import normalize_login

SqlParser = Callable[[str], exp.Expr]

MAX_TABLES_READ_TOGETHER = 20
"""Only this many of one query's tables are counted in pairs."""
CLUSTER_WINDOW = timedelta(days=92)
"""Clusters follow who read what in the three months before the log's last entry."""
MAX_VARIANTS = 20
"""Of the aggregate queries that differ only in their values, this many are kept."""


class FrozenPeriod(NamedTuple):
    """A question about a relative period, such as "last month", whose SQL has fixed dates."""

    question: str
    period: str


@dataclass
class QueryUsage:
    """What past queries show. Each count is a number of queries. For a shard, the id is that of the newest shard."""

    tables: Counter[int] = field(default_factory=Counter)
    """By table id."""
    columns: Counter[tuple[str, str]] = field(default_factory=Counter)
    """By table label and column name."""
    recent_reads: Counter[tuple[str, int]] = field(default_factory=Counter)
    """By login and table id, within `CLUSTER_WINDOW`."""
    read_together: Counter[tuple[int, int]] = field(default_factory=Counter)
    """By the ids of two tables that one query reads, in both orders."""
    links: Counter[Link] = field(default_factory=Counter)
    examples: list[Example] = field(default_factory=list)
    aggregate_queries: dict[str, list[str]] = field(default_factory=dict)
    """By the SQL of each query that has an aggregate: the logins of those who ran it."""
    skipped: int = 0
    """The number of distinct queries that do not parse, are not SELECTs, or name a table that does not exist."""
    frozen_periods: list[FrozenPeriod] = field(default_factory=list)
    """The verified queries that are kept only as unverified examples, because their dates do not move."""


class _QueryAnalysis(TypedDict):
    """What one query reads. The build cache stores it as JSON, so its tuples may come back as lists."""

    tables: dict[str, str]
    """Each table's label, with its `shape` at the time of the analysis."""
    columns: list[tuple[str, str]]
    links: list[tuple[str, str, tuple[tuple[str, str], ...]]]
    form: str
    """A hash that is the same for queries that differ only in their literal values."""
    runs: bool
    """Whether it can run as it is, because it has no parameters."""
    aggregates: bool


@dataclass
class _GroupedLog:
    """A query log, grouped by SQL text."""

    last_runs: dict[str, dict[str, str]] = field(default_factory=dict)
    """By SQL and login: the ISO time of the person's last run, which is empty if the log has no times."""
    questions: dict[str, dict[str, str]] = field(default_factory=dict)
    """By SQL and question: who verified the SQL for that question, if anyone did."""


def mine_usage(
    past_queries: Iterable[PastQuery], catalog: Catalog, parse: SqlParser, cache: BuildCache, progress: ProgressCallback
) -> QueryUsage:
    """Count what the past queries read, and collect examples from them.

    One person's repeats of a query count once, even with other dates or values, so a dashboard weighs no more than a
    person does.
    """
    log = _group_by_sql(past_queries)
    window_start = _find_window_start(log)
    usage = QueryUsage()
    counted_users_by_form: dict[str, set[str]] = {}
    variants: Counter[str] = Counter()
    for sql, last_runs in track_progress(log.last_runs.items(), "Reading past queries", progress):
        analysis = _get_analysis(sql, catalog, parse, cache)
        if analysis is None:
            usage.skipped += 1
            continue

        is_new_form = analysis["form"] not in counted_users_by_form
        counted_users = counted_users_by_form.setdefault(analysis["form"], set())
        new_users = last_runs.keys() - counted_users
        counted_users |= new_users
        recent_users = [user for user in new_users if user and _is_recent(last_runs[user], window_start)]
        _count_query(usage, analysis, catalog, weight=len(new_users), recent_users=recent_users)

        if analysis["aggregates"] and variants[analysis["form"]] < MAX_VARIANTS:
            variants[analysis["form"]] += 1
            usage.aggregate_queries[sql] = sorted(last_runs)

        tables = list(analysis["tables"])
        if sql in log.questions:
            for question, verified_by in log.questions[sql].items():
                _add_example(usage, Example(question, sql, tables, verified_by, users=len(last_runs)), parse)
        elif is_new_form and analysis["runs"]:
            usage.examples.append(Example(question="", sql=sql, tables=tables, users=len(last_runs)))
    return usage


def apply_usage(usage: QueryUsage, catalog: Catalog) -> None:
    """Record on each table how many queries use it and each of its columns."""
    for table in catalog.tables:
        table.queries = usage.tables[table.id]
    for (label, column), uses in usage.columns.items():
        if used_table := catalog.find_table(label):
            used_table.column_uses[column] = uses


def _group_by_sql(past_queries: Iterable[PastQuery]) -> _GroupedLog:
    log = _GroupedLog()
    for query in past_queries:
        last_runs = log.last_runs.setdefault(query.sql, {})
        user = normalize_login(query.user)
        last_runs[user] = max(query.time, last_runs.get(user, ""))
        if query.question:
            verifiers = log.questions.setdefault(query.sql, {})
            verifiers[query.question] = query.verified_by or verifiers.get(query.question, "")
    return log


def _find_window_start(log: _GroupedLog) -> str | None:
    """Return the ISO time at which `CLUSTER_WINDOW` starts, or None if the log has no times."""
    newest = max((time for last_runs in log.last_runs.values() for time in last_runs.values()), default=None)
    if not newest:
        return None
    return (datetime.fromisoformat(newest) - CLUSTER_WINDOW).isoformat()


def _is_recent(time: str, window_start: str | None) -> bool:
    """Return whether a run lies within the window. One without a time counts as recent."""
    return not time or window_start is None or time >= window_start


def _count_query(
    usage: QueryUsage, analysis: _QueryAnalysis, catalog: Catalog, weight: int, recent_users: list[str]
) -> None:
    for left, right, pairs in analysis["links"]:
        usage.links[Link(left, right, tuple((column, other) for column, other in pairs))] += weight
    for label, column in analysis["columns"]:
        usage.columns[label, column] += weight

    tables = [catalog.find_table(label) for label in analysis["tables"]]
    table_ids = sorted({table.representative_id for table in tables if table})
    for table_id, other_id in permutations(table_ids[:MAX_TABLES_READ_TOGETHER], 2):
        usage.read_together[table_id, other_id] += weight
    for table_id in table_ids:
        usage.tables[table_id] += weight
        usage.recent_reads.update((user, table_id) for user in recent_users)


def _add_example(usage: QueryUsage, example: Example, parse: SqlParser) -> None:
    """Add an example that has a question. It loses its verification if it has fixed dates for a relative period."""
    if example.verified_by and (period := find_frozen_period(example.question, parse(example.sql))):
        usage.frozen_periods.append(FrozenPeriod(example.question, period))
        example = replace(example, verified_by="")
    usage.examples.append(example)


def _get_analysis(sql: str, catalog: Catalog, parse: SqlParser, cache: BuildCache) -> _QueryAnalysis | None:
    """Return a query's analysis. The query is parsed again only if one of its tables has changed."""
    key = digest(sql)
    cached: _QueryAnalysis | None = cache.get("query", key)
    if cached and _is_up_to_date(cached, catalog):
        return cached
    analysis = _analyze_query(sql, catalog, parse)
    if analysis is not None:
        cache.put("query", key, analysis)
    return analysis


def _is_up_to_date(analysis: _QueryAnalysis, catalog: Catalog) -> bool:
    for label, shape in analysis["tables"].items():
        table = catalog.find_table(label)
        if table is None or table.shape != shape:
            return False
    return True


def _analyze_query(sql: str, catalog: Catalog, parse: SqlParser) -> _QueryAnalysis | None:
    """Find a query's tables, columns and joins. Return None if it is not a SELECT on existing tables."""
    try:
        tree = parse(sql)
        # A reference without a parent is the name in `x IN name`, which may be a list column and not a table.
        references = [reference for reference in find_table_references(tree) if reference.parent]
        resolver = NameResolver(tree, catalog.lookup)
    except QueryError:
        return None

    shapes = {}
    for reference in references:
        table = catalog.lookup(reference.db, reference.name)
        if table is None:
            return None
        shapes[table.label] = table.shape

    origins = {resolver.find_origin(scope, column) for scope, column in resolver.iter_columns()}
    structure = [(node.key, node.name.lower() if isinstance(node, exp.Identifier) else "") for node in tree.walk()]
    return {
        "tables": dict(sorted(shapes.items())),
        "columns": sorted((origin.table, origin.column) for origin in origins if origin),
        "links": [(link.left, link.right, link.pairs) for link in sorted(extract_links(resolver))],
        "form": digest(structure),
        "runs": not tree.find(exp.Parameter, exp.Placeholder),
        "aggregates": bool(tree.find(exp.AggFunc)),
    }
