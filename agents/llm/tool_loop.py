"""The one conversation loop. Its history only grows, since thinking blocks are signed over it."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from pydantic import BaseModel, ValidationError

from agents.llm.anthropic import tokens_read
from agents.llm.budget import BudgetedLLM
from agents.llm.errors import LLMError
from agents.llm.roles import Role
from agents.llm.tool import Tool
from agents.prompts import render_prompt, wrap_data
from data.errors import QueryError, QueryTimeout

if TYPE_CHECKING:
    from anthropic.types import Message, ToolUseBlock

Reply = TypeVar("Reply", bound=BaseModel)

MAX_STEPS = 8
MAX_LOOP_TOKENS = 150_000

_UNUSABLE = {
    "refusal": "The model declined this request. Put the question in other words.",
    "max_tokens": "The model's reply was cut off at its length limit. Ask for one part of the question.",
    "model_context_window_exceeded": "This is more than the model can read at once. Ask in a new thread.",
    "schema_enforcement_failed": "The model's reply was malformed. Ask again.",
}


class ToolLoop(Generic[Reply]):
    """A conversation in which the model may use tools, and ends each turn with a `Reply`."""

    def __init__(
        self,
        run: BudgetedLLM,
        role: Role,
        prompt: str,
        reply: type[Reply],
        tools: Sequence[Tool] = (),
        max_steps: int = MAX_STEPS,
    ) -> None:
        from anthropic import transform_schema

        self._run, self._role, self._reply = run, role, reply
        self._tools = {tool.name: tool for tool in tools}
        self._messages: list[Any] = []
        self._max_steps, self._sizes = max_steps, list[int]()
        self.tool_results: list[str] = []
        system = render_prompt(prompt, dialect=run.dialect)
        self._request: dict[str, Any] = {
            "system": [{"type": "text", "text": system, "cache_control": {"type": "ephemeral"}}],
            "output_config": {"format": {"type": "json_schema", "schema": transform_schema(reply)}},
        }
        if tools or role == "explorer":
            self._request["cache_control"] = {"type": "ephemeral"}  # Each step reuses the one before.
        if tools:
            self._request["tools"] = [
                {
                    "name": t.name,
                    "description": t.description,
                    "input_schema": transform_schema(t.input_model),
                    "strict": True,
                }
                for t in tools
            ]

    @property
    def token_growth(self) -> int:
        """Tokens that the conversation has gained since its first reply."""
        return self._sizes[-1] - self._sizes[0] if self._sizes else 0

    def send(self, *parts: str) -> Reply:
        self._messages.append({"role": "user", "content": "\n\n".join(filter(None, parts))})
        mended = False
        while True:
            must_finish = self._spent()
            message = self._next(must_finish)
            calls = [block for block in message.content if block.type == "tool_use"]
            if calls and not must_finish:
                results: list[Any] = [self._use(call) for call in calls]
                if self._spent():
                    results.append({"type": "text", "text": render_prompt("finish")})
                self._messages.append({"role": "user", "content": results})
                continue
            text = "".join(block.text for block in message.content if block.type == "text")
            try:
                return self._reply.model_validate_json(text)
            except ValidationError as error:
                if mended or calls or not text.strip():
                    raise LLMError(_UNUSABLE["schema_enforcement_failed"]) from error
                mended = True
                self._messages.append({"role": "user", "content": render_prompt("malformed")})

    def _spent(self) -> bool:
        return bool(self._tools) and (len(self._sizes) >= self._max_steps - 1 or sum(self._sizes) >= MAX_LOOP_TOKENS)

    def _next(self, must_finish: bool) -> "Message":
        choice = {"tool_choice": {"type": "none"}} if must_finish else {}
        message = self._run.call(self._role, messages=self._messages, **self._request, **choice)
        self._sizes.append(tokens_read(message) + message.usage.output_tokens)
        if message.stop_reason in _UNUSABLE:
            raise LLMError(_UNUSABLE[message.stop_reason])
        self._messages.append(message.to_param())
        return message

    def _use(self, call: "ToolUseBlock") -> dict[str, Any]:
        self._run.trace.append(f"tool: {call.name}")
        failed = True
        try:
            tool = self._tools.get(call.name)
            text, failed = (tool(call.input), False) if tool else (f"There is no tool {call.name}.", True)
        except (QueryError, QueryTimeout, ValidationError) as error:
            text = str(error)
        self.tool_results.append(text)
        return {
            "type": "tool_result",
            "tool_use_id": call.id,
            "content": wrap_data(call.name, text),
            "is_error": failed,
        }
