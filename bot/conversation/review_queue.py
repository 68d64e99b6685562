"""Lists what needs a steward, for the Home tab. An item leaves its list once it is fixed or dismissed."""

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from agents.writer.no_llm import find_undefined_terms
from bot.app.access import Principal
from bot.app.service import Service
from bot.app.verification import describe_entry, require_steward
from bot.conversation.answer_history import AnswerHistory
from bot.conversation.corrections import REVIEW_WINDOW, Fixes
from bot.conversation.instructions import make_instruction_item
from bot.render.blocks import payloads
from bot.render.blocks.review import ReviewItem, ReviewList
from bot.store.answers import StoredAnswer
from bot.store.feedback import FeedbackStore
from data.policy import Policy
from kg.metric_questions.nearest_questions import parse_if_answerable
from kg.proposals.proposer import list_proposals
from kg.search.verified import is_broken, list_visible_queries
from kg.store.dismissals import Dismissals
from kg.store.queries import PastQuery
from kg.taught.corrections import list_open_corrections, name_correction
from kg.taught.instructions import list_instructions
from kg.taught.matching import VerifiedQueries
from kg.text.hashing import digest
from kg.text.normalize import strip_courtesies
from kg.text.tokens import extract_terms

MAX_PROPOSALS = 20
_KINDS = {"fix": "A query fix for", "find": "A table search for", "qa": "An explanation for"}


@dataclass(frozen=True)
class _Group:
    """The answers to like questions, latest first."""

    subject: str
    answers: list[StoredAnswer]
    times_asked: int

    def describe(self) -> str:
        latest = self.answers[0]
        question = f"“{latest.typed if latest.stands_alone else latest.question}”"
        if latest.intent in _KINDS:
            question = f"{_KINDS[latest.intent]} {question}"
        return f"{question}, asked {self.times_asked:,} times" if self.times_asked > 1 else question


class ReviewQueue:
    """The stewards' lists, with only what one steward may see."""

    def __init__(self, service: Service, principal: Principal) -> None:
        require_steward(principal)
        self._service = service
        self._principal = principal
        self._view = service.open_view(principal)
        self._calendar = service.calendar()
        self._since = self._calendar.now - REVIEW_WINDOW
        self._feedback = FeedbackStore(service.team_db)
        self._dismissals = Dismissals(service.team_db)
        self._fixes = Fixes(service)

    def list_all(self) -> list[ReviewList]:
        instructions = list(map(make_instruction_item, list_instructions(self._view, in_every_channel=True)))
        return [
            ReviewList("wrong", "Marked wrong", [self._make_complaint_item(group) for group in self._marked_wrong]),
            ReviewList("unanswered", "Unanswered", [_make_unanswered_item(group) for group in self._unanswered]),
            ReviewList("terms", "Unknown terms", self._list_unknown_terms()),
            ReviewList("outdated", "Verified queries to check again", self._list_outdated()),
            ReviewList("metrics", "Metrics that a correction contradicts", self._list_contradicted()),
            ReviewList("proposals", "Proposed metrics", self._list_proposals(), needs_attention=False),
            ReviewList("verified", "Verified queries", self._list_verified(), needs_attention=False),
            ReviewList("instructions", "Instructions", instructions, needs_attention=False),
        ]

    def dismiss(self, subject: str) -> None:
        """Take an item off its list, until it happens again. A verified answer loses its flag."""
        self._dismissals.add(subject, self._principal.person.id)
        for group in self._marked_wrong:
            for answer in group.answers if group.subject == subject else []:
                self._feedback.dismiss(answer.id)

    @cached_property
    def _marked_wrong(self) -> list[_Group]:
        verified_questions = {entry.question for entry in self._verified}

        def is_open(answer: StoredAnswer, _subject: str) -> bool:
            return not answer.verified_question or answer.verified_question in verified_questions

        return self._group("wrong", self._feedback.list_marked_wrong(self._since), is_open)

    @cached_property
    def _unanswered(self) -> list[_Group]:
        def is_open(answer: StoredAnswer, subject: str) -> bool:
            return answer.time > self._dismissals.find_time(subject)

        groups = self._group("unanswered", self._feedback.list_unanswered(self._since), is_open)
        return [group for group in groups if not self._is_answerable_now(group.answers[0])]

    @cached_property
    def _verified(self) -> list[PastQuery]:
        return list_visible_queries(self._view)

    @cached_property
    def _times_asked(self) -> Counter[tuple[str, ...]]:
        counts: Counter[tuple[str, ...]] = Counter()
        for question, count in self._feedback.count_questions(self._since).items():
            counts[_make_likeness_key(question)] += count
        return counts

    @cached_property
    def _sees_everything(self) -> bool:
        return self._view.shows_at_least(self._service.knowledge_base.open_view(Policy()))

    def _group(
        self, kind: str, answers: list[StoredAnswer], is_open: Callable[[StoredAnswer, str], bool]
    ) -> list[_Group]:
        """Group the answers that still need a steward by like questions, the most asked first."""
        by_subject = defaultdict(list)
        for answer in answers:
            subject = f"{kind}:{digest(answer.intent, _make_likeness_key(answer.question))}"
            if is_open(answer, subject) and self._is_visible(answer) and not self._fixes.find(answer):
                by_subject[subject].append(answer)
        groups = [
            _Group(subject, alike, max(self._times_asked[_make_likeness_key(alike[0].question)], len(alike)))
            for subject, alike in by_subject.items()
        ]
        return sorted(groups, key=lambda group: -group.times_asked)

    def _is_visible(self, answer: StoredAnswer) -> bool:
        return self._sees_everything or (
            answer.is_as_typed
            and AnswerHistory(self._service).is_visible_to(answer, self._principal)
            and not self._view.mentions_hidden_name(answer.question, answer.tables)
        )

    def _is_answerable_now(self, answer: StoredAnswer) -> bool:
        """Return whether a question that was not understood is now, through a new term or metric."""
        if answer.has_query or not answer.stands_alone:
            return False
        reading = VerifiedQueries(self._view, self._calendar).read_question(answer.typed)
        return reading is not None and parse_if_answerable(answer.typed, self._view, self._calendar) is not None

    def _make_complaint_item(self, group: _Group) -> ReviewItem:
        comments = {
            comment: answer
            for answer in group.answers
            for comment in self._feedback.list_comments(answer.id)
            if comment and not self._view.mentions_hidden_name(comment, answer.tables)
        }
        answer = next(iter(comments.values()), group.answers[0])
        text = group.describe()
        if answer.verified_question:
            text = f"Verified, and flagged: {text}"
        if comments:
            text += f": {' / '.join(comments)}"
        if answer.intent == "write" and not answer.is_overview:
            return ReviewItem(text, "Correct it", payloads.VerifyButton(answer.id), group.subject)
        return ReviewItem(text, "Read it", payloads.ReadComplaintButton(answer.id), group.subject)

    def _list_unknown_terms(self) -> list[ReviewItem]:
        counts: Counter[str] = Counter()
        for group in self._unanswered:
            latest = group.answers[0]
            for term in find_undefined_terms(latest.question, self._view, self._calendar):
                if latest.time > self._dismissals.find_time(f"term:{term}"):
                    counts[term] += len(group.answers)
        return [
            ReviewItem(
                f"“{term}”, in {count} of the unanswered questions",
                "Define it",
                payloads.DefineButton(term),
                f"term:{term}",
            )
            for term, count in counts.most_common()
        ]

    def _list_outdated(self) -> list[ReviewItem]:
        verified = VerifiedQueries(self._view, self._calendar)
        items = []
        for entry in self._verified:
            terms = verified.find_changed_terms(entry)
            if terms or is_broken(entry, self._view):
                cause = f"the meaning of “{terms[0]}” has changed" if terms else "it no longer runs"
                text = f"“{entry.question}”, by {entry.verified_by}: {cause}"
                items.append(ReviewItem(text, "Repair it", payloads.RepairButton(digest(entry.question))))
        return items

    def _list_contradicted(self) -> list[ReviewItem]:
        return [
            ReviewItem(
                f"{', '.join(entry.replaced_query.metrics)} gives another figure for “{entry.plain_question}”. "
                "Its answers carry a warning until you change the metric or dismiss this.",
                "Dismiss",
                payloads.DismissButton(name_correction(entry)),
            )
            for entry in list_open_corrections(self._view)
            if entry.replaced_query and entry in self._verified
        ]

    def _list_proposals(self) -> list[ReviewItem]:
        items = (
            ReviewItem(
                f"{proposal.name}, from {proposal.evidence}: {proposal.definition}",
                "Save as metric",
                payloads.SaveProposalButton(proposal.key),
                f"proposal:{proposal.key}",
            )
            for proposal in list_proposals(self._view)
        )
        return [item for item in items if not self._dismissals.find_time(item.subject)][:MAX_PROPOSALS]

    def _list_verified(self) -> list[ReviewItem]:
        return [
            ReviewItem(
                f"“{entry.question}”: {describe_entry(entry)}",
                "Take back",
                payloads.TakeBackQueryButton(digest(entry.question)),
            )
            for entry in self._verified
        ]


def _make_unanswered_item(group: _Group) -> ReviewItem:
    return ReviewItem(group.describe(), "Write the SQL", payloads.VerifyButton(group.answers[0].id), group.subject)


def _make_likeness_key(question: str) -> tuple[str, ...]:
    """Return what like questions share: their words apart from order, endings, courtesies and small words."""
    return tuple(sorted(set(extract_terms(strip_courtesies(question)))))
