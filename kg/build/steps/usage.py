"""What past queries say: popularity of tables and columns, common joins, who reads what, and examples."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from itertools import permutations
from typing import Any

from sqlglot import exp

from data.errors import QueryError
from data.sql.parsing import find_table_references
from kg.build.cache import BuildCache
from kg.build.progress import ProgressCallback, track_progress
from kg.build.steps.joins import links_in
from kg.schema.name_resolution import NameResolver
from kg.schema.records import Example, Link
from kg.schema.tables import Catalog, KnownTable
from kg.store.sources import PastQuery
from kg.text.hashing import digest
from kg.text.normalize import find_frozen_period
from kg.text.tokens import normalize_login

MAX_TOGETHER = 20
CLUSTER_WINDOW = timedelta(days=92)
"""Clusters follow who read what in the three months before the log's last entry."""


@dataclass
class Usage:
    queries: Counter[int] = field(default_factory=Counter)
    columns: Counter[tuple[str, str]] = field(default_factory=Counter)
    recent_reads: Counter[tuple[str, int]] = field(default_factory=Counter)
    together: Counter[tuple[int, int]] = field(default_factory=Counter)
    links: Counter[Link] = field(default_factory=Counter)
    examples: list[Example] = field(default_factory=list)
    unusable: int = 0
    """Distinct queries that do not parse, are no reads, or name a table that is gone."""
    frozen: list[str] = field(default_factory=list)


def mine(
    log: Iterable[PastQuery],
    catalog: Catalog,
    parse: Callable[[str], exp.Expr],
    memo: BuildCache,
    progress: ProgressCallback,
) -> Usage:
    """A person's repeats count once, even with other dates or values, so a dashboard weighs as much as anyone."""
    runs: dict[str, dict[str, str]] = {}
    labels: dict[str, dict[str, str]] = {}
    for entry in log:
        users, user = runs.setdefault(entry.sql, {}), normalize_login(entry.user)
        users[user] = max(entry.time, users.get(user, ""))
        if entry.question:
            questions = labels.setdefault(entry.sql, {})
            questions[entry.question] = entry.verified_by or questions.get(entry.question, "")
    newest = max((time for users in runs.values() for time in users.values()), default="")
    since = newest and (datetime.fromisoformat(newest) - CLUSTER_WINDOW).isoformat()

    usage, counted = Usage(), dict[str, set[str]]()
    for sql, users in track_progress(runs.items(), "Reading past queries", progress):
        if not (read := _read(sql, catalog, parse, memo)):
            usage.unusable += 1
            continue
        tables = [table for table in map(catalog.find_table, read["tables"]) if table]
        is_new = read["form"] not in counted
        fresh = users.keys() - counted.setdefault(read["form"], set())
        counted[read["form"]] |= fresh
        _count(usage, read, tables, len(fresh), [user for user in fresh if user and (users[user] or since) >= since])
        for question, verified_by in labels.get(sql, {"": ""} if is_new and read["runs"] else {}).items():
            period = find_frozen_period(question, parse(sql)) if verified_by else None
            usage.frozen += [f"“{question}” has fixed dates for “{period}”; use CURRENT_DATE"] if period else []
            usage.examples.append(
                Example(question, sql, list(read["tables"]), "" if period else verified_by, len(users))
            )
    return usage


def _count(usage: Usage, read: dict[str, Any], tables: list[KnownTable], weight: int, recent_users: list[str]) -> None:
    usage.links.update({Link(left, right, tuple(map(tuple, pairs))): weight for left, right, pairs in read["links"]})
    usage.columns.update(dict.fromkeys(map(tuple, read["columns"]), weight))
    heads = sorted({table.representative_id for table in tables})
    usage.together.update(dict.fromkeys(permutations(heads[:MAX_TOGETHER], 2), weight))
    for number in heads:
        usage.queries[number] += weight
        usage.recent_reads.update((user, number) for user in recent_users)


def _read(sql: str, catalog: Catalog, parse: Callable[[str], exp.Expr], memo: BuildCache) -> dict[str, Any] | None:
    """A query's tables, columns and joins. It is parsed again only when one of its tables has changed."""
    key = digest(sql)
    known: dict[str, Any] | None = memo.get("query", key)
    if known and all(
        (table := catalog.find_table(label)) and table.shape == shape for label, shape in known["tables"].items()
    ):
        return known
    try:
        tree = parse(sql)
        found = [catalog.lookup(table.db, table.name) for table in find_table_references(tree) if table.parent]
        names = NameResolver(tree, catalog.lookup)
    except QueryError:
        return None
    if not all(found):
        return None
    origins = {names.find_origin(scope, column) for scope, column in names.iter_columns()}
    form = [(node.key, node.name.lower() if isinstance(node, exp.Identifier) else "") for node in tree.walk()]
    read = {
        "tables": {table.label: table.shape for table in sorted(filter(None, found), key=lambda table: table.label)},
        "columns": sorted((origin.table, origin.column) for origin in origins if origin),
        "links": [(link.left, link.right, link.pairs) for link in sorted(links_in(names))],
        "form": digest(form),
        "runs": not tree.find(exp.Parameter, exp.Placeholder),
    }
    memo.put("query", key, read)
    return read
