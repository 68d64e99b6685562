"""Puts a metric query into words, chosen so that the parser reads them back as the same query."""

import re

from kg.semantic.measures import find_base_entities
from kg.semantic.model import SemanticModel, split_aggregate_name
from kg.semantic.query import Condition, MetricQuery
from kg.semantic.spec import Entity, NamedElement
from kg.text.periods import MONTH_NUMBERS
from kg.text.tokens import slugify

_OPERATORS = {"is": "is", "is_not": "is not", ">": "is over", ">=": "is at least", "<": "is under", "<=": "is at most"}
_PERIOD_ABBREVIATION = re.compile(r"q[1-4]|fy\d*|[wmqy]td")
_PERIOD_AFTER_IN = re.compile(r"\d{4}(-\d\d)?|[A-Z][a-z\d]+( \d{4})?")
"""The periods that read well after "in": 2024, 2024-03, March, Q1 2024."""


def query_to_text(query: MetricQuery, model: SemanticModel) -> str:
    """Describe a query, as in "Revenue by month where country is Germany in 2024"."""
    bases = find_base_entities(query.metrics, model)
    text = _format_metrics_and_groups(query, bases, model)
    for name in query.filters:
        text += f" for {_to_words(name)}"
    # "Top N" implies that the ranked dimension is set.
    conditions = [condition for condition in query.conditions if condition.operator != "is_set" or not query.limit]
    if conditions:
        text += " where " + " and ".join(_format_condition(condition, bases, model) for condition in conditions)
    if query.period:
        period = " ".join(map(_capitalize_period_word, query.period.split()))
        text += f" in {period}" if _PERIOD_AFTER_IN.fullmatch(period) else f", {period}"
    if query.compare:
        text += " vs the previous period"
    return text[0].upper() + text[1:]


def format_element_name(element: NamedElement) -> str:
    """Return an element's name for display. A synonym that spells the same name, such as "AOV", is preferred."""
    spellings = (synonym for synonym in element.synonyms if slugify(synonym) == element.name)
    return next(spellings, _to_words(element.name))


def dimension_to_text(name: str, bases: list[str], model: SemanticModel) -> str:
    """Name a dimension by its last relationship, or by its whole join path if it has several."""
    base = model.find_naming_base(bases, name)
    dimension = model.resolve_dimension(base, name)[0]
    entity = dimension.entity
    attribute = dimension.attribute
    if not dimension.path:
        return _to_words(attribute.name if attribute else entity.noun)
    has_one_path = len(model.resolve_dimension(base, dimension.name)) == 1
    steps = dimension.path[-1:] if has_one_path else dimension.path
    names = [step.name for step in steps]
    if attribute and entity.label != [attribute.name]:
        names.append(attribute.name.removeprefix(f"{entity.noun}_"))
    return _to_words(" ".join(names))


def _format_metrics_and_groups(query: MetricQuery, bases: list[str], model: SemanticModel) -> str:
    metrics = " and ".join(_format_metric(name, model) for name in query.metrics)
    groups = [dimension_to_text(name, bases, model) for name in query.dimensions]
    if query.grain:
        groups.insert(0, query.grain)
    if not groups:
        return metrics
    group_by = " and ".join(groups)
    if query.limit:
        end = "bottom" if query.order == "lowest" else "top"
        return f"{end} {query.limit} {_pluralize(group_by)} by {metrics}"
    return f"{metrics} by {group_by}"


def _format_metric(name: str, model: SemanticModel) -> str:
    if aggregate := split_aggregate_name(name):
        noun = model.get(Entity, aggregate.entity).noun
        return f"{aggregate.function} of {_to_words(noun)} {_to_words(aggregate.attribute)}"
    return format_element_name(model.get_metric(name))


def _format_condition(condition: Condition, bases: list[str], model: SemanticModel) -> str:
    subject = dimension_to_text(condition.dimension, bases, model)
    if condition.operator == "is_set":
        return f"{subject} is known"
    return f"{subject} {_OPERATORS[condition.operator]} {' or '.join(map(str, condition.values))}"


def _to_words(name: str) -> str:
    return name.replace("_", " ")


def _pluralize(noun: str) -> str:
    if re.search(r"[^aeiou]y$", noun):
        return noun[:-1] + "ies"
    return noun if noun.endswith(("s", "x", "ch", "sh")) else noun + "s"


def _capitalize_period_word(word: str) -> str:
    if _PERIOD_ABBREVIATION.fullmatch(word):
        return word.upper()
    return word.title() if word in MONTH_NUMBERS else word
