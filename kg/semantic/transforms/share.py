"""Each figure's share of the total, of its parent group, or of the same figure without some of its conditions."""

from dataclasses import replace

from sqlglot import exp

from kg.semantic.columns import OutputColumn
from kg.semantic.frames import Frame
from kg.semantic.measures import are_additive, expand_metric, iter_measures, parenthesize
from kg.semantic.plan import Figure, Plan
from kg.semantic.query import Share, Unanswerable
from kg.semantic.transforms.requirements import require_flow, require_no_offset, require_quantity
from kg.semantic.units import SHARE


def add_share(figure: Figure, plan: Plan) -> Figure:
    share = plan.query.share
    if not share:
        return figure
    require_quantity(figure, plan, "share of a total")
    model = plan.statement.model
    if not are_additive(list(iter_measures(expand_metric(figure.metric, model, []))), model.dialect):
        plan.notes.append("The same thing may count in several groups, so the shares can add up to more than 100%.")
    part = figure.read(plan.frame)
    whole = figure.read(_widen(figure, share, plan))
    column = OutputColumn(f"{figure.column.name}_share", "share", figure.metric.name, SHARE)
    return replace(
        figure, after=figure.after | {column: exp.Div(this=parenthesize(part), expression=parenthesize(whole))}
    )


def _widen(figure: Figure, share: Share, plan: Plan) -> Frame:
    """Return the frame of the whole. Rows that a ranking leaves out for lack of a value are still a part of it."""
    frame = plan.frame
    restrictions = {*frame.filters, *(condition.dimension for condition in frame.conditions)}
    if not restrictions.issuperset(share.of) or not set(frame.dimensions).issuperset(share.within):
        raise Unanswerable("A share can only name the query's own filters, conditions and dimensions.")
    if plan.query.average_per and plan.query.uses_date_parts:
        raise Unanswerable("Means over different days do not add up to a whole. Ask for the share of the total.")
    within = tuple(name for name in frame.dimensions if name in share.within)
    split_by = set(frame.dimensions).difference(within)
    conditions = tuple(
        condition
        for condition in frame.conditions
        if condition.dimension not in share.of
        and not (condition.operator == "is_set" and condition.dimension in split_by)
    )
    filters = tuple(name for name in frame.filters if name not in share.of)
    whole = replace(frame.rename("whole"), dimensions=within, conditions=conditions, filters=filters)
    if share.of or split_by:
        return whole
    if not frame.grain or plan.query.running or plan.query.rolling or plan.query.average_per:
        raise Unanswerable("A share needs a part: something to group by, or a value such as one region.")
    for require in (require_flow, require_no_offset):
        require(figure, plan, "share of a total over time")
    return replace(whole, period=frame.find_extent(), grain="", windows=())
