"""What the Messages API refuses in a request. Every model is held to the newest models' rules."""

import hashlib
import json
from typing import get_args

from anthropic.types import ModelParam
from jsonschema import Draft202012Validator

from tests.fakes.shapes import BOOLEAN, INTEGER, OBJECT, STRING, array, enum, mismatches, nodes, record, tagged

VERSION = "2026-10-21"
MODELS = get_args(get_args(ModelParam)[0])
UNSUPPORTED_KEYWORDS = {"oneOf", "not", "nullable", "maxItems", "minLength", "maxLength", "multipleOf"}
UNSUPPORTED_KEYWORDS |= {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"}


def _or_null(shape):
    return shape | {"type": [shape["type"], "null"]}


def _string_or_blocks(string, least=1, **kinds):
    return {"if": STRING, "then": string, "else": array(tagged(**kinds), least)}


_WORDS = STRING | {"pattern": r"\S"}
_NAME = STRING | {"pattern": r"^[a-zA-Z0-9_-]{1,128}$"}
_MARK = _or_null(record({"type": enum("ephemeral")}, ttl=enum("5m", "1h")))
_TEXT = record({"text": _WORDS}, cache_control=_MARK, citations={})
_PROSE = _string_or_blocks(STRING, least=0, text=_TEXT)
_CONTENT = _string_or_blocks(
    _WORDS,
    text=_TEXT,
    thinking=record({"thinking": STRING, "signature": STRING}),
    tool_use=record({"id": _NAME, "name": _NAME, "input": OBJECT}, cache_control=_MARK, caller=OBJECT),
    tool_result=record({"tool_use_id": _NAME}, content=_PROSE, is_error=BOOLEAN, cache_control=_MARK),
)
_TOOL = record(
    {"name": _NAME, "input_schema": OBJECT | {"properties": {"type": enum("object")}, "required": ["type"]}},
    type=enum("custom", None),
    description=STRING,
    strict=BOOLEAN,
    input_examples=array(OBJECT, least=0),
    cache_control=_MARK,
)
_REQUEST = Draft202012Validator(
    record(
        {
            "model": STRING,
            "max_tokens": INTEGER | {"minimum": 0},
            "messages": array(record({"role": enum("user", "assistant"), "content": _CONTENT})),
        },
        system=_PROSE,
        tools=array(_TOOL, least=0),
        tool_choice=tagged(auto=record(disable_parallel_tool_use=BOOLEAN), none=record()),
        thinking=tagged(adaptive=record(display=enum("summarized", "omitted", None))),
        output_config=record(
            effort=enum("low", "medium", "high", "xhigh", "max", None),
            format=_or_null(record({"type": enum("json_schema"), "schema": OBJECT})),
        ),
        cache_control=_MARK,
        metadata=record(user_id=_or_null(STRING)),
        service_tier=enum("auto", "standard_only"),
        stop_sequences=array(_WORDS, least=0),
        stream=BOOLEAN,
    )
)


def faults(request):
    """Why the API would answer this request body with 400; empty if it would not."""
    return mismatches(_REQUEST, request) or [
        *_history_faults(request),
        *_schema_faults(request),
        *_cache_faults(request),
    ]


def blocks_of(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def all_blocks(request):
    """The system and message blocks, with those inside tool results."""
    for content in [request.get("system", []), *(message["content"] for message in request["messages"])]:
        for block in blocks_of(content):
            yield block
            yield from blocks_of(block.get("content", []))


def output_schema(request):
    return (request.get("output_config", {}).get("format") or {}).get("schema")


def signature(request, turn, thinking):
    """Covers the thinking, the system prompt, the tools and the messages before `turn`."""
    earlier = [(message["role"], _unmarked(message["content"])) for message in request["messages"][:turn]]
    covered = [thinking, _unmarked(request.get("system", [])), _unmarked(request.get("tools", [])), earlier]
    return without_digits(hashlib.sha256(json.dumps(covered, sort_keys=True).encode()).hexdigest())


def without_digits(token):
    """Respell a token that comes back in requests, so that it cannot be mistaken for a leaked figure."""
    return token.translate(str.maketrans("0123456789", "GHJKMPQVWZ"))


def _unmarked(content):
    return [
        {k: _unmarked(v) if k == "content" else v for k, v in block.items() if k != "cache_control"}
        for block in blocks_of(content)
    ]


def _history_faults(request):
    unanswered = []
    used = []
    for turn, message in enumerate(request["messages"]):
        blocks = blocks_of(message["content"])
        misplaced = {"thinking", "tool_use"} if message["role"] == "user" else {"tool_result"}
        results = [block["tool_use_id"] for block in blocks if block["type"] == "tool_result"]
        if sorted(results) != sorted(unanswered):
            yield f"messages.{turn}: needs one tool_result for each of {unanswered}, has {results}"
        if any(block["type"] != "tool_result" for block in blocks[: len(results)]):
            yield f"messages.{turn}: tool_result blocks must come first"
        for block in blocks:
            if block["type"] in misplaced:
                yield f"messages.{turn}: {block['type']} is not allowed from the {message['role']}"
            if "signature" in block and block["signature"] != signature(request, turn, block["thinking"]):
                yield f"messages.{turn}: invalid signature; the thinking or what precedes it has changed"
            if block.get("is_error") and not block.get("content"):
                yield f"messages.{turn}: a tool_result with is_error needs content"
        unanswered = [block["id"] for block in blocks if block["type"] == "tool_use"]
        used += unanswered
    if len(set(used)) < len(used):
        yield "tool_use ids must be unique"
    if request["messages"][-1]["role"] != "user":
        yield "prefill is not supported; the last message must be the user's"


def _cache_faults(request):
    holders = [request, *request.get("tools", []), *all_blocks(request)]
    if (marks := sum(bool(holder.get("cache_control")) for holder in holders)) > 4:
        yield f"at most 4 cache_control marks are allowed, found {marks}"


def _schema_faults(request):
    tools = request.get("tools", [])
    if len({tool["name"] for tool in tools}) < len(tools):
        yield "tool names must be unique"
    strict = [tool["input_schema"] for tool in tools if tool.get("strict")]
    output = output_schema(request)
    optional = unions = 0
    roots = strict if output is None else [*strict, output]
    for root in roots:
        if invalid := mismatches(Draft202012Validator(Draft202012Validator.META_SCHEMA), root):
            yield f"invalid schema: {invalid[0]}"
            continue
        yield from _reference_faults(root, root, ())
        for schema in _subschemas(root):
            yield from (f"schema: {key} is not supported" for key in UNSUPPORTED_KEYWORDS & schema.keys())
            if "reasoning" in schema.get("properties", {}):
                yield "schema: a property named reasoning can draw a refusal"
            if schema.get("minItems", 0) > 1:
                yield "schema: minItems above 1 is not supported"
            is_object = "properties" in schema or "object" in schema.get("type", "")
            if is_object and schema.get("additionalProperties") is not False:
                yield "schema: objects need additionalProperties: false"
            optional += len(schema.get("properties", {}).keys() - set(schema.get("required", [])))
            unions += "anyOf" in schema or isinstance(schema.get("type"), list)
    counts = [(len(strict), 20, "strict tools"), (optional, 24, "optional"), (unions, 16, "union")]
    yield from (f"schemas: {count} {what}, over {most}" for count, most, what in counts if count > most)


def _subschemas(schema):
    if isinstance(schema, dict):
        yield schema
        children = [schema.get("items")]
        for key in ("properties", "$defs", "definitions"):
            children += schema.get(key, {}).values()
        for key in ("anyOf", "allOf", "prefixItems"):
            children += schema.get(key, [])
        for child in children:
            yield from _subschemas(child)


def _reference_faults(root, schema, trail):
    for reference in {node["$ref"] for node in nodes(schema) if isinstance(node.get("$ref"), str)}:
        document, *path = reference.split("/")
        target = root if document == "#" else None
        for key in path:
            target = target.get(key) if isinstance(target, dict) else None
        if target is None:
            yield f"schema: {reference} does not resolve"
        elif reference in trail:
            yield f"schema: recursion through {reference} is not supported"
        else:
            yield from _reference_faults(root, target, (*trail, reference))
