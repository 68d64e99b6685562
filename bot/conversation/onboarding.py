"""Gathers what a person or a channel can ask, for the welcome message and the Home tab."""

from agents.subtasks.starter_questions import list_team_metrics, suggest_starter_questions
from bot.app.access import Principal
from bot.app.service import Service
from bot.conversation.notices import render_notice
from bot.conversation.schedules import describe_schedules
from bot.render.blocks.home import Overview, PersonalActivity, render_home, render_welcome
from bot.render.blocks.kit import Block, Message
from bot.store.answers import AnswerStore
from bot.store.schedules import ScheduleStore
from kg.metric_questions.to_text import format_element_name
from kg.semantic.spec import Metric
from kg.view import View

MAX_STARTER_QUESTIONS = 6


class Onboarding:
    """Makes the welcome message and the Home tab."""

    def __init__(self, service: Service, schedules: ScheduleStore) -> None:
        self._service = service
        self._schedules = schedules
        self._answers = AnswerStore(service.team_db)

    def make_welcome(self, principal: Principal) -> list[Message]:
        """Return the welcome message. In a channel, it holds only what everyone there may see."""
        if not principal.audience_scope:
            return [render_notice("No data is open to this channel. Send me a direct message to see what you can ask.")]
        overview = self._make_overview(self._service.open_view(principal, principal.audience_scope))
        activity = self._load_activity(principal) if principal.is_direct_message else PersonalActivity()
        return render_welcome(overview, activity)

    def make_home(self, principal: Principal, for_stewards: list[Block]) -> Block:
        overview = self._make_overview(self._service.open_view(principal))
        return render_home(overview, self._load_activity(principal), for_stewards)

    def _load_activity(self, principal: Principal) -> PersonalActivity:
        user = principal.person.id
        schedules = self._schedules.list_by_user(user)
        return PersonalActivity(
            recent_questions=self._answers.list_answered_questions(user),
            schedules=describe_schedules([schedule for schedule in schedules if not schedule.alert]),
            alerts=describe_schedules([schedule for schedule in schedules if schedule.alert]),
        )

    def _make_overview(self, view: View) -> Overview:
        return Overview(
            starter_questions=suggest_starter_questions(view, self._service.calendar(), MAX_STARTER_QUESTIONS),
            metrics=[_describe_metric(metric) for metric in list_team_metrics(view)],
            glossary=_list_glossary(view),
        )


def _describe_metric(metric: Metric) -> str:
    name = format_element_name(metric)
    return f"{name}: {metric.description}" if metric.description else name


def _list_glossary(view: View) -> list[str]:
    """List the team's jargon, with what people defined before what was imported.

    Notes on tables are left out, and so are imported terms that name a metric.
    """
    jargon = []
    for definition in view.list_definitions():
        if definition.table or (definition.imported and view.find_semantic_names(Metric, definition.term)):
            continue
        jargon.append(definition)
    jargon.sort(key=lambda definition: definition.imported)
    return [f"{definition.term}: {definition.meaning}" for definition in jargon]
