"""Puts a metric query into words, chosen so that the parser reads them back as the same query."""

import re

from kg.semantic.date_parts import DATE_PARTS, DAY_OF_WEEK
from kg.semantic.measures import find_base_entities, is_count
from kg.semantic.model import ROWS_OF_ENTITY, SemanticModel, split_aggregate_name, split_quotient_name
from kg.semantic.query import Condition, MetricQuery, Records, Threshold
from kg.semantic.spec import Entity, NamedElement, Value
from kg.semantic.transforms.compare import LOOK_BACK
from kg.semantic.units import PERCENT, SHARE
from kg.text.periods import MONTH_NUMBERS
from kg.text.tokens import slugify

_BOUNDS = {">": "over", ">=": "at least", "<": "under", "<=": "at most", "=": "exactly"}
_COUNT_BOUNDS = _BOUNDS | {">": "more than", "<": "fewer than"}
_PERIOD_ABBREVIATION = re.compile(r"q[1-4]|h[12]|fy\d*|[wmqy]td|[tl]tm")
_PERIOD_AFTER_IN = re.compile(r"\d{4}(-\d\d)?|[A-Z][a-z\d]+( \d{4})?")
"""The periods that read well after "in": 2024, 2024-03, March, Q1 2024."""
_RANKED_BY = {"value": "{}", "change": "change in {}", "change_percent": "growth in {}"}


def query_to_text(query: MetricQuery, model: SemanticModel) -> str:
    """Describe a query, as in "Revenue by month where country is Germany in 2024"."""
    bases = find_base_entities(query.metrics, model)
    part_names = query.share.of if query.share else []
    if query.records:
        text = _format_records(query, query.records, bases, model)
    else:
        text = _format_figures(query, bases, model)
    text += _format_restrictions(query, bases, model, exclude=part_names)
    if query.share:
        text += _format_share(query, bases, model)
    if query.period:
        period = format_period(query.period)
        text += f" in {period}" if _PERIOD_AFTER_IN.fullmatch(period) else f", {period}"
    if query.compare:
        look_back = LOOK_BACK.fullmatch(query.compare_to)
        other = f"the {look_back['unit']} before" if look_back else format_period(query.compare_to)
        text += f" vs {other or 'the previous period'}"
    return text[0].upper() + text[1:]


def format_period(phrase: str) -> str:
    return " ".join(map(_capitalize_period_word, phrase.split()))


def format_metric(name: str, model: SemanticModel) -> str:
    if quotient := split_quotient_name(name):
        return (
            format_metric(quotient[0], model) + " per " + _to_words(model.get_metric(name).name.rpartition("_per_")[2])
        )
    if aggregate := split_aggregate_name(name):
        noun = model.get(Entity, aggregate.entity).noun
        return f"{aggregate.function} of {_to_words(noun)} {_to_words(aggregate.attribute.removeprefix(f'{noun}_'))}"
    return format_element_name(model.get_metric(name))


def format_element_name(element: NamedElement) -> str:
    """Return an element's name for display. A synonym that spells the same name, such as "AOV", is preferred."""
    spellings = (synonym for synonym in element.synonyms if slugify(synonym) == element.name)
    return next(spellings, _to_words(element.name))


def dimension_to_text(name: str, bases: list[str], model: SemanticModel) -> str:
    """Name a dimension by its last relationship, or by its whole join path if it has several."""
    if part := DATE_PARTS.get(name):
        return _to_words(part.column)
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


def _format_figures(query: MetricQuery, bases: list[str], model: SemanticModel) -> str:
    """Describe the metrics with their groups, and which of those groups are picked."""
    names: dict[str, str] = {query.grain: query.grain} if query.grain else {}
    names |= {name: dimension_to_text(name, bases, model) for name in query.dimensions}
    measure = _format_measure(query, model)
    if query.share and query.share.of:
        measure = f"share of {measure}"
    if not names:
        return measure
    if query.limit:
        ranked = " and ".join(text for name, text in names.items() if name not in query.limit_within)
        text = f"{_format_limit(query, ranked)} by {_RANKED_BY[query.rank_by].format(measure)}"
        text += "".join(f" in each {names[name]}" for name in query.limit_within)
        return text + (f" with {_format_thresholds(query, model)}" if query.thresholds else "")
    if query.thresholds or query.count_groups:
        *others, last = names.values()
        bounded = {threshold.metric for threshold in query.thresholds}
        plain = [format_metric(name, model) for name in query.metrics if name not in bounded]
        measures = " and ".join([*plain, *filter(None, [_format_thresholds(query, model)])])
        text = f"{'number of ' if query.count_groups else ''}{_pluralize(last)} with {measures}"
        return text + (f" by {' and '.join(others)}" if others else "")
    text = f"{measure} by {' and '.join(names.values())}"
    return f"{text}, {query.order} first" if query.order else text


def _format_measure(query: MetricQuery, model: SemanticModel) -> str:
    metrics = " and ".join(format_metric(name, model) for name in query.metrics)
    if query.average_per:
        return f"average {metrics} per {query.average_per}"
    if query.rolling:
        return f"{query.rolling}-{query.grain} moving average of {metrics}"
    if query.running:
        return f"running total of {metrics}" + (
            "" if query.running == "period" else f" restarting each {query.running}"
        )
    return metrics


def _format_limit(query: MetricQuery, noun: str) -> str:
    end = "bottom" if query.order == "lowest" else "top"
    return f"{end} {noun}" if query.limit == 1 else f"{end} {query.limit} {_pluralize(noun)}"


def _format_thresholds(query: MetricQuery, model: SemanticModel) -> str:
    return " and ".join(_format_threshold(threshold, model) for threshold in query.thresholds)


def _format_threshold(threshold: Threshold, model: SemanticModel) -> str:
    unit = model.get_metric(threshold.metric).unit
    value = _format_value(threshold.value * 100 if unit == SHARE else threshold.value)
    percent = "%" if unit in (SHARE, PERCENT) else ""
    name = format_metric(threshold.metric, model)
    if name.endswith("s") and is_count(model.get_metric(threshold.metric), model.dialect):
        return f"{_COUNT_BOUNDS[threshold.operator]} {value} {name}"
    return f"{name} {_BOUNDS[threshold.operator]} {value}{percent}"


def _format_records(query: MetricQuery, records: Records, bases: list[str], model: SemanticModel) -> str:
    if query.metrics[0].startswith(ROWS_OF_ENTITY):
        noun = _to_words(model.get(Entity, bases[0]).noun)
        text = f"list of {_pluralize(noun)}"
        if query.limit and records.sort_by:
            text = _format_limit(query, noun)
        elif query.limit:
            text = f"latest {query.limit} {_pluralize(noun)}"
    else:
        text = f"rows behind {format_metric(query.metrics[0], model)}"
    if records.sort_by:
        text += f"{'' if query.limit else ' sorted'} by {dimension_to_text(records.sort_by, bases, model)}"
    if records.show:
        text += " with their " + " and ".join(dimension_to_text(name, bases, model) for name in records.show)
    return text


def _format_restrictions(query: MetricQuery, bases: list[str], model: SemanticModel, exclude: list[str]) -> str:
    text = "".join(f" for {_to_words(name)}" for name in query.filters if name not in exclude)
    picks_groups = query.limit or query.thresholds or query.count_groups  # That implies that their dimension is set.
    conditions = [
        _format_condition(condition, bases, model)
        for condition in query.conditions
        if condition.dimension not in exclude and (condition.operator != "is_set" or not picks_groups)
    ]
    return f"{text} where {' and '.join(conditions)}" if conditions else text


def _format_share(query: MetricQuery, bases: list[str], model: SemanticModel) -> str:
    assert query.share
    names = query.share.of
    if names:
        parts = [_to_words(name) for name in query.filters if name in names]
        conditions = [condition for condition in query.conditions if condition.dimension in names]
        parts += [_format_part(condition, bases, model) for condition in conditions]
        return f" that comes from {' and '.join(parts)}"
    parents = [f" within each {dimension_to_text(name, bases, model)}" for name in query.share.within]
    return " as a share" + ("".join(parents) or " of the total")


def _format_part(condition: Condition, bases: list[str], model: SemanticModel) -> str:
    """Name the rows whose share is taken."""
    text = _format_condition(condition, bases, model)
    return f"rows where {text}" if _read_flag(condition) is not None else text.replace(" is ", " ", 1)


def _read_flag(condition: Condition) -> bool | None:
    """Return what a condition asks of a yes-or-no dimension, or None for any other condition."""
    match condition.values:
        case [bool(value)] if condition.operator == "is":
            return value
    return None


def _format_condition(condition: Condition, bases: list[str], model: SemanticModel) -> str:
    subject = dimension_to_text(condition.dimension, bases, model)
    values = " or ".join(map(_format_value, condition.values))
    if (flag := _read_flag(condition)) is not None:
        return f"“{subject}” is {str(flag).lower()}"
    if condition.operator == "is_set":
        return f"{subject} is known"
    if condition.operator == "key_is":
        return f"{subject} is #{condition.values[-1]}"
    if condition.dimension == DAY_OF_WEEK:
        subject = "it"
    verb = {"is": "is", "is_not": "is not"}.get(condition.operator) or f"is {_BOUNDS[condition.operator]}"
    return f"{subject} {verb} {values}"


def _format_value(value: Value) -> str:
    return f"{round(value, 9):,.9f}".rstrip("0").rstrip(".") if isinstance(value, float) else str(value)


def _to_words(name: str) -> str:
    return name.replace("_", " ")


def _pluralize(noun: str) -> str:
    head, of, rest = noun.partition(" of ")
    if of:
        return f"{_pluralize(head)} of {rest}"
    if re.search(r"[^aeiou]y$", noun):
        return noun[:-1] + "ies"
    return noun if noun.endswith(("s", "x", "ch", "sh")) else noun + "s"


def _capitalize_period_word(word: str) -> str:
    if _PERIOD_ABBREVIATION.fullmatch(word):
        return word.upper()
    return word.title() if word in MONTH_NUMBERS else word
