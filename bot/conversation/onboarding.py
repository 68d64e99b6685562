"""What can be asked, for one person or one channel."""

from agents.subtasks.starter_questions import list_team_metrics, suggest_starter_questions
from bot.app.access import Principal
from bot.app.service import Service
from bot.conversation.notices import notice
from bot.conversation.review_queue import stewardship
from bot.conversation.schedules import Scheduling, described
from bot.render.blocks import home
from bot.render.blocks.home import Offer
from bot.render.blocks.kit import Block, Message
from bot.store.answers import AnswerStore
from kg.metric_questions.to_text import format_element_name
from kg.semantic.spec import Metric
from kg.view import View

QUESTIONS = 6


class Onboarding:
    def __init__(self, service: Service, scheduling: Scheduling) -> None:
        self._service, self._schedules = service, scheduling.schedules

    def welcome(self, visitor: Principal) -> list[Message]:
        """In a channel it holds only what all there may see."""
        if not visitor.audience_scope:
            return [notice("No data is open to this channel. Send me a direct message to see what you can ask.")]
        offer = self._offer(self._service.open_view(visitor, visitor.audience_scope))
        return home.welcome(offer, *(self._own(visitor) if visitor.channel.startswith("D") else ({}, [])))

    def home(self, visitor: Principal) -> Block:
        duties = stewardship(self._service, visitor) if visitor.person.is_steward else []
        return home.home(self._offer(self._service.open_view(visitor)), *self._own(visitor), duties)

    def _own(self, visitor: Principal) -> tuple[dict[int, str], list[str]]:
        user = visitor.person.id
        return described(self._schedules.list_by_user(user)), AnswerStore(
            self._service.team_db
        ).list_answered_questions(user)

    def _offer(self, view: View) -> Offer:
        jargon = [
            it
            for it in view.list_definitions()
            if not it.table and not (it.imported and view.find_semantic_names(Metric, it.term))
        ]
        return Offer(
            suggest_starter_questions(view, self._service.calendar(), QUESTIONS),
            [": ".join(filter(None, [format_element_name(it), it.description])) for it in list_team_metrics(view)],
            [f"{it.term}: {it.meaning}" for it in sorted(jargon, key=lambda it: it.imported)],
        )
