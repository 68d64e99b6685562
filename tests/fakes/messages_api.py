"""A scripted stand-in for Anthropic's Messages API: POST /v1/messages, streamed or not, and its paths on the clouds."""

import json
import re
import threading
import time
import traceback
from collections import deque
from contextlib import ExitStack
from dataclasses import dataclass, replace
from uuid import uuid4

from jsonschema import Draft202012Validator

from tests.fakes import messages_rules as rules
from tests.fakes.loopback import serve_http
from tests.fakes.messages_stream import PING, encode_aws_frame, encode_sse, list_events
from tests.fakes.shapes import mismatches

_BEDROCK_PATH = re.compile(r"/model/(.+)/(invoke|invoke-with-response-stream)")
_VERTEX_PATH = re.compile(
    r"/v1/projects/[\w-]+/locations/[\w-]+/publishers/anthropic/models/(.+):(rawPredict|streamRawPredict)"
)
PING_SECONDS = 0.05
THINKING = "Private reasoning."
USAGE = {
    "input_tokens": 100,
    "output_tokens": 20,
    "cache_creation_input_tokens": None,
    "cache_read_input_tokens": None,
}
ERROR_TYPES = {
    400: "invalid_request_error",
    401: "authentication_error",
    402: "billing_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    504: "timeout_error",
    529: "overloaded_error",
}


@dataclass
class _Turn:
    stop_reason: str
    said: str | dict = ""
    tool_calls: tuple = ()
    usage: dict | None = None
    ping_seconds: float = 0
    last_events: list | None = None
    """In a stream, what replaces the events that end the message."""
    may_stream: bool = True


@dataclass
class _Slow:
    seconds: float
    reply: object


def say(text_or_dict, stop_reason="end_turn", usage=None):
    """A text reply. A dict is sent as JSON; `usage` overrides fields of USAGE."""
    return _Turn(stop_reason, said=text_or_dict, usage=usage)


def call(name, /, **input):
    return calls((name, input))


def calls(*names_and_inputs):
    return _Turn("tool_use", tool_calls=names_and_inputs)


def fail(status, retry_after=None, message=None):
    kind = ERROR_TYPES.get(status, "api_error")
    error = {"type": kind, "message": message or kind.replace("_", " ").capitalize()}
    headers = {} if retry_after is None else {"retry-after": retry_after}
    return status, {"type": "error", "error": error, "request_id": f"req_{uuid4().hex}"}, headers


def slow(seconds, reply):
    return _Slow(seconds, reply)


def pinging(seconds, reply):
    """A stream that has only pings for a while after its start, as when the model thinks."""
    return replace(reply, ping_seconds=seconds)


def broken(reply, status=None):
    """A stream that stops before the message's end, with the error event of this status if there is one."""
    return replace(reply, last_events=[fail(status)[1]] if status else [])


def unstreamed(reply):
    """A reply in one piece whatever was asked, as some gateways give."""
    return replace(reply, may_stream=False)


def text_of(request):
    """All system and message text, tool results included."""
    return "\n".join(block["text"] for block in rules.all_blocks(request) if block["type"] == "text")


class MessagesApi:
    """Answers each well-formed request with the next scripted step.

    `refused` holds the reason for each malformed request and each step that could not answer its request.
    A wrong key is not malformed: it gets 401 and is not recorded.
    """

    def __init__(self):
        self.key = "sk-ant-stand-in"
        self.requests = []
        self.refused = []
        self.otherwise = None
        """The step for requests beyond the script, as when they come in no fixed order."""
        self._steps = deque()
        self._lock = threading.Lock()
        self._closed = threading.Event()
        self._stack = ExitStack()

    def __enter__(self):
        self.url = self._stack.enter_context(serve_http(self._answer))
        return self

    def __exit__(self, *exc_info):
        self._closed.set()
        self._stack.close()

    def script(self, *steps):
        """Queue replies, or functions from the request body to a reply."""
        self._steps.extend(steps)

    @property
    def pending(self):
        return len(self._steps)

    def _refuse(self, reason, status=400):
        self.refused.append(reason)
        return fail(status, message=reason)

    def _answer(self, verb, path, headers, body):
        try:
            request = json.loads(body)
        except ValueError:
            return self._refuse("the body is not valid JSON")
        bedrock = _BEDROCK_PATH.fullmatch(path)
        if cloud := bedrock or _VERTEX_PATH.fullmatch(path):
            if self.key not in headers["Authorization"]:
                return fail(403)
            if fault := _find_cloud_fault(request, bool(bedrock), is_streamed="stream" in cloud[2]):
                return self._refuse(fault)
            del request["anthropic_version"]
            request |= {"model": cloud[1], "stream": "stream" in cloud[2]}
        elif (verb, path) != ("POST", "/v1/messages"):
            return self._refuse(f"no such endpoint: {verb} {path}", 404)
        elif headers["Authorization"] != f"Bearer {self.key}":
            return fail(401, message="Invalid API key")
        elif headers["anthropic-version"] != rules.VERSION:
            return self._refuse(f"the anthropic-version header must be {rules.VERSION}")
        if headers["content-type"] != "application/json":
            return self._refuse("the content-type header must be application/json")
        if faults := rules.faults(request):
            return self._refuse("; ".join(faults))
        if request["model"] not in rules.MODELS:
            return self._refuse(f"model: {request['model']}", 404)
        with self._lock:
            self.requests.append(request)
            if not self._steps and not self.otherwise:
                return self._refuse(f"no step is scripted for the request ending {text_of(request)[-200:]!r}")
            step = self._steps.popleft() if self._steps else self.otherwise
        try:
            return self._play(step, request, bool(bedrock))
        except BaseException:  # pytest.fail raises outside Exception.
            return self._refuse(f"the scripted step failed: {traceback.format_exc(limit=-1)}")

    def _play(self, step, request, is_bedrock):
        match step:
            case _Turn(may_stream=True) if request.get("stream"):
                events = self._stream(step, _message(step, request))
                if is_bedrock:
                    return 200, map(encode_aws_frame, events), {"Content-Type": "application/vnd.amazon.eventstream"}
                return 200, map(encode_sse, events), {"Content-Type": "text/event-stream; charset=utf-8"}
            case _Turn():
                return 200, _message(step, request), {}
            case _Slow():
                self._closed.wait(step.seconds)
                return self._play(step.reply, request, is_bedrock)
            case (int(), dict() | list(), dict()):
                return step
            case _ if callable(step):
                return self._play(step(request), request, is_bedrock)
        raise TypeError(f"{step!r} is not a reply")

    def _stream(self, turn, message):
        start, *events = list_events(message)
        yield start
        end = time.monotonic() + turn.ping_seconds
        while time.monotonic() < end and not self._closed.wait(PING_SECONDS):
            yield PING
        yield from events if turn.last_events is None else [*events[:-2], *turn.last_events]


def _find_cloud_fault(request, is_bedrock, is_streamed):
    if "model" in request or not request.get("anthropic_version"):
        return "a cloud takes the version in the body, and the model in the path"
    if is_bedrock and (extra := request.keys() & {"cache_control", "stream"}):
        return f"{', '.join(extra)}: Extra inputs are not permitted"
    if not is_bedrock and bool(request.get("stream")) != is_streamed:
        return "stream must match the path"
    return None


def _message(turn, request):
    signature = rules.signature(request, len(request["messages"]), THINKING)
    content = [{"type": "thinking", "thinking": THINKING, "signature": signature}]
    text = turn.said
    if isinstance(text, dict):
        if turn.stop_reason == "end_turn":
            _check_fit(text, rules.output_schema(request), "output format")
        text = json.dumps(text, ensure_ascii=False)
    if text:
        content.append({"type": "text", "text": text})
    offered = {tool["name"]: tool["input_schema"] for tool in request.get("tools", [])}
    for name, arguments in turn.tool_calls:
        if request.get("tool_choice", {}).get("type") == "none":
            raise ValueError(f"{name} cannot be called when tool_choice is none")
        _check_fit(arguments, offered.get(name), f"tool {name}")
        content.append(
            {"type": "tool_use", "id": f"toolu_{rules.without_digits(uuid4().hex)}", "name": name, "input": arguments}
        )
    return {
        "id": f"msg_{uuid4().hex}",
        "type": "message",
        "role": "assistant",
        "model": request["model"],
        "content": content,
        "stop_reason": turn.stop_reason,
        "stop_sequence": None,
        "usage": USAGE | (turn.usage or {}),
    }


def _check_fit(value, schema, what):
    if schema is None:
        raise ValueError(f"the request offers no {what}")
    if found := mismatches(Draft202012Validator(schema), value):
        raise ValueError(f"the reply does not fit the {what}: {found}")
