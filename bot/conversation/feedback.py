"""Handles what people say about an answer: helpful, wrong, no longer verified, or one for the data team."""

from bot.app.access import NotAllowed, Principal
from bot.app.service import Service
from bot.app.verification import require_steward, take_back
from bot.conversation.answer_history import AnswerHistory
from bot.conversation.notices import render_notice
from bot.conversation.transport import Post, Transport
from bot.conversation.verify_form import find_entry
from bot.render.blocks.feedback import render_complaint, render_escalation, render_wrong_form
from bot.render.blocks.kit import Block, Message
from bot.render.blocks.payloads import TakeBackButton, TakeBackQueryButton
from bot.store.feedback import FeedbackStore
from bot.store.jobs import Job, make_ts
from bot.store.tasks import Ask, Fix, Task
from data.errors import AskwellError
from kg.text.normalize import strip_marks


class Feedback:
    """Records feedback on answers, after checking that the person may use the answer's buttons."""

    def __init__(self, service: Service) -> None:
        self._service = service
        self._feedback = FeedbackStore(service.team_db)
        self._history = AnswerHistory(service)

    def mark_helpful(self, answer_id: int, principal: Principal) -> Message:
        answer = self._history.load(answer_id, principal)
        self._feedback.rate(answer.id, principal.person.id, "helpful")
        return render_notice("Thanks, noted.")

    def mark_wrong(self, answer_id: int, principal: Principal) -> Block:
        """Record the verdict, and return the form that asks why. The verdict counts even if the form is closed."""
        answer = self._history.load(answer_id, principal)
        self._feedback.rate(answer.id, principal.person.id, "wrong")
        return render_wrong_form(can_retry=bool(self._service.llm))

    def record_complaint(
        self, answer_id: int, comment: str, principal: Principal, response_url: str | None
    ) -> Job | None:
        """Record what was wrong, and return a job that tries again, if there is an LLM to read the comment."""
        answer = self._history.load(answer_id, principal)
        user = principal.person.id
        self._feedback.rate(answer.id, user, "wrong", comment)
        if not self._service.llm:
            return None
        task: Task
        if response_url:  # An answer to /fix has no thread.
            task = Fix(f"```{answer.sql}``` {comment}")
        else:
            task = Ask(f"{answer.question}\nYour earlier answer to this was wrong: {comment}")
        return Job(answer.channel, make_ts(), answer.thread or None, user, task, response_url=response_url)

    def show_complaint(self, answer_id: int, principal: Principal) -> Block:
        require_steward(principal)
        answer = self._history.load(answer_id, principal)
        view = self._service.open_view(principal)
        comments = self._feedback.list_comments(answer.id)
        return render_complaint(answer, [text for text in comments if text and not view.mentions_hidden_name(text)])

    def take_back(self, button: TakeBackButton | TakeBackQueryButton, principal: Principal) -> Message:
        """Take a verification back, and return what to say about it."""
        require_steward(principal)
        if isinstance(button, TakeBackButton):
            answer = self._history.load(button.answer_id, principal)
            current = self._service.open_view(principal).sources.queries.list_verified()
            question = answer.verified_question
            if any(entry.question == question and entry.time > answer.time for entry in current):
                raise AskwellError("That question has been verified again since. Ask it, and use the new answer.")
        else:
            question = find_entry(button.text, self._service.open_view(principal)).question
        if not take_back(question, self._service, principal):
            raise AskwellError("That verification has been taken back already.")
        name = principal.person.name
        return render_notice(f"{name} took back the verification of “{strip_marks(question)}”. Its history is kept.")

    def escalate(self, answer_id: int, principal: Principal, data_channel: str, transport: Transport) -> list[Post]:
        """Return the posts that pass a question on to the data team.

        The bot's attempt is included only if their channel may see all the data that it could have been made from.
        """
        answer = self._history.load(answer_id, principal)
        where_asked = transport.identify(answer.user, answer.channel, is_public=True)
        in_data_channel = transport.identify(answer.user, data_channel, is_public=True)
        include_attempt = self._audience_sees_as_much(in_data_channel, where_asked)
        if not include_attempt and not answer.is_as_typed:
            raise NotAllowed("That uses data that is not open to the data team's channel. Write to them yourself.")
        # Nobody else can open a link into a DM.
        has_open_thread = answer.thread and not transport.is_direct_message(answer.channel)
        link = transport.find_link(answer.channel, answer.thread) if has_open_thread else None
        messages = render_escalation(answer, principal.person.name, link, include_attempt=include_attempt)
        return [Post(data_channel, None, message) for message in messages]

    def _audience_sees_as_much(self, principal: Principal, other: Principal) -> bool:
        if not principal.audience_scope or not other.audience_scope:
            return False
        view = self._service.open_view(principal, principal.audience_scope)
        return view.shows_at_least(self._service.open_view(other, other.audience_scope))
