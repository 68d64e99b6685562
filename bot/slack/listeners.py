"""Hands Slack's payloads to the dispatcher. Bolt acks when a listener returns, so a job is on disk by then."""

import re
from typing import Any

from slack_bolt import Ack, App

from bot.conversation.buttons import Click
from bot.conversation.dispatcher import Dispatcher
from bot.conversation.transport import Transport
from bot.slack.text import extract_sql_or_text, find_mentions, restore_typed_text
from bot.store.jobs import Job
from bot.store.tasks import Ask, Overheard, Task

_HUMAN_SUBTYPES = (None, "file_share", "thread_broadcast")
_ANY_ID = re.compile("")


def register_listeners(app: App, dispatcher: Dispatcher, transport: Transport, bot_user: str) -> None:
    # A mention arrives as both events, in either order. Both give the same job, which is recorded once.
    @app.event("app_mention")
    @app.event("message")
    def on_message(event: dict[str, Any], body: dict[str, Any]) -> None:
        if event.get("bot_id") or event.get("subtype") not in _HUMAN_SUBTYPES or not event.get("user"):
            return
        channel = event["channel"]
        thread = event.get("thread_ts") or event["ts"]
        text = event.get("text") or ""
        mentions = find_mentions(text)
        is_shared = bool(body.get("is_ext_shared_channel"))
        task: Task
        if event["type"] == "app_mention" or bot_user in mentions or event.get("channel_type") == "im":
            task = Ask(restore_typed_text(text, bot_user))
        elif not mentions and not is_shared and dispatcher.queue.has_thread(channel, thread):
            task = Overheard(restore_typed_text(text, bot_user))
        else:
            return
        # In a DM, people follow up outside the thread, so the whole DM is answered in order.
        lane = channel if transport.is_direct_message(channel) else thread
        dispatcher.workers.accept(
            Job(channel, event["ts"], thread, event["user"], task, lane=lane, is_shared=is_shared)
        )

    @app.event("app_home_opened")
    def on_app_opened(event: dict[str, Any]) -> None:
        if event.get("tab") == "messages":
            dispatcher.handle_messages_opened(event["user"], event["channel"])
        else:
            dispatcher.handle_home_opened(event["user"])

    @app.message_shortcut("fix")
    def on_shortcut(ack: Ack, body: dict[str, Any]) -> None:
        dispatcher.handle_fix_shortcut(
            extract_sql_or_text(body["message"]),
            user=body["user"]["id"],
            channel=body["channel"]["id"],
            response_url=body["response_url"],
        )
        ack()

    @app.command("/define")
    @app.command("/fix")
    def on_command(ack: Ack, command: dict[str, Any]) -> None:
        message = dispatcher.handle_command(
            command["command"],
            restore_typed_text(command.get("text", "")),
            user=command["user_id"],
            channel=command["channel_id"],
            trigger=command.get("trigger_id", ""),
            response_url=command["response_url"],
        )
        if message:
            ack(text=message.text, blocks=message.blocks)
        else:
            ack()

    @app.action(_ANY_ID)
    def on_click(ack: Ack, body: dict[str, Any]) -> None:
        action = body["actions"][0]
        message = body.get("message") or {}
        user = body["user"]["id"]
        click = Click(
            action_id=action["action_id"],
            value=action.get("selected_option", action).get("value", ""),
            user=user,
            channel=body["container"].get("channel_id") or transport.open_direct_message(user),
            thread=message.get("thread_ts") or message.get("ts"),
            ts=action["action_ts"],
            trigger=body["trigger_id"],
            response_url=body.get("response_url"),
        )
        dispatcher.buttons.press(click)
        ack()

    @app.view(_ANY_ID)
    def on_form(ack: Ack, body: dict[str, Any]) -> None:
        view = body["view"]
        inputs = {name: block[name].get("value") or "" for name, block in view["state"]["values"].items()}
        outcome = dispatcher.forms.submit(view["callback_id"], inputs, view["private_metadata"], body["user"]["id"])
        if outcome.errors:
            ack(response_action="errors", errors=outcome.errors)
        elif outcome.replacement:
            ack(response_action="update", view=outcome.replacement)
        else:
            ack()
