"""The Messages API client: it picks each role's model, retries, and explains failures in plain words.

The SDK takes seconds to import, so it is imported only when it is needed.
"""

import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from http import HTTPStatus
from typing import TYPE_CHECKING, Any, Literal

from agents.llm.errors import LLMUnavailable
from agents.llm.roles import STRONG_ROLES, Role

if TYPE_CHECKING:
    import anthropic

Provider = Literal["anthropic", "bedrock", "vertex"]

MAX_OUTPUT_TOKENS = 16_000
MAX_ATTEMPTS = 3
BACKOFF_SECONDS = 0.5
MAX_RETRY_WAIT_SECONDS = 20
MAX_REASON_LENGTH = 300
_RETRYABLE_CLIENT_ERRORS = (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.CONFLICT, HTTPStatus.TOO_MANY_REQUESTS)
_CLOUD_SIGN_IN_FAILED = {
    "bedrock": "Signing in to Bedrock failed ({}). Install the bedrock extra, and check AWS_REGION, "
    "the AWS credentials and their access to the model.",
    "vertex": "Signing in to Vertex AI failed ({}). Install the vertex extra, and check CLOUD_ML_REGION, "
    "ANTHROPIC_VERTEX_PROJECT_ID and the Google credentials.",
}


@dataclass(frozen=True)
class LLM:
    """A connection to the Messages API, directly or through a cloud provider."""

    key: str = field(repr=False)
    base_url: str | None
    model_by_role: Mapping[Role, str]
    timeout: float
    provider: Provider = "anthropic"

    def send(self, role: Role, output_config: dict[str, Any], **request: Any) -> "anthropic.types.Message":
        """Send one request to the role's model and return the reply. Raises `LLMUnavailable`."""
        import anthropic

        model = self.model_by_role[role]
        if "haiku-4" not in model:  # That model has no effort setting.
            output_config = {**output_config, "effort": "medium" if role in STRONG_ROLES else "low"}
        request |= {"model": model, "max_tokens": MAX_OUTPUT_TOKENS, "output_config": output_config}
        reply = self._send_with_retries(request)
        if not isinstance(reply, anthropic.types.Message) or not reply.usage:
            raise LLMUnavailable("The server that replied is not the Anthropic API. Check ANTHROPIC_BASE_URL.")
        return reply

    def ping(self, role: Role) -> None:
        """Check that the role's model replies to a trivial request. Raises `LLMUnavailable`."""
        self.send(role, output_config={}, messages=[{"role": "user", "content": "Reply with the word ok."}])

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
                return self._client.messages.create(**request)
            except anthropic.APIError as error:
                wait = _choose_retry_wait(error, attempt)
                if wait is None:
                    raise LLMUnavailable(self._explain_error(error, request["model"])) from error
                time.sleep(wait)
                attempt += 1
            except Exception as error:  # Each cloud's sign-in raises errors of its own.
                if self.provider == "anthropic":
                    raise
                raise LLMUnavailable(_CLOUD_SIGN_IN_FAILED[self.provider].format(type(error).__name__)) from error

    def _explain_error(self, error: "anthropic.APIError", model: str) -> str:
        import anthropic

        if isinstance(error, anthropic.APITimeoutError):
            return f"The model did not answer within {self.timeout:g} s. Ask again, or raise ASKWELL_MODEL_TIMEOUT."
        if not isinstance(error, anthropic.APIStatusError):
            return "The Anthropic API cannot be reached. Check the network and ANTHROPIC_BASE_URL, then ask again."
        status = error.status_code
        if status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN) and self.provider != "anthropic":
            return _CLOUD_SIGN_IN_FAILED[self.provider].format(f"status {status}")
        if status == HTTPStatus.UNAUTHORIZED:
            return "The Anthropic API refused the key. Check ANTHROPIC_API_KEY, and start askwell again."
        if status == HTTPStatus.NOT_FOUND:
            return f"The Anthropic API has no model “{model}”. Check ASKWELL_MODEL and ASKWELL_FAST_MODEL."
        if status == HTTPStatus.TOO_MANY_REQUESTS:
            return "The Anthropic API's rate limit was reached. Ask again in a few minutes."
        if status >= HTTPStatus.INTERNAL_SERVER_ERROR:
            return "The Anthropic API is overloaded or down. Ask again in a few minutes."
        return (
            f"The Anthropic API refused the request: {self._extract_reason(error)} "
            "Check the account's credit and its access to the model."
        )

    def _extract_reason(self, error: "anthropic.APIStatusError") -> str:
        """Return the API's own error message, with the key blanked out."""
        detail = error.body.get("error") if isinstance(error.body, dict) else None
        reason = str(detail.get("message") if isinstance(detail, dict) else error.status_code)
        if self.key:
            reason = reason.replace(self.key, "…")
        return reason[:MAX_REASON_LENGTH]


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
        if error.status_code < HTTPStatus.INTERNAL_SERVER_ERROR and error.status_code not in _RETRYABLE_CLIENT_ERRORS:
            return None
        retry_after = error.response.headers.get("retry-after", "")
        if retry_after.replace(".", "", 1).isdigit():
            wait = float(retry_after)
    return wait if wait <= MAX_RETRY_WAIT_SECONDS else None
