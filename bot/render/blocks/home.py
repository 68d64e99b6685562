"""The Home tab, and the welcome that says what can be asked."""

from dataclasses import dataclass
from textwrap import shorten

from bot.render.blocks import kit, schedules
from bot.render.blocks.kit import Block, Message

SHOWN, SHOWN_TERMS = 5, 15
ABOUT = (
    "Ask me about your team's data in plain words. I show my SQL and how far to trust it, and I only ever read. "
    "In an answer's thread you can say “by week”, “why did it change?” or “send this every Monday at 9”."
)


@dataclass(frozen=True)
class Offer:
    """What one person can ask about."""

    questions: list[str]
    metrics: list[str]
    glossary: list[str]


@dataclass(frozen=True)
class Chore:
    text: str
    label: str
    action: str
    value: str


def welcome(offer: Offer, schedule_texts: dict[int, str], recent: list[str]) -> list[Message]:
    return kit.messages("What can I ask?", _personal(offer, schedule_texts, recent))


def home(offer: Offer, schedule_texts: dict[int, str], recent: list[str], stewardship: list[Block]) -> Block:
    return {"type": "home", "blocks": [*_personal(offer, schedule_texts, recent), *stewardship][:100]}


def closed(reason: str) -> Block:
    return {"type": "home", "blocks": kit.paragraph(reason)}


def for_stewards(use: str, chores: dict[str, list[Chore]]) -> list[Block]:
    blocks = [{"type": "divider"}, kit.header("For stewards"), *kit.paragraph(use)]
    for title, found in chores.items():
        rows = [kit.row(it.text, kit.button(it.label, it.action, it.value)) for it in found[:SHOWN]]
        blocks += _titled(title + (f" ({SHOWN} of {len(found)})" if found[SHOWN:] else ""), rows)
    return blocks if any(chores.values()) else [*blocks, *kit.small_print("Nothing needs mending.")]


def _personal(offer: Offer, schedule_texts: dict[int, str], recent: list[str]) -> list[Block]:
    return [
        kit.header("What can I ask?"),
        *kit.paragraph(ABOUT),
        *_askable(offer.questions, "Ask"),
        *_some("Metrics", offer.metrics),
        *_some("Glossary", offer.glossary),
        *kit.buttons([kit.button("Define a term", "define")]),
        *_titled("Your recent questions", _askable(recent[:SHOWN], "Ask again")),
        *_titled("Your schedules", schedules.listed(schedule_texts)),
    ]


def _askable(questions: list[str], label: str) -> list[Block]:
    return [kit.row(it, kit.button(label, "ask:0", it)) for it in questions if len(it) <= kit.MAX_BUTTON_VALUE]


def _some(title: str, lines: list[str]) -> list[Block]:
    counted = title + (f" ({SHOWN_TERMS} of {len(lines):,})" if lines[SHOWN_TERMS:] else "")
    return kit.bullets(counted, (shorten(it, 100, placeholder=" …") for it in lines[:SHOWN_TERMS]))


def _titled(title: str, blocks: list[Block]) -> list[Block]:
    return [*kit.paragraph(title, bold=True), *blocks] if blocks else []
