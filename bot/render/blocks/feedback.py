"""The form behind "Wrong", what a steward reads of it, and the message that goes to the data team."""

from agents.results.formatting import clip
from bot.render.blocks import kit
from bot.render.blocks.kit import Block, Message
from bot.store.answers import StoredAnswer

WRONG_FORM = "wrong"
_MAX_COMMENT_LENGTH = 2_000
_MAX_COMMENTS = 10


def render_wrong_form(*, can_retry: bool) -> Block:
    comment_input = kit.text_input(
        "comment", "What was wrong?", example="It should leave out refunds", max_length=_MAX_COMMENT_LENGTH
    )
    return kit.form(WRONG_FORM, "What was wrong?", [comment_input], submit="Try again" if can_retry else "Send")


def render_complaint_noted() -> Block:
    """Render the view that replaces the "Wrong" form if there is no LLM to try again."""
    return kit.modal(
        "What was wrong?",
        kit.paragraph("Thanks. The stewards will see this and can correct the answer."),
    )


def render_complaint(answer: StoredAnswer, comments: list[str]) -> Block:
    """Render an answer that was marked wrong, for a steward to read."""
    blocks = kit.bullets(comments[:_MAX_COMMENTS] or ["No reason was given."], "What was wrong")
    blocks += [*kit.paragraph("The question", bold=True), *kit.paragraph(clip(answer.question, kit.MAX_TEXT))]
    blocks += [*kit.paragraph("My answer", bold=True), *kit.paragraph(clip(answer.text, kit.MAX_TEXT))]
    blocks += kit.code(clip(answer.sql, kit.MAX_TEXT))
    blocks += kit.small_print("To correct a meaning or add a note to a table, use /define. Then dismiss this item.")
    return kit.modal("Marked wrong", blocks)


def render_escalation(
    answer: StoredAnswer, asker_name: str, link: str | None, *, include_attempt: bool
) -> list[Message]:
    """Render a question for the data team, with its thread's link, and the bot's attempt if they may see it."""
    lead = f"{asker_name} asks: {answer.question}"
    blocks = kit.paragraph(lead, bold=True)
    blocks += [_render_link("Open the thread", link)] if link else kit.small_print(f"Reply to {asker_name} directly.")
    if include_attempt:
        blocks += kit.paragraph(f"My attempt: {answer.text}")
        for sql in answer.all_sql:
            blocks += kit.code(sql)
    else:
        blocks += kit.small_print("My attempt uses data that is not open to this channel.")
    return kit.messages(lead, blocks)


def _render_link(label: str, url: str) -> Block:
    section = {"type": "rich_text_section", "elements": [{"type": "link", "url": url, "text": label}]}
    return {"type": "rich_text", "elements": [section]}
