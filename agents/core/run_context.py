"""One question's share of everything: its view, its clock, one budget and one trace."""

from dataclasses import dataclass, field
from typing import Literal

from agents.llm.budget import Budget, BudgetedLLM
from kg.text.periods import MONTHS, WEEKDAYS, Calendar
from kg.view import View


@dataclass(frozen=True)
class ExplorerConfig:
    """How far step 4 may go."""

    budget: Budget = field(default_factory=Budget)
    candidates: int = 3
    selector: Literal["majority", "reward"] = "majority"


@dataclass(kw_only=True)
class RunContext(BudgetedLLM):
    view: View
    calendar: Calendar
    explorer_config: ExplorerConfig = field(default_factory=ExplorerConfig)
    may_scan: bool = False
    """The asker has agreed to an answer's query beyond the scan limit. Probes stay within it."""
    row_cap: int | None = None
    repairs: int = 0
    """Queries that went back to the model because they did not run."""

    @property
    def date_context(self) -> str:
        now, week_start, year_start = self.calendar.now, self.calendar.week_start, self.calendar.year_start
        fiscal = f" Quarters and years are fiscal, from 1 {MONTHS[year_start - 1].title()}." if year_start > 1 else ""
        weeks = f"Weeks start on {WEEKDAYS[week_start].title()}."
        return f"Today is {now:%A, %Y-%m-%d} in the time zone {now.tzinfo}. {weeks}{fiscal}"

    def report_step(self, doing: str) -> None:
        """Tell the asker what is happening, in words that follow "askwell is"."""
        self.trace.append(doing)
        self.listener.on_step(doing)
