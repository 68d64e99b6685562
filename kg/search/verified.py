"""Queries that a steward vouched for. They are read live, so they need no build."""

from collections.abc import Iterable, Iterator

from data.errors import QueryError
from kg.store.sources import PastQuery
from kg.text.normalize import frozen_period, stored_wording, wording
from kg.text.tokens import terms
from kg.view import View


def verified_for(question: str, view: View) -> PastQuery | None:
    """The query verified for this same question, word for meaningful word."""
    asked = wording(question)
    same = (query for query in view.sources.verified() if asked and stored_wording(query.question) == asked)
    return next(_usable(same, view), None)


def related_questions(question: str, view: View, limit: int = 3) -> list[str]:
    """Other verified questions, those that share most words first."""
    asked, worded, others = set(terms(question)), wording(question), {}
    ranked = sorted(view.sources.verified(), key=lambda query: -len(asked & set(terms(query.question))))
    for query in _usable(ranked, view):
        if stored_wording(query.question) != worded:
            others[stored_wording(query.question)] = query.question
        if len(others) == limit:
            break
    return list(others.values())


def usable_queries(view: View) -> list[PastQuery]:
    """Each question's newest query that stands as SQL, without the semantic model."""
    newest = {stored_wording(it.question): it for it in reversed(list(_usable(view.sources.verified(), view)))}
    return [it for it in reversed(newest.values()) if not frozen_period(it.question, view.warehouse.parse(it.sql))]


def broken_queries(view: View) -> list[PastQuery]:
    """The questions whose newest query the last build withdrew."""
    newest = {stored_wording(it.question): it for it in reversed(view.sources.verified())}
    return [it for it in newest.values() if view.graph.is_withdrawn(it.sql) and _may_show(it.sql, view)]


def _may_show(sql: str, view: View) -> bool:
    try:
        return view.may_show(sql)
    except QueryError:
        return not view.policy.clauses


def _usable(queries: Iterable[PastQuery], view: View) -> Iterator[PastQuery]:
    for query in (
        it for it in queries if not view.graph.is_withdrawn(it.sql) and not view.holds_out(it.question, it.sql)
    ):
        try:
            tree = view.warehouse.parse(query.sql)
        except QueryError:
            continue
        if view.may_show(query.sql) and (query.request or not frozen_period(query.question, tree)):
            yield query
