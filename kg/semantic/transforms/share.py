"""Each figure's share of the total, of its parent group, or of the same figure without some of its conditions."""

from dataclasses import replace

from sqlglot import exp

from kg.semantic.columns import OutputColumn
from kg.semantic.frames import Frame
from kg.semantic.measures import are_additive, expand_metric, iter_measures, parenthesize
from kg.semantic.plan import Figure, Plan
from kg.semantic.query import Share, Unanswerable
from kg.semantic.transforms.requirements import require_quantity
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
    whole = figure.read(_widen(plan.frame, share, plan))
    column = OutputColumn(f"{figure.column.name}_share", "share", figure.metric.name, SHARE)
    return replace(
        figure, after=figure.after | {column: exp.Div(this=parenthesize(part), expression=parenthesize(whole))}
    )


def _widen(frame: Frame, share: Share, plan: Plan) -> Frame:
    """Return the frame of the whole. Rows that a ranking leaves out for lack of a value are still a part of it."""
    restrictions = {*frame.filters, *(condition.dimension for condition in frame.conditions)}
    if not restrictions.issuperset(share.of) or not set(frame.dimensions).issuperset(share.within):
        raise Unanswerable("A share can only name the query's own filters, conditions and dimensions.")
    conditions = tuple(
        condition
        for condition in frame.conditions
        if condition.dimension not in share.of
        and not (condition.operator == "is_set" and condition.dimension not in share.within)
    )
    filters = tuple(name for name in frame.filters if name not in share.of)
    whole = replace(frame.rename("whole"), dimensions=tuple(share.within), conditions=conditions, filters=filters)
    if share.of or len(share.within) < len(frame.dimensions):
        return whole
    if not frame.grain or plan.query.running or plan.query.rolling:
        raise Unanswerable("A share needs a part: something to group by, or a value such as one region.")
    return replace(whole, grain="", windows=())
