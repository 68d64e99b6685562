"""What can be asked, for one person or one channel."""

from agents.subtasks.starter_questions import starter_questions, team_metrics
from bot.app.access import Visitor
from bot.app.service import Service
from bot.conversation.notices import notice
from bot.conversation.review_queue import stewardship
from bot.conversation.schedules import Scheduling, described
from bot.render.blocks import home
from bot.render.blocks.home import Offer
from bot.render.blocks.kit import Block, Message
from bot.store.answers import Turns
from kg.metric_questions.to_text import as_written
from kg.semantic.spec import Metric
from kg.view import View

QUESTIONS = 6


class Welcoming:
    def __init__(self, service: Service, scheduling: Scheduling) -> None:
        self._service, self._schedules = service, scheduling.schedules

    def welcome(self, visitor: Visitor) -> list[Message]:
        """In a channel it holds only what all there may see."""
        if not visitor.audience:
            return [notice("No data is open to this channel. Send me a direct message to see what you can ask.")]
        offer = self._offer(self._service.view(visitor, visitor.audience))
        return home.welcome(offer, *(self._own(visitor) if visitor.channel.startswith("D") else ({}, [])))

    def home(self, visitor: Visitor) -> Block:
        duties = stewardship(self._service, visitor) if visitor.person.is_steward else []
        return home.home(self._offer(self._service.view(visitor)), *self._own(visitor), duties)

    def _own(self, visitor: Visitor) -> tuple[dict[int, str], list[str]]:
        user = visitor.person.id
        return described(self._schedules.of_user(user)), Turns(self._service.team).answered_for(user)

    def _offer(self, view: View) -> Offer:
        jargon = [
            it for it in view.definitions() if not it.table and not (it.imported and view.called(Metric, it.term))
        ]
        return Offer(
            starter_questions(view, self._service.calendar(), QUESTIONS),
            [": ".join(filter(None, [as_written(it), it.description])) for it in team_metrics(view)],
            [f"{it.term}: {it.meaning}" for it in sorted(jargon, key=lambda it: it.imported)],
        )
