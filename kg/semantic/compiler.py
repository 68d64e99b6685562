"""Compiles a metric query to SQL: its period, then each metric through the transforms, then the order of the rows."""

from dataclasses import dataclass, replace
from functools import partial

from sqlglot import exp

from kg.semantic.columns import OutputColumn
from kg.semantic.conformance.features import Feature, FeatureRecorder
from kg.semantic.date_parts import DATE_PARTS
from kg.semantic.frames import Frame, keep_whole_units
from kg.semantic.group_keys import build_group_keys, make_unique_name
from kg.semantic.measures import Measure, expand_metric, iter_measures, use_true_division
from kg.semantic.model import SemanticModel
from kg.semantic.plan import Figure, Plan, Rows
from kg.semantic.query import Ambiguous, MetricQuery, Unanswerable
from kg.semantic.query_period import QueryPeriod, resolve_period
from kg.semantic.records import select_records
from kg.semantic.spec import Entity, Metric, Relationship
from kg.semantic.statement import Statement
from kg.semantic.totals import Totals
from kg.semantic.transforms import FIGURE_TRANSFORMS, ROW_TRANSFORMS
from kg.semantic.transforms.top import find_ranked_column
from kg.semantic.units import LABEL
from kg.semantic.validation import validate_date_parts, validate_query
from kg.text.periods import Calendar, Period


@dataclass(frozen=True)
class CompiledQuery:
    """The SQL for a metric query, with what its result will hold."""

    tree: exp.Select
    sql: str
    columns: list[OutputColumn]
    period: Period | None
    """The days that the figures cover, which may be fewer than the query names."""
    previous_period: Period | None
    """In a comparison, the days that they are compared with."""
    is_cut_for_comparison: bool
    """Only the finished days of a period under way count, against as many of the other."""
    notes: list[str]
    """What a reader could not tell from the figures."""
    measures: list[Measure]
    entities: list[Entity]
    """Every entity that the query reads."""
    steps: list[Relationship]
    """The relationships that the query joins along."""
    overlaps_metric_filter: bool
    """A condition of the query is on a column that a metric filters itself, as in "cancelled sales"."""
    compares_unfinished: bool = False
    """One of two compared periods includes today, which is not over, as in "today vs yesterday"."""
    features: tuple[Feature, ...] = ()
    """What the engine must compute as Python does, for the figures to be right."""


def compile_query(query: MetricQuery, model: SemanticModel, calendar: Calendar) -> CompiledQuery:
    """Compile a metric query. The same query, model and day always give the same SQL.

    Raises `Ambiguous` for a dimension with two join paths, and `Unanswerable` for what cannot be computed safely.
    """
    recorder = FeatureRecorder(model)
    model = recorder.model
    metrics = [model.get_metric(name) for name in dict.fromkeys(query.metrics)]
    validate_query(query, metrics)
    formulas = [expand_metric(metric, model, query.filters) for metric in metrics]
    measures = list(dict.fromkeys(measure for formula in formulas for measure in iter_measures(formula)))
    bases = list(dict.fromkeys(measure.source.entity for measure in measures))
    _require_single_join_paths(query, bases, model)
    sources = list(dict.fromkeys(measure.source for measure in measures))
    days = resolve_period(query, sources, model, calendar)
    validate_date_parts(query, sources, lists_periods=bool(days.windows))

    statement = Statement(model, calendar, bases)
    plan = None
    if query.records:
        rows = select_records(query, query.records, measures, days.period, statement)
    else:
        plan, key_columns = _make_plan(query, metrics, measures, days, statement)
        rows = _select_figures(metrics, key_columns, plan)
        _note_first_day_readings(measures, plan)
    tree = statement.finish(rows.select)
    use_true_division(tree, model.dialect)
    period = _find_covered_days(plan.frame, plan) if plan else days.period
    previous_period = _find_covered_days(plan.other_frame, plan) if plan and plan.other_frame else None
    includes_today = any(_includes_today(covered, calendar) for covered in (period, previous_period) if covered)
    return CompiledQuery(
        tree=tree,
        sql=tree.sql(model.dialect.name, pretty=True),
        columns=rows.columns,
        period=period,
        previous_period=previous_period,
        is_cut_for_comparison=days.is_cut_for_comparison and not includes_today,
        notes=list(dict.fromkeys([*days.notes, *(plan.notes if plan else [])])),
        measures=measures,
        entities=list(statement.entities.values()),
        steps=statement.steps,
        overlaps_metric_filter=statement.overlaps_metric_filter,
        compares_unfinished=days.is_compared and includes_today,
        features=recorder.list_features(tree),
    )


def _find_covered_days(frame: Frame, plan: Plan) -> Period | None:
    """Return the days to report for a frame: those of its rows, from where a running total starts."""
    query = plan.query
    calendar = plan.statement.calendar
    days = frame.find_extent()
    if days and frame.windows and frame.period:
        days = replace(frame.period, start=days.start, end=days.end)
    if days and query.average_per:
        return keep_whole_units(days, query.average_per, calendar, plan.first_day)
    if days and query.running == "period" and frame.period:
        return replace(days, start=frame.period.start)
    return days


def _includes_today(period: Period, calendar: Calendar) -> bool:
    return calendar.is_unfinished(period) and (not period.start or period.start <= calendar.now.date())


def _require_single_join_paths(query: MetricQuery, bases: list[str], model: SemanticModel) -> None:
    for base in bases:
        for name in [*query.dimensions_in_use, *(query.records.show if query.records else [])]:
            dimensions = [] if name in DATE_PARTS else model.resolve_shared_dimension(base, name, bases)
            if len(dimensions) > 1:
                candidates = [query.replace_dimension(name, dimension.full_name) for dimension in dimensions]
                raise Ambiguous(f"Which {dimensions[0].entity.name.replace('_', ' ')} do you mean?", candidates)


def _make_plan(
    query: MetricQuery, metrics: list[Metric], measures: list[Measure], days: QueryPeriod, statement: Statement
) -> tuple[Plan, list[OutputColumn]]:
    """Return the plan, and the columns to group by: the time first, under names that no metric has."""
    dimensions = tuple(dict.fromkeys(query.dimensions))
    joins = statement.start_joins(measures[0].source)
    wanted_names: dict[str, list[str]] = {query.grain: [query.grain]} if query.grain else {}
    for dimension in dimensions:
        if dimension in wanted_names:
            raise Unanswerable(f"`{dimension}` is both the grain and a dimension. Name its entity too.")
        wanted_names[dimension] = [key.name for key in build_group_keys(dimension, joins, statement.calendar)]

    taken = [*(metric.name for metric in metrics), *(measure.metric for measure in measures)]
    key_names: dict[str, list[str]] = {}
    columns = []
    for group, names in wanted_names.items():
        for wanted_name in names:
            name = make_unique_name(wanted_name, taken)
            taken.append(name)
            key_names.setdefault(group, []).append(name)
            grain = query.grain if group == query.grain else ""
            columns.append(OutputColumn(name, "time" if grain else "dimension", unit=LABEL, grain=grain))

    frame = Frame("", dimensions, tuple(query.conditions), tuple(query.filters), days.period, query.grain, days.windows)
    totals = Totals(statement, frame, key_names)
    plan = Plan(
        query, statement, frame, totals, key_names, days.stored_grain, days.first_day, days.is_cut_for_comparison
    )
    return plan, columns


def _select_figures(metrics: list[Metric], key_columns: list[OutputColumn], plan: Plan) -> Rows:
    outputs: dict[OutputColumn, exp.Expr] = {}
    for metric in metrics:
        column = OutputColumn(metric.name, "value", metric.name, metric.unit)
        figure = Figure(metric, column, partial(plan.totals.read, metric))
        for transform_figure in FIGURE_TRANSFORMS:
            figure = transform_figure(figure, plan)
        outputs |= figure.before | {figure.column: figure.read(plan.frame)} | figure.after
    columns = [*key_columns, *outputs]
    if len({column.name.lower() for column in columns}) < len(columns):
        raise Unanswerable("One metric has the name of another's comparison column. Compare them one at a time.")

    rows = Rows(plan.totals.build_select({column.name: sql for column, sql in outputs.items()}), columns)
    for transform_rows in ROW_TRANSFORMS:
        rows = transform_rows(rows, plan)
    if DATE_PARTS.keys() & plan.key_names:  # Some engines cannot sort by an expression on an output's name.
        rows = Rows(rows.wrap("unsorted", plan.statement), rows.columns)
    _add_order(rows, plan)
    return rows


def _note_first_day_readings(measures: list[Measure], plan: Plan) -> None:
    grain = plan.query.grain
    timings = [timing for measure in measures for timing in measure.source.timings]
    if grain not in ("", "day") and any(timing.cumulative_at == "first" for timing in timings):
        plan.notes.append(f"The cumulative figure is that of the first day of each {grain}, as its metric defines.")


def _add_order(rows: Rows, plan: Plan) -> None:
    """Sort a series by time, and anything else by its figure within its parent group. The group keys break ties."""
    query = plan.query
    statement = plan.statement
    names = {column.name for column in rows.columns}
    sort_keys: dict[str, list[exp.Expr]] = {}
    for group, key_names in plan.key_names.items():
        part = DATE_PARTS.get(group)
        columns = [statement.column(name) for name in key_names if name in names]
        sort_keys[group] = [part.build_sort_key(column, statement.calendar) if part else column for column in columns]
    if not any(sort_keys.values()):
        return

    is_ranked = bool(query.order or query.limit)
    leading = query.limit_within or (query.share.within if query.share and not query.grain else [])
    order = [exp.Ordered(this=key, nulls_first=False) for group in leading for key in sort_keys[group]]
    if is_ranked or not (query.grain or DATE_PARTS.keys() & sort_keys):
        ranked_by = statement.column(find_ranked_column(rows.columns, "value" if query.count_groups else query.rank_by))
        descending = None if query.order == "lowest" else True  # With False, sqlglot would spell out ASC.
        order.append(exp.Ordered(this=ranked_by, desc=descending, nulls_first=False))
    for group, keys in sort_keys.items():
        if group not in leading:
            order += [exp.Ordered(this=key, nulls_first=False) for key in keys]
    rows.select.order_by(*order, copy=False)
