"""A request that a model or another program wrote, with its values made the stored ones."""

from kg.metric_questions.dimension_phrases import condition_on
from kg.search.values import Match, defined_matches, exact_matches, near_matches
from kg.semantic.compiler import shown_by
from kg.semantic.measures import bases_of
from kg.semantic.model import source_of
from kg.semantic.query import Ambiguous, Condition, Request, Unanswerable
from kg.semantic.spec import Value
from kg.view import View


def grounded(request: Request, view: View) -> tuple[Request, list[str]]:
    """The request and remarks on what was changed. A value that is not stored is refused: it would give a false 0."""
    if not request.metrics:
        raise Unanswerable("Name at least one metric.")
    request, remarks = request.model_copy(deep=True), []
    base = bases_of(request.metrics, view.model)[0]
    for condition in request.conditions:
        dimension, *other_ways = view.model.readings(base, condition.dimension)
        if not other_ways and condition.operator != "is_set":
            condition.dimension = condition_on(dimension, base, view.model)
        attributes = shown_by(dimension)
        if len(attributes) != 1 or attributes[0].type != "category":
            continue
        place = (dimension.entity.table, source_of(view.model, dimension.entity, attributes[0]))
        for given in [value for value in condition.values if isinstance(value, str)]:
            matches = _matches(given, place, view)
            if not matches and view.graph.has_values(*place):
                raise Unanswerable(f"`{condition.dimension}` holds no “{given}”.")
            if len(matches) > 1 or (matches and not matches[0].sure):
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


def _matches(text: str, place: tuple[str, str], view: View) -> list[Match]:
    for find in (defined_matches, exact_matches, lambda text, view: near_matches(text, view, {place[0]})):
        if found := [match for match in find(text, view) if (match.table, match.source) == place]:
            return found
    return []


def _with(request: Request, condition: Condition, given: str, values: tuple[Value, ...]) -> Request:
    changed = condition.model_copy(update={"values": _swapped(condition.values, given, values)})
    return request.model_copy(update={"conditions": [changed if it is condition else it for it in request.conditions]})


def _swapped(values: list[Value], given: str, stored: tuple[Value, ...]) -> list[Value]:
    return list(dict.fromkeys(new for value in values for new in (stored if value == given else (value,))))
