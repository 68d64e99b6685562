"""The forms behind "Wrong" and "Verify", and the message that goes to the data team."""

from bot.blocks import kit
from bot.blocks.kit import Block, Message
from kg.team.turns import Turn

WRONG_FORM, VERIFY_FORM = "wrong", "verify"
MAX_INPUT = 3000


def wrong_form(place: str) -> Block:
    inputs = [kit.text_input("comment", "What was wrong?", "It should leave out refunds", "", 2000)]
    return kit.modal("What was wrong?", inputs) | _submits(WRONG_FORM, place, "Try again")


def verify_form(turn: Turn, place: str) -> Block:
    """SQL that is too long for Slack's input can be verified, but not edited."""
    blocks = [
        kit.text_input("question", "The question, as people will ask it", "Revenue last month", turn.question, 500)
    ]
    if len(turn.sql) <= MAX_INPUT:
        blocks.append(kit.text_input("sql", "The SQL that answers it", "SELECT …", turn.sql, MAX_INPUT))
    blocks += kit.small_print("From now on, this question is answered with this query, under your name.")
    return kit.modal("Verify this answer", blocks) | _submits(VERIFY_FORM, place, "Verify")


def for_the_team(turn: Turn, asker: str) -> list[Message]:
    lead = f"{asker} asks: {turn.question}"
    attempt = [*kit.paragraph(f"My attempt: {turn.text}"), *kit.code(turn.sql)]
    return kit.messages(lead, [*kit.paragraph(lead, bold=True), *attempt])


def _submits(form: str, place: str, label: str) -> Block:
    return {"callback_id": form, "private_metadata": place, "submit": kit.plain(label, 24)}
