"""Listeners for /define and /fix."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from slack_bolt import Ack, App
from slack_sdk import WebClient

from bot.blocks.kit import escape
from bot.conversation import UNEXPECTED, Conversation
from bot.define import BadInput
from bot.slack.people import People
from bot.slack.text import as_typed
from bot.slack.workers import Workers
from data.errors import AskwellError
from kg.team.inbox import Request

log = logging.getLogger(__name__)

FIX_USAGE = "Paste the query after /fix. If you got an error message, put it on the line below."


def register(app: App, workers: Workers, conversation: Conversation, people: People, quick: WebClient) -> None:
    @app.command("/define")
    def define(ack: Ack, command: dict[str, Any]) -> None:
        with _reporting(ack):
            person, text = people.member(command["user_id"]), as_typed(command.get("text", ""), "")
            if text:
                message = conversation.define(text, person, command["channel_id"])
                ack(text=message.text, blocks=message.blocks)
            else:
                quick.views_open(
                    trigger_id=command["trigger_id"], view=conversation.definition_form(person, command["channel_id"])
                )
                ack()

    @app.command("/fix")
    def fix(ack: Ack, command: dict[str, Any]) -> None:
        with _reporting(ack):
            text, ts = as_typed(command.get("text", ""), ""), f"{time.time():.6f}"  # A command has no ts.
            if text:
                user, url = command["user_id"], command["response_url"]
                workers.accept(Request(command["channel_id"], ts, ts, user, "fix", text, url))
            ack(text="Looking at the query…" if text else FIX_USAGE)


def explain(error: Exception) -> str:
    """What to tell a person about a failure. One without a known cause is logged."""
    if isinstance(error, AskwellError | BadInput):
        return str(error)
    log.error("An interaction failed", exc_info=error)
    return UNEXPECTED


@contextmanager
def _reporting(ack: Ack) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        ack(text=escape(explain(error)))
