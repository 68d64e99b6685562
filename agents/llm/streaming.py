"""Reads one reply as a stream, so that no proxy closes the connection as idle while the model thinks."""

import json
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from agents.llm.errors import MALFORMED_REPLY, LLMError

if TYPE_CHECKING:
    from anthropic.lib.streaming import MessageStream, MessageStreamManager


def read_stream(request: "MessageStreamManager[Any]", seconds: float) -> object:
    """Send a streamed request and return the whole reply, or None if the server does not speak the API.

    Raises the SDK's timeout error after `seconds` in all, and its connection error if the stream ends early.
    """
    import anthropic

    deadline = time.monotonic() + seconds
    with request as stream:
        _set_deadline(stream, deadline)
        if "json" in stream.response.headers.get("content-type", ""):
            return _read_unstreamed(stream)
        try:
            event_types = {event.type for event in stream}
        except ValueError as error:
            raise LLMError(MALFORMED_REPLY) from error
        if "message_stop" in event_types:
            return stream.get_final_message()
        if "stream" in stream.response.headers.get("content-type", ""):
            raise anthropic.APIConnectionError(request=stream.response.request)
        return None


def _set_deadline(stream: "MessageStream[Any]", deadline: float) -> None:
    """Check the time at each chunk. The SDK's timeout covers only a silence, and it hides the pings that end one."""
    import anthropic

    response = stream.response
    read_chunks = response.iter_bytes

    def read_until_deadline(chunk_size: int | None = None) -> Iterator[bytes]:
        for chunk in read_chunks(chunk_size):
            if time.monotonic() > deadline:
                raise anthropic.APITimeoutError(response.request)
            yield chunk

    response.iter_bytes = read_until_deadline  # type: ignore[method-assign]


def _read_unstreamed(stream: "MessageStream[Any]") -> object:
    """Read the reply of a gateway that answers in one piece, whatever was asked."""
    import anthropic

    try:
        body = stream.response.read()
    except anthropic.APIError:
        raise
    except Exception as error:  # Outside the SDK's own reading, its transport's errors arrive unwrapped.
        raise anthropic.APIConnectionError(request=stream.response.request) from error
    try:
        return anthropic.types.Message.construct(**json.loads(body))
    except (ValueError, TypeError):
        return None
