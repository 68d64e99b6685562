"""The mean of a metric per day, week, month, quarter or year. Units with no rows count, and unfinished ones do not."""

from dataclasses import replace

from sqlglot import exp

from kg.semantic.frames import Frame, keep_whole_units
from kg.semantic.measures import parenthesize
from kg.semantic.plan import Figure, Plan
from kg.semantic.query import Unanswerable
from kg.semantic.spec import GRAINS
from kg.semantic.transforms.requirements import require_flow, require_quantity
from kg.text.periods import Period


def average_per_unit(figure: Figure, plan: Plan) -> Figure:
    unit = plan.query.average_per
    if not unit:
        return figure
    require_quantity(figure, plan, f"mean per {unit}")
    require_flow(figure, plan, f"mean per {unit}")
    if plan.frame.grain and GRAINS.index(plan.frame.grain) <= GRAINS.index(unit):
        raise Unanswerable(f"A mean per {unit} needs rows that are longer than a {unit}. Drop one of the two.")
    if plan.query.running or plan.query.rolling or plan.query.uses_date_parts:
        raise Unanswerable(f"A mean per {unit} cannot be running or rolling, or limited to a part of each {unit}.")
    calendar = plan.statement.calendar

    def read(frame: Frame) -> exp.Expr:
        period = keep_whole_units(frame.period or Period(None, None), unit, calendar)
        windows = tuple(keep_whole_units(window, unit, calendar) for window in frame.windows)
        counts = [window.count_units(unit) for window in windows or [period]]
        total = figure.read(replace(frame, period=period, windows=windows, summed_per=unit))
        count = exp.Nullif(this=plan.totals.read_constants(f"{unit}s", counts), expression=exp.convert(0))
        return exp.Div(this=parenthesize(total), expression=count)

    plan.notes.append(f"The mean is over whole, finished {unit}s, including those with no rows.")
    return replace(figure, column=replace(figure.column, name=f"{figure.column.name}_per_{unit}"), read=read)
