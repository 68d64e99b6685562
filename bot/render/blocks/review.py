"""The stewards' part of the Home tab: the start of each list, or one page of one list."""

from dataclasses import dataclass

from bot.render.blocks import kit
from bot.render.blocks.kit import Block
from bot.render.blocks.payloads import ButtonPayload, DismissButton, PageButton

SHORT_ROWS = 3
PAGE_ROWS = 20
MAX_POLICY_WARNINGS = 5


@dataclass(frozen=True)
class ReviewItem:
    """Something for a steward, with the button that deals with it."""

    text: str
    button_label: str
    payload: ButtonPayload | None
    subject: str = ""
    """What "Dismiss" dismisses, if it can be."""


@dataclass(frozen=True)
class ReviewList:
    name: str
    """Its name in a button."""
    title: str
    items: list[ReviewItem]
    needs_attention: bool = True


def render_review_lists(usage: str, policy_warnings: list[str], lists: list[ReviewList]) -> list[Block]:
    """Render the first few items of each list."""
    blocks = [kit.divider(), kit.header("For stewards"), *kit.paragraph(usage)]
    blocks += kit.bullets(policy_warnings[:MAX_POLICY_WARNINGS], f"Policies to update ({len(policy_warnings):,})")
    if not policy_warnings and not any(listed.items and listed.needs_attention for listed in lists):
        blocks += kit.small_print("Nothing needs attention.")
    for listed in lists:
        if len(listed.items) > SHORT_ROWS:
            title = f"{listed.title} ({SHORT_ROWS} of {len(listed.items):,})"
            blocks += [*kit.paragraph(title, bold=True), *render_items(listed.items[:SHORT_ROWS])]
            blocks += kit.buttons([kit.button(f"Show all {len(listed.items):,}", PageButton(listed.name))])
        elif listed.items:
            blocks += [*kit.paragraph(listed.title, bold=True), *render_items(listed.items)]
    return blocks


def render_review_page(listed: ReviewList, page: int) -> Block:
    """Render a Home tab that holds one page of one list. A page past the end gives the last one."""
    total = len(listed.items)
    page = min(page, (total - 1) // PAGE_ROWS)
    start = page * PAGE_ROWS
    end = min(start + PAGE_ROWS, total)
    buttons = [kit.button("Back to Home", PageButton(), index=0)]
    if page:
        buttons.append(kit.button("Previous", PageButton(listed.name, page - 1), index=1))
    if end < total:
        buttons.append(kit.button("Next", PageButton(listed.name, page + 1), index=2))
    heading = kit.header(f"{listed.title} ({start + 1:,} to {end:,} of {total:,})")
    return {"type": "home", "blocks": [heading, *kit.buttons(buttons), *render_items(listed.items[start:end])]}


def render_items(items: list[ReviewItem]) -> list[Block]:
    blocks = []
    for item in items:
        blocks.append(kit.row(item.text, kit.button(item.button_label, item.payload) if item.payload else None))
        if item.subject:
            blocks += kit.buttons([kit.button("Dismiss", DismissButton(item.subject))])
    return blocks
