"""How a time attribute is stored. The build derives this from the attribute's type and values."""

from dataclasses import dataclass
from datetime import UTC, date, datetime
from typing import Literal

TimeKind = Literal["date", "local", "instant", "mixed"]
TimeEncoding = Literal["native", "iso_text", "compact_text", "compact_number", "epoch"]


@dataclass(frozen=True)
class TimeStorage:
    """What an attribute's values mean, and how they are written."""

    kind: TimeKind = "local"
    """A date is the same in every zone. A local time is in the attribute's zone, or else the team's. An instant carries
    its own zone. In mixed text, each value shows which of these it is."""
    encoding: TimeEncoding = "native"
    """The engine's own date or timestamp type, text such as 2024-03-05, 20240305, or a count since 1970."""
    units_per_second: int = 1
    """For an epoch: 1,000 if it counts milliseconds."""
    is_epoch_text: bool = False
    """Whether the epoch is stored as text."""
    blanks: tuple[str | int, ...] = ()
    """The values that stand for "no time" in place of NULL: empty text, or 0."""

    def read_day(self, text: str) -> date:
        """Return the day of a stored value, ignoring zones. Raises `ValueError` if it has none."""
        if text in map(str, self.blanks):
            raise ValueError("The value is blank.")
        if self.encoding == "epoch":
            return datetime.fromtimestamp(float(text) / self.units_per_second, UTC).date()
        return date.fromisoformat(text)
