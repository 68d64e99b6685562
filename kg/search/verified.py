"""Find the queries that a steward has verified. They are read from team.db, so they count without a build."""

from collections.abc import Iterable, Iterator

from data.errors import QueryError
from kg.store.queries import PastQuery
from kg.store.sections import find_frozen_section
from kg.text.normalize import find_frozen_period, normalize_question, normalize_question_cached
from kg.text.tokens import extract_terms
from kg.view import View


def find_verified_query(question: str, view: View) -> PastQuery | None:
    """Return the newest usable query that was verified for a question with the same meaningful words."""
    normalized = normalize_question(question)
    if not normalized:
        return None
    same_question = (
        query
        for query in view.sources.queries.list_verified()
        if normalize_question_cached(query.question) == normalized
    )
    return next(_select_usable(same_question, view), None)


def find_related_questions(question: str, view: View, limit: int = 3) -> list[str]:
    """Return other verified questions, starting with those that share the most terms with this one."""
    question_terms = set(extract_terms(question))
    own_key = normalize_question(question)

    def count_shared_terms(query: PastQuery) -> int:
        return len(question_terms & set(extract_terms(query.question)))

    related = {}
    for query in _select_usable(
        sorted(view.sources.queries.list_verified(), key=count_shared_terms, reverse=True), view
    ):
        key = normalize_question_cached(query.question)
        if key != own_key:
            related[key] = query.question
        if len(related) == limit:
            break
    return list(related.values())


def list_standalone_queries(view: View) -> list[PastQuery]:
    """Return each question's newest usable query, if its SQL stays right without being compiled again."""
    usable = list(_select_usable(view.sources.queries.list_verified(), view))
    return [
        query
        for query in reversed(_keep_newest_per_question(usable))
        if not find_frozen_period(query.question, view.warehouse.parse(query.sql))
    ]


def list_broken_queries(view: View) -> list[PastQuery]:
    """Return each question's newest query, if the last build withdrew it."""
    return [
        query
        for query in _keep_newest_per_question(view.sources.queries.list_verified())
        if _is_withdrawn(query, view) and all(_can_show_broken_sql(sql, view) for sql in query.all_sql)
    ]


def _keep_newest_per_question(newest_first: list[PastQuery]) -> list[PastQuery]:
    """Return the newest query for each question, in the order in which the questions were first verified."""
    by_question = {normalize_question_cached(query.question): query for query in reversed(newest_first)}
    return list(by_question.values())


def _is_withdrawn(query: PastQuery, view: View) -> bool:
    return any(view.graph.is_withdrawn(sql) for sql in query.all_sql)


def _can_show_broken_sql(sql: str, view: View) -> bool:
    try:
        return view.can_show_sql(sql)
    except QueryError:  # SQL that does not parse cannot be checked, so only someone with full access may see it.
        return not view.policy.clauses


def _select_usable(queries: Iterable[PastQuery], view: View) -> Iterator[PastQuery]:
    """Yield the queries that are not withdrawn, held out, hidden by the policy, or tied to outdated dates."""
    for query in queries:
        if _is_withdrawn(query, view) or view.is_held_out(query.question, query.sql):
            continue
        try:
            is_visible = all(view.can_show_sql(sql) for sql in query.all_sql)
        except QueryError:
            continue
        if is_visible and not find_frozen_section(query.question, query.list_sections(), view.warehouse.parse):
            yield query
