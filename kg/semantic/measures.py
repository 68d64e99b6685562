"""A metric taken apart into plain aggregates, each over the rows of one entity."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

from sqlglot import exp

from data.dialects import Dialect
from data.sql.parsing import parse
from kg.semantic.model import SemanticModel
from kg.semantic.query import Unanswerable
from kg.semantic.spec import Entity, Filter, Metric


@dataclass(frozen=True)
class MeasureSource:
    """The rows that a measure is over. Measures with equal rows share one SELECT."""

    entity: str
    conditions: tuple[tuple[str, str], ...]
    """Each as the entity whose columns it names, and its SQL."""
    time: str


@dataclass(frozen=True)
class Measure:
    metric: str
    source: MeasureSource
    sql: str
    if_empty: int | Literal["auto"] | None


class MeasureRef(exp.Placeholder):
    """Where a measure stands in a metric's formula."""

    @property
    def measure(self) -> Measure:
        measure: Measure = self.meta["measure"]
        return measure


def expand_metric(metric: Metric, model: SemanticModel, filters: list[str]) -> exp.Expr:
    """The metric's formula over slots. Filters of a ratio or formula hold for all its inputs."""
    return _expand(metric, model, tuple(filters), (), ())


def iter_measures(formula: exp.Expr) -> Iterator[Measure]:
    return (node.measure for node in formula.dfs() if isinstance(node, MeasureRef))


def find_base_entities(names: list[str], model: SemanticModel) -> list[str]:
    """The entities whose rows these metrics aggregate."""
    formulas = [expand_metric(model.get_metric(name), model, []) for name in names]
    return list(dict.fromkeys(measure.source.entity for formula in formulas for measure in iter_measures(formula)))


def find_divisor(metric: Metric, model: SemanticModel) -> str | None:
    """The one metric that a ratio or a formula divides by."""
    if not metric.formula:
        return metric.denominator
    divisions = _parsed(metric.formula, model.dialect).find_all(exp.Div)
    names = {column.name for division in divisions for column in division.right.find_all(exp.Column)}
    return names.pop() if len(names) == 1 else None


def are_additive(measures: list[Measure], dialect: Dialect) -> bool:
    """Whether all are sums and plain counts, whose groups add up to the whole."""
    return all(is_sum_or_count(it.sql, dialect) and not _parsed(it.sql, dialect).find(exp.Distinct) for it in measures)


def parse_expression(sql: str, dialect: Dialect) -> exp.Expr:
    return _parsed(sql, dialect).copy()


def parenthesize(node: exp.Expr) -> exp.Expr:
    """A node that keeps its meaning inside another."""
    return exp.paren(node, copy=False) if isinstance(node, exp.Binary | exp.Predicate | exp.Not) else node


def use_true_division(tree: exp.Expr, dialect: Dialect) -> None:
    """No division drops its fraction, and one by zero gives NULL."""
    for division in list(tree.find_all(exp.Div)):
        division.set("typed", False)
        division.set("safe", False)
        if not isinstance(division.right, exp.Literal | exp.Nullif):
            division.set("expression", exp.Nullif(this=division.right.unnest(), expression=exp.convert(0)))
    dialect.keep_fractions(tree)


def is_sum_or_count(sql: str, dialect: Dialect) -> bool:
    """Whether no rows means zero: a sum or a count, perhaps scaled."""
    tree = _parsed(sql, dialect)
    while isinstance(tree, exp.Paren | exp.Cast | exp.Round) or (
        isinstance(tree, exp.Div | exp.Mul) and isinstance(tree.expression, exp.Literal)
    ):
        tree = tree.this
    return isinstance(tree, exp.Sum | exp.Count | exp.CountIf)


def is_count(metric: Metric, dialect: Dialect) -> bool:
    tree = _parsed(metric.sql, dialect) if metric.sql else None
    return isinstance(tree, exp.Count) or (isinstance(tree, exp.Sum) and tree.this == exp.convert(1))


@lru_cache(maxsize=4096)
def _parsed(sql: str, dialect: Dialect) -> exp.Expr:
    return parse(sql, dialect)


def _expand(
    metric: Metric, model: SemanticModel, filters: tuple[str, ...], where: tuple[str, ...], around: tuple[str, ...]
) -> exp.Expr:
    if metric.name in around:
        raise Unanswerable(f"`{metric.name}` is defined through itself.")
    filters, where = (*metric.filters, *filters), (*metric.where, *where)
    if metric.entity:
        entity = model.get(Entity, metric.entity)
        named = [(found.entity, found.sql) for found in (model.get(Filter, name) for name in filters)]
        conditions = tuple(dict.fromkeys([*named, *((entity.name, sql) for sql in where)]))
        rows = MeasureSource(entity.name, conditions, metric.time or entity.time or "")
        slot = MeasureRef()
        slot.meta["measure"] = Measure(metric.name, rows, metric.sql, metric.if_empty)
        return slot

    def input_of(node: exp.Expr) -> exp.Expr:
        if not isinstance(node, exp.Column):
            return node
        return parenthesize(_expand(model.get(Metric, node.name), model, filters, where, (*around, metric.name)))

    if metric.numerator and metric.denominator:
        formula: exp.Expr = exp.Div(this=exp.column(metric.numerator), expression=exp.column(metric.denominator))
    else:
        formula = parse_expression(metric.formula, model.dialect)
    if formula.find(exp.AggFunc, exp.Window, exp.Query) or not formula.find(exp.Column):
        raise Unanswerable(
            "A formula is arithmetic on other metrics, with no aggregate, window or subquery of its own."
        )
    return formula.transform(input_of, copy=False)
