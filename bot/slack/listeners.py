"""Slack's payloads, handed to the desk. Bolt acks when a listener returns, so a request is on disk by then."""

import re
from typing import Any, Literal

from slack_bolt import Ack, App

from bot.conversation.buttons import Click
from bot.conversation.dispatcher import Dispatcher
from bot.conversation.transport import Transport
from bot.slack.text import addressees, restore_typed_text, sql_or_text
from bot.store.jobs import Job

_FROM_PEOPLE = (None, "file_share", "thread_broadcast")
_ANY = re.compile("")


def register(app: App, desk: Dispatcher, transport: Transport, bot_user: str) -> None:
    # A mention arrives as both events, in either order. Both give the same request, which is recorded once.
    @app.event("app_mention")
    @app.event("message")
    def on_message(event: dict[str, Any], body: dict[str, Any]) -> None:
        if event.get("bot_id") or event.get("subtype") not in _FROM_PEOPLE or not event.get("user"):
            return
        channel, text, thread = event["channel"], event.get("text") or "", event.get("thread_ts") or event["ts"]
        mentioned, shared = addressees(text), bool(body.get("is_ext_shared_channel"))
        kind: Literal["ask", "overheard"]
        if event["type"] == "app_mention" or bot_user in mentioned or event.get("channel_type") == "im":
            kind = "ask"
        elif not mentioned and not shared and desk.inbox.has_thread(channel, thread):
            kind = "overheard"
        else:
            return
        lane = channel if channel.startswith("D") else thread  # In a DM, people follow up outside the thread.
        typed = restore_typed_text(text, bot_user)
        desk.workers.accept(Job(channel, event["ts"], thread, event["user"], kind, typed, lane=lane, shared=shared))

    @app.event("app_home_opened")
    def on_open(event: dict[str, Any]) -> None:
        if event.get("tab") == "messages":
            desk.opened_messages(event["user"], event["channel"])
        else:
            desk.opened_home(event["user"])

    @app.message_shortcut("fix")
    def on_shortcut(ack: Ack, body: dict[str, Any]) -> None:
        desk.fix_message(sql_or_text(body["message"]), body["user"]["id"], body["channel"]["id"], body["response_url"])
        ack()

    @app.command("/define")
    @app.command("/fix")
    def on_command(ack: Ack, command: dict[str, Any]) -> None:
        asker = (command["user_id"], command["channel_id"], command.get("trigger_id", ""), command["response_url"])
        message = desk.command(command["command"], restore_typed_text(command.get("text", ""), ""), *asker)
        ack(text=message.text if message else "", blocks=message.blocks if message else None)

    @app.action(_ANY)
    def on_click(ack: Ack, body: dict[str, Any]) -> None:
        action, message = body["actions"][0], body.get("message") or {}
        desk.buttons.press(
            Click(
                action["action_id"],
                action.get("value", ""),
                user=body["user"]["id"],
                channel=body["container"].get("channel_id") or transport.direct_channel(body["user"]["id"]),
                thread=message.get("thread_ts") or message.get("ts", ""),
                ts=action["action_ts"],
                trigger=body["trigger_id"],
                response_url=body.get("response_url", ""),
            )
        )
        ack()

    @app.view(_ANY)
    def on_form(ack: Ack, body: dict[str, Any]) -> None:
        view = body["view"]
        inputs = {name: block[name].get("value") or "" for name, block in view["state"]["values"].items()}
        outcome = desk.forms.submit(view["callback_id"], inputs, view["private_metadata"], body["user"]["id"])
        if outcome.errors:
            ack(response_action="errors", errors=outcome.errors)
        else:
            ack(response_action="update" if outcome.replacement else None, view=outcome.replacement)
