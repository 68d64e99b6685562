"""Prompts are the files beside this one. What a user or the warehouse wrote is marked as data."""

import re
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from jinja2 import Environment

_OWN_TAG = re.compile(r"<(?=\s*/?\s*(?:data|question)\b)", re.IGNORECASE)


def render_prompt(name: str, **values: object) -> str:
    return _templates().get_template(f"{name}.md").render(values).strip()


def wrap_data(kind: str, text: str) -> str:
    """Wrap text so that nothing inside it can end the wrapper. Empty text gives nothing."""
    return text and f'<data kind="{kind}">\n{_OWN_TAG.sub("&lt;", text)}\n</data>'


def wrap_question(text: str) -> str:
    return f"<question>\n{_OWN_TAG.sub('&lt;', text)}\n</question>"


@cache
def _templates() -> "Environment":
    from jinja2 import Environment, PackageLoader, StrictUndefined

    loader = PackageLoader("agents", "prompts")
    return Environment(loader=loader, undefined=StrictUndefined, trim_blocks=True, keep_trailing_newline=True)
