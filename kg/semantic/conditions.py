"""Compiles the conditions of a metric query, such as "country is Germany", to SQL predicates."""

import math
from collections.abc import Sequence

from sqlglot import exp

from data.sql.predicates import make_not_null_test
from kg.semantic.date_parts import DATE_PARTS
from kg.semantic.join_builder import DECLARED_TYPE, JoinBuilder
from kg.semantic.model import Dimension
from kg.semantic.query import Condition, Unanswerable
from kg.semantic.spec import Attribute, Value
from kg.semantic.time_sql import clean_stored_time
from kg.text.periods import Calendar

COMPARISONS: dict[str, type[exp.Binary]] = {">": exp.GT, ">=": exp.GTE, "<": exp.LT, "<=": exp.LTE, "=": exp.EQ}


def get_display_attributes(dimension: Dimension) -> list[Attribute]:
    """Return the attributes that show a dimension: its own attribute, or else its entity's label."""
    if dimension.attribute:
        return [dimension.attribute]
    labels = (dimension.entity.find_attribute(name) for name in dimension.entity.label)
    return [attribute for attribute in labels if attribute]


def compile_condition(condition: Condition, joins: JoinBuilder, calendar: Calendar) -> exp.Expr:
    """Return the predicate for a condition, adding the joins that it needs. An exclusion keeps missing values."""
    if part := DATE_PARTS.get(condition.dimension):
        if condition.operator == "key_is":
            raise Unanswerable(f"`{condition.dimension}` has no key. Use the operator `is`.")
        numbers = [part.to_number(value) for value in condition.values]
        return _compare(part.build_number(joins, calendar), condition.operator, numbers, is_number=True)
    dimension = joins.get_dimension(condition.dimension)
    attributes = get_display_attributes(dimension)
    if condition.operator == "key_is":
        if len(dimension.entity.key) != 1:
            raise Unanswerable(f"`{dimension.entity.name}` has no single key to look a row up by.")
        key = joins.bind_column(dimension.path, dimension.entity.key[0])
        return _compare(key, "is", condition.values, is_number=False)
    if condition.operator == "is_set":
        if dimension.entity.key and not dimension.attribute:
            return make_not_null_test(joins.bind_column(dimension.path, dimension.entity.key[0]))
        if attributes:
            return make_not_null_test(
                clean_stored_time(joins.bind_attribute(dimension, attributes[0]), attributes[0].storage)
            )
    if len(attributes) != 1 or attributes[0].type == "time" or not condition.values:
        raise Unanswerable(
            f"I cannot filter on `{condition.dimension}` like that. "
            "A condition needs a value and a single attribute that is not a time."
        )

    [attribute] = attributes
    subject = joins.bind_attribute(dimension, attribute)
    return _compare(
        subject, condition.operator, condition.values, is_number=joins.model.is_number(dimension.entity, attribute)
    )


def _compare(subject: exp.Expr, operator: str, given: Sequence[Value], *, is_number: bool) -> exp.Expr:
    values = [exp.convert(value) for value in given]
    if operator == "is_set":
        return make_not_null_test(subject)
    if not values:
        raise Unanswerable("A condition needs a value.")
    if not all(math.isfinite(value) for value in given if isinstance(value, float)):
        raise Unanswerable("A condition needs a finite number.")
    if operator in COMPARISONS:
        if not is_number or len(values) > 1 or not values[0].is_number:
            raise Unanswerable(f"`{operator}` compares a number attribute with one number.")
        return COMPARISONS[operator](this=subject, expression=values[0])

    matches = _match(subject, values)
    column = subject.find(exp.Column) if isinstance(subject, exp.Collate) and DECLARED_TYPE in subject.meta else None
    if operator != "is":
        return exp.or_(matches.not_(), (column or subject).is_(exp.null()))
    # Only a comparison in the column's own collation can use an index.
    return exp.and_(_match(column, values), matches) if column else matches


def _match(subject: exp.Expr, values: Sequence[exp.Expr]) -> exp.Condition:
    return subject.isin(*values) if len(values) > 1 else subject.eq(values[0])
