"""The forms behind "Wrong" and "Verify", and the message that goes to the data team."""

from collections.abc import Sequence

from bot.render.blocks import kit
from bot.render.blocks.kit import Block, Message
from bot.store.answers import StoredAnswer
from kg.store.sections import SavedSection

WRONG_FORM = "wrong"
VERIFY_FORM = "verify"
REPAIR_FORM = "repair"
_MAX_COMMENT_LENGTH = 2_000
_MAX_QUESTION_LENGTH = 500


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


def render_verify_form(question: str, sections: Sequence[SavedSection], name: str = VERIFY_FORM) -> Block:
    """Render the form that verifies an answer. SQL that is too long for an input can be verified, but not edited."""
    blocks = [
        kit.text_input(
            "question",
            "The question, as people will ask it",
            example="Revenue last month",
            max_length=_MAX_QUESTION_LENGTH,
            value=question,
        )
    ]
    is_analysis = len(sections) > 1
    for position, section in enumerate(sections):
        label = f"{position + 1}. {section.title or 'SQL'}" if is_analysis else "The SQL that answers it"
        if len(section.sql) <= kit.MAX_INPUT:
            sql_input = kit.text_input(
                name_sql_input(position), label, example="SELECT …", max_length=kit.MAX_INPUT, value=section.sql
            )
            blocks.append(sql_input | {"optional": True} if position else sql_input)
        elif is_analysis:
            blocks += kit.small_print(label, "Its SQL is too long to edit here, and stays as it is.")
    if is_analysis:
        blocks += kit.small_print("To leave out a section after the first, delete its SQL.")
    queries = "these queries" if is_analysis else "this query"
    blocks += kit.small_print(f"From now on, this question is answered with {queries}, under your name.")
    return kit.form(name, "Verify this answer", blocks, submit="Verify")


def name_sql_input(position: int) -> str:
    """Return the name of the input that holds a section's SQL."""
    return f"section{position + 1}" if position else "sql"


def render_escalation(answer: StoredAnswer, asker_name: str, *, include_attempt: bool) -> list[Message]:
    """Render a question for the data team, with the bot's attempt if their channel may see it."""
    lead = f"{asker_name} asks: {answer.question}"
    blocks = kit.paragraph(lead, bold=True)
    if include_attempt:
        blocks += kit.paragraph(f"My attempt: {answer.text}")
        for sql in answer.all_sql:
            blocks += kit.code(sql)
    else:
        blocks += kit.small_print("My attempt uses data that is not open to this channel.")
    return kit.messages(lead, blocks)
