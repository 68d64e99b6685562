"""The mean of a metric per day, week, month, quarter or year. Units with no rows count, and unfinished ones do not."""

from collections import Counter
from dataclasses import replace

from sqlglot import exp

from kg.semantic.date_parts import DATE_PARTS, MONTH_OF_YEAR, is_selected, list_parts_that_select
from kg.semantic.frames import Frame, keep_whole_units
from kg.semantic.measures import parenthesize
from kg.semantic.plan import Figure, Plan
from kg.semantic.query import Unanswerable
from kg.semantic.spec import GRAINS
from kg.semantic.transforms.requirements import require_flow, require_no_offset, require_quantity
from kg.text.periods import Period, make_duration


def average_per_unit(figure: Figure, plan: Plan) -> Figure:
    unit = plan.query.average_per
    if not unit:
        return figure
    for require in (require_quantity, require_flow, require_no_offset):
        require(figure, plan, f"mean per {unit}")
    if plan.frame.grain and GRAINS.index(plan.frame.grain) <= GRAINS.index(unit):
        raise Unanswerable(f"A mean per {unit} needs rows that are longer than a {unit}. Drop one of the two.")
    if plan.query.running or plan.query.rolling:
        raise Unanswerable(f"A mean per {unit} cannot also be running or rolling.")
    if unit == "week" and MONTH_OF_YEAR in plan.query.dimensions_in_use:
        raise Unanswerable("A week may span two months. Ask for the mean per day.")

    def keep_counted(period: Period) -> Period:
        return keep_whole_units(period, unit, plan.statement.calendar, plan.first_day)

    def read(frame: Frame) -> exp.Expr:
        windows = tuple(map(keep_counted, frame.windows))
        frame = replace(frame, period=frame.period and keep_counted(frame.period), windows=windows, summed_per=unit)
        count = exp.Nullif(this=_count_units(frame, unit, plan), expression=exp.convert(0))
        return exp.Div(this=parenthesize(figure.read(frame)), expression=count)

    plan.notes.append(f"The mean is over whole, finished {unit}s, including those with no rows.")
    return replace(figure, column=replace(figure.column, name=f"{figure.column.name}_per_{unit}"), read=read)


def _count_units(frame: Frame, unit: str, plan: Plan) -> exp.Expr:
    """Return how many units each row of the result covers. A row for Mondays covers only the Mondays."""
    periods = frame.windows or [frame.period or Period(None, None)]
    parts = list_parts_that_select(unit)
    conditions = [condition for condition in frame.conditions if condition.dimension in parts]
    grouped = [name for name in frame.dimensions if name in parts]
    if not conditions and not grouped:
        return plan.totals.read_constants(f"{unit}s", [period.count_units(unit) for period in periods])

    def count_by_labels(period: Period) -> Counter[tuple[str, ...]]:
        offsets = (make_duration(unit, index) for index in range(period.count_units(unit)))
        starts = [period.start + offset for offset in offsets if period.start]
        selected = (start for start in starts if is_selected(start, conditions))
        return Counter(tuple(DATE_PARTS[name].read_label(start) for name in grouped) for start in selected)

    counters = [count_by_labels(period) for period in periods]
    all_labels = sorted({labels for counter in counters for labels in counter})
    if not grouped or not all_labels:
        return plan.totals.read_constants(f"{unit}s", [counter.total() for counter in counters])
    counts = exp.Case()
    for labels in all_labels:
        is_group = (plan.totals.read_key(name).eq(label) for name, label in zip(grouped, labels, strict=True))
        count = plan.totals.read_constants(f"{unit}s", [counter[labels] for counter in counters])
        counts.when(exp.and_(*is_group), count, copy=False)
    return counts
