"""Shows a job's progress in its Slack thread."""

from contextlib import suppress

from slack_sdk import WebClient
from slack_sdk.errors import SlackClientError

from bot.render.blocks.kit import Message
from bot.store.jobs import Job


class SlackProgressDisplay:
    """A `ProgressDisplay` for Slack. It shows nothing for a job whose reply only the asker sees."""

    def __init__(self, client: WebClient, job: Job) -> None:
        self._client = client
        self._job = job
        self._message_ts: str | None = None

    def show_status(self, step: str) -> None:
        job = self._job
        if job.thread and not job.response_url:
            with suppress(SlackClientError, OSError):
                self._client.assistant_threads_setStatus(
                    channel_id=job.channel, thread_ts=job.thread, status=f"is {step}…"
                )

    def show_message(self, message: Message) -> None:
        job = self._job
        with suppress(SlackClientError, OSError):
            if self._message_ts:
                self._client.chat_update(
                    channel=job.channel, ts=self._message_ts, text=message.text, blocks=message.blocks
                )
            elif not job.response_url:
                response = self._client.chat_postMessage(
                    channel=job.channel, thread_ts=job.thread, text=message.text, blocks=message.blocks
                )
                self._message_ts = response["ts"]
