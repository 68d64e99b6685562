"""List the queries that a steward has verified. They are read from team.db, so they count without a build."""

from collections.abc import Iterable
from itertools import islice

from data.errors import QueryError
from kg.store.queries import PastQuery
from kg.store.sections import find_frozen_section
from kg.text.normalize import find_frozen_period, normalize_question
from kg.text.tokens import extract_terms
from kg.view import View


def list_visible_queries(view: View) -> list[PastQuery]:
    """Return the verified queries that the asker may see, newest first, whether or not they still run."""
    return [query for query in view.sources.queries.list_verified() if is_visible(query, view)]


def find_related_questions(question: str, view: View, limit: int = 3) -> list[str]:
    """Return other verified questions, starting with those that share the most terms with this one."""
    question_terms = set(extract_terms(question))
    own_key = normalize_question(question)

    def count_shared_terms(query: PastQuery) -> int:
        return len(question_terms & set(extract_terms(query.question)))

    others = [query for query in view.sources.queries.list_verified() if own_key not in query.keys]
    usable = _select_usable(sorted(others, key=count_shared_terms, reverse=True), view)
    return [query.plain_question for query in islice(usable, limit)]


def list_standalone_queries(view: View) -> list[PastQuery]:
    """Return the usable queries, newest first, whose SQL stays right without being compiled again."""
    return [
        query.strip_marks()
        for query in _select_usable(view.sources.queries.list_verified(), view)
        if not find_frozen_period(query.question, view.warehouse.parse(query.sql))
    ]


def is_usable(query: PastQuery, view: View) -> bool:
    """Return whether a verified query is visible, not withdrawn by the last build, and not tied to outdated dates."""
    if is_broken(query, view) or not is_visible(query, view):
        return False
    try:
        frozen = find_frozen_section(query.question, query.list_sections(), view.warehouse.parse)
    except QueryError:
        return False
    return bool(query.as_of) or not frozen


def is_broken(query: PastQuery, view: View) -> bool:
    """Return whether the last build found that a verified query no longer runs."""
    return any(view.graph.is_withdrawn(sql) for sql in query.all_sql)


def is_visible(query: PastQuery, view: View) -> bool:
    """Return whether a verified query is neither hidden by the policy nor held out for an evaluation."""
    if view.is_held_out(query.plain_question, query.sql):
        return False
    try:
        return all(view.can_show_sql(sql) for sql in query.all_sql)
    except QueryError:  # SQL that does not parse cannot be checked, so only someone with full access may see it.
        return not view.policy.clauses


def _select_usable(queries: Iterable[PastQuery], view: View) -> Iterable[PastQuery]:
    return (query for query in queries if is_usable(query, view))
