"""The errors, warnings and notes that checks report about a query."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Issue:
    """One finding about a query. `code` is public and stable, and `message` is written for the user."""

    severity: Literal["error", "warning", "note"]
    code: str
    message: str
    may_quote_rows: bool = False
    """Whether an error's message may contain values from rows. Warnings and notes always may, whatever this says."""
    offered_bytes: int = 0
    """For an answer that is too expensive: the most that it will read if the asker has it run anyway."""

    def to_dict(self) -> dict[str, str]:
        """Return the fields that appear in public JSON."""
        return {"severity": self.severity, "code": self.code, "message": self.message}


def select_errors(issues: Iterable[Issue]) -> list[Issue]:
    return [issue for issue in issues if issue.severity == "error"]
