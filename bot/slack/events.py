"""Listeners for messages. Each only records a request; Bolt acks when it returns."""

from typing import Any, Literal

from slack_bolt import App

from bot.slack.text import addressees, as_typed
from bot.slack.workers import Workers
from kg.team.inbox import Inbox, Request

_FROM_PEOPLE = (None, "file_share", "thread_broadcast")


def register(app: App, workers: Workers, inbox: Inbox, bot_user: str) -> None:
    # A mention arrives as both events, in either order. Both give the same request, which is recorded once.
    @app.event("app_mention")
    @app.event("message")
    def on_message(event: dict[str, Any], body: dict[str, Any]) -> None:
        if event.get("bot_id") or event.get("subtype") not in _FROM_PEOPLE or not event.get("user"):
            return
        channel, text, thread = event["channel"], event.get("text") or "", event.get("thread_ts") or event["ts"]
        mentioned, shared = addressees(text), body.get("is_ext_shared_channel")
        kind: Literal["ask", "overheard", "shared"]
        if event["type"] == "app_mention" or bot_user in mentioned or event.get("channel_type") == "im":
            kind = "shared" if shared else "ask"
        elif not mentioned and not shared and inbox.has_thread(channel, thread):
            kind = "overheard"
        else:
            return
        lane = channel if channel.startswith("D") else thread  # In a DM, people follow up outside the thread.
        workers.accept(Request(channel, event["ts"], thread, event["user"], kind, as_typed(text, bot_user), lane=lane))
