"""Posts a message whose blocks not every workspace has, and remembers if this one lacks them."""

import logging
import threading
import time
from typing import Any

from slack_sdk import WebClient
from slack_sdk.errors import SlackApiError

from bot.conversation.attachments import name_picture
from bot.conversation.transport import NeedsFallback
from bot.render.blocks.kit import Block, Message, Picture, escape

log = logging.getLogger(__name__)

PICTURE_DELAYS = (0.5, 1, 2)
"""The seconds to wait between tries. Slack refuses an image block until it has processed the upload."""


class NewerBlocks:
    """Sends newer blocks until Slack refuses them. After a restart, they are tried again."""

    def __init__(self, client: WebClient) -> None:
        self._client = client
        self._are_refused = False
        self._lock = threading.Lock()

    def send(self, message: Message, fields: dict[str, Any]) -> str:
        """Post a message and return its `ts`. Raises `NeedsFallback`, or what the client raises."""
        if self._are_refused:
            raise NeedsFallback
        blocks = message.place_pictures([self._upload(picture) for picture in message.pictures])
        delays = iter(PICTURE_DELAYS)
        while True:
            try:
                return str(self._client.chat_postMessage(text=message.text, blocks=blocks, **fields)["ts"])
            except SlackApiError as error:
                details = error.response.data if isinstance(error.response.data, dict) else {}
                if "blocks" not in str(details.get("error")):
                    raise
                is_about_picture = "slack_file" in str(details) or "slack file" in str(details)
                if is_about_picture and (delay := next(delays, None)):
                    time.sleep(delay)
                    continue
                if details["error"] == "invalid_blocks" and not is_about_picture:
                    self._remember_refusal()
                raise NeedsFallback from error

    def _upload(self, picture: Picture) -> Block:
        """Upload a picture to no channel, and return the fields by which an image block shows it."""
        try:
            response = self._client.files_upload_v2(
                filename=name_picture(picture), content=picture.content, title=escape(picture.title)
            )
        except SlackApiError as error:  # The answer must not wait for its picture.
            raise NeedsFallback from error
        return {"slack_file": {"id": response["files"][0]["id"]}}

    def _remember_refusal(self) -> None:
        with self._lock:
            if not self._are_refused:
                self._are_refused = True
                log.warning("Slack refused its newer blocks, so answers use the basic ones until the next start.")
