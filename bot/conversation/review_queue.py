"""Lists what needs a steward, for the Home tab. An item leaves the list once it is fixed."""

from collections import Counter
from datetime import timedelta

from agents.writer.no_llm import find_unrecognized_words
from bot.app.access import Principal
from bot.app.service import Service
from bot.conversation.answer_history import AnswerHistory
from bot.render.blocks.home import ReviewItem, render_review_queue
from bot.render.blocks.kit import Block
from bot.render.blocks.payloads import DefineButton, RepairButton, VerifyButton
from bot.store.answers import AnswerStore, Complaint, StoredAnswer
from bot.store.audit import UsageTotals
from data.policy import Policy
from kg.search.verified import find_verified_query, list_broken_queries
from kg.text.hashing import digest
from kg.text.normalize import normalize_question
from kg.text.periods import Calendar
from kg.view import View

USAGE_WINDOW = timedelta(days=7)
REVIEW_WINDOW = timedelta(days=30)


def build_review_queue(service: Service, principal: Principal) -> list[Block]:
    """Return the stewards' part of the Home tab, with only what this steward may see."""
    view = service.open_view(principal)
    calendar = service.calendar()
    answers = AnswerStore(service.team_db)
    history = AnswerHistory(service)
    sees_everything = view.shows_at_least(service.knowledge_base.open_view(Policy()))

    def needs_review(answer: StoredAnswer) -> bool:
        is_visible = sees_everything or (
            answer.is_as_typed
            and history.is_visible_to(answer, principal)
            and not view.mentions_hidden_name(answer.question, answer.tables)
        )
        return is_visible and not _was_verified_later(answer, view)

    since = calendar.now - REVIEW_WINDOW
    complaints = [complaint for complaint in answers.list_marked_wrong(since) if needs_review(complaint.answer)]
    unanswered = _drop_repeats([answer for answer in answers.list_unanswered(since) if needs_review(answer)])
    items_by_title = {
        "Marked wrong": [_make_complaint_item(complaint, view) for complaint in complaints],
        "Unanswered": [
            ReviewItem(f"“{answer.question}”", "Write the SQL", VerifyButton(answer.id)) for answer in unanswered
        ],
        "Unknown terms": _list_unknown_terms(unanswered, view, calendar),
        "Verified queries that no longer run": [
            ReviewItem(f"“{query.question}”, by {query.verified_by}", "Repair it", RepairButton(digest(query.question)))
            for query in list_broken_queries(view)
        ],
    }
    usage = service.audit.sum_usage(calendar.now - USAGE_WINDOW)
    policy_warnings = [warning.describe_for(view) for warning in service.list_policy_warnings()]
    return render_review_queue(_describe_usage(usage), list(dict.fromkeys(policy_warnings)), items_by_title)


def _was_verified_later(answer: StoredAnswer, view: View) -> bool:
    verified = find_verified_query(answer.question, view)
    return verified is not None and verified.time > answer.time


def _drop_repeats(answers: list[StoredAnswer]) -> list[StoredAnswer]:
    by_question = {normalize_question(answer.question): answer for answer in answers}
    return list(by_question.values())


def _make_complaint_item(complaint: Complaint, view: View) -> ReviewItem:
    text = f"“{complaint.answer.question}”"
    if complaint.comment and not view.mentions_hidden_name(complaint.comment, complaint.answer.tables):
        text += f": {complaint.comment}"
    return ReviewItem(text, "Correct it", VerifyButton(complaint.answer.id))


def _list_unknown_terms(unanswered: list[StoredAnswer], view: View, calendar: Calendar) -> list[ReviewItem]:
    counts = Counter(word for answer in unanswered for word in find_unrecognized_words(answer.question, view, calendar))
    return [
        ReviewItem(f"“{term}”, in {count} of the unanswered questions", "Define it", DefineButton(term))
        for term, count in counts.most_common()
    ]


def _describe_usage(usage: UsageTotals) -> str:
    return (
        f"In the last {USAGE_WINDOW.days} days: requests {usage.requests:,}, people {usage.people:,}, "
        f"model calls {usage.llm_calls:,}, tokens {usage.tokens:,}, "
        f"warehouse queries {usage.statements:,} in {usage.warehouse_seconds:,.0f} s."
    )
