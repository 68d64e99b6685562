"""Running totals: each row of a series is recomputed from the start of the period, or of its week, month or year."""

from dataclasses import replace
from datetime import timedelta

from sqlglot import exp

from kg.semantic.frames import Frame, make_date_range
from kg.semantic.plan import Figure, Plan
from kg.semantic.query import Unanswerable
from kg.semantic.spec import GRAINS
from kg.semantic.transforms.requirements import require_flow
from kg.text.periods import Period


def add_running_total(figure: Figure, plan: Plan) -> Figure:
    restart = plan.query.running
    if not restart:
        return figure
    grain = plan.frame.grain
    if not grain or plan.query.rolling:
        raise Unanswerable("A running total needs a grain, such as by month, and cannot also be rolling.")
    if restart != "period" and GRAINS.index(restart) <= GRAINS.index(grain):
        raise Unanswerable(f"A total for the {restart} to date cannot be shown by {grain}. Ask for it by day.")
    require_flow(figure, plan, "running total")

    def extend(window: Period, frame: Frame) -> Period:
        if restart == "period" or not window.end:
            return make_date_range(frame.period.start if frame.period else None, window.end)
        last_day = window.end - timedelta(days=1)  # A week may start in one month and end in the next.
        return make_date_range(plan.statement.calendar.truncate(last_day, restart), window.end)

    def read(frame: Frame) -> exp.Expr:
        windows = tuple(window if window.is_empty else extend(window, frame) for window in frame.windows)
        return figure.read(replace(frame.rename("running"), windows=windows))

    name = f"running_{figure.column.name}" if restart == "period" else f"{figure.column.name}_{restart}_to_date"
    own = {replace(figure.column, role="period_value"): figure.read(plan.frame)}
    return replace(figure, column=replace(figure.column, name=name), read=read, before=own)
