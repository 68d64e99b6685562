"""The conversation layer's calls, as Slack's Web API takes them."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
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
from bot.slack.directory import Directory
from bot.slack.progress import ThreadDisplay
from bot.slack.text import restore_typed_text
from bot.store.jobs import Job

log = logging.getLogger(__name__)

QUICK_SECONDS = 2
"""For calls that are made before an ack, or are not worth a wait. Slack allows an ack 3 s."""
MAX_PAGES = 5
CLOCK_SLACK_SECONDS = 300
_PASSING = {"ratelimited", "internal_error", "fatal_error", "service_unavailable", "request_timeout"}


class SlackTransport:
    way = "slack"

    def __init__(self, service: Service, client: WebClient, identity: SlackResponse) -> None:
        self._service, self._client, self._bot_user = service, client, identity["user_id"]
        self._quick = WebClient(client.token, base_url=client.base_url, timeout=QUICK_SECONDS, retry_handlers=[])
        # After any other failure a post may have gone through, so it is looked for before it is sent again.
        self._poster = WebClient(client.token, base_url=client.base_url, retry_handlers=[RateLimitErrorRetryHandler(2)])
        self._direct_channels: dict[str, str] = {}
        self._directory = Directory(self._quick, identity["team_id"], identity.get("enterprise_id"), service.settings)

    def identify(self, user: str, channel: str, public: bool, shared: bool = False) -> Principal:
        person = self._directory.person(user)
        is_direct_message = channel.startswith("D")
        has_audience = public and not is_direct_message
        return self._service.identify_slack_user(
            person,
            channel,
            (shared or self._directory.is_shared(channel)) if has_audience else None,
            is_direct_message=is_direct_message,
        )

    def direct_channel(self, user: str) -> str:
        if user not in self._direct_channels:
            with _translated():
                self._direct_channels[user] = self._quick.conversations_open(users=user)["channel"]["id"]
        return self._direct_channels[user]

    def post(self, post: Post, key: str = "") -> str:
        with _translated():
            if isinstance(post.content, File):
                self._upload(post, post.content, key)
            elif post.response_url:
                self._respond(post.response_url, post.content)
            else:
                return self._send(post, post.content, key)
        return ""

    def posted(self, channel: str, thread: str | None, since: str) -> dict[str, str]:
        oldest = f"{max(float(since) - CLOCK_SLACK_SECONDS, 0):.6f}"
        own = [it for it in self._read(channel, thread, oldest=oldest) if it.get("user") == self._bot_user]
        keys = {it.get("metadata", {}).get("event_payload", {}).get("key", ""): it["ts"] for it in own}
        names = ((file.get("name", ""), it["ts"]) for it in own for file in it.get("files", []))
        return keys | {name.rpartition(".")[0].rpartition("-")[2]: ts for name, ts in names}

    def talk_before(self, request: Job) -> dict[str, list[ThreadMessage]]:
        try:
            messages = self._read(request.channel, request.thread, latest=request.ts)
        except (TransientPostError, PermanentPostError) as error:
            log.warning("A thread could not be read, so only the bot's own turns are its context: %s", error)
            return {}
        return {
            it["ts"]: [
                ThreadMessage(it.get("user") or "another app", restore_typed_text(it.get("text", ""), self._bot_user))
            ]
            for it in messages
            if it.get("user") != self._bot_user and float(it["ts"]) < float(request.ts)
        }

    def display(self, request: Job) -> ThreadDisplay:
        return ThreadDisplay(self._quick, request)

    def whisper(self, channel: str, thread: str, user: str, message: Message) -> None:
        with _translated():
            self._client.chat_postEphemeral(
                channel=channel, thread_ts=thread, user=user, text=message.text, blocks=message.blocks
            )

    def open_form(self, trigger: str, form: Block) -> None:
        with _translated():
            self._quick.views_open(trigger_id=trigger, view=form)

    def show_home(self, user: str, view: Block) -> None:
        with _translated():
            self._client.views_publish(user_id=user, view=view)

    def _send(self, post: Post, message: Message, key: str) -> str:
        """Blocks that Slack refuses go again as plain text."""
        fields: dict[str, Any] = {
            "channel": post.channel,
            "thread_ts": post.thread,
            "unfurl_links": False,
            "unfurl_media": False,
        }
        fields |= {"metadata": {"event_type": "askwell_reply", "event_payload": {"key": key}}} if key else {}
        try:
            return str(self._poster.chat_postMessage(text=message.text, blocks=message.blocks, **fields)["ts"])
        except SlackApiError as error:
            if "blocks" not in _code(error):
                raise
            log.warning("Slack refused a message's blocks: %s", _code(error))
            return str(self._poster.chat_postMessage(text=message.as_plain_text(), **fields)["ts"])

    def _respond(self, response_url: str, message: Message) -> None:
        hook = WebhookClient(response_url, retry_handlers=self._client.retry_handlers)
        status = hook.send(text=message.text, blocks=message.blocks, replace_original=False).status_code
        if status >= 500 or status == 429:
            raise TransientPostError(f"Slack answered with status {status}.")
        if status != 200:
            sent = hook.send(text=message.as_plain_text(), replace_original=False)
            log.warning("Slack refused a response; as plain text it got status %s", sent.status_code)

    def _upload(self, post: Post, file: File, key: str) -> None:
        """A file takes no metadata, so its key is in its name."""
        stem, _, suffix = file.name.rpartition(".")
        self._poster.files_upload_v2(
            channel=post.channel,
            thread_ts=post.thread,
            filename=f"{stem}-{key}.{suffix}",
            content=file.content,
            title=escape(file.title),
            alt_txt=file.title if suffix == "png" else None,
        )

    def _read(self, channel: str, thread: str | None, **bounds: Any) -> list[dict[str, Any]]:
        asked: dict[str, Any] = {"channel": channel, "limit": 200, "include_all_metadata": True, **bounds}
        with _translated():
            client = self._client
            pages = (
                client.conversations_replies(ts=thread, **asked) if thread else client.conversations_history(**asked)
            )
            return [message for page in islice(pages, MAX_PAGES) for message in page["messages"]]


@contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except SlackApiError as error:
        if _code(error) in _PASSING or error.response.status_code >= 429:
            raise TransientPostError(f"Slack is failing ({_code(error)}). Try again in a minute.") from error
        raise PermanentPostError(f"Slack says {_code(error)}.") from error
    except (SlackClientError, OSError, HTTPException) as error:
        raise TransientPostError("Slack cannot be reached. Try again in a minute.") from error


def _code(error: SlackApiError) -> str:
    data = error.response.data
    return str(data.get("error", ""))[:80] if isinstance(data, dict) else ""
