"""What past queries say: popularity, common joins, who reads what, and examples."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from sqlglot import exp

from data.errors import QueryError
from data.parsing import table_references
from kg.indexes.joins import Link, links_in
from kg.indexes.tables import Catalog
from kg.questions import frozen_period
from kg.sql.names import Names
from kg.team.sources import PastQuery

CLUSTER_WINDOW = timedelta(days=92)
"""Clusters follow who read what in the three months before the log's last entry."""


@dataclass(frozen=True)
class Example:
    question: str
    sql: str
    tables: list[str]
    verified_by: str = ""


@dataclass
class Usage:
    queries: Counter[int] = field(default_factory=Counter)
    recent_reads: Counter[tuple[str, int]] = field(default_factory=Counter)
    links: Counter[Link] = field(default_factory=Counter)
    examples: list[Example] = field(default_factory=list)
    unusable: int = 0
    """Distinct queries that do not parse, are no reads, or name a table that is gone."""
    unverifiable: list[str] = field(default_factory=list)


def mine(log: Iterable[PastQuery], catalog: Catalog, parse: Callable[[str], exp.Expr]) -> Usage:
    """Each person's repeats of a query count once, so a dashboard weighs as much as anyone."""
    runs: dict[str, dict[str, str]] = {}
    labels: dict[str, dict[str, str]] = {}
    for entry in log:
        users = runs.setdefault(entry.sql, {})
        users[entry.user.lower()] = max(entry.time, users.get(entry.user.lower(), ""))
        if entry.question:
            questions = labels.setdefault(entry.sql, {})
            questions[entry.question] = entry.verified_by or questions.get(entry.question, "")
    newest = max((time for users in runs.values() for time in users.values()), default="")
    since = newest and (datetime.fromisoformat(newest) - CLUSTER_WINDOW).isoformat()

    usage = Usage()
    for sql, users in runs.items():
        questions = labels.get(sql, {"": ""})
        try:
            tree = parse(sql)
            found = [catalog.lookup(table.db, table.name) for table in table_references(tree) if table.parent]
            links = links_in(Names(tree, catalog.lookup))
        except QueryError:
            found = [None]
        if not all(found):
            usage.unusable += 1
            usage.unverifiable += [f"“{text}” is no query on these tables" for text, by in questions.items() if by]
            continue
        tables = {table.id: table.label for table in found if table}
        usage.links.update(dict.fromkeys(links, len(users)))
        for number in tables:
            usage.queries[number] += len(users)
            usage.recent_reads.update(
                (user, number) for user, time in users.items() if user and (time or since) >= since
            )
        for question, verified_by in questions.items():
            period = frozen_period(question, tree) if verified_by else None
            if period:
                usage.unverifiable.append(f"“{question}” has fixed dates for “{period}”; use CURRENT_DATE")
            usage.examples.append(Example(question, sql, sorted(tables.values()), "" if period else verified_by))
    return usage
