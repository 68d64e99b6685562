"""Recognize the dbt metrics that are percentages. dbt has no units, so this goes by definitions, names and labels."""

import math
from collections.abc import Collection
from itertools import pairwise

from sqlglot import exp

from data.dialects import Dialect
from kg.semantic.measures import expand_metric, get_measure, is_sum_or_count, iter_measures, parse_expression
from kg.semantic.model import SemanticModel
from kg.semantic.spec import Metric
from kg.semantic.units import PERCENT, SHARE
from kg.text.tokens import normalize_phrase, split_words

_PERCENT_WORDS = ("pct", "percent", "percentage")
_PROPORTION_WORDS = ("margin", "rate", "ratio", "share", "growth")
"""A name that ends in one of these means the same with or without a percent sign."""


def spell_label(label: str, taken: Collection[tuple[str, ...]]) -> list[str]:
    """Return the synonyms for a label. Names are matched without signs, and "Food %" must not mean "food".

    `taken` has the phrases that name a metric without any percent sign.
    """
    if "%" not in label:
        return [label]
    spellings = [" ".join(label.replace("%", f" {word} ").split()) for word in _PERCENT_WORDS]
    words = normalize_phrase(label)
    is_sign_optional = bool(words) and words[-1] in _PROPORTION_WORDS and words not in taken
    return [*spellings, label] if is_sign_optional else spellings


def infer_unit(metric: Metric, model: SemanticModel) -> str:
    """Return `share` for a figure out of 1, `percent` for one out of 100, and "" for any other or in doubt."""
    dialect = model.dialect
    formula = expand_metric(metric, model, []).unnest()
    names = [split_words(text) for text in (metric.name, *metric.synonyms)]
    if any("per" in words for words in names):
        return ""
    if isinstance(formula, exp.Div) and _is_part_of(formula.left.unnest(), _strip_guard(formula.right), dialect):
        return SHARE
    if not any(map(_names_percentage, names)):
        return ""

    aggregates = [parse_expression(measure.sql, dialect) for measure in iter_measures(formula)]
    factors = [*_list_factors(formula), *_list_measure_scales(formula, dialect)]
    if factors:
        is_scaled_once = set(factors) == {100} and not any(map(_divides_by_constant, formula.find_all(exp.Div)))
        return PERCENT if is_scaled_once else ""
    # A stored percentage may be out of 1 or of 100, and so may a mean of it.
    columns = [column.name for tree in aggregates for column in tree.find_all(exp.Column)]
    reads_percentage = any(word in (*_PERCENT_WORDS, "rate") for column in columns for word in split_words(column))
    divisions = list(formula.find_all(exp.Div))
    is_fraction = bool(divisions) and not any(map(_divides_by_constant, divisions))
    return SHARE if is_fraction and not reads_percentage else ""


def _names_percentage(words: list[str]) -> bool:
    """Return whether a name says that its figure is a percentage. In "top 10 percent spend", it says which rows."""
    has_percent = any(word in _PERCENT_WORDS and not before.isdigit() for before, word in pairwise(["", *words]))
    return has_percent or words[-1:] == ["share"]


def _is_part_of(dividend: exp.Expr, divisor: exp.Expr, dialect: Dialect) -> bool:
    """Return whether one measure is the same sum or count as another, over only some of its rows."""
    part = get_measure(dividend)
    whole = get_measure(divisor)
    if not part or not whole:
        return False
    part_source = part.source
    whole_source = whole.source
    if part_source.entity != whole_source.entity or not is_sum_or_count(whole.sql, dialect):
        return False
    part_conditions = set(part_source.conditions)
    whole_conditions = set(whole_source.conditions)
    whole_sql = parse_expression(whole.sql, dialect)
    part_sql = parse_expression(part.sql, dialect)
    if part_sql == whole_sql:
        return part_conditions > whole_conditions
    return part_conditions >= whole_conditions and part_sql.transform(_drop_condition) == whole_sql


def _drop_condition(node: exp.Expr) -> exp.Expr:
    """Replace `CASE WHEN … THEN price ELSE 0 END` with `price`."""
    if not isinstance(node, exp.Case) or len(node.args["ifs"]) != 1:
        return node
    if node.args.get("default") not in (None, exp.null(), exp.convert(0)):
        return node
    value: exp.Expr = node.args["ifs"][0].args["true"]
    return value


def _strip_guard(divisor: exp.Expr) -> exp.Expr:
    """Return a divisor without the NULLIF that keeps it from being zero."""
    divisor = divisor.unnest()
    return divisor.this.unnest() if isinstance(divisor, exp.Nullif) else divisor


def _list_factors(tree: exp.Expr) -> list[float]:
    """List the constants that scale a figure: those that it is multiplied by, or that a CASE gives for each row."""
    constants = [
        node for node in tree.find_all(exp.Literal) if node.is_number and not node.find_ancestor(exp.Predicate)
    ]
    operands = [node for node in constants if isinstance(_find_operation(node), exp.Mul | exp.If | exp.Sum)]
    return [float(node.name) for node in operands if float(node.name) not in (0, 1)]


def _list_measure_scales(formula: exp.Expr, dialect: Dialect) -> list[float]:
    """List the constants in a formula's measures that may set its scale, unlike a rate that only adjusts an amount."""
    factors = {measure.sql: _list_factors(parse_expression(measure.sql, dialect)) for measure in iter_measures(formula)}
    divisors = {measure.sql for division in formula.find_all(exp.Div) for measure in iter_measures(division.right)}
    if divisors and len({frozenset(found) for found in factors.values()}) == 1:  # They cancel out.
        return []
    has_own_scale = bool(_list_factors(formula))
    return [
        factor
        for sql, found in factors.items()
        for factor in found
        if math.log10(factor).is_integer() or not (has_own_scale or sql in divisors or factor < 2)
    ]


def _find_operation(operand: exp.Expr) -> exp.Expr | None:
    operation = operand.parent
    while isinstance(operation, exp.Paren | exp.Cast):
        operation = operation.parent
    return operation


def _divides_by_constant(division: exp.Div) -> bool:
    return not any(iter_measures(division.right))
