"""Queries that a steward vouched for. They are read live, so they need no build."""

from collections.abc import Iterable, Iterator

from data.errors import QueryError
from kg.store.sources import PastQuery
from kg.text.normalize import find_frozen_period, normalize_question, normalize_question_cached
from kg.text.tokens import extract_terms
from kg.view import View


def find_verified_query(question: str, view: View) -> PastQuery | None:
    """The query verified for this same question, word for meaningful word."""
    asked = normalize_question(question)
    same = (
        query for query in view.sources.list_verified() if asked and normalize_question_cached(query.question) == asked
    )
    return next(_usable(same, view), None)


def find_related_questions(question: str, view: View, limit: int = 3) -> list[str]:
    """Other verified questions, those that share most words first."""
    asked, worded, others = set(extract_terms(question)), normalize_question(question), {}
    ranked = sorted(view.sources.list_verified(), key=lambda query: -len(asked & set(extract_terms(query.question))))
    for query in _usable(ranked, view):
        if normalize_question_cached(query.question) != worded:
            others[normalize_question_cached(query.question)] = query.question
        if len(others) == limit:
            break
    return list(others.values())


def list_standalone_queries(view: View) -> list[PastQuery]:
    """Each question's newest query that stands as SQL, without the semantic model."""
    newest = {
        normalize_question_cached(it.question): it for it in reversed(list(_usable(view.sources.list_verified(), view)))
    }
    return [it for it in reversed(newest.values()) if not find_frozen_period(it.question, view.warehouse.parse(it.sql))]


def list_broken_queries(view: View) -> list[PastQuery]:
    """The questions whose newest query the last build withdrew."""
    newest = {normalize_question_cached(it.question): it for it in reversed(view.sources.list_verified())}
    return [it for it in newest.values() if view.graph.is_withdrawn(it.sql) and _may_show(it.sql, view)]


def _may_show(sql: str, view: View) -> bool:
    try:
        return view.can_show_sql(sql)
    except QueryError:
        return not view.policy.clauses


def _usable(queries: Iterable[PastQuery], view: View) -> Iterator[PastQuery]:
    for query in (
        it for it in queries if not view.graph.is_withdrawn(it.sql) and not view.is_held_out(it.question, it.sql)
    ):
        try:
            tree = view.warehouse.parse(query.sql)
        except QueryError:
            continue
        if view.can_show_sql(query.sql) and (query.request or not find_frozen_period(query.question, tree)):
            yield query
