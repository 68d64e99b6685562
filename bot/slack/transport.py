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

from agents.answer import Said
from bot.access import Visitor
from bot.blocks.kit import Block, Message
from bot.service import Service
from bot.slack.display import ThreadDisplay
from bot.slack.people import Directory
from bot.slack.text import as_typed
from bot.talk.transport import Post, Undelivered, Unwelcome
from kg.team.inbox import Request

log = logging.getLogger(__name__)

QUICK_SECONDS = 2
"""For calls that are made before an ack, or are not worth a wait. Slack allows an ack 3 s."""
RESPONSE_URL_USES, MAX_PAGES = 5, 5
CLOCK_SLACK_SECONDS = 300
_PASSING = {"ratelimited", "internal_error", "fatal_error", "service_unavailable", "request_timeout"}


class SlackTransport:
    def __init__(self, service: Service, client: WebClient, identity: SlackResponse) -> None:
        self._service, self._client, self._bot_user = service, client, identity["user_id"]
        self._quick = WebClient(client.token, base_url=client.base_url, timeout=QUICK_SECONDS, retry_handlers=[])
        # After any other failure a post may have gone through, so it is looked for before it is sent again.
        self._poster = WebClient(client.token, base_url=client.base_url, retry_handlers=[RateLimitErrorRetryHandler(2)])
        self._directory = Directory(self._quick, identity["team_id"], identity.get("enterprise_id"), service.settings)

    def identify(self, user: str, channel: str, public: bool, shared: bool = False) -> Visitor:
        person = self._directory.person(user)
        has_audience = public and not channel.startswith("D")
        return self._service.in_slack(
            person, channel, (shared or self._directory.is_shared(channel)) if has_audience else None
        )

    def direct_channel(self, user: str) -> str:
        with _translated():
            return str(self._client.conversations_open(users=user)["channel"]["id"])

    def post(self, post: Post, key: str = "") -> str:
        """Blocks that Slack refuses go again as plain text."""

        def send(text: str, blocks: list[Block] | None) -> str:
            sent = self._poster.chat_postMessage(
                channel=post.channel,
                thread_ts=post.thread,
                text=text,
                blocks=blocks,
                metadata={"event_type": "askwell_reply", "event_payload": {"key": key}} if key else None,
                unfurl_links=False,
                unfurl_media=False,
            )
            return str(sent["ts"])

        with _translated():
            try:
                return send(post.message.text, post.message.blocks)
            except SlackApiError as error:
                if "blocks" not in _code(error):
                    raise
                log.warning("Slack refused a message's blocks: %s", _code(error))
                return send(post.message.as_plain_text(), None)

    def posted(self, channel: str, thread: str | None, since: str) -> dict[str, str]:
        oldest = f"{float(since) - CLOCK_SLACK_SECONDS:.6f}"
        own = [it for it in self._read(channel, thread, oldest=oldest) if it.get("user") == self._bot_user]
        return {it.get("metadata", {}).get("event_payload", {}).get("key", ""): it["ts"] for it in own}

    def talk_before(self, request: Request) -> dict[str, list[Said]]:
        try:
            messages = self._read(request.channel, request.thread, latest=request.ts)
        except (Undelivered, Unwelcome) as error:
            log.warning("A thread could not be read, so only the bot's own turns are its context: %s", error)
            return {}
        return {
            it["ts"]: [Said(it.get("user") or "another app", as_typed(it.get("text", ""), self._bot_user))]
            for it in messages
            if it.get("user") != self._bot_user and float(it["ts"]) < float(request.ts)
        }

    def display(self, request: Request) -> ThreadDisplay:
        return ThreadDisplay(self._quick, request)

    def whisper(self, channel: str, thread: str, user: str, message: Message) -> None:
        with _translated():
            self._client.chat_postEphemeral(
                channel=channel, thread_ts=thread, user=user, text=message.text, blocks=message.blocks
            )

    def respond(self, response_url: str, messages: list[Message]) -> None:
        hook = WebhookClient(response_url, retry_handlers=self._client.retry_handlers)
        with _translated():
            for message in messages[:RESPONSE_URL_USES]:
                status = hook.send(text=message.text, blocks=message.blocks, replace_original=False).status_code
                if status >= 500 or status == 429:
                    raise Undelivered(f"Slack answered with status {status}.")
                if status != 200:
                    sent = hook.send(text=message.as_plain_text(), replace_original=False)
                    log.warning("Slack refused a response; as plain text it got status %s", sent.status_code)

    def open_form(self, trigger: str, form: Block) -> None:
        with _translated():
            self._quick.views_open(trigger_id=trigger, view=form)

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
            raise Undelivered(f"Slack is failing ({_code(error)}). Try again in a minute.") from error
        raise Unwelcome(f"Slack says {_code(error)}. Invite me to the channel, or ask me here.") from error
    except (SlackClientError, OSError, HTTPException) as error:
        raise Undelivered("Slack cannot be reached. Try again in a minute.") from error


def _code(error: SlackApiError) -> str:
    data = error.response.data
    return str(data.get("error", ""))[:80] if isinstance(data, dict) else ""
