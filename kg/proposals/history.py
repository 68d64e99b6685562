"""Collects the aggregates of the past queries that an asker may see, with who ran them."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from weakref import WeakKeyDictionary

from data.policy import Policy
from kg.proposals.uses import Use, read_uses
from kg.store.graph_reader import GraphReader
from kg.text.tokens import normalize_login
from kg.view import View

MAX_QUERIES = 2_000
"""Of the distinct past queries, those that the most people ran are read."""
VERIFIED_VOTES = 3

_uses_by_graph: WeakKeyDictionary[GraphReader, dict[tuple[Policy, str], list[Use]]] = WeakKeyDictionary()
"""A cache, so that each query is read once for each build and policy."""


@dataclass(frozen=True)
class PastUse:
    """An aggregate of a past query."""

    use: Use
    query: str
    logins: frozenset[str]
    """Those who ran it. An unknown person is the empty login."""
    is_verified: bool


def list_past_uses(view: View, max_queries: int = MAX_QUERIES) -> list[PastUse]:
    """Return the aggregates of the last build's real queries, and of the answers that people approved since."""
    logins: defaultdict[str, set[str]] = defaultdict(set)
    for sql, found in view.graph.list_aggregate_queries(max_queries):
        logins[sql].update(found)
    store = view.sources.queries
    for query in store.iter_past_queries():
        if query.question and (query.verified_by or query.sql in logins or len(logins) < 2 * max_queries):
            logins[query.sql].add(normalize_login(query.user))
    verified = {entry.sql for entry in store.list_verified()}
    outdated = {entry.sql for entry in store.list_history()} - verified

    cache = _uses_by_graph.setdefault(view.graph, {})
    past_uses = []
    for sql in sorted(logins.keys() - outdated):
        if (view.policy, sql) not in cache:
            cache[view.policy, sql] = [] if view.graph.is_withdrawn(sql) else read_uses(sql, view)
        past_uses += [
            PastUse(use, sql, frozenset(logins[sql]), sql in verified)
            for use in cache[view.policy, sql]
            # A log that hides its values does not say which rows such a query left out.
            if not any(condition.has_parameter and condition.kind != "lookup" for condition in use.conditions)
        ]
    return past_uses


def count_votes(past_uses: Iterable[PastUse]) -> int:
    """Weigh some uses. One person's repeats of a query for other periods count once, and a verified query more."""
    votes: dict[object, int] = {}
    for past in past_uses:
        for login in past.logins:
            key = (login, past.use.conditions, past.use.dimensions)
            votes[key] = max(votes.get(key, 1), VERIFIED_VOTES if past.is_verified else 1)
    return sum(votes.values())


def describe_uses(past_uses: list[PastUse]) -> str:
    """Say how much evidence some uses are, as in "3 queries by 2 people, 1 of them verified"."""
    queries = len({past.query for past in past_uses})
    people = len({login for past in past_uses for login in past.logins} - {""})
    verified = len({past.query for past in past_uses if past.is_verified})
    text = f"{queries:,} {'query' if queries == 1 else 'queries'}"
    if people:
        text += f" by {people:,} {'person' if people == 1 else 'people'}"
    return f"{text} ({verified:,} verified)" if verified else text
