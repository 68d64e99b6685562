"""Turns a message event, new or edited, into the job that answers it."""

import zlib
from collections.abc import Callable
from typing import Any

from bot.slack.snippets import list_snippets
from bot.slack.text import find_mentions, restore_typed_text
from bot.store.jobs import Job
from bot.store.tasks import Ask, Overheard

_HUMAN_SUBTYPES = (None, "file_share", "thread_broadcast")


def make_job(body: dict[str, Any], bot_user: str, has_thread: Callable[[str, str], bool]) -> Job | None:
    """Return the job for an event, or None if it is not for the bot. `has_thread` says where the bot takes part."""
    event = message = body["event"]
    if event.get("subtype") == "message_changed":
        message = event.get("message") or {}
        if not message.get("edited") or message.get("text") == (event.get("previous_message") or {}).get("text"):
            return None  # A link was unfurled, or a reply was counted.
    if message.get("bot_id") or message.get("subtype") not in _HUMAN_SUBTYPES or not message.get("user"):
        return None
    channel = event["channel"]
    thread = message.get("thread_ts") or message["ts"]
    text = message.get("text") or ""
    mentions = find_mentions(text)
    is_direct_message = event.get("channel_type") == "im" or channel.startswith("D")
    is_shared = bool(body.get("is_ext_shared_channel"))
    kind: type[Ask | Overheard]
    if event["type"] == "app_mention" or bot_user in mentions or is_direct_message:
        kind = Ask
    elif not mentions and not is_shared and thread != message["ts"] and has_thread(channel, thread):
        kind = Overheard
    else:
        return None
    is_edit = bool(message.get("edited"))
    task = kind(restore_typed_text(text, bot_user), list_snippets(message), message["ts"] if is_edit else "")
    ts = _make_edit_ts(message) if is_edit else message["ts"]
    # In a DM, people follow up outside the thread, so the whole DM is answered in order.
    lane = channel if is_direct_message else thread
    return Job(channel, ts, thread, message["user"], task, lane=lane, is_shared=is_shared)


def _make_edit_ts(message: dict[str, Any]) -> str:
    """Make a `ts` that all events of one edit share. Slack gives an edit's time only to the second."""
    second = max(int(float(message["edited"]["ts"])), int(float(message["ts"])) + 1)
    fraction = zlib.crc32(f"{message['ts']} {message.get('text')}".encode(errors="replace")) % 1_000_000
    return f"{second}.{fraction:06}"
