"""Sending to Slack."""

import logging

from slack_sdk import WebClient, WebhookClient
from slack_sdk.errors import SlackApiError

from bot.blocks.kit import Message

log = logging.getLogger(__name__)

RESPONSE_URL_USES = 5


class Outbox:
    def __init__(self, client: WebClient) -> None:
        self._client = client

    def post(self, channel: str, thread: str | None, messages: list[Message]) -> None:
        """New replies, so that the asker is notified. Blocks that Slack refuses go again as plain text."""
        for message in messages:
            try:
                self._post(channel, thread, message.text, message)
            except SlackApiError as error:
                if "blocks" not in str(error.response.get("error")):
                    raise
                log.warning("Slack refused a message's blocks: %s", error.response.data)
                self._post(channel, thread, message.as_plain_text(), None)

    def whisper(self, channel: str, thread: str, user: str, message: Message) -> None:
        self._client.chat_postEphemeral(
            channel=channel, thread_ts=thread, user=user, text=message.text, blocks=message.blocks
        )

    def respond(self, response_url: str, messages: list[Message]) -> None:
        """Replies that only the asker sees. They work in channels that the bot is not in."""
        hook = WebhookClient(response_url, retry_handlers=self._client.retry_handlers)
        for message in messages[:RESPONSE_URL_USES]:
            if hook.send(text=message.text, blocks=message.blocks, replace_original=False).status_code != 200:
                sent = hook.send(text=message.as_plain_text(), replace_original=False)
                log.warning("Slack refused a response; as plain text it got status %s", sent.status_code)

    def _post(self, channel: str, thread: str | None, text: str, message: Message | None) -> None:
        blocks = message.blocks if message else None
        self._client.chat_postMessage(
            channel=channel, thread_ts=thread, text=text, blocks=blocks, unfurl_links=False, unfurl_media=False
        )
