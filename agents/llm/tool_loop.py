"""The conversation loop that every agent uses: send a message, run the tools that the LLM calls, parse its reply."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from pydantic import BaseModel, ValidationError

from agents.llm.anthropic import count_input_tokens
from agents.llm.budget import BudgetedLLM
from agents.llm.errors import MALFORMED_REPLY, LLMError
from agents.llm.request import build_base_request, make_text_block, mark_for_caching
from agents.llm.roles import Role
from agents.llm.tool import Tool
from agents.prompts import render_prompt, wrap_data
from data.errors import QueryError, QueryTimeout

if TYPE_CHECKING:
    from anthropic.types import Message, ToolUseBlock

ReplyT = TypeVar("ReplyT", bound=BaseModel)

MAX_STEPS = 8
MAX_LOOP_TOKENS = 150_000

_ERROR_BY_STOP_REASON = {
    "refusal": "The model declined this request. Try rephrasing the question.",
    "max_tokens": "The model's reply was cut off at its length limit. Ask for one part of the question.",
    "model_context_window_exceeded": "This is more than the model can read at once. Ask in a new thread.",
    "schema_enforcement_failed": MALFORMED_REPLY,
}


class ToolLoop(Generic[ReplyT]):
    """A conversation in which the LLM may call tools, and ends each turn with a structured reply.

    `prompt` names the system prompt's file in agents/prompts. `reply` is the pydantic class of the reply. Its JSON
    schema is sent to the LLM, docstring included, which is why reply classes have comments and no docstrings.

    The history only grows and is never edited, because the API signs thinking blocks over all that precedes them.
    """

    def __init__(
        self,
        run: BudgetedLLM,
        role: Role,
        prompt: str,
        reply: type[ReplyT],
        tools: Sequence[Tool] = (),
        max_steps: int = MAX_STEPS,
    ) -> None:
        self._run = run
        self._role = role
        self._reply_type = reply
        self._tools = {tool.name: tool for tool in tools}
        self._max_steps = max_steps
        system = render_prompt(prompt, dialect=run.dialect)
        if run.instructions:
            system += f"\n\n{render_prompt('instructions', instructions=run.instructions)}"
        self._base_request = build_base_request(system, reply, tools)
        self._caches_history = bool(tools) or role == "explorer"  # These take many steps, each reusing the last.
        self._messages: list[Any] = []
        self._tokens_per_step: list[int] = []
        self.tool_results: list[str] = []

    @property
    def token_growth(self) -> int:
        """The number of tokens that the conversation has gained since its first reply."""
        if not self._tokens_per_step:
            return 0
        return self._tokens_per_step[-1] - self._tokens_per_step[0]

    def send(self, *parts: str) -> ReplyT:
        """Send the non-empty parts as one message, and run tools until the LLM gives its reply.

        A malformed reply is sent back once. Raises `LLMError` if there is no usable reply.
        """
        self._add_user_message([make_text_block("\n\n".join(part for part in parts if part))])
        has_retried = False
        while True:
            must_finish = self._must_finish()
            message = self._request_message(allow_tools=not must_finish)
            tool_calls = [block for block in message.content if block.type == "tool_use"]
            if tool_calls and not must_finish:
                self._answer_tool_calls(tool_calls)
                continue
            text = "".join(block.text for block in message.content if block.type == "text")
            try:
                return self._reply_type.model_validate_json(text)
            except ValidationError as error:
                if has_retried or tool_calls or not text.strip():
                    raise LLMError(MALFORMED_REPLY) from error
                has_retried = True
                self._add_user_message([make_text_block(render_prompt("malformed"))])

    def _add_user_message(self, content: list[dict[str, Any]]) -> None:
        self._messages.append({"role": "user", "content": content})

    def _must_finish(self) -> bool:
        """Return whether the loop has used up its steps or tokens, so that the LLM may call no more tools."""
        if not self._tools:
            return False
        return len(self._tokens_per_step) >= self._max_steps - 1 or sum(self._tokens_per_step) >= MAX_LOOP_TOKENS

    def _request_message(self, *, allow_tools: bool) -> "Message":
        messages = mark_for_caching(self._messages) if self._caches_history else self._messages
        request = {"messages": messages, **self._base_request}
        if not allow_tools:
            request["tool_choice"] = {"type": "none"}
        message = self._run.call(self._role, **request)
        self._tokens_per_step.append(count_input_tokens(message) + message.usage.output_tokens)
        if message.stop_reason in _ERROR_BY_STOP_REASON:
            raise LLMError(_ERROR_BY_STOP_REASON[message.stop_reason])
        self._messages.append(message.to_param())
        return message

    def _answer_tool_calls(self, tool_calls: list["ToolUseBlock"]) -> None:
        blocks = [self._run_tool(call) for call in tool_calls]
        if self._must_finish():
            blocks.append(make_text_block(render_prompt("finish")))
        self._add_user_message(blocks)

    def _run_tool(self, call: "ToolUseBlock") -> dict[str, Any]:
        """Run one tool call and return its result block. The LLM's own mistakes go back to it as errors."""
        self._run.trace.append(f"tool: {call.name}")
        is_error = True
        if call.name not in self._tools:
            output = f"There is no tool {call.name}."
        else:
            try:
                output = self._tools[call.name](call.input)
                is_error = False
            except (QueryError, QueryTimeout, ValidationError) as error:
                output = str(error)
        self.tool_results.append(output)
        return {
            "type": "tool_result",
            "tool_use_id": call.id,
            "content": wrap_data(call.name, output),
            "is_error": is_error,
        }
