"""Replaces the values in a metric query that an LLM or another program wrote with the stored ones."""

from collections.abc import Iterator

from kg.metric_questions.dimension_phrases import get_condition_name
from kg.metric_questions.value_phrases import describe_value_match
from kg.search.values import ValueMatch, find_exact_matches, find_glossary_matches, find_typo_matches
from kg.semantic.conditions import get_display_attributes
from kg.semantic.date_parts import DATE_PARTS
from kg.semantic.measures import find_base_entities
from kg.semantic.model import get_value_source
from kg.semantic.query import Ambiguous, Condition, MetricQuery, Unanswerable
from kg.semantic.spec import Value
from kg.view import View


def resolve_filter_values(query: MetricQuery, view: View) -> tuple[MetricQuery, list[str]]:
    """Return a copy of the query with stored values, and remarks on what was changed.

    Raises `Unanswerable` for a value that is not stored, which would give a false 0, and `Ambiguous` for a near miss.
    """
    if not query.metrics:
        raise Unanswerable("Name at least one metric.")
    model = view.semantic_model
    bases = find_base_entities(query.metrics, model)
    resolved = query.model_copy(deep=True)
    remarks: list[str] = []
    for condition in resolved.conditions:
        if condition.dimension in DATE_PARTS or condition.operator == "key_is":
            continue
        base = model.find_naming_base(bases, condition.dimension)
        dimension, *other_paths = model.resolve_dimension(base, condition.dimension)
        if not other_paths and condition.operator != "is_set":
            name = get_condition_name(dimension, bases, model)
            if resolved.share:
                resolved.share.of = [name if old == condition.dimension else old for old in resolved.share.of]
            condition.dimension = name
        attributes = get_display_attributes(dimension)
        if len(attributes) == 1 and attributes[0].type == "category":
            source = get_value_source(model, dimension.entity, attributes[0])
            remarks += _resolve_condition(resolved, condition, dimension.entity.table, source, view)
    return resolved, remarks


def _resolve_condition(query: MetricQuery, condition: Condition, table: str, source: str, view: View) -> list[str]:
    """Replace the text values of one of the query's conditions in place, and return the remarks."""
    remarks = []
    texts = [value for value in condition.values if isinstance(value, str)]
    for text in texts:
        matches = _find_matches(text, table, source, view)
        if not matches:
            if view.graph.has_all_values(table, source):
                raise Unanswerable(f"`{condition.dimension}` has no value “{text}”.")
            remarks.append(f"“{text}” must match exactly, because the values of {condition.dimension} are not indexed.")
        elif len(matches) > 1 or not matches[0].is_certain:
            candidates = [_copy_with_match(query, condition, text, match) for match in matches]
            raise Ambiguous(f"I found no single exact match for “{text}”. Which do you mean?", candidates)
        elif matches[0].values != (text,):
            condition.values = _replace_value(condition.values, text, matches[0])
            remarks.append(describe_value_match(text, matches[0]))
    return remarks


def _find_matches(text: str, table: str, source: str, view: View) -> list[ValueMatch]:
    """Return the matches in one column, from the first search that finds any."""
    for found in _iter_searches(text, table, view):
        if matches := [match for match in found if match.location == (table, source)]:
            return matches
    return []


def _iter_searches(text: str, table: str, view: View) -> Iterator[list[ValueMatch]]:
    yield find_glossary_matches(text, view)
    yield find_exact_matches(text, view)
    yield find_typo_matches(text, view, {table})


def _copy_with_match(query: MetricQuery, condition: Condition, text: str, match: ValueMatch) -> MetricQuery:
    changed = condition.model_copy(update={"values": _replace_value(condition.values, text, match)})
    conditions = [changed if other is condition else other for other in query.conditions]
    return query.model_copy(update={"conditions": conditions})


def _replace_value(values: list[Value], text: str, match: ValueMatch) -> list[Value]:
    replaced: list[Value] = []
    for value in values:
        replaced += match.values if value == text else [value]
    return list(dict.fromkeys(replaced))
