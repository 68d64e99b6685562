"""A question's progress in its Slack thread."""

from contextlib import suppress
from dataclasses import dataclass

from slack_sdk import WebClient
from slack_sdk.errors import SlackClientError

from bot.render.blocks.kit import Message
from bot.store.jobs import Job


@dataclass
class ThreadDisplay:
    client: WebClient
    request: Job
    posted: str = ""

    def status(self, doing: str) -> None:
        with suppress(SlackClientError, OSError):
            if self.request.thread and not self.request.response_url:
                self.client.assistant_threads_setStatus(
                    channel_id=self.request.channel, thread_ts=self.request.thread, status=f"is {doing}…"
                )

    def progress(self, message: Message) -> None:
        channel, text, blocks = self.request.channel, message.text, message.blocks
        with suppress(SlackClientError, OSError):
            if self.posted:
                self.client.chat_update(channel=channel, ts=self.posted, text=text, blocks=blocks)
            elif not self.request.response_url:
                sent = self.client.chat_postMessage(
                    channel=channel, thread_ts=self.request.thread or None, text=text, blocks=blocks
                )
                self.posted = sent["ts"]
