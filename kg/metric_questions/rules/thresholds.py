"""Numbers as bounds: on a row ("seats over 50") or on a metric ("accounts with revenue over 5,000")."""

from typing import Any

from kg.metric_questions.parts import NoReading, Part, Reading, get_part, require
from kg.metric_questions.rules.rankings import require_value
from kg.metric_questions.suggest_dimensions import find_size_attribute
from kg.metric_questions.words import Number
from kg.semantic.date_parts import HOUR_OF_DAY
from kg.semantic.measures import find_divisor
from kg.semantic.query import Condition, Threshold
from kg.semantic.spec import Entity
from kg.semantic.units import PERCENT, SHARE

_BOUND = ("between number number", "bound number", "number or_beyond")
_NEW_NUMBER_KINDS = ("number", "instead", "opener")


def read_bounds(reading: Reading) -> None:
    thresholds: list[Threshold] = []
    subject = None
    while found := reading.find("number currency"):  # As with a currency sign, the unit is not converted.
        reading.remove(found[1])
    while found := next(filter(None, map(reading.find, _BOUND)), list[Part]()):
        subject = _find_subject(found, reading) or subject
        bounds = _list_bounds(found)
        reading.remove(*found)
        subject = _find_size(subject, found, reading) or subject
        if subject and subject.kind == "dimension":
            _bound_rows(subject, bounds, found[0].position, reading)
        else:
            # In "at least five names", the number counts something else.
            counts_other = any(part.kind == "dimension" and part.position == found[-1].end for part in reading.parts)
            require(not counts_other)
            thresholds += _bound_metric(subject, bounds, reading)
    if thresholds:
        reading.query.thresholds = thresholds
    elif len(reading.query.thresholds) == 1 and all(part.kind in _NEW_NUMBER_KINDS for part in reading.parts):
        [old] = reading.query.thresholds
        for part in reading.take("number"):  # "Make it 50"
            require(not reading.query.limit and len(reading.query.metrics) == 1 and part.number)
            assert part.number
            reading.query.thresholds = _bound_metric(None, [(old.operator, part.number)], reading)


def _find_subject(found: list[Part], reading: Reading) -> Part | None:
    """Return the metric or the number attribute just after a bound ("over 50 seats"), or else just before it."""
    parts = [part for part in reading.parts if part.kind not in ("verb", "total", "opener")]
    after = parts[parts.index(found[-1]) + 1 :][:1]
    before = parts[: parts.index(found[0])][-1:]
    adjacent = [part for part in after if part.position == found[-1].end]
    return next((part for part in [*adjacent, *before, *after] if _can_be_bounded(part, reading)), None)


def _find_size(subject: Part | None, found: list[Part], reading: Reading) -> Part | None:
    """Return the attribute that "orders over $50" is about, if the orders have just one amount."""
    measure = reading.measure
    noun = next((part for part in reading.parts if part.end == found[0].position and part.is_entity), None)
    if noun and noun.dimension and not subject and reading.words[noun.position - 1] in ("from", "of"):
        size = _make_size_part(noun.dimension.entity, reading)  # "Revenue from orders over $50"
        require(size)
        return size
    if not measure or subject not in (None, measure) or found[0].position < measure.position:
        return None
    is_grouped_before = any(
        part.kind in ("dimension", "unit") and part.position < measure.position for part in reading.seen
    )
    if len(measure.metrics) != 1 or not reading.is_count(measure.metrics[0]) or is_grouped_before:
        return None
    return _make_size_part(reading.model.get(Entity, reading.list_measures()[0].source.entity), reading)


def _make_size_part(entity: Entity, reading: Reading) -> Part | None:
    size = None if entity.inferred else find_size_attribute(entity, reading.model)
    return Part("dimension", f"{entity.name}.{size}", position=-1) if size else None


def _can_be_bounded(part: Part, reading: Reading) -> bool:
    if part.kind != "dimension":
        return part.kind in ("measure", "metric") and part.naming != "records" and len(part.metrics) == 1
    dimension = part.dimension
    if not dimension:
        return part.value == HOUR_OF_DAY
    return dimension.attribute is not None and reading.model.is_number(dimension.entity, dimension.attribute)


def _list_bounds(found: list[Part]) -> list[tuple[Any, Number]]:
    numbers = [part.number for part in found if part.number]
    keyword = get_part(found, "bound", "or_beyond")
    if keyword:
        return [(keyword.value, numbers[0])]
    require(numbers[0].value <= numbers[1].value)
    return [(">=", numbers[0]._replace(is_percent=numbers[0].is_percent or numbers[1].is_percent)), ("<=", numbers[1])]


def _bound_rows(subject: Part, bounds: list[tuple[Any, Number]], position: int, reading: Reading) -> None:
    reading.remove(subject)
    for offset, (operator, number) in enumerate(bounds):
        require(not number.is_percent)
        condition = Condition(
            dimension=subject.value, operator="is" if operator == "=" else operator, values=[number.value]
        )
        reading.replace([], Part("restriction", position=position + offset, condition=condition))


def _bound_metric(subject: Part | None, bounds: list[tuple[Any, Number]], reading: Reading) -> list[Threshold]:
    query = reading.query
    require(not query.records and (subject or len(query.metrics) == 1))
    name = subject.metrics[0] if subject else query.metrics[0]
    metric = reading.model.get_metric(name)
    if subject:
        reading.remove(subject)
        is_after_noun = all(
            part.position > subject.position for part in reading.seen if part.kind in ("dimension", "unit")
        )
        # "Orders over 50 by store" is about large orders, and not about stores with many.
        require(not (reading.is_count(name) and subject.kind == "measure" and is_after_noun))
    if name not in query.metrics:
        query.metrics.append(name)

    thresholds = []
    for operator, number in bounds:
        value = number.value
        is_fraction = metric.unit == SHARE or (not metric.unit and bool(metric.numerator))
        if number.is_percent and is_fraction:
            value = round(value / 100, 12)
        elif number.is_percent and metric.unit != PERCENT:
            raise NoReading
        elif metric.unit == SHARE and find_divisor(metric, reading.model):
            require(abs(value) <= 1)  # "A win rate over 40" may mean 40%.
        thresholds.append(Threshold(metric=name, operator=operator, value=value))
    return thresholds


def read_count(reading: Reading) -> None:
    """Count the groups in "how many accounts had over 10 tickets", or in "how many?" after a list of them."""
    query = reading.query
    if query.thresholds:
        require((query.dimensions or query.grain) and not query.share and not query.compare)
    is_about_groups = reading.subjects or (query.thresholds and not reading.measure)
    if is_about_groups and reading.take_all("count"):
        is_drafted = any(reading.model.get_metric(name).inferred for name in query.metrics)
        require(not query.limit and not query.has_figure_transform and (query.thresholds or not is_drafted))
        require(query.thresholds or not reading.mentions("not"))
        # The compiler counts the last dimension, so "how many days" cannot have another beside it.
        require(not query.dimensions or not reading.subjects or reading.subjects[-1].value == query.dimensions[-1])
        query.count_groups = True
    if query.dimensions and (query.thresholds or query.count_groups):
        counted = [part.value for part in reading.subjects if part.kind == "dimension"]
        if counted or not reading.subjects:
            require_value((counted or query.dimensions)[-1], query)
