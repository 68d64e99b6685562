"""Schedules and alerts, each with the button that stops it."""

from agents.core.answer import QueryResult
from bot.render.blocks import kit
from bot.render.blocks.kit import Block, Message
from bot.render.blocks.payloads import UnscheduleButton
from bot.render.labels import format_trust_label

_STOP_ALERT = "Stop this alert"


def render_stop_button(schedule_id: int, label: str = "Stop this schedule") -> Block:
    return kit.button(label, UnscheduleButton(schedule_id))


def render_schedule_list(descriptions: dict[int, str]) -> list[Block]:
    """Render one row for each schedule, given their descriptions by ID."""
    return [kit.row(text, render_stop_button(schedule_id, "Stop")) for schedule_id, text in descriptions.items()]


def render_alert_confirmation(schedule_id: int, lead: str, paragraphs: list[str], query: QueryResult) -> Message:
    """Render an alert's rule and trial, with the warnings and the label of the query behind its figures."""
    blocks = kit.paragraph(lead, bold=True)
    for text in [*paragraphs, *(f"⚠️ {issue.message}" for issue in query.issues if issue.severity == "warning")]:
        blocks += kit.paragraph(text)
    if query.trust:
        blocks += kit.small_print(format_trust_label(query), f"Tables: {', '.join(query.tables)}")
    return kit.message(lead, [*blocks, *kit.buttons([render_stop_button(schedule_id, _STOP_ALERT)])])


def render_alert_notice(schedule_id: int, text: str) -> Message:
    return kit.message(text, [*kit.paragraph(text), *kit.buttons([render_stop_button(schedule_id, _STOP_ALERT)])])


def render_lost_access(schedule_id: int) -> Message:
    """Render what is posted in place of a scheduled answer once its owner may no longer ask."""
    text = "A scheduled answer was not sent, as the person who set it no longer has access. Stop it, or set it anew."
    return kit.message(text, [*kit.paragraph(text), *kit.buttons([render_stop_button(schedule_id)])])
