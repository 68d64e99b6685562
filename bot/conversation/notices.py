"""Short messages that are not answers, such as confirmations and errors."""

import logging
import sqlite3

from bot.app.definitions import InvalidInput
from bot.render.blocks import kit
from bot.render.blocks.kit import Message
from data.errors import AskwellError

log = logging.getLogger(__name__)

UNEXPECTED = "Something went wrong on my side. Try again; if it repeats, ask whoever runs askwell to read its log."
CANNOT_WRITE = "I cannot write to my disk, which may be full. Tell whoever runs askwell."


def render_notice(text: str) -> Message:
    return kit.message(text, kit.paragraph(text))


def describe_error(error: Exception) -> str:
    """Return what to tell a person about a failure. A failure without a known cause is logged."""
    if isinstance(error, AskwellError | InvalidInput):
        return str(error)
    if isinstance(error, sqlite3.OperationalError) and error.sqlite_errorcode != sqlite3.SQLITE_ERROR:
        log.error("A store cannot be written: %s", error)
        return f"{CANNOT_WRITE} Then try again."
    log.error("A request failed", exc_info=error)
    return UNEXPECTED
