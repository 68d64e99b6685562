"""Renders the prompt templates in this folder, and marks text from users or the warehouse as data."""

import re
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from jinja2 import Environment

_WRAPPER_TAG_START = re.compile(r"<(?=\s*/?\s*(?:data|question)\b)", re.IGNORECASE)


def render_prompt(name: str, **values: object) -> str:
    """Render the Jinja template `<name>.md`."""
    return _load_environment().get_template(f"{name}.md").render(values).strip()


def wrap_data(kind: str, text: str) -> str:
    """Wrap text in a <data> tag that nothing inside it can close. Empty text stays empty, so prompts omit it."""
    if not text:
        return ""
    return f'<data kind="{kind}">\n{_escape_wrapper_tags(text)}\n</data>'


def wrap_question(text: str) -> str:
    """Wrap the user's question in a <question> tag that nothing inside it can close."""
    return f"<question>\n{_escape_wrapper_tags(text)}\n</question>"


def _escape_wrapper_tags(text: str) -> str:
    return _WRAPPER_TAG_START.sub("&lt;", text)


@cache
def _load_environment() -> "Environment":
    from jinja2 import Environment, PackageLoader, StrictUndefined

    loader = PackageLoader("agents", "prompts")
    return Environment(loader=loader, undefined=StrictUndefined, trim_blocks=True, keep_trailing_newline=True)
