"""Decides whether a reply that was stored earlier may still be posted."""

from collections.abc import Iterator
from dataclasses import asdict

from bot.app.access import AccessScope, Principal
from bot.app.service import Service
from bot.conversation.answer_history import AnswerHistory
from bot.conversation.transport import Post
from bot.store.answers import AnswerStore
from bot.store.jobs import Job
from bot.store.tasks import ExportCsv
from data.engines import identify_warehouse
from kg.text.hashing import digest


def digest_access(principal: Principal) -> str:
    """Return a digest that changes whenever the asker's or the audience's access does."""
    return digest(_spell_scope(principal.scope), _spell_scope(principal.audience_scope))


def may_still_post(posts: list[Post], job: Job, principal: Principal, service: Service) -> bool:
    """Return whether stored posts are known to hold only what may be shown today.

    Prose can rest on anything that its author could read, so any change of access counts against a post.
    """
    if all(post.access for post in posts):
        return all(post.access == digest_access(principal) for post in posts)
    return _may_post_legacy_reply(posts, job, principal, service)


def _may_post_legacy_reply(posts: list[Post], job: Job, principal: Principal, service: Service) -> bool:
    """Judge a reply by its stored answer, because an older askwell did not record the access behind it."""
    scope = principal.audience_scope
    if not scope or scope.url:  # Nothing says which login read the rows.
        return False
    if scope.policy.allows_everything:
        return True
    answers = AnswerStore(service.team_db)
    answer = answers.get(job.task.answer_id) if isinstance(job.task, ExportCsv) else answers.find(job.user, job.ts)
    if not answer or not answer.sql or not AnswerHistory(service).is_visible_to(answer, principal):
        return False
    view = service.open_view(principal, scope)
    read_tables = view.find_referenced_tables(view.warehouse.parse(answer.sql))
    labels = [*answer.tables, *(table.label for table in read_tables)]
    if any(view.get_hidden_columns(label) for label in labels):  # A `*` shows columns that the SQL does not name.
        return False
    return not any(
        view.mentions_hidden_name(text, labels) for post in posts for text in _iter_texts(asdict(post.content))
    )


def _spell_scope(scope: AccessScope | None) -> object:
    """Return a scope in a form that is the same in every process, and holds no password."""
    if not scope:
        return None
    clauses = sorted(sorted((grant.tables, grant.hidden) for grant in clause) for clause in scope.policy.clauses)
    return clauses, scope.url and identify_warehouse(scope.url)


def _iter_texts(content: object) -> Iterator[str]:
    """Yield every string in nested lists and dicts."""
    if isinstance(content, str):
        yield content
    elif isinstance(content, dict | list):
        for item in content.values() if isinstance(content, dict) else content:
            yield from _iter_texts(item)
