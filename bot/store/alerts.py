"""What a schedule holds when it is an alert: its rule, and what has been told so far. Both are stored as JSON."""

from datetime import date

from pydantic import BaseModel

from agents.watch.alerts.rule import AlertRule


class AlertState(BaseModel):
    """What the checks so far have found and told."""

    is_met: bool = False
    judged_until: date | None = None
    """The first day of the last period that was judged."""
    late_checks: int = 0
    """How many checks in a row found the data late. The first of them said so."""
    failed_checks: int = 0
    has_told_failure: bool = False
    posted: list[str] = []
    """The `ts` of the latest jobs that posted an answer, by which their threads are known."""


class Alert(BaseModel):
    """An alert's rule, and its state before and after its latest check."""

    rule: AlertRule
    description: str
    """The rule in words, as of the latest check."""
    is_private: bool
    """It goes to its owner alone, so their own access applies."""
    state: AlertState
    checked_by: str = ""
    """The `ts` of the job that made the latest check."""
    state_before: AlertState = AlertState()

    def read_state(self, job_ts: str) -> AlertState:
        """Return a copy of the state that a job starts from, which is the same however often the job is tried."""
        return (self.state_before if job_ts == self.checked_by else self.state).model_copy(deep=True)

    def record_check(self, job_ts: str, state: AlertState) -> "Alert":
        return self.model_copy(update={"state": state, "checked_by": job_ts, "state_before": self.read_state(job_ts)})
