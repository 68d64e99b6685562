"""Per-question state: the view, the calendar, the budget and the trace."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import date
from typing import Literal

from agents.llm.budget import Budget, BudgetedLLM
from data.errors import AnswerTooExpensive
from kg.semantic.conformance.features import Feature
from kg.semantic.query import WarehouseDiffers
from kg.text.periods import MONTHS, WEEKDAYS, Calendar
from kg.view import View


@dataclass(frozen=True)
class ExplorerConfig:
    """The explorer's budget, how many candidate queries it writes, and how it chooses among them."""

    budget: Budget = field(default_factory=Budget)
    candidates: int = 3
    selector: Literal["majority", "reward"] = "majority"


@dataclass(kw_only=True)
class RunContext(BudgetedLLM):
    """Everything that the agents share while they answer one question."""

    view: View
    calendar: Calendar
    explorer_config: ExplorerConfig = field(default_factory=ExplorerConfig)
    may_scan: bool = False
    """Whether the asker has agreed to let the answer's query exceed the scan limit. Probes stay within it."""
    row_cap: int | None = None
    """The most rows to fetch, if not the warehouse's usual cap."""
    repairs: int = 0
    """The number of queries that were sent back to the LLM because they did not run."""
    refusals: list[WarehouseDiffers] = field(default_factory=list)
    """Why compiled queries were not run. Copies of the context share this list."""
    first_days: dict[str, date | None] = field(default_factory=dict)
    """What each query for the first day with rows gave, so that the metrics of one table pay for it once."""

    @property
    def date_context(self) -> str:
        """Today's date and the calendar's conventions, as sentences for a prompt."""
        calendar = self.calendar
        sentences = [
            f"Today is {calendar.now:%A, %Y-%m-%d} in the time zone {calendar.now.tzinfo}.",
            f"Weeks start on {WEEKDAYS[calendar.week_start].title()}.",
        ]
        if calendar.year_start > 1:
            sentences.append(f"Quarters and years are fiscal, from 1 {MONTHS[calendar.year_start - 1].title()}.")
        return " ".join(sentences)

    @property
    def cost_refusal(self) -> AnswerTooExpensive | None:
        """The offer to run what this answer had to leave out for its cost, if it left out anything."""
        answer_bill = self.view.query_context.answer_bill
        return answer_bill.refusal if answer_bill else None

    def agree_to_scan(self, may_scan: bool, agreed_bytes: int) -> None:
        """Record whether the asker had the work run anyway, and the amount that the offer named, if any."""
        self.may_scan = may_scan
        if answer_bill := self.view.query_context.answer_bill:
            answer_bill.agreed_bytes = agreed_bytes

    def require_conformance(self, features: Iterable[Feature]) -> None:
        """Raise `WarehouseDiffers` as the view does, and keep the reason, so that the answer shows it in any case."""
        try:
            self.view.require_conformance(features)
        except WarehouseDiffers as refusal:
            self.refusals.append(refusal)
            raise

    def report_step(self, activity: str) -> None:
        """Tell the asker what is happening, and add it to the trace. `activity` completes "askwell is …"."""
        self.trace.append(activity)
        self.listener.on_step(activity)
