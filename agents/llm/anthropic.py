"""The Messages API client: it picks each role's model, sends the request and retries.

The SDK takes seconds to import, so it is imported only when it is needed.
"""

import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from http import HTTPStatus
from typing import TYPE_CHECKING, Any

from agents.llm.api_errors import Provider, explain_sign_in_error, explain_status_error, find_status
from agents.llm.errors import LLMError, LLMUnavailable
from agents.llm.roles import STRONG_ROLES, Role
from agents.llm.streaming import read_stream

if TYPE_CHECKING:
    import anthropic

MAX_OUTPUT_TOKENS = 16_000
MAX_ATTEMPTS = 3
BACKOFF_SECONDS = 0.5
MAX_RETRY_WAIT_SECONDS = 20
_RETRYABLE_CLIENT_ERRORS = (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.CONFLICT, HTTPStatus.TOO_MANY_REQUESTS)
_BEDROCK_STREAMING_PERMISSION = "InvokeModelWithResponseStream"


@dataclass(frozen=True)
class LLM:
    """A connection to the Messages API, directly or through a cloud provider."""

    key: str = field(repr=False)
    base_url: str | None
    model_by_role: Mapping[Role, str]
    timeout: float
    provider: Provider = "anthropic"

    def send(self, role: Role, output_config: dict[str, Any], **request: Any) -> "anthropic.types.Message":
        """Send one request to the role's model and return the reply. Raises `LLMError`."""
        import anthropic

        model = self.model_by_role[role]
        if "haiku-4" not in model:  # That model has no effort setting.
            output_config = {**output_config, "effort": "medium" if role in STRONG_ROLES else "low"}
        request |= {"model": model, "max_tokens": MAX_OUTPUT_TOKENS, "output_config": output_config}
        reply = self._send_with_retries(request)
        if not isinstance(reply, anthropic.types.Message) or not reply.usage:
            raise LLMUnavailable("The server that replied is not the Anthropic API. Check ANTHROPIC_BASE_URL.")
        return reply

    def preload(self) -> None:
        """Import the SDK now, so that the first question does not wait for it.

        Errors in a cloud's set-up are ignored here, because the first call reports them.
        """
        with suppress(Exception):
            _ = self._client.messages

    @cached_property
    def _client(self) -> "anthropic.Anthropic | anthropic.AnthropicBedrock | anthropic.AnthropicVertex":
        """The SDK's client, with its own retries off: they obey any retry-after header, however long."""
        import anthropic

        if self.provider == "anthropic":
            return anthropic.Anthropic(api_key=self.key, base_url=self.base_url, timeout=self.timeout, max_retries=0)
        client_class = anthropic.AnthropicBedrock if self.provider == "bedrock" else anthropic.AnthropicVertex
        return client_class(timeout=self.timeout, max_retries=0)

    def _send_with_retries(self, request: dict[str, Any]) -> object:
        import anthropic

        attempt = 1
        while True:
            try:
                return self._send_once(request)
            except anthropic.APIError as error:
                wait = _choose_retry_wait(error, attempt)
                if wait is None:
                    raise LLMUnavailable(self._explain_error(error, request["model"])) from error
                time.sleep(wait)
                attempt += 1
            except Exception as error:  # Each cloud's sign-in raises errors of its own.
                if self.provider == "anthropic" or isinstance(error, LLMError):
                    raise
                raise LLMUnavailable(explain_sign_in_error(error, self.provider)) from error

    def _send_once(self, request: dict[str, Any]) -> object:
        """Stream the reply, unless the AWS role lacks the separate permission for that."""
        import anthropic

        try:
            return read_stream(self._client.messages.stream(**request), self.timeout)
        except anthropic.PermissionDeniedError as error:
            if _BEDROCK_STREAMING_PERMISSION not in str(error.body):
                raise
        return self._client.messages.create(**request)

    def _explain_error(self, error: "anthropic.APIError", model: str) -> str:
        import anthropic

        if isinstance(error, anthropic.APITimeoutError):
            return f"The model did not answer within {self.timeout:g} s. Ask again, or raise ASKWELL_MODEL_TIMEOUT."
        if not isinstance(error, anthropic.APIStatusError):
            return "The Anthropic API cannot be reached. Check the network and ANTHROPIC_BASE_URL, then ask again."
        return explain_status_error(error, self.provider, model, self.key)


def count_input_tokens(reply: "anthropic.types.Message") -> int:
    """Count all the input tokens of a call, cached or not."""
    usage = reply.usage
    return usage.input_tokens + (usage.cache_creation_input_tokens or 0) + (usage.cache_read_input_tokens or 0)


def _choose_retry_wait(error: "anthropic.APIError", attempt: int) -> float | None:
    """Return the seconds to wait before the next attempt, or None to give up."""
    import anthropic

    if attempt == MAX_ATTEMPTS or isinstance(error, anthropic.APITimeoutError):
        return None
    wait = BACKOFF_SECONDS * attempt
    if isinstance(error, anthropic.APIStatusError):
        status = find_status(error)
        if status < HTTPStatus.INTERNAL_SERVER_ERROR and status not in _RETRYABLE_CLIENT_ERRORS:
            return None
        retry_after = error.response.headers.get("retry-after", "")
        if retry_after.replace(".", "", 1).isdigit():
            wait = float(retry_after)
    return wait if wait <= MAX_RETRY_WAIT_SECONDS else None
