"""A reply of the Messages API as a stream: server-sent events, or the binary frames in which Bedrock wraps them."""

import base64
import json
import struct
import zlib

PING = {"type": "ping"}
PIECE_LENGTH = 40


def list_events(message):
    """The events in the API's order. Nothing is whole at its start, and the output is counted only at the end."""
    usage = message["usage"]
    start = message | {"content": [], "stop_reason": None, "usage": usage | {"output_tokens": 1}}
    events = [{"type": "message_start", "message": start}, PING]
    for index, block in enumerate(message["content"]):
        empty, deltas = _split_block(block)
        events.append({"type": "content_block_start", "index": index, "content_block": block | empty})
        events += [{"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas]
        events.append({"type": "content_block_stop", "index": index})
    stop = {"stop_reason": message["stop_reason"], "stop_sequence": None}
    events.append({"type": "message_delta", "delta": stop, "usage": {"output_tokens": usage["output_tokens"]}})
    return [*events, {"type": "message_stop"}]


def encode_sse(event):
    return f"event: {event['type']}\ndata: {json.dumps(event, ensure_ascii=False)}\n\n".encode()


def encode_aws_frame(event):
    if event["type"] == "error":
        kind = "throttlingException" if event["error"]["type"] == "rate_limit_error" else "internalServerException"
        headers = {":message-type": "exception", ":exception-type": kind}
        body = {"message": event["error"]["message"]}
    else:
        headers = {":message-type": "event", ":event-type": "chunk"}
        body = {"bytes": base64.b64encode(json.dumps(event).encode()).decode()}
    head = b"".join(
        bytes([len(name)]) + name.encode() + struct.pack(">BH", 7, len(value)) + value.encode()  # 7 marks a string.
        for name, value in (headers | {":content-type": "application/json"}).items()
    )
    payload = json.dumps(body).encode()
    prelude = struct.pack(">II", len(head) + len(payload) + 16, len(head))
    return _add_checksum(_add_checksum(prelude) + head + payload)


def _add_checksum(data):
    return data + struct.pack(">I", zlib.crc32(data))


def _split_block(block):
    """The fields that are empty at a block's start, and the deltas that fill them."""
    if block["type"] == "text":
        return {"text": ""}, _to_deltas("text_delta", "text", block["text"])
    if block["type"] == "thinking":
        signature = {"type": "signature_delta", "signature": block["signature"]}
        return {"thinking": "", "signature": ""}, [
            *_to_deltas("thinking_delta", "thinking", block["thinking"]),
            signature,
        ]
    opening = {"type": "input_json_delta", "partial_json": ""}
    return {"input": {}}, [opening, *_to_deltas("input_json_delta", "partial_json", json.dumps(block["input"]))]


def _to_deltas(kind, field, text):
    return [{"type": kind, field: text[start : start + PIECE_LENGTH]} for start in range(0, len(text), PIECE_LENGTH)]
