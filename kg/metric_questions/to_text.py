"""A request in words, spelled so that the grammar reads it back as the same request."""

import re

from kg.semantic.measures import find_base_entities
from kg.semantic.model import SemanticModel
from kg.semantic.query import Condition, MetricQuery
from kg.semantic.spec import Entity, NamedElement
from kg.text.periods import MONTHS
from kg.text.tokens import slugify

_OPERATORS = {"is": "is", "is_not": "is not", ">": "is over", ">=": "is at least", "<": "is under", "<=": "is at most"}


def query_to_text(request: MetricQuery, model: SemanticModel) -> str:
    base = find_base_entities(request.metrics, model)[0]
    metrics = " and ".join(_metric(name, model) for name in request.metrics)
    cuts = [*filter(None, [request.grain]), *(dimension_to_text(name, base, model) for name in request.dimensions)]
    conditions = [it for it in request.conditions if it.operator != "is_set" or not request.limit]
    if request.limit and cuts:
        end = "bottom" if request.order == "lowest" else "top"
        parts: list[object] = [f"{end} {request.limit} {_plural(' and '.join(cuts))} by {metrics}"]
    else:
        parts = [metrics, cuts and f"by {' and '.join(cuts)}"]
    parts += [f"for {_spaced(name)}" for name in request.filters]
    parts.append(conditions and "where " + " and ".join(_condition(it, base, model) for it in conditions))
    text = " ".join(str(part) for part in parts if part)
    if request.period:
        period = " ".join(map(_capitalised, request.period.split()))
        text += f" in {period}" if re.fullmatch(r"\d{4}(-\d\d)?|[A-Z][a-z\d]+( \d{4})?", period) else f", {period}"
    return text[0].upper() + text[1:] + (" vs the previous period" if request.compare else "")


def format_element_name(part: NamedElement) -> str:
    return next((it for it in part.synonyms if slugify(it) == part.name), _spaced(part.name))


def _metric(name: str, model: SemanticModel) -> str:
    how, _, subject = name.partition(":")
    if not subject:
        return format_element_name(model.get_metric(name))
    entity, _, attribute = subject.partition(".")
    return f"{how} of {_spaced(model.get(Entity, entity).noun)} {_spaced(attribute)}"


def dimension_to_text(name: str, base: str, model: SemanticModel) -> str:
    dimension = model.resolve_dimension(base, name)[0]
    has_one_way = len(model.resolve_dimension(base, dimension.name)) == 1
    steps = [step.name for step in dimension.path[-1 if has_one_way else 0 :]]
    attribute = dimension.attribute
    if not attribute or (dimension.path and dimension.entity.label == [attribute.name]):
        return _spaced(" ".join(steps) or dimension.entity.noun)
    own = attribute.name.removeprefix(f"{dimension.entity.noun}_") if steps else attribute.name
    return _spaced(" ".join([*steps, own]))


def _condition(condition: Condition, base: str, model: SemanticModel) -> str:
    subject = dimension_to_text(condition.dimension, base, model)
    if condition.operator == "is_set":
        return f"{subject} is known"
    return f"{subject} {_OPERATORS[condition.operator]} {' or '.join(map(str, condition.values))}"


def _spaced(name: str) -> str:
    return name.replace("_", " ")


def _plural(noun: str) -> str:
    if re.search(r"[^aeiou]y$", noun):
        return noun[:-1] + "ies"
    return noun if noun.endswith(("s", "x", "ch", "sh")) else noun + "s"


def _capitalised(word: str) -> str:
    if re.fullmatch(r"q[1-4]|fy\d*|[wmqy]td", word):
        return word.upper()
    return word.title() if any(word in (month, month[:3]) for month in MONTHS) else word
