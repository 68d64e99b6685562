"""Rolling means: each row of a series is recomputed over it and the rows before it, even those before the period."""

from dataclasses import replace

from sqlglot import exp

from kg.semantic.frames import Frame
from kg.semantic.measures import are_additive, expand_metric, is_quantity, iter_measures, parenthesize
from kg.semantic.plan import Figure, Plan
from kg.semantic.query import Unanswerable
from kg.semantic.transforms.requirements import require_flow
from kg.text.periods import Period, make_duration

MAX_LENGTH = 1000


def add_rolling_mean(figure: Figure, plan: Plan) -> Figure:
    length = plan.query.rolling
    if not length:
        return figure
    grain = plan.frame.grain
    if not grain or not 1 < length <= MAX_LENGTH:
        raise Unanswerable(f"A rolling mean needs a grain, such as by day, and a length from 2 to {MAX_LENGTH:,}.")
    require_flow(figure, plan, "rolling mean")
    model = plan.statement.model
    formula = expand_metric(figure.metric, model, [])
    is_mean = is_quantity(formula, model.dialect) and are_additive(list(iter_measures(formula)), model.dialect)
    if not is_mean:
        name = figure.metric.name.replace("_", " ")
        plan.notes.append(f"Rolling {name} is computed over all {length} {grain}s together, and is not a mean of them.")

    def extend(window: Period) -> Period:
        """Reach back over the earlier rows, but not to before the data."""
        if window.is_empty or not window.end:
            return window
        available = Period(plan.first_day, window.end).count_units(grain) if plan.first_day else length
        count = max(0, min(length, available))
        return Period(window.end - make_duration(grain, count), window.end, grain, count)

    def read(frame: Frame) -> exp.Expr:
        windows = tuple(map(extend, frame.windows))
        total = figure.read(replace(frame.rename("rolling"), windows=windows))
        counts = [window.count_units(grain) for window in windows]
        if min(counts) < length:
            plan.notes.append(f"Where the data starts, a rolling figure covers fewer than {length} {grain}s.")
        if not is_mean:
            return total
        return exp.Div(this=parenthesize(total), expression=plan.totals.read_constants(f"{grain}s", counts))

    name = f"{figure.column.name}_{length}_{grain}_{'average' if is_mean else 'rolling'}"
    own = {replace(figure.column, role="period_value"): figure.read(plan.frame)}
    return replace(figure, column=replace(figure.column, name=name), read=read, before=own)
