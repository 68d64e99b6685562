"""A request that a model or another program wrote, with its values made the stored ones."""

from kg.metric_questions.dimension_phrases import get_condition_name
from kg.search.values import ValueMatch, find_exact_matches, find_glossary_matches, find_typo_matches
from kg.semantic.conditions import get_display_attributes
from kg.semantic.measures import find_base_entities
from kg.semantic.model import get_value_source
from kg.semantic.query import Ambiguous, Condition, MetricQuery, Unanswerable
from kg.semantic.spec import Value
from kg.view import View


def resolve_filter_values(request: MetricQuery, view: View) -> tuple[MetricQuery, list[str]]:
    """The request and remarks on what was changed. A value that is not stored is refused: it would give a false 0."""
    if not request.metrics:
        raise Unanswerable("Name at least one metric.")
    request, remarks = request.model_copy(deep=True), []
    base = find_base_entities(request.metrics, view.semantic_model)[0]
    for condition in request.conditions:
        dimension, *other_ways = view.semantic_model.resolve_dimension(base, condition.dimension)
        if not other_ways and condition.operator != "is_set":
            condition.dimension = get_condition_name(dimension, base, view.semantic_model)
        attributes = get_display_attributes(dimension)
        if len(attributes) != 1 or attributes[0].type != "category":
            continue
        place = (dimension.entity.table, get_value_source(view.semantic_model, dimension.entity, attributes[0]))
        for given in [value for value in condition.values if isinstance(value, str)]:
            matches = _matches(given, place, view)
            if not matches and view.graph.has_all_values(*place):
                raise Unanswerable(f"`{condition.dimension}` holds no “{given}”.")
            if len(matches) > 1 or (matches and not matches[0].is_certain):
                readings = [_with(request, condition, given, match.values) for match in matches]
                raise Ambiguous(f"“{given}” is not stored just so. Which do you mean?", readings)
            if not matches:
                remarks.append(
                    f"“{given}” must be stored exactly so: the values of {condition.dimension} are not indexed."
                )
            elif matches[0].values != (given,):
                condition.values = _swapped(condition.values, given, matches[0].values)
                remarks.append(f"“{given}” is read as {' or '.join(f'“{it}”' for it in matches[0].values)}.")
    return request, remarks


def _matches(text: str, place: tuple[str, str], view: View) -> list[ValueMatch]:
    for find in (
        find_glossary_matches,
        find_exact_matches,
        lambda text, view: find_typo_matches(text, view, {place[0]}),
    ):
        if found := [match for match in find(text, view) if (match.table, match.source) == place]:
            return found
    return []


def _with(request: MetricQuery, condition: Condition, given: str, values: tuple[Value, ...]) -> MetricQuery:
    changed = condition.model_copy(update={"values": _swapped(condition.values, given, values)})
    return request.model_copy(update={"conditions": [changed if it is condition else it for it in request.conditions]})


def _swapped(values: list[Value], given: str, stored: tuple[Value, ...]) -> list[Value]:
    return list(dict.fromkeys(new for value in values for new in (stored if value == given else (value,))))
