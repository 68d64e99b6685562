"""Block Kit as Slack reads it: what it refuses, whom it notifies and what it shows."""

import json
import re
from collections import Counter

from jsonschema import Draft202012Validator

from tests.fakes.shapes import BOOLEAN, INTEGER, STRING, array, enum, mismatches, nodes, record, tagged, text

TOO_LONG = "blocks are over 13,200 characters in all"


def _plain(limit):
    return tagged(plain_text=record({"text": text(limit)}, emoji=BOOLEAN))


def _any_text(limit):
    required = {"text": text(limit)}
    return tagged(plain_text=record(required, emoji=BOOLEAN), mrkdwn=record(required, verbatim=BOOLEAN))


def _block(required=None, **optional):
    return record(required, block_id=text(255), **optional)


_CHOICE = record({"text": _plain(75), "value": text(150)})
_BUTTON = tagged(
    overflow=record({"options": array(_CHOICE, most=5)}, action_id=text(255)),
    button=record(
        {"text": _plain(75)},
        action_id=text(255),
        value=text(2000),
        url=text(3000),
        style=enum("primary", "danger"),
        accessibility_label=text(75),
        confirm=record(
            {"title": _plain(100), "text": _any_text(300), "confirm": _plain(30), "deny": _plain(30)},
            style=enum("primary", "danger"),
        ),
    ),
)
_TEXT_INPUT = tagged(
    plain_text_input=record(
        action_id=text(255),
        initial_value=STRING | {"maxLength": 3000},
        placeholder=_plain(150),
        multiline=BOOLEAN,
        focus_on_load=BOOLEAN,
        min_length=INTEGER | {"minimum": 0, "maximum": 3000},
        max_length=INTEGER | {"minimum": 1, "maximum": 3000},
    )
)
_STYLE = record(bold=BOOLEAN, italic=BOOLEAN, strike=BOOLEAN, code=BOOLEAN, underline=BOOLEAN)
_SPANS = array(
    tagged(
        text=record({"text": text()}, style=_STYLE),
        link=record({"url": text()}, text=text(), style=_STYLE),
        emoji=record({"name": text()}),
        user=record({"user_id": text()}, style=_STYLE),
        usergroup=record({"usergroup_id": text()}, style=_STYLE),
        channel=record({"channel_id": text()}, style=_STYLE),
        broadcast=record({"range": enum("here", "channel", "everyone")}),
    )
)
_PARAGRAPH = record({"elements": _SPANS})
_RICH_PART = tagged(
    rich_text_section=_PARAGRAPH,
    rich_text_list=record(
        {"style": enum("bullet", "ordered"), "elements": array(tagged(rich_text_section=_PARAGRAPH))},
        indent=INTEGER,
        offset=INTEGER,
        border=INTEGER,
    ),
    rich_text_quote=record({"elements": _SPANS}, border=INTEGER),
    rich_text_preformatted=record({"elements": _SPANS}, border=INTEGER, language=text()),
)
_RICH_TEXT = _block({"elements": array(_RICH_PART)})
_CELL = tagged(
    raw_text=record({"text": text()}),
    raw_number=record({"value": {"type": "number"}, "text": text()}),
    rich_text=_RICH_TEXT,
)
_COLUMN = record(align=enum("left", "center", "right"), is_wrapped=BOOLEAN) | {"type": ["object", "null"]}
_ANYWHERE = {
    "section": _block(text=_any_text(3000), fields=array(_any_text(2000), most=10), accessory=_BUTTON, expand=BOOLEAN)
    | {"if": {"not": {"required": ["fields"]}}, "then": {"required": ["text"]}},
    "header": _block({"text": _plain(150)}),
    "context": _block({"elements": array(_any_text(3000), most=10)}),
    "actions": _block({"elements": array(_BUTTON, most=25)}),
    "divider": _block(),
    "input": _block(
        {"label": _plain(2000), "element": _TEXT_INPUT},
        hint=_plain(2000),
        optional=BOOLEAN,
        dispatch_action=BOOLEAN,
    ),
    "rich_text": _RICH_TEXT,
}
_MESSAGES_ONLY = {
    "markdown": _block({"text": text()}),
    "table": _block({"rows": array(array(_CELL, most=20), most=100)}, column_settings=array(_COLUMN, least=0, most=20)),
}
_POINT = record({"label": text(20), "value": {"type": "number"}})
_CHART = record(
    {
        "type": enum("bar", "area", "line"),
        "series": array(record({"name": text(20), "data": array(_POINT, most=20)}), most=12),
        "axis_config": record({"categories": array(text(20), most=20)}, x_label=text(50), y_label=text(50)),
    }
)
_FEEDBACK_BUTTON = record({"text": _plain(75), "value": text(2000)}, accessibility_label=text(75))
_THUMBS = record({"positive_button": _FEEDBACK_BUTTON, "negative_button": _FEEDBACK_BUTTON}, action_id=text(255))
# Slack's pages allow rich text in a container too, but its validator is reported to refuse that.
_CHILD = tagged(**{kind: _ANYWHERE[kind] for kind in ("section", "header", "context", "actions", "divider")})
NEWER_BLOCKS = {
    "container": _block(
        {"title": _plain(150), "child_blocks": array(_CHILD, most=10)},
        is_collapsible=BOOLEAN,
        default_collapsed=BOOLEAN,
    ),
    "context_actions": _block({"elements": array(tagged(feedback_buttons=_THUMBS), most=5)}),
    "data_table": _block(
        {"caption": text(), "rows": array(array(_CELL, most=20), least=2, most=201)},
        page_size=INTEGER | {"minimum": 1, "maximum": 100},
    ),
    "data_visualization": _block({"title": text(50), "chart": _CHART}),
}
_MESSAGES_ONLY |= NEWER_BLOCKS | {"image": _block({"alt_text": text(2000), "slack_file": record({"id": text()})})}
_SURFACES = {
    "message": Draft202012Validator(array(tagged(**_ANYWHERE, **_MESSAGES_ONLY), least=0, most=50)),
    "modal": Draft202012Validator(array(tagged(**_ANYWHERE), least=0, most=100)),
}
_MODAL = Draft202012Validator(
    record(
        {"type": enum("modal"), "title": _plain(24), "blocks": {}},
        submit=_plain(24),
        close=_plain(24),
        callback_id=text(255),
        external_id=text(255),
        private_metadata=STRING | {"maxLength": 3000},
        clear_on_close=BOOLEAN,
        notify_on_close=BOOLEAN,
    )
)
_MENTION = re.compile(r"<(?:@[UW]\w+|!(?:channel|here|everyone|group|subteam\^\w+))(?:\|[^>]*)?>")
_BARE_MENTION = re.compile(r"(?<![\w|])@(?:channel|here|everyone)\b")
_RICH_MENTIONS = {
    "user": "<@{user_id}>",
    "usergroup": "<!subteam^{usergroup_id}>",
    "broadcast": "<!{range}>",
}


def faults(blocks, surface="message"):
    """Why Slack would refuse these blocks in a "message" or a "modal"; empty if it would not."""
    if found := mismatches(_SURFACES[surface], blocks):
        return found
    found += _duplicates(blocks, "block_id")
    for block in blocks:
        found += _duplicates(nodes(block), "action_id")
    if sum(len(block["text"]) for block in blocks if block["type"] == "markdown") > 12_000:
        found.append("markdown is over 12,000 characters in all")
    tables = [block for block in blocks if block["type"] == "table"]
    if len(tables) > 1:
        found.append("only one table is allowed")
    if sum(len(node.get("text", "")) for node in nodes(tables)) > 10_000:
        found.append("table cells are over 10,000 characters in all")
    found += _find_data_faults(blocks)
    if surface == "message" and len(json.dumps(blocks, ensure_ascii=False, separators=(",", ":"))) > 13_200:
        found.append(TOO_LONG)
    return found


def _find_data_faults(blocks):
    charts = [block["chart"] for block in blocks if block["type"] == "data_visualization"]
    if len(charts) > 2:
        yield "only two charts are allowed"
    for chart in charts:
        categories = chart["axis_config"]["categories"]
        yield from _duplicates(chart["series"], "name")
        for series in chart["series"]:
            yield from _duplicates(series["data"], "label")
            if [point["label"] for point in series["data"]] != categories:
                yield "a series needs one point for each category"
    for table in (block for block in blocks if block["type"] == "data_table"):
        if len(set(map(len, table["rows"]))) > 1:
            yield "the rows of a data table must be equally long"


def list_controls(blocks):
    """Each button, menu option and feedback button by its label, as the action that Slack sends for it."""
    for block in blocks:
        for node in nodes(block):
            action = {name: node[name] for name in ("type", "action_id") if name in node}
            action |= {"block_id": block.get("block_id")}
            if node.get("type") == "button":
                yield node["text"]["text"], node | action
            elif node.get("type") == "overflow":
                yield from (
                    (option["text"]["text"], action | {"selected_option": option}) for option in node["options"]
                )
            elif node.get("type") == "feedback_buttons":
                for button in (node["positive_button"], node["negative_button"]):
                    yield button["text"]["text"], action | button


def view_faults(view):
    if found := mismatches(_MODAL, view) or faults(view["blocks"], "modal"):
        return found
    has_input = any(block["type"] == "input" for block in view["blocks"])
    return ["a modal with an input needs submit"] if has_input and "submit" not in view else []


def _duplicates(items, key):
    counts = Counter(item[key] for item in items if key in item)
    return [f"duplicate {key} {value!r}" for value, count in counts.items() if count > 1]


def pings(message):
    """The mentions that would notify someone."""
    fallback = message.get("text") or ""
    found = _MENTION.findall(fallback)
    if message.get("link_names") or message.get("parse") == "full":
        found += _BARE_MENTION.findall(fallback)
    for node in nodes(message.get("blocks")):
        kind = node.get("type")
        if kind in ("mrkdwn", "markdown"):
            found += _MENTION.findall(node["text"])
        if kind == "mrkdwn" and not node.get("verbatim"):
            found += _BARE_MENTION.findall(node["text"])
        if kind in _RICH_MENTIONS:
            found.append(_RICH_MENTIONS[kind].format_map(node))
    return found


def visible_text(message):
    """What a person reads, with entities decoded and markup left in. Table cells are joined by " | "."""
    return _read(message.get("blocks") or {"type": "mrkdwn", "text": message.get("text") or ""})


def _read(node):
    if isinstance(node, list):
        text = ""
        for part in node:  # A headline is read with the label above it.
            is_labelled = isinstance(part, dict) and part["type"] == "header" and text.endswith(":")
            text += (" " if is_labelled else "\n") + said if (said := _read(part)) else ""
        return text[1:]
    match node.get("type"):
        case "overflow":
            return "\n".join(_read(option["text"]) for option in node["options"])
        case "feedback_buttons":
            return "\n".join(_read(node[name]["text"]) for name in ("positive_button", "negative_button"))
        case "container":
            return _read(node["child_blocks"]).replace("```\n", "").replace("\n```", "")
        case "image":
            return node["alt_text"]
        case "mrkdwn":
            return node["text"].replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")
        case "rich_text_section" | "rich_text_quote" | "rich_text_preformatted":
            return "".join(map(_read, node["elements"]))
        case "table" | "data_table":
            return "\n".join(" | ".join(map(_read, row)) for row in node["rows"])
        case "link":
            return node.get("text", node["url"])
        case "emoji":
            return f":{node['name']}:"
        case "channel":
            return f"<#{node['channel_id']}>"
        case "plain_text_input":
            return node.get("initial_value") or node.get("placeholder", {}).get("text", "")
        case kind if kind in _RICH_MENTIONS:
            return _RICH_MENTIONS[kind].format_map(node)
    if isinstance(node.get("text"), str):
        return node["text"]
    parts = ("text", "fields", "accessory", "label", "element", "hint", "elements")
    return _read([node[part] for part in parts if part in node])
