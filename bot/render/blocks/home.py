"""The Home tab, and the welcome message that says what can be asked."""

from dataclasses import dataclass, field
from textwrap import shorten

from bot.render.blocks import kit
from bot.render.blocks.kit import Block, Message
from bot.render.blocks.payloads import AskButton, DefineButton
from bot.render.blocks.schedules import render_schedule_list

MAX_ROWS = 5
MAX_TERMS = 15
WELCOME_TITLE = "What can I ask?"
ABOUT = (
    "Ask me about your team's data in plain words. I show my SQL and how far to trust it, and I only ever read. "
    "In an answer's thread you can say “by week”, “why did it change?”, “send this every Monday at 9” or "
    "“tell me if this falls by more than 20%”."
)
_MAX_TERM_LINE = 100


@dataclass(frozen=True)
class Overview:
    """What a person or a channel can ask about."""

    starter_questions: list[str]
    metrics: list[str]
    glossary: list[str]


@dataclass(frozen=True)
class PersonalActivity:
    """A person's own questions, schedules and alerts, which only they are shown."""

    recent_questions: list[str] = field(default_factory=list)
    schedules: dict[int, str] = field(default_factory=dict)
    """Each schedule's description, by its ID."""
    alerts: dict[int, str] = field(default_factory=dict)


def render_welcome(overview: Overview, activity: PersonalActivity) -> list[Message]:
    return kit.messages(WELCOME_TITLE, _render_overview(overview, activity))


def render_home(overview: Overview, activity: PersonalActivity, review_queue: list[Block]) -> Block:
    blocks = [*_render_overview(overview, activity), *review_queue]
    return {"type": "home", "blocks": blocks[: kit.MAX_VIEW_BLOCKS]}


def render_unavailable_home(reason: str) -> Block:
    return {"type": "home", "blocks": kit.paragraph(reason)}


def _render_overview(overview: Overview, activity: PersonalActivity) -> list[Block]:
    return [
        kit.header(WELCOME_TITLE),
        *kit.paragraph(ABOUT),
        *_render_questions(overview.starter_questions, "Ask"),
        *_render_terms("Metrics", overview.metrics),
        *_render_terms("Glossary", overview.glossary),
        *kit.buttons([kit.button("Define a term", DefineButton())]),
        *_add_title("Your recent questions", _render_questions(activity.recent_questions[:MAX_ROWS], "Ask again")),
        *_add_title("Your schedules", render_schedule_list(activity.schedules)),
        *_add_title("Your alerts", render_schedule_list(activity.alerts)),
    ]


def _render_questions(questions: list[str], button_label: str) -> list[Block]:
    payloads = [AskButton(question) for question in questions]
    return [
        kit.row(payload.text, kit.button(button_label, payload)) for payload in payloads if kit.fits_button(payload)
    ]


def _render_terms(title: str, lines: list[str]) -> list[Block]:
    shortened = [shorten(line, _MAX_TERM_LINE, placeholder=" …") for line in lines[:MAX_TERMS]]
    return kit.bullets(shortened, _add_count(title, MAX_TERMS, len(lines)))


def _add_count(title: str, shown: int, total: int) -> str:
    return f"{title} ({shown} of {total:,})" if total > shown else title


def _add_title(title: str, blocks: list[Block]) -> list[Block]:
    return [*kit.paragraph(title, bold=True), *blocks] if blocks else []
