"""A small request with every feature that the agents use, to find out whether a model accepts them."""

from pydantic import BaseModel, ValidationError

from agents.llm.anthropic import LLM
from agents.llm.request import build_base_request, make_text_block, mark_for_caching
from agents.llm.roles import Role
from agents.llm.tool import Tool


class TrialReply(BaseModel):
    ok: bool


def send_trial_request(llm: LLM, role: Role) -> bool:
    """Return whether the role's model replied in the form that it was asked for. Raises `LLMError`."""

    def look_up(name: str) -> str:
        """Look up a table by its name."""
        return ""

    request = build_base_request("This is a test of the connection. Call no tool.", TrialReply, [Tool(look_up)])
    messages = mark_for_caching([{"role": "user", "content": [make_text_block("Reply that all is ok.")]}])
    reply = llm.send(role, messages=messages, **request)
    try:
        TrialReply.model_validate_json("".join(block.text for block in reply.content if block.type == "text"))
    except ValidationError:
        return reply.stop_reason == "tool_use"
    return True
