"""Hands Slack's payloads to the dispatcher. Bolt acks when a listener returns, so a job is on disk by then."""

import re
from typing import Any

from slack_bolt import Ack, App

from bot.conversation.buttons import Click
from bot.conversation.dispatcher import Dispatcher
from bot.conversation.forms import FormOutcome
from bot.conversation.repeats import SharedOutcomes
from bot.slack.messages import make_job
from bot.slack.snippets import list_snippets
from bot.slack.suggested_prompts import SuggestedPrompts
from bot.slack.text import extract_sql_or_text, restore_typed_text
from bot.slack.transport import SlackTransport

_ANY_ID = re.compile("")


def register_listeners(
    app: App, dispatcher: Dispatcher, transport: SlackTransport, prompts: SuggestedPrompts, bot_user: str
) -> None:
    submissions = SharedOutcomes[FormOutcome](is_success=lambda outcome: not outcome.errors)

    # A mention arrives as both events, in either order. Both give the same job, which is recorded once.
    @app.event("app_mention")
    @app.event("message")
    def on_message(body: dict[str, Any]) -> None:
        if job := make_job(body, bot_user, dispatcher.queue.has_thread):
            dispatcher.workers.accept(job)
            if job.asked_at != job.ts:
                dispatcher.queue.withdraw(job.channel, job.asked_at)

    @app.event("agent_session_stopped")
    def on_stop(event: dict[str, Any]) -> None:
        if thread := event.get("thread_ts"):
            dispatcher.buttons.stop_thread(event["channel"], thread, event["user"])
            transport.progress.end_idle_session(event["channel"], thread)

    @app.event("app_home_opened")
    def on_app_opened(event: dict[str, Any]) -> None:
        if event.get("tab") == "messages":
            dispatcher.handle_messages_opened(event["user"], event["channel"])
            prompts.offer(event["user"], event["channel"])
        else:
            dispatcher.handle_home_opened(event["user"])

    @app.message_shortcut("fix")
    def on_shortcut(ack: Ack, body: dict[str, Any]) -> None:
        dispatcher.handle_fix_shortcut(
            extract_sql_or_text(body["message"]),
            list_snippets(body["message"]),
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
            source=body["container"].get("message_ts") or body["container"].get("view_id"),
        )
        dispatcher.buttons.press(click)
        ack()

    @app.view(_ANY_ID)
    def on_form(ack: Ack, body: dict[str, Any]) -> None:
        view = body["view"]
        inputs = {name: block[name].get("value") or "" for name, block in view["state"]["values"].items()}
        user = body["user"]["id"]
        metadata = view["private_metadata"]
        outcome = submissions.run(
            (user, view["id"], view.get("hash"), metadata, *inputs.items()),
            lambda: dispatcher.forms.submit(view["callback_id"], inputs, metadata, user),
        )
        if outcome.errors:
            ack(response_action="errors", errors=outcome.errors)
        elif outcome.replacement:
            ack(response_action="update", view=outcome.replacement)
        else:
            ack()
