"""The forms behind "Wrong" and "Verify", and the message that goes to the data team."""

from bot.render.blocks import kit
from bot.render.blocks.kit import Block, Message
from bot.store.answers import StoredAnswer

WRONG_FORM, VERIFY_FORM, REPAIR_FORM = "wrong", "verify", "repair"


def wrong_form(can_retry: bool) -> Block:
    inputs = [kit.text_input("comment", "What was wrong?", "It should leave out refunds", "", 2000)]
    return kit.form(WRONG_FORM, "What was wrong?", inputs, "Try again" if can_retry else "Send")


def noted() -> Block:
    return kit.modal(
        "What was wrong?",
        kit.paragraph("Thanks. Stewards see this on my Home tab. With no model set, I cannot try again myself."),
    )


def verify_form(question: str, sql: str, name: str = VERIFY_FORM) -> Block:
    """SQL that is too long for Slack's input can be verified, but not edited."""
    blocks = [kit.text_input("question", "The question, as people will ask it", "Revenue last month", question, 500)]
    if len(sql) <= kit.MAX_INPUT:
        blocks.append(kit.text_input("sql", "The SQL that answers it", "SELECT …", sql, kit.MAX_INPUT))
    blocks += kit.small_print("From now on, this question is answered with this query, under your name.")
    return kit.form(name, "Verify this answer", blocks, "Verify")


def for_the_team(turn: StoredAnswer, asker: str, with_attempt: bool) -> list[Message]:
    lead = f"{asker} asks: {turn.question}"
    attempt = [*kit.paragraph(f"My attempt: {turn.text}"), *kit.code(turn.sql)]
    withheld = kit.small_print("My attempt rests on data that is not open to this channel.")
    return kit.messages(lead, [*kit.paragraph(lead, bold=True), *(attempt if with_attempt else withheld)])
