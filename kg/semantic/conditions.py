"""Compiles the conditions of a metric query, such as "country is Germany", to SQL predicates."""

from sqlglot import exp

from data.sql.predicates import make_not_null_test
from kg.semantic.join_builder import JoinBuilder
from kg.semantic.model import Dimension
from kg.semantic.query import Condition, Unanswerable
from kg.semantic.spec import Attribute

_COMPARISONS: dict[str, type[exp.Binary]] = {">": exp.GT, ">=": exp.GTE, "<": exp.LT, "<=": exp.LTE}


def get_display_attributes(dimension: Dimension) -> list[Attribute]:
    """Return the attributes that show a dimension: its own attribute, or else its entity's label."""
    if dimension.attribute:
        return [dimension.attribute]
    labels = (dimension.entity.find_attribute(name) for name in dimension.entity.label)
    return [attribute for attribute in labels if attribute]


def compile_condition(condition: Condition, joins: JoinBuilder) -> exp.Expr:
    """Return the predicate for a condition, adding the joins that it needs. An exclusion keeps missing values."""
    dimension = joins.get_dimension(condition.dimension)
    attributes = get_display_attributes(dimension)
    if condition.operator == "is_set":
        if dimension.entity.key and not dimension.attribute:
            return make_not_null_test(joins.bind_column(dimension.path, dimension.entity.key[0]))
        if attributes:
            return make_not_null_test(joins.bind_attribute(dimension, attributes[0]))
    if len(attributes) != 1 or attributes[0].type == "time" or not condition.values:
        raise Unanswerable(
            f"I cannot filter on `{condition.dimension}` like that. "
            "A condition needs a value and a single attribute that is not a time."
        )

    [attribute] = attributes
    subject = joins.bind_attribute(dimension, attribute)
    values = [exp.convert(value) for value in condition.values]
    if condition.operator in _COMPARISONS:
        if attribute.type != "number" or len(values) > 1 or not values[0].is_number:
            raise Unanswerable(f"`{condition.operator}` compares a number attribute with one number.")
        return _COMPARISONS[condition.operator](this=subject, expression=values[0])

    matches: exp.Condition
    if len(values) > 1:
        matches = exp.In(this=subject, expressions=values)
    else:
        matches = exp.EQ(this=subject, expression=values[0])
    if condition.operator == "is":
        return matches
    return exp.or_(matches.not_(), subject.is_(exp.null()))
