"""Forms whose work takes longer than Slack waits for an ack. The ack shows a view that the outcome then replaces."""

from dataclasses import dataclass
from typing import Protocol

from bot.conversation.transport import Post
from bot.render.blocks.kit import Block


@dataclass(frozen=True)
class Outcome:
    """What a submitted form turns into."""

    view: Block
    notice: str
    """The same in words, for someone who has closed the form."""
    typed_sql: tuple[str, ...] = ()
    """What they would otherwise lose."""
    announcement: Post | None = None
    confirmation: str = ""
    """Stands for the inputs whose warnings or cost the view shows. Submitting those inputs again accepts that."""


class SlowForm(Protocol):
    def render_waiting(self, inputs: dict[str, str]) -> Block:
        """Return the view that shows while the work is done."""

    def submit(self, inputs: dict[str, str], confirmation: str) -> Outcome:
        """Do the work. `confirmation` is that of the outcome which showed this form, if one did."""
