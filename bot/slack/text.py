"""Turns text as Slack delivers it back into what was typed."""

import re
from typing import Any

_MARKUP = re.compile(r"<(?P<target>(?:[@#!]|[a-z]+:)[^<>|\s]+)(?:\|(?P<label>[^<>]*))?>")
_MENTION = re.compile(r"<(?:@(\w+)|!(subteam|here|channel|everyone))")


def restore_typed_text(text: str, bot_user: str | None = None) -> str:
    """Unwrap links and mentions, drop mentions of the bot, and unescape. Even `orders.id` can arrive as a link."""

    def unwrap(markup: re.Match[str]) -> str:
        target = markup["target"]
        if bot_user and target == f"@{bot_user}":
            return ""
        if target.startswith(("@", "#", "!")):
            sign = "#" if target.startswith("#") else "@"
            return sign + (markup["label"] or target[1:]).lstrip("@")
        return markup["label"] or target.removeprefix("mailto:")

    unwrapped = _MARKUP.sub(unwrap, text).strip().lstrip(":, ")
    return unwrapped.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")


def find_mentions(text: str) -> set[str]:
    """Return the IDs of the users that a message mentions, and "subteam", "here" and the like."""
    return {user or group for user, group in _MENTION.findall(text)}


def extract_sql_or_text(message: dict[str, Any]) -> str:
    """Return a message's text, or its code if the text lacks that.

    An app's message has its code in blocks, and only a notification in its text.
    """
    text = restore_typed_text(message.get("text") or "")
    code = ""
    for block in message.get("blocks") or []:
        for child in block.get("child_blocks", []):
            if child.get("type") == "section":
                code += _read_code_section(child.get("text", {}))
        for element in block.get("elements", []):
            if element.get("type") == "rich_text_preformatted":
                code += "".join(part.get("text", "") for part in element["elements"])
    return f"```{code}```" if code and "```" not in text else text


def _read_code_section(text: dict[str, Any]) -> str:
    content: str = text.get("text", "")
    if text.get("type") != "mrkdwn":
        return content
    return restore_typed_text(content.removeprefix("```").removesuffix("```")) + "\n"
