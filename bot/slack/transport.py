"""The conversation layer's `Transport`, on Slack's Web API."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus
from http.client import HTTPException
from itertools import islice
from typing import Any

from slack_sdk import WebClient, WebhookClient
from slack_sdk.errors import SlackApiError, SlackClientError
from slack_sdk.http_retry.builtin_handlers import RateLimitErrorRetryHandler
from slack_sdk.web import SlackResponse

from agents.core.question import ThreadMessage
from bot.app.access import Principal
from bot.app.service import Service
from bot.conversation.transport import File, PermanentPostError, Post, TransientPostError
from bot.render.blocks.kit import Block, Message, escape
from bot.slack.auth import MAX_ERROR_CODE_LENGTH
from bot.slack.directory import Directory
from bot.slack.newer_blocks import NewerBlocks
from bot.slack.optional_calls import OptionalCalls
from bot.slack.progress import ProgressBoard, SlackProgressDisplay
from bot.slack.snippets import read_snippet
from bot.slack.text import restore_typed_text
from bot.slack.user_groups import UserGroups
from bot.store.jobs import Job

log = logging.getLogger(__name__)

QUICK_TIMEOUT_SECONDS = 2
"""For calls that are made before an ack, or are not worth a wait. Slack allows an ack 3 s."""
PAGE_SIZE = 200
ACK_DELAYS = (0.1, 0.3, 1, 2, 0)
"""The seconds to wait for Slack to show the view of an ack, which takes another way than API calls do."""
MAX_PAGES = 5
CLOCK_SKEW_SECONDS = 300
_TRANSIENT_ERRORS = {"ratelimited", "internal_error", "fatal_error", "service_unavailable", "request_timeout"}


class SlackTransport:
    """Implements `Transport`, where the methods are documented."""

    interface = "slack"

    def __init__(self, service: Service, client: WebClient, identity: SlackResponse) -> None:
        self._service = service
        self._bot_user = identity["user_id"]
        self._client = client
        self._quick_client = WebClient(
            client.token, base_url=client.base_url, timeout=QUICK_TIMEOUT_SECONDS, retry_handlers=[]
        )
        # Only a rate limit is retried. After any other failure a post may have gone through, so it is looked for first.
        self._posting_client = WebClient(
            client.token, base_url=client.base_url, retry_handlers=[RateLimitErrorRetryHandler(max_retry_count=2)]
        )
        self._newer_blocks = NewerBlocks(self._posting_client)
        self._direct_channels: dict[str, str] = {}
        self.user_groups = UserGroups(client, service.settings)
        self._directory = Directory(
            self._quick_client, self.user_groups, identity["team_id"], identity.get("enterprise_id"), service.settings
        )
        self.optional_calls = OptionalCalls(client)
        self.progress = ProgressBoard(self.optional_calls, service.folder / "slack-progress", identity["team_id"])

    def identify(self, user: str, channel: str, *, is_public: bool, is_shared: bool = False) -> Principal:
        person = self._directory.look_up_person(user)
        is_direct_message = self.is_direct_message(channel)
        audience_is_shared = None  # Nobody else reads the reply.
        if is_public and not is_direct_message:
            audience_is_shared = is_shared or self._directory.is_shared(channel)
        return self._service.identify_slack_user(
            person, channel, audience_is_shared, is_direct_message=is_direct_message
        )

    def is_direct_message(self, channel: str) -> bool:
        return channel.startswith("D")

    def open_direct_message(self, user: str) -> str:
        if user not in self._direct_channels:
            with _translate_errors():
                self._direct_channels[user] = self._quick_client.conversations_open(users=user)["channel"]["id"]
        return self._direct_channels[user]

    def post(self, post: Post, key: str | None = None) -> str | None:
        with _translate_errors():
            if isinstance(post.content, File):
                self._upload(post, post.content, key)
            elif post.response_url:
                self._respond(post.response_url, post.content)
            else:
                return self._send(post, post.content, key)
        return None

    def find_posted(self, channel: str, thread: str | None, since: str) -> dict[str, str]:
        oldest = max(float(since) - CLOCK_SKEW_SECONDS, 0)
        posted = {}
        for message in self._read_messages(channel, thread, oldest=f"{oldest:.6f}"):
            if message.get("user") != self._bot_user:
                continue
            if key := message.get("metadata", {}).get("event_payload", {}).get("key"):
                posted[key] = message["ts"]
            for file in message.get("files", []):
                posted[_read_key_from_name(file.get("name", ""))] = message["ts"]
        return posted

    def read_thread_history(self, job: Job) -> dict[str, list[ThreadMessage]]:
        try:
            messages = self._read_messages(job.channel, job.thread, latest=job.asked_at)
        except (TransientPostError, PermanentPostError) as error:
            log.warning("A thread could not be read, so only the bot's own answers are its context: %s", error)
            return {}
        history = {}
        for message in messages:
            if message.get("user") != self._bot_user and float(message["ts"]) < float(job.asked_at):
                text = restore_typed_text(message.get("text", ""), self._bot_user)
                history[message["ts"]] = [ThreadMessage(message.get("user") or "another app", text)]
        return history

    def read_snippet(self, file_id: str) -> str:
        with _translate_errors():
            return read_snippet(self._client, file_id)

    def find_link(self, channel: str, ts: str) -> str | None:
        try:
            with _translate_errors():
                return str(self._quick_client.chat_getPermalink(channel=channel, message_ts=ts)["permalink"])
        except (TransientPostError, PermanentPostError) as error:
            log.warning("Slack gave no link to a thread: %s", error)
            return None

    def make_progress_display(self, job: Job) -> SlackProgressDisplay:
        is_restricted = job.is_shared or bool(self._service.settings.policies)
        may_be_private = is_restricted and not self.is_direct_message(job.channel)
        return SlackProgressDisplay(self.progress, job, may_be_private=may_be_private)

    def post_ephemeral(self, channel: str, thread: str | None, user: str, message: Message) -> None:
        with _translate_errors():
            self._client.chat_postEphemeral(
                channel=channel, thread_ts=thread, user=user, text=message.text, blocks=message.blocks
            )

    def open_form(self, trigger: str, form: Block) -> None:
        with _translate_errors():
            self._quick_client.views_open(trigger_id=trigger, view=form)

    def update_form(self, external_id: str, view: Block) -> None:
        with _translate_errors():
            for delay in ACK_DELAYS:
                try:
                    self._client.views_update(external_id=external_id, view=view)
                    return
                except SlackApiError as error:
                    if _get_error_code(error) != "not_found":
                        raise
                time.sleep(delay)
        raise PermanentPostError("The form is no longer open.")

    def show_home(self, user: str, view: Block) -> None:
        with _translate_errors():
            self._client.views_publish(user_id=user, view=view)

    def _send(self, post: Post, message: Message, key: str | None) -> str:
        """Post a message and return its `ts`. If Slack refuses its blocks, send it again as plain text."""
        fields: dict[str, Any] = {
            "channel": post.channel,
            "thread_ts": post.thread,
            "unfurl_links": False,
            "unfurl_media": False,
        }
        if key:
            fields["metadata"] = {"event_type": "askwell_reply", "event_payload": {"key": key}}
        if message.fallback or message.pictures or message.charts:
            return self._newer_blocks.send(message, fields)
        try:
            response = self._posting_client.chat_postMessage(text=message.text, blocks=message.blocks, **fields)
        except SlackApiError as error:
            code = _get_error_code(error)
            if "blocks" not in code:
                raise
            log.warning("Slack refused a message's blocks: %s", code)
            response = self._posting_client.chat_postMessage(text=message.to_plain_text(), **fields)
        return str(response["ts"])

    def _respond(self, response_url: str, message: Message) -> None:
        """Send a message to a response URL. If Slack refuses it, send it again as plain text."""
        webhook = WebhookClient(response_url, retry_handlers=self._client.retry_handlers)
        status = webhook.send(text=message.text, blocks=message.blocks, replace_original=False).status_code
        if status >= HTTPStatus.INTERNAL_SERVER_ERROR or status == HTTPStatus.TOO_MANY_REQUESTS:
            raise TransientPostError(f"Slack answered with status {status}.")
        if status != HTTPStatus.OK:
            response = webhook.send(text=message.to_plain_text(), replace_original=False)
            log.warning("Slack refused a response; as plain text it got status %s", response.status_code)

    def _upload(self, post: Post, file: File, key: str | None) -> None:
        self._posting_client.files_upload_v2(
            channel=post.channel,
            thread_ts=post.thread,
            filename=_add_key_to_name(file.name, key) if key else file.name,
            content=file.content,
            title=escape(file.title),
            alt_txt=file.title if file.name.endswith(".png") else None,
        )

    def _read_messages(self, channel: str, thread: str | None, **bounds: Any) -> list[dict[str, Any]]:
        """Fetch the messages of a thread, or of the channel if there is none, up to `MAX_PAGES` pages."""
        arguments: dict[str, Any] = {"channel": channel, "limit": PAGE_SIZE, "include_all_metadata": True, **bounds}
        with _translate_errors():
            if thread:
                pages = self._client.conversations_replies(ts=thread, **arguments)
            else:
                pages = self._client.conversations_history(**arguments)
            return [message for page in islice(pages, MAX_PAGES) for message in page["messages"]]


def _add_key_to_name(file_name: str, key: str) -> str:
    """Put a post's key into a file's name, because a file takes no metadata."""
    stem, _, suffix = file_name.rpartition(".")
    return f"{stem}-{key}.{suffix}"


def _read_key_from_name(file_name: str) -> str:
    stem, _, _suffix = file_name.rpartition(".")
    return stem.rpartition("-")[2]


@contextmanager
def _translate_errors() -> Iterator[None]:
    """Turn the Slack client's errors into `TransientPostError` or `PermanentPostError`."""
    try:
        yield
    except SlackApiError as error:
        code = _get_error_code(error)
        if code in _TRANSIENT_ERRORS or error.response.status_code >= HTTPStatus.TOO_MANY_REQUESTS:
            raise TransientPostError(f"Slack is failing ({code}). Try again in a minute.") from error
        raise PermanentPostError(f"Slack says {code}.") from error
    except (SlackClientError, OSError, HTTPException) as error:
        raise TransientPostError("Slack cannot be reached. Try again in a minute.") from error


def _get_error_code(error: SlackApiError) -> str:
    data = error.response.data
    return str(data.get("error", ""))[:MAX_ERROR_CODE_LENGTH] if isinstance(data, dict) else ""
