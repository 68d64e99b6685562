"""Builds the body of a request: the system prompt, the tools, the reply's schema and the cache marks.

The API ignores a cache mark, at no cost, if what precedes it is shorter than the model's minimum.
"""

from collections.abc import Sequence
from typing import Any

from pydantic import BaseModel

from agents.llm.tool import Tool

_CACHE_MARK = {"cache_control": {"type": "ephemeral"}}


def build_base_request(system_prompt: str, reply_type: type[BaseModel], tools: Sequence[Tool]) -> dict[str, Any]:
    """Build the part of a request that is the same at every step of a conversation."""
    from anthropic import transform_schema

    request: dict[str, Any] = {
        "system": [make_text_block(system_prompt) | _CACHE_MARK],
        "output_config": {"format": {"type": "json_schema", "schema": transform_schema(reply_type)}},
    }
    if tools:
        request["tools"] = [
            {
                "name": tool.name,
                "description": tool.description,
                "input_schema": transform_schema(tool.input_model),
                "strict": True,
            }
            for tool in tools
        ]
    return request


def make_text_block(text: str) -> dict[str, Any]:
    return {"type": "text", "text": text}


def mark_for_caching(messages: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
    """Return a copy of the messages with a cache mark on the last block. Bedrock refuses one at the top level."""
    *earlier, last = messages
    *blocks, last_block = last["content"]
    return [*earlier, last | {"content": [*blocks, last_block | _CACHE_MARK]}]
