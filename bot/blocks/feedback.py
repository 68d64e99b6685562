"""The forms behind "Wrong" and "Verify", and the message that goes to the data team."""

from bot.blocks import kit
from bot.blocks.kit import Block, Message
from kg.team.turns import Turn

WRONG_FORM, VERIFY_FORM = "wrong", "verify"
MAX_INPUT = 3000


def wrong_form() -> Block:
    inputs = [kit.text_input("comment", "What was wrong?", "It should leave out refunds", "", 2000)]
    return kit.form(WRONG_FORM, "What was wrong?", inputs, "Try again")


def verify_form(turn: Turn) -> Block:
    """SQL that is too long for Slack's input can be verified, but not edited."""
    blocks = [
        kit.text_input("question", "The question, as people will ask it", "Revenue last month", turn.question, 500)
    ]
    if len(turn.sql) <= MAX_INPUT:
        blocks.append(kit.text_input("sql", "The SQL that answers it", "SELECT …", turn.sql, MAX_INPUT))
    blocks += kit.small_print("From now on, this question is answered with this query, under your name.")
    return kit.form(VERIFY_FORM, "Verify this answer", blocks, "Verify")


def for_the_team(turn: Turn, asker: str, with_attempt: bool) -> list[Message]:
    lead = f"{asker} asks: {turn.question}"
    attempt = [*kit.paragraph(f"My attempt: {turn.text}"), *kit.code(turn.sql)]
    withheld = kit.small_print("My attempt rests on data that is not open to this channel.")
    return kit.messages(lead, [*kit.paragraph(lead, bold=True), *(attempt if with_attempt else withheld)])
