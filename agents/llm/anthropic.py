"""The Messages API client: which model plays which role, retries, and failures in plain words."""

import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

from agents.llm.errors import LLMUnavailable
from agents.llm.roles import STRONG_ROLES, Role

if TYPE_CHECKING:
    import anthropic

Provider = Literal["anthropic", "bedrock", "vertex"]

MAX_OUTPUT_TOKENS = 16_000
TRIES = 3
LONGEST_WAIT_SECONDS = 20
_CLOUD_SETUP = {
    "bedrock": "Signing in to Bedrock failed ({}). Install the bedrock extra, and check AWS_REGION, "
    "the AWS credentials and their access to the model.",
    "vertex": "Signing in to Vertex AI failed ({}). Install the vertex extra, and check CLOUD_ML_REGION, "
    "ANTHROPIC_VERTEX_PROJECT_ID and the Google credentials.",
}


@dataclass(frozen=True)
class LLM:
    key: str = field(repr=False)
    base_url: str | None
    model_by_role: Mapping[Role, str]
    timeout: float
    provider: Provider = "anthropic"

    def send(self, role: Role, output_config: dict[str, Any], **request: Any) -> "anthropic.types.Message":
        """One reply. The SDK's own retries are off, as they obey any retry-after, however long."""
        import anthropic

        name = self.model_by_role[role]
        if "haiku-4" not in name:  # It has no effort setting.
            output_config = {**output_config, "effort": "medium" if role in STRONG_ROLES else "low"}
        request |= {"model": name, "max_tokens": MAX_OUTPUT_TOKENS, "output_config": output_config}
        attempt = 1
        while True:
            try:
                reply = self._client.messages.create(**request)
            except anthropic.APIError as error:
                wait = _wait_before_retry(error, attempt)
                if wait is None:
                    raise LLMUnavailable(self._explain(error, name)) from error
                time.sleep(wait)
                attempt += 1
                continue
            except Exception as error:  # Each cloud's sign-in raises errors of its own.
                if self.provider == "anthropic":
                    raise
                raise LLMUnavailable(_CLOUD_SETUP[self.provider].format(type(error).__name__)) from error
            if not isinstance(reply, anthropic.types.Message) or not reply.usage:
                raise LLMUnavailable("What answered is not the Anthropic API. Check ANTHROPIC_BASE_URL.")
            return reply

    def preload(self) -> None:
        """Import the SDK now, which takes seconds. A fault of a cloud's set-up shows at the first call."""
        with suppress(Exception):
            _ = self._client.messages

    @cached_property
    def _client(self) -> "anthropic.Anthropic | anthropic.AnthropicBedrock | anthropic.AnthropicVertex":
        import anthropic

        if self.provider == "anthropic":
            return anthropic.Anthropic(api_key=self.key, base_url=self.base_url, timeout=self.timeout, max_retries=0)
        cloud = anthropic.AnthropicBedrock if self.provider == "bedrock" else anthropic.AnthropicVertex
        return cloud(timeout=self.timeout, max_retries=0)

    def _explain(self, error: "anthropic.APIError", name: str) -> str:
        import anthropic

        if isinstance(error, anthropic.APITimeoutError):
            return f"The model did not answer within {self.timeout:g} s. Ask again, or raise ASKWELL_MODEL_TIMEOUT."
        if not isinstance(error, anthropic.APIStatusError):
            return "The Anthropic API cannot be reached. Check the network and ANTHROPIC_BASE_URL, then ask again."
        if error.status_code in (401, 403) and self.provider != "anthropic":
            return _CLOUD_SETUP[self.provider].format(f"status {error.status_code}")
        if error.status_code == 401:
            return "The Anthropic API refused the key. Check ANTHROPIC_API_KEY, and start askwell again."
        if error.status_code == 404:
            return f"The Anthropic API has no model “{name}”. Check ASKWELL_MODEL and ASKWELL_FAST_MODEL."
        if error.status_code == 429:
            return "The Anthropic API's rate limit was reached. Ask again in a few minutes."
        if error.status_code >= 500:
            return "The Anthropic API is overloaded or down. Ask again in a few minutes."
        detail = error.body.get("error") if isinstance(error.body, dict) else None
        reason = str(detail.get("message") if isinstance(detail, dict) else error.status_code)
        return (
            f"The Anthropic API refused the request: {(reason.replace(self.key, '…') if self.key else reason)[:300]} "
            "Check the account's credit and its access to the model."
        )


def tokens_read(reply: "anthropic.types.Message") -> int:
    spent = reply.usage
    return spent.input_tokens + (spent.cache_creation_input_tokens or 0) + (spent.cache_read_input_tokens or 0)


def _wait_before_retry(error: "anthropic.APIError", attempt: int) -> float | None:
    import anthropic

    if attempt == TRIES or isinstance(error, anthropic.APITimeoutError):
        return None
    wait = 0.5 * attempt
    if isinstance(error, anthropic.APIStatusError):
        if error.status_code < 500 and error.status_code not in (408, 409, 429):
            return None
        asked = error.response.headers.get("retry-after", "")
        wait = float(asked) if asked.replace(".", "", 1).isdigit() else wait
    return wait if wait <= LONGEST_WAIT_SECONDS else None
