"""What an alert watches for, and how that is put into words."""

from typing import Literal

from pydantic import BaseModel

from agents.results.formatting import format_cell
from kg.metric_questions.to_text import query_to_text
from kg.semantic.model import SemanticModel
from kg.semantic.query import MetricQuery
from kg.semantic.units import PERCENT, SHARE, to_change_unit

Direction = Literal["down", "up", "either"]
GRAIN_ADJECTIVES = {"day": "daily", "week": "weekly", "month": "monthly", "quarter": "quarterly", "year": "yearly"}
_LEVELS = {("down", False): "below", ("down", True): "at most", ("up", False): "above", ("up", True): "at least"}
_CHANGES = {"down": "a fall", "up": "a rise", "either": "a change"}
_UNUSUAL = {"down": "unusually low", "up": "unusually high", "either": "unusual"}


class Trigger(BaseModel):
    """The condition that a period's figure is held against."""

    kind: Literal["level", "change", "percent_change", "unusual"]
    direction: Direction
    bound: float = 0
    """In the metric's own unit or, for a change in percent, out of 100."""
    includes_bound: bool = False
    look_back: str = ""
    """For a change, the unit of time by which the earlier figure is earlier."""

    def is_met(self, figure: float | None, earlier: float | None) -> bool | None:
        """Return whether a figure meets a level or a change, or None if there is nothing to judge it by."""
        if figure is None:
            return None
        if self.kind == "level":
            excess = self.bound - figure if self.direction == "down" else figure - self.bound
        elif earlier is None or (self.kind == "percent_change" and not earlier):
            return None
        else:
            change = (figure - earlier) * (100 / abs(earlier) if self.kind == "percent_change" else 1)
            excess = {"down": -change, "up": change, "either": abs(change)}[self.direction] - self.bound
        excess = round(excess, 9)
        return excess > 0 or (self.includes_bound and excess == 0)

    def describe(self, unit: str, grain: str) -> str:
        """Name the condition, as in "below $3,000.00" or "a fall of more than 20% from the day before"."""
        if self.kind == "unusual":
            return _UNUSUAL[self.direction]
        if self.kind == "level":
            return f"{_LEVELS[self.direction, self.includes_bound]} {format_cell(self.bound, unit=unit)}"
        is_percent = self.kind == "percent_change"
        size = f"{self.bound:g}%" if is_percent else format_cell(self.bound, unit=to_change_unit(unit))
        if is_percent and unit in (PERCENT, SHARE):
            size += " of its value (not points)"
        earlier = f"the {grain} before" if self.look_back == grain else f"the same {grain} a {self.look_back} before"
        return (
            f"{_CHANGES[self.direction]} of {'at least' if self.includes_bound else 'more than'} {size} from {earlier}"
        )


class AlertRule(BaseModel):
    """One metric's figure for each day, week or month, and the condition to tell of. It is stored as JSON."""

    query: MetricQuery
    """It has one metric and a grain, and no dimensions, period or transforms."""
    trigger: Trigger
    words: str = ""
    """The subject as typed, which is read anew at each check. Empty if it needs its thread."""

    @property
    def grain(self) -> str:
        return self.query.grain

    def describe_subject(self, model: SemanticModel) -> str:
        """Name the figure, as in "daily revenue where country is Germany"."""
        text = query_to_text(self.query.model_copy(update={"grain": ""}), model)
        return f"{GRAIN_ADJECTIVES[self.grain]} {text if text[1:2].isupper() else text[0].lower() + text[1:]}"

    def describe_trigger(self, model: SemanticModel) -> str:
        return self.trigger.describe(model.get_metric(self.query.metrics[0]).unit, self.grain)

    def describe(self, model: SemanticModel) -> str:
        """Name the whole rule, as in "daily revenue: below $3,000.00"."""
        return f"{self.describe_subject(model)}: {self.describe_trigger(model)}"
