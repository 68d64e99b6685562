"""Expands a metric into measures: single aggregates, each over the rows of one entity."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Literal

from sqlglot import exp

from data.dialects import Dialect
from data.sql.parsing import parse
from kg.schema.tables import classify_column
from kg.semantic.model import SemanticModel
from kg.semantic.query import Unanswerable
from kg.semantic.spec import Entity, Filter, Metric

QUANTITY_PLACES = 6
RATIO_PLACES = 10


@dataclass(frozen=True)
class Timing:
    """How a cumulative or offset metric moves the days that are asked for. See the fields of `Metric`."""

    offset: str
    cumulative: str
    cumulative_at: str


@dataclass(frozen=True)
class MeasureSource:
    """The rows that a measure aggregates. Measures with the same source share one SELECT."""

    entity: str
    conditions: tuple[tuple[str, str], ...]
    """Pairs of an entity and a SQL condition on its columns."""
    time: str
    timings: tuple[Timing, ...] = ()
    """Those of the metrics that the measure is a part of, the outermost first."""
    snapshot: str = ""
    snapshot_by: tuple[str, ...] = ()
    snapshot_grain: str = ""
    snapshot_conditions: tuple[tuple[str, str], ...] = ()
    """Those of `conditions` that apply before the snapshot is chosen."""


@dataclass(frozen=True)
class Measure:
    """One aggregate that a metric is computed from."""

    metric: str
    source: MeasureSource
    sql: str
    if_empty: int | Literal["auto"] | None


def expand_metric(metric: Metric, model: SemanticModel, filters: list[str]) -> exp.Expr:
    """Return a metric's formula, with a placeholder for each measure. A formula's filters apply to all its inputs."""
    return _expand(metric, model, _Inherited(tuple(filters)))


def get_measure(node: exp.Expr) -> Measure | None:
    """Return the measure that a node of an expanded formula stands for, if it is such a placeholder."""
    return node.meta.get("measure") if isinstance(node, exp.Placeholder) else None


def iter_measures(formula: exp.Expr) -> Iterator[Measure]:
    return filter(None, map(get_measure, formula.dfs()))


def find_base_entities(names: list[str], model: SemanticModel) -> list[str]:
    """Return the entities whose rows these metrics aggregate."""
    formulas = [expand_metric(model.get_metric(name), model, []) for name in names]
    return list(dict.fromkeys(measure.source.entity for formula in formulas for measure in iter_measures(formula)))


def find_divisor(metric: Metric, model: SemanticModel) -> str | None:
    """Return the metric that a ratio or a formula divides by, if there is exactly one."""
    if not metric.formula:
        return metric.denominator
    divisions = _parse_cached(metric.formula, model.dialect).find_all(exp.Div)
    names = {column.name for division in divisions for column in division.right.find_all(exp.Column)}
    return names.pop() if len(names) == 1 else None


def are_additive(measures: list[Measure], dialect: Dialect) -> bool:
    """Return whether all are sums and plain counts, whose groups add up to the whole."""
    return all(
        is_sum_or_count(measure.sql, dialect) and not _parse_cached(measure.sql, dialect).find(exp.Distinct)
        for measure in measures
    )


def can_sum_in_steps(measure: Measure, dialect: Dialect) -> bool:
    """Return whether summing a measure's daily totals gives exactly its total, which rounding would spoil."""
    tree = _parse_cached(measure.sql, dialect)
    while isinstance(tree, exp.Paren) or _is_scaled_by_constant(tree):
        tree = tree.this
    return isinstance(tree, exp.Sum | exp.Count | exp.CountIf) and not tree.find(exp.Distinct)


def is_quantity(formula: exp.Expr, dialect: Dialect) -> bool:
    """Return whether an expanded formula is an amount or a count of something, unlike a ratio, a mean or a maximum."""
    if measure := get_measure(formula):
        return is_sum_or_count(measure.sql, dialect)
    if isinstance(formula, exp.Add | exp.Sub):
        return is_quantity(formula.left, dialect) and is_quantity(formula.right, dialect)
    if isinstance(formula, exp.Mul) and isinstance(formula.left, exp.Literal):
        return is_quantity(formula.right, dialect)
    is_wrapped = isinstance(formula, exp.Paren | exp.Neg | exp.Coalesce | exp.Cast) or _is_scaled_by_constant(formula)
    return is_wrapped and is_quantity(formula.this, dialect)


def parse_expression(sql: str, dialect: Dialect) -> exp.Expr:
    """Parse SQL into a tree that the caller may change."""
    return _parse_cached(sql, dialect).copy()


def parenthesize(node: exp.Expr) -> exp.Expr:
    """Add parentheses if the node could otherwise change its meaning inside another expression."""
    return exp.paren(node, copy=False) if isinstance(node, exp.Binary | exp.Predicate | exp.Not) else node


def use_true_division(tree: exp.Expr, dialect: Dialect) -> None:
    """Rewrite each division in place, so that it keeps its fraction and gives NULL for a zero divisor."""
    for division in list(tree.find_all(exp.Div)):
        division.set("typed", False)
        division.set("safe", False)
        if not isinstance(division.right, exp.Literal | exp.Nullif):
            division.set("expression", exp.Nullif(this=division.right.unnest(), expression=exp.convert(0)))
    dialect.keep_fractions(tree)


def is_sum_or_count(sql: str, dialect: Dialect) -> bool:
    """Return whether the SQL is a sum or a count, perhaps scaled, for which no rows means zero."""
    tree = _parse_cached(sql, dialect)
    while isinstance(tree, exp.Paren | exp.Cast | exp.Round) or _is_scaled_by_constant(tree):
        tree = tree.this
    return isinstance(tree, exp.Sum | exp.Count | exp.CountIf)


def is_count(metric: Metric, dialect: Dialect) -> bool:
    tree = _parse_cached(metric.sql, dialect) if metric.sql else None
    return isinstance(tree, exp.Count) or (isinstance(tree, exp.Sum) and tree.this == exp.convert(1))


def drop_float_noise(figure: exp.Expr, metric: Metric, model: SemanticModel) -> exp.Expr:
    """Round a figure for comparing it, so that 0.1 + 0.2 ties with 0.3. Counts, and sums of times, stay as they are."""
    formula = expand_metric(metric, model, [])
    if is_count(metric, model.dialect) or not all(_adds_numbers(measure, model) for measure in iter_measures(formula)):
        return figure
    return model.dialect.round_number(figure, QUANTITY_PLACES if is_quantity(formula, model.dialect) else RATIO_PLACES)


def _adds_numbers(measure: Measure, model: SemanticModel) -> bool:
    """Return whether a measure is a count, or a sum or mean that cannot be a length of time."""
    tree = _parse_cached(measure.sql, model.dialect)
    table = model.get_table(model.get(Entity, measure.source.entity))
    columns = [None if node.table else table.find_column(node.name) for node in tree.find_all(exp.Column)]
    reads_numbers = all(column and classify_column(column) in ("number", "text", "flag") for column in columns)
    is_total = is_sum_or_count(measure.sql, model.dialect) or isinstance(tree, exp.Avg)
    return isinstance(tree, exp.Count) or (is_total and reads_numbers and not tree.find(exp.Interval, exp.Cast))


def _is_scaled_by_constant(node: exp.Expr) -> bool:
    return isinstance(node, exp.Div | exp.Mul) and isinstance(node.expression, exp.Literal)


@lru_cache(maxsize=4096)
def _parse_cached(sql: str, dialect: Dialect) -> exp.Expr:
    return parse(sql, dialect)


@dataclass(frozen=True)
class _Inherited:
    """What a metric takes over from the query, and from the metrics that it is an input of."""

    filters: tuple[str, ...]
    where: tuple[str, ...] = ()
    timings: tuple[Timing, ...] = ()
    ancestors: tuple[str, ...] = ()


def _expand(metric: Metric, model: SemanticModel, inherited: _Inherited) -> exp.Expr:
    if metric.name in inherited.ancestors:
        raise Unanswerable(f"`{metric.name}` is defined in terms of itself. Remove the circular reference.")
    own = replace(
        inherited,
        filters=(*metric.filters, *inherited.filters),
        where=(*metric.where, *inherited.where),
        ancestors=(*inherited.ancestors, metric.name),
    )
    if metric.offset or metric.cumulative:
        own = replace(own, timings=(*own.timings, Timing(metric.offset, metric.cumulative, metric.cumulative_at)))
    if metric.entity:
        return _make_measure_ref(metric, model.get(Entity, metric.entity), model, own)

    def expand_input(node: exp.Expr) -> exp.Expr:
        if not isinstance(node, exp.Column):
            return node
        return parenthesize(_expand(model.get_metric(node.name), model, own))

    return _parse_formula(metric, model.dialect).transform(expand_input, copy=False)


def _make_measure_ref(metric: Metric, entity: Entity, model: SemanticModel, inherited: _Inherited) -> exp.Expr:
    named_filters = [model.get(Filter, name) for name in inherited.filters]
    conditions = [(named.entity, named.sql) for named in named_filters]
    conditions += [(entity.name, sql) for sql in inherited.where]
    source = MeasureSource(
        entity=entity.name,
        conditions=tuple(dict.fromkeys(conditions)),
        time=metric.time or entity.time or "",
        timings=inherited.timings,
        snapshot=metric.snapshot,
        snapshot_by=tuple(metric.snapshot_by),
        snapshot_grain=metric.snapshot_grain,
        snapshot_conditions=tuple((entity.name, sql) for sql in inherited.where if metric.snapshot_after_where),
    )
    reference = exp.Placeholder()
    reference.meta["measure"] = Measure(metric.name, source, metric.sql, metric.if_empty)
    return reference


def _parse_formula(metric: Metric, dialect: Dialect) -> exp.Expr:
    """Return a ratio or a formula as an expression whose columns are the names of other metrics."""
    if metric.numerator and metric.denominator:
        return exp.Div(this=exp.column(metric.numerator), expression=exp.column(metric.denominator))
    formula = parse_expression(metric.formula, dialect)
    if formula.find(exp.AggFunc, exp.Window, exp.Query) or not formula.find(exp.Column):
        raise Unanswerable(
            "A formula must be arithmetic on other metrics, with no aggregate, window or subquery of its own."
        )
    return formula
