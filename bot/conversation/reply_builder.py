"""One request, from its asker and thread to the posts that answer it."""

import logging
from contextlib import suppress
from dataclasses import replace

from agents.core.answer import Answer
from agents.core.question import Question
from agents.pipeline.state import NotAddressedToBot
from agents.router import follows_own_answer
from agents.subtasks.starter_questions import wants_welcome
from bot.app.access import IdentityUnavailable, NotAllowed, Principal
from bot.app.service import Service
from bot.conversation import attachments
from bot.conversation.answer_history import as_turn
from bot.conversation.build_question import again, earlier_turns, question_of
from bot.conversation.notices import explain, notice
from bot.conversation.onboarding import Onboarding
from bot.conversation.parse_recurrence import describe_recurrence
from bot.conversation.progress import Watches
from bot.conversation.schedules import Scheduling
from bot.conversation.transport import File, PermanentPostError, Post, Transport
from bot.render.blocks import answer as answer_blocks
from bot.render.blocks import kit, schedules
from bot.render.blocks.kit import Message
from bot.store.answers import AnswerStore
from bot.store.jobs import Job

log = logging.getLogger(__name__)

_SENT_ASIDE = {
    False: "That may rest on data that is not open to this channel, so I sent the reply as a direct message.",
    True: "People outside this workspace can read this channel, so I sent the reply as a direct message.",
}


class ReplyBuilder:
    def __init__(self, service: Service, transport: Transport) -> None:
        self._service, self._transport, self._turns = service, transport, AnswerStore(service.team_db)
        self.watches, self.scheduling = Watches(), Scheduling(service, transport.way)
        self.welcoming = Onboarding(service, self.scheduling)

    def reply(self, request: Job) -> list[Post]:
        """Nothing if it was meant for someone else. Raises `NotAllowed` or `Undelivered`."""
        if request.kind == "schedule":
            return self._scheduled(request)
        visitor = self._transport.identify(request.user, request.channel, not request.response_url, request.shared)
        if visitor.audience_scope != visitor.scope:
            with suppress(PermanentPostError):  # If Slack is failing, that should show before an answer is paid for.
                self._transport.direct_channel(request.user)
        earlier = earlier_turns(request, self._service)
        if request.kind in ("ask", "click") and wants_welcome(request.text):
            return _posts(request, *self.welcoming.welcome(visitor))
        if request.kind in ("ask", "overheard") and (
            message := self.scheduling.command(request.text, earlier, visitor)
        ):
            return _posts(request, message)
        question = question_of(request, earlier, visitor, self._service, self._transport)
        if not (answer := self._answer(request, question, visitor)):
            return []
        if request.kind in ("click", "dig", "scan", "sql"):
            heading = f"{'You' if visitor.interface == 'chat' else visitor.person.name} asked: {answer.question}"
        else:
            is_rewritten = (
                answer.question != request.text.strip()
                and not (answer.query and answer.query.metric_query)
                and answer.intent != "fix"
            )
            heading = f"Read as: {answer.question}" if is_rewritten else ""
        return self._addressed(request, visitor, answer, heading)

    def _scheduled(self, request: Job) -> list[Post]:
        schedule = self.scheduling.schedules.get(int(request.text))
        if not schedule or not (turn := self._turns.get(schedule.turn)):
            return []
        try:
            visitor = self._transport.identify(request.user, request.channel, public=True)
        except IdentityUnavailable:
            raise
        except NotAllowed:
            text = "A scheduled answer was not sent, as the person who set it no longer has access."
            return _posts(
                request, *kit.messages(text, [*kit.paragraph(text), *kit.buttons([schedules.stop_button(schedule.id)])])
            )
        answer = self._service.answer(again(turn), visitor)
        heading = f"Scheduled by {visitor.person.name}, {describe_recurrence(schedule.timing)}: {turn.question}"
        return self._addressed(request, visitor, answer, heading, schedule.id)

    def _answer(self, request: Job, question: Question, visitor: Principal) -> Answer | None:
        try:
            with self.watches.watch(request, self._transport.display(request)) as watcher:
                answer = self._service.answer(question, visitor, watcher)
        except NotAddressedToBot:
            return None
        except Exception as error:
            answer = Answer("failed", explain(error), question=question.text)
        unrouted = answer.intent == "other" and (answer.status == "failed" or answer.interrupted)
        if question.overheard and unrouted and not follows_own_answer(question):
            log.warning("A reply in a thread could not be read, and was left alone: %s", answer.summary)
            return None
        return answer

    def _addressed(
        self, request: Job, visitor: Principal, answer: Answer, heading: str, schedule: int = 0
    ) -> list[Post]:
        if not answer.private and not (request.kind == "csv" and request.response_url):  # A response takes no file.
            return self._shown(request, visitor, answer, heading, schedule)
        aside = replace(request, channel=self._transport.direct_channel(request.user), thread="", response_url="")
        posts = self._shown(aside, visitor, answer, heading or f"You asked in a channel: {answer.question}", schedule)
        told = _SENT_ASIDE[bool(request.shared)] if answer.private else "I sent you the file as a direct message."
        return [*posts, *_posts(request, notice(told))]

    def _shown(self, request: Job, visitor: Principal, answer: Answer, heading: str, schedule: int) -> list[Post]:
        if request.kind == "csv" and answer.result:
            return _posts(
                request,
                attachments.spreadsheet((answer.query and answer.query.subject) or answer.question, answer.result),
            )
        settings = self._service.settings
        offers = answer_blocks.Offers(
            verify=bool(settings.stewards) or visitor.person.is_steward,
            ask_the_team=bool(settings.data_channel),
            dig=bool(self._service.llm) and settings.share_values,
            welcome=request.channel.startswith("D") and not self._turns.has_answers(request.channel),
            schedule=schedule,
        )
        turn = self._turns.add(as_turn(request, visitor, answer))
        first, *rest = _posts(request, *answer_blocks.render_answer(answer, turn, heading, offers))
        chart = [] if request.response_url else attachments.chart(answer, self._service.calendar())
        return [replace(first, turn=0 if request.thread else turn), *rest, *_posts(request, *chart)]


def _posts(request: Job, *contents: Message | File) -> list[Post]:
    return [Post.replying(request, content) for content in contents]
