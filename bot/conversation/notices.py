"""Short messages that are no answers."""

import logging
import sqlite3

from bot.app.definitions import InvalidInput
from bot.render.blocks import kit
from bot.render.blocks.kit import Message
from data.errors import AskwellError

log = logging.getLogger(__name__)

UNEXPECTED = "Something went wrong on my side. Try again; if it repeats, ask whoever runs askwell to read its log."
CANNOT_WRITE = "I cannot write to my disk, which may be full. Tell whoever runs askwell."


def notice(text: str) -> Message:
    return kit.messages(text, kit.paragraph(text))[0]


def explain(error: Exception) -> str:
    """What to tell a person about a failure. One without a known cause is logged."""
    if isinstance(error, AskwellError | InvalidInput):
        return str(error)
    if isinstance(error, sqlite3.OperationalError) and error.sqlite_errorcode != sqlite3.SQLITE_ERROR:
        log.error("A store cannot be written: %s", error)
        return f"{CANNOT_WRITE} Then try again."
    log.error("A request failed", exc_info=error)
    return UNEXPECTED
