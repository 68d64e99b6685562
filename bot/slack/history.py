"""What was said before a request."""

import logging
from datetime import UTC, datetime, timedelta
from itertools import islice
from typing import Any

from slack_sdk import WebClient
from slack_sdk.errors import SlackClientError

from agents.answer import Said
from bot.conversation import as_said
from bot.slack.text import as_typed
from kg.team.inbox import Request
from kg.team.turns import Turns

log = logging.getLogger(__name__)

DM_MEMORY = timedelta(minutes=30)
"""In a DM people follow up outside the thread, so a new message is read with the answers this recent."""
MAX_PAGES = 5


def earlier_messages(request: Request, turns: Turns, client: WebClient, bot_user: str) -> dict[str, list[Said]]:
    """By `ts`: people's messages from Slack, and the bot's turns from the store, which has their SQL."""
    if request.kind == "fix":
        return {}
    if request.thread == request.ts:
        since = (datetime.now(UTC) - DM_MEMORY).isoformat()
        return as_said(turns.since(request.channel, since)[-3:]) if request.channel.startswith("D") else {}
    said = {
        message["ts"]: [Said(message.get("user") or "another app", as_typed(message.get("text", ""), bot_user))]
        for message in _thread(request, client)
        if message.get("user") != bot_user and float(message["ts"]) < float(request.ts)
    }
    return said | as_said(turns.in_thread(request.channel, request.thread))


def _thread(request: Request, client: WebClient) -> list[dict[str, Any]]:
    try:
        pages = client.conversations_replies(channel=request.channel, ts=request.thread, latest=request.ts, limit=200)
        return [message for page in islice(pages, MAX_PAGES) for message in page["messages"]]
    except (SlackClientError, OSError) as error:
        log.warning("A thread could not be read, so only the bot's own turns are its context: %s", error)
        return []
