"""Text as Slack delivers it, back to what was typed."""

import re
from typing import Any

_MARKUP = re.compile(r"<((?:[@#!]|[a-z]+:)[^<>|\s]+)(?:\|([^<>]*))?>")
_ADDRESSEE = re.compile(r"<(?:@(\w+)|!(subteam|here|channel|everyone))")


def restore_typed_text(text: str, bot_user: str) -> str:
    """Unwrap links and mentions, drop the bot's own, then unescape. `orders.id` can arrive as a link."""

    def unwrap(found: re.Match[str]) -> str:
        target, label = found[1], found[2]
        if target == f"@{bot_user}":
            return ""
        if target.startswith(("@", "#", "!")):
            return ("#" if target[0] == "#" else "@") + (label or target[1:]).lstrip("@")
        return label or target.removeprefix("mailto:")

    unwrapped = _MARKUP.sub(unwrap, text).strip().lstrip(":, ")
    return unwrapped.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")


def addressees(text: str) -> set[str]:
    """The users that a message mentions, and "subteam", "here" and the like."""
    return {user or group for user, group in _ADDRESSEE.findall(text)}


def sql_or_text(message: dict[str, Any]) -> str:
    """An app's message has its code in blocks, and only a notification in its text."""
    text = restore_typed_text(message.get("text") or "", "")
    parts = (part for block in message.get("blocks") or [] for part in block.get("elements", []))
    code = "".join(
        it.get("text", "") for part in parts if part.get("type") == "rich_text_preformatted" for it in part["elements"]
    )
    return f"```{code}```" if code and "```" not in text else text
